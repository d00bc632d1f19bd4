"""Reading what people said: each item's current labels, and the one human label that they make."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache

from django.db.models import QuerySet

from annotations.models import Batch, Criterion, Label
from annotations.scales import consensus


@dataclass(frozen=True, slots=True)
class HumanLabel:
    value: str | None
    disputed: bool
    votes: tuple[str, ...]
    sources: frozenset[str]


def current_labels(criterion: Criterion, batch: Batch | None = None) -> QuerySet[Label]:
    labels = Label.objects.filter(criterion=criterion, current=True)
    return labels.filter(item__batch=batch) if batch else labels


def by_item(criterion: Criterion, labels: QuerySet[Label]) -> dict[int, HumanLabel]:
    """The human label of every item that has one of `labels`, which come from `current_labels`."""
    scale = criterion.scale
    given = defaultdict(list)
    for item, value, source in labels.values_list("item", "value", "source").iterator():
        given[item].append((value, source))

    @cache
    def settle(rows: tuple[tuple[str, str], ...]) -> HumanLabel:
        votes, sources = zip(*rows, strict=True)
        return HumanLabel(*consensus(scale, votes), votes, frozenset(sources))

    return {item: settle(tuple(sorted(rows))) for item, rows in given.items()}
