"""Every figure of a project, as `calibrate report` and the API give them."""

from collections.abc import Callable, Sequence

import msgspec

from annotations import projects
from annotations.models import Project
from calibrate.audits.figures import Biases
from calibrate.reports import agreement, costs, results
from calibrate.reports.figure import Figure
from calibrate.reports.frames import Frame
from calibrate.routing.choices import active_judge
from judges import roster
from judges.models import Judge


class Report(msgspec.Struct):
    figures: list[Figure]


def report(
    project: Project,
    batch: str | None = None,
    judges: Sequence[str] = (),
    progress: Callable[[str], None] = lambda _: None,
) -> Report:
    frame = Frame(project, projects.find_batch(project, batch))
    chosen = roster.named(project, judges) if judges else list(Judge.objects.filter(project=project))
    leading = active if (active := active_judge(project)) in chosen else next(iter(chosen), None)
    spent = costs.human_cost(frame, costs.effort_in(frame))
    figures, biases = [], Biases(frame)
    for criterion in frame.criteria:
        for done, judge in enumerate(chosen):
            progress(f"Measured {done} of {len(chosen)} judges on {criterion.name}")
            reading = agreement.Reading(frame, criterion, judge)
            figures += [*reading.figures(), costs.cost_per_point(reading, spent), *biases.figures(reading)]
            figures += results.figures(reading, by_category=judge == leading)
        if not chosen:
            figures += results.figures_without_a_judge(frame, criterion)
        figures += agreement.people_figures(frame, criterion)
    return Report([*figures, spent, *costs.judge_costs(frame, chosen).values()])
