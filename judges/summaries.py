"""Keeping each judge's summaries in step with its verdicts."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import isnan

from django.db.models import QuerySet

from annotations import db
from annotations.models import Criterion, Project
from judges.models import Judge, Summary, Verdict
from judges.pooling import NO_VERDICT, Vote, pool

_COLUMNS = ("item_id", "judge_id", "criterion_id", "value", "entropy", "score", "gap")


def votes(verdicts: QuerySet[Verdict]) -> dict[tuple[int, int], list[Vote]]:
    """The verdicts, ready to pool, by judge and criterion id."""
    found = defaultdict(list)
    for criterion, *fields in verdicts.values_list("criterion", *Vote._fields).iterator():
        vote = Vote(*fields)
        found[vote.judge, criterion].append(vote)
    return found


def refresh(project: Project, judge_ids: Iterable[int], item_ids: Sequence[int]) -> None:
    """Rebuilds these judges' summaries of a chunk of items, and those of the panels that they sit on."""
    changed = set(judge_ids)
    judges = [j for j in Judge.objects.filter(project=project) if j.pk in changed or changed.intersection(j.members)]
    voters = {voter for judge in judges for voter in judge.voters}
    cast = votes(Verdict.objects.filter(item__in=item_ids, judge__in=voters))
    criteria = list(Criterion.objects.filter(project=project))
    for judge in judges:
        rows = []
        for criterion in criteria:
            ballots = (vote for voter in judge.voters for vote in cast[voter, criterion.pk])
            pooled = pool(criterion.scale, ballots, judge.swap_and_agree)
            columns = (pooled.item, pooled.verdict, pooled.entropy, pooled.score, pooled.gap)
            for item, verdict, *numbers in zip(*(column.tolist() for column in columns), strict=True):
                value = None if verdict == NO_VERDICT else criterion.values[verdict]
                rows.append((item, judge.pk, criterion.pk, value, *(None if isnan(x) else x for x in numbers)))
        with db.locked(project.pk):
            Summary.objects.filter(judge=judge, criterion__in=criteria, item__in=item_ids).delete()
            db.insert(Summary, _COLUMNS, rows)
