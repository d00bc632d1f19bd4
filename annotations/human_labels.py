"""Reading what people said: each item's current labels, and the one human label that they make."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial

from django.db.models import QuerySet

from annotations.models import Annotator, Batch, Criterion, Label
from annotations.scales import Scale, consensus


@dataclass(frozen=True, slots=True)
class HumanLabel:
    value: str | None
    disputed: bool
    votes: tuple[str, ...]  # Without the lead's ruling, so it can be empty.
    sources: frozenset[str]
    ruled: bool = False


def settle(scale: Scale, given: Sequence[tuple[str, str]]) -> HumanLabel:
    """From an item's current values on one criterion, each with its source. A lead's word overrides the votes."""
    votes = tuple(value for value, source in given if source not in Label.BY_LEAD)
    sources = frozenset(source for _, source in given)
    if rulings := [value for rank in Label.BY_LEAD for value, source in given if source == rank]:
        return HumanLabel(rulings[-1], False, votes, sources, ruled=True)
    return HumanLabel(*consensus(scale, votes), votes, sources)


def current_labels(criterion: Criterion, batch: Batch | None = None) -> QuerySet[Label]:
    """Those that count: not replaced, undone or retired, and not from a person who has been set aside."""
    aside = Annotator.objects.filter(project=criterion.project_id, set_aside=True)
    labels = Label.objects.filter(criterion=criterion, current=True).exclude(annotator__in=aside)
    return labels.filter(item__batch=batch) if batch else labels


def by_item(criterion: Criterion, labels: QuerySet[Label]) -> dict[int, HumanLabel]:
    """The human label of every item that has one of `labels`, which come from `current_labels`."""
    given = defaultdict(list)
    for item, value, source in labels.values_list("item", "value", "source").iterator():
        given[item].append((value, source))
    settled = cache(partial(settle, criterion.scale))
    return {item: settled(tuple(sorted(rows))) for item, rows in given.items()}
