"""What the Judges tab must read every item or reply to know. Its pages keep these as snapshots."""

from dataclasses import dataclass

from django.db.models import Count

from annotations import projects
from annotations.models import Project
from calibrate.judging import runs, status
from judges import tallies, versions
from judges.models import Judge, Summary


def coverage(project: Project) -> dict[int, int]:
    """How many items each judge has judged, by its id."""
    summaries = Summary.objects.filter(judge__in=list(Judge.objects.filter(project=project)))
    counts: dict[int, int] = {}
    for judge, _, count in summaries.values_list("judge", "criterion").annotate(Count("pk")):
        counts[judge] = max(count, counts.get(judge, 0))
    return counts


@dataclass
class Standing:
    estimate: tallies.Estimate
    spent: tallies.Spending
    models: dict[str, int]
    warnings: list[str]
    sample: list[int]


def standing(project: Project, judge: str, batch: str) -> Standing:
    version, scope = versions.named(project, judge), projects.find_batch(project, batch)
    return Standing(
        tallies.estimate(version, scope),
        tallies.spending(version.answers.all()),
        tallies.reported_models(version),
        status.warnings(version, scope),
        runs.trial_items(version, scope),
    )
