"""Keeping each judge's summaries in step with its verdicts."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import repeat
from math import isnan

from django.db.models import QuerySet

from annotations import bulk, db
from annotations.models import Criterion, Project
from judges.models import Judge, Summary, Verdict
from judges.pooling import NO_VERDICT, Vote, pool

_COLUMNS = ("item_id", "judge_id", "criterion_id", "value", "entropy", "score", "gap")


def votes(verdicts: QuerySet[Verdict]) -> dict[tuple[int, int], list[Vote]]:
    """The verdicts, ready to pool, by judge and criterion id."""
    found = defaultdict(list)
    for row in verdicts.values_list(*Vote._fields, "criterion").iterator():
        found[row[1], row[-1]].append(Vote._make(row[:-1]))
    return found


def refresh(project: Project, judge_ids: Iterable[int], item_ids: Sequence[int]) -> None:
    """Rebuilds these judges' summaries of a chunk of items, and those of the panels that they sit on."""
    changed, chunk = set(judge_ids), bulk.among("item", item_ids)
    judges = [j for j in Judge.objects.filter(project=project) if j.pk in changed or changed.intersection(j.members)]
    voters = {voter for judge in judges for voter in judge.voters}
    cast = votes(Verdict.objects.filter(chunk, bulk.sifted("judge", voters)))
    criteria = list(Criterion.objects.filter(project=project))
    for judge in judges:
        rows: list[tuple[object, ...]] = []
        for criterion in criteria:
            ballots = (vote for voter in judge.voters for vote in cast[voter, criterion.pk])
            pooled = pool(criterion.scale, ballots, judge.swap_and_agree)
            values = [None if at == NO_VERDICT else criterion.values[at] for at in pooled.verdict.tolist()]
            measures = (pooled.entropy, pooled.score, pooled.gap)
            numbers = ([None if isnan(x) else x for x in measure.tolist()] for measure in measures)
            rows += zip(pooled.item.tolist(), repeat(judge.pk), repeat(criterion.pk), values, *numbers)
        old = Summary.objects.filter(judge=bulk.unseen(judge.pk), criterion__in=criteria)
        for part in map(set, db.chunks(item_ids, db.LOCKED_CHUNK)):
            with db.locked(project.pk):
                old.filter(bulk.among("item", part)).delete()
                bulk.insert(Summary, _COLUMNS, (row for row in rows if row[0] in part))
