"""What the Judges tab must read every item or reply to know. Its pages keep these as snapshots."""

from dataclasses import dataclass

from django.db.models import Count, QuerySet

from annotations import projects
from annotations.models import Item, Project
from calibrate.judging import runs, status
from judges import tallies, versions
from judges.models import Judge, Summary


@dataclass
class Coverage:
    """Numbers of items, by the judge's id."""

    judged: dict[int, int]
    missed: dict[int, int]  # Purged before it judged them, so it never can.


def coverage(project: Project) -> Coverage:
    judges = list(Judge.objects.filter(project=project))
    summaries = Summary.objects.filter(judge__in=judges)
    purged = Item.objects.filter(batch__project=project, purged__gt=0)
    gone = purged.count()
    in_time = _items_by_judge(summaries.filter(item__in=purged)) if gone else {}
    return Coverage(_items_by_judge(summaries), {judge.pk: gone - in_time.get(judge.pk, 0) for judge in judges})


def _items_by_judge(summaries: QuerySet[Summary]) -> dict[int, int]:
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
