"""What the labels and the judge have cost, and what they bought."""

from dataclasses import dataclass

import numpy as np
from django.db.models import Count, Min, Q, Sum

from annotations import budget
from annotations.models import Intake, Label
from calibrate.reports.agreement import Reading
from calibrate.reports.columns import Columns
from calibrate.reports.figure import Figure
from calibrate.reports.frames import Frame
from calibrate.stats.agreement import Floats
from judges.models import Answer, Judge, Summary, Verdict

NO_PRICE = "Unknown: set a price per label or an hourly rate."
NO_TIMES = "Unknown: no label has a recorded time. Set a price per label."


@dataclass(frozen=True)
class Effort:
    """People's work on each item. A task is one person labelling one item, on all its criteria."""

    tasks: Floats
    seconds: Floats | None  # None if no task was timed; otherwise an untimed task counts at the mean.
    first_label: Floats  # Rises in the order in which the items were first labelled.

    @property
    def pace(self) -> float | None:
        return None if self.seconds is None else float(self.seconds.sum() / self.tasks.sum())


def effort_in(frame: Frame) -> Effort:
    """Labels that were later changed or undone count too: the work was done. A lead's rulings do not."""
    rows = (
        frame.within(Label.objects.filter(retired=False).exclude(source__in=Label.BY_LEAD))
        .values_list("item", "annotator")
        .annotate(Sum("seconds"), Min("pk"))
    )
    table = np.array(list(rows), dtype=float).reshape(-1, 4)
    items, item = np.unique(table[:, 0], return_inverse=True)
    timed = ~np.isnan(table[:, 2])
    first = np.full(len(items), np.inf)
    np.minimum.at(first, item, table[:, 3])
    seconds = None
    if timed.any():
        seconds = frame.spread(items, np.bincount(item, np.where(timed, table[:, 2], table[timed, 2].mean())), 0.0)
    return Effort(frame.spread(items, np.bincount(item), 0.0), seconds, frame.spread(items, first, np.inf))


def human_cost(frame: Frame, effort: Effort) -> Figure:
    figure, tasks = Figure(name="human_cost"), int(effort.tasks.sum())
    seconds = (None if tasks else 0.0) if effort.seconds is None else float(effort.seconds.sum())
    spent = budget.cost(frame.project, tasks, seconds)
    if spent is None:
        return figure.withheld(tasks, NO_PRICE if frame.project.hourly_rate is None else NO_TIMES)
    return figure.exactly(spent, tasks)


COST_TOTALS = {
    "dollars": Sum("cost_usd", default=0.0),
    "rows": Count("pk"),
    "priced": Count("cost_usd"),
    "lacking": Count("value", filter=Q(cost_usd=None)),
}


def unknown_cost(dollars: float, rows: float, priced: float, lacking: float) -> str | None:
    """From `COST_TOTALS`. An unparsed verdict may lack a cost, unless the only known ones are of calls never made."""
    if not rows:
        return "Unknown: it has no verdict on these items."
    if not priced:
        return "Unknown: none of its verdicts has a cost_usd."
    if lacking or (priced < rows and not dollars):
        return f"Unknown: {rows - priced:,.0f} of its {rows:,.0f} verdicts have no cost_usd."
    return None


def judge_costs(frame: Frame, judges: list[Judge]) -> dict[int, Figure]:
    """By judge id. A cost is unknown, never zero, unless every parsed verdict has one."""
    voters = {voter for judge in judges for voter in judge.voters}
    verdicts = Verdict.objects.filter(judge__in=voters)
    verdicts = frame.within(verdicts) if frame.batch else verdicts

    def build() -> Columns:
        # An undo hides its items at once, but deletes a run's verdicts on them only later.
        hidden = list(frame.project.intakes.filter(state=Intake.State.STAGING))
        rows = (verdicts.exclude(item__intake__in=hidden) if hidden else verdicts).values_list("judge")
        return {"totals": np.array(list(rows.annotate(**COST_TOTALS)), float)}

    summaries = Summary.objects.filter(judge__in=voters)  # These are made anew whenever a verdict comes or goes.
    table = frame.kept(("costs", sorted(voters)), summaries, build)
    totals = {int(pk): numbers for pk, *numbers in np.nan_to_num(table["totals"])}
    # A run that stopped can have paid for answers that are not yet verdicts.
    waiting = Answer.objects.filter(version__in=voters, published=False)
    waiting = frame.within(waiting) if frame.batch else waiting
    for pk, dollars in waiting.values_list("version").annotate(Sum("cost_usd")):
        totals.setdefault(pk, [0, 0, 0, 0])[0] += dollars or 0
    figures = {}
    for judge in judges:
        dollars, rows, priced, lacking = np.sum([totals.get(voter, (0, 0, 0, 0)) for voter in judge.voters], axis=0)
        figure, why = Figure(name="judge_cost", judge=judge.name), unknown_cost(dollars, rows, priced, lacking)
        figures[judge.pk] = figure.withheld(priced, why) if why else figure.exactly(dollars, priced)
    return figures


def cost_per_point(reading: Reading, spent: Figure) -> Figure:
    """Human spend for each percentage point by which people's labels raised the final accuracy. It is exact."""
    figure, corrections = reading.figure("cost_per_point"), int(reading.corrected.sum())
    if spent.value is None:
        return figure.withheld(corrections, spent.reason or "")
    if not corrections:
        return figure.withheld(0, "Undefined: no label has corrected the judge yet.")
    return figure.exactly(spent.value / (100 * corrections / len(reading.frame)), corrections)
