"""Finding items by their text, and by what the judge and people said of them."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from time import monotonic

import msgspec
from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery, Value

from annotations import bulk, human_labels
from annotations.human_labels import HumanLabel
from annotations.models import Batch, Criterion, Item, Task
from calibrate.reports import withholding
from calibrate.reports.withholding import Screen
from judges.models import Judge, Summary

SHOWS = {
    "disagree": "Disagreements",
    "labelled": "Labelled",
    "unlabelled": "Not labelled",
    "all": "All",
    "agree": "Judge and people agree",
    "shared": "Labelled by two or more",
    "disputed": "People are split",
    "no_verdict": "No verdict",
    "predicted": "Corrected by a prediction",
    "skipped": "Skipped",
    "noted": "With a note",
}
_BY_LABEL: dict[str, Callable[[HumanLabel, str | None], bool]] = {
    "disagree": lambda human, verdict: None not in (human.value, verdict) and human.value != verdict,
    "agree": lambda human, verdict: verdict is not None and human.value == verdict,
    "labelled": lambda human, verdict: True,
    "shared": lambda human, verdict: len(human.votes) > 1,
    "disputed": lambda human, verdict: human.disputed,
}
SEARCH_SECONDS = 0.4
"""A search goes on for this long, and then says where it stopped. An index of the texts would slow every import."""
FIRST_STRETCH = 250
"""Of items whose texts are read. Others go twenty times as many at once."""


@dataclass(frozen=True)
class Filter:
    q: str = ""
    show: str = ""
    model: str = ""
    category: str = ""
    verdict: str = ""
    label: str = ""
    low: float | None = None
    high: float | None = None
    after: int | None = None  # A search goes on after this item, having already found these.
    found: tuple[int, ...] = ()

    @property
    def tells_verdicts(self) -> bool:
        """Whether being listed gives an item's verdict away."""
        return bool(self.verdict) or self.show in ("disagree", "agree", "predicted")


@dataclass(frozen=True)
class Found:
    ids: Sequence[int] | QuerySet[Item, int]  # In order of import.
    held: Counter[str] = field(default_factory=Counter)  # How many more match, by why they are held back.
    stopped_at: int | None = None  # The last item that an unfinished search has read.
    searched: float = 1


def matching(screen: Screen, batch: Batch | None, judge: Judge | None, criterion: Criterion, wanted: Filter) -> Found:
    batches = [batch] if batch else list(screen.project.batches.filter(size__gt=0))
    summary = Summary.objects.filter(item=OuterRef("pk"), judge=judge, criterion=criterion)
    labels = human_labels.current_labels(criterion)
    unlabelled = ~Exists(labels.filter(item=OuterRef("pk")))
    conditions = {"unlabelled": unlabelled, "predicted": unlabelled, "no_verdict": ~Exists(summary.exclude(value=None))}
    items = Item.objects.filter(conditions.get(wanted.show, Q()), *_narrowing(wanted, summary))
    if wanted.show in ("", "all", "unlabelled") and wanted == Filter(show=wanted.show):
        return Found(items.filter(batch__in=batches).order_by("pk").values_list("pk", flat=True))
    by_label = bool(wanted.label or wanted.verdict or wanted.show in _BY_LABEL)

    def pick(ids: Sequence[int]) -> dict[int, str | None]:
        # The batch is checked here: asked for it, SQLite would walk all of the batch for every stretch.
        given = items.filter(bulk.among("pk", ids)).annotate(
            said=Subquery(summary.values("value")) if by_label else Value("")
        )
        rows = [row[1:] for row in given.values_list("batch", "said", *withholding.FIELDS) if row[0] in inside]
        if by_label:  # The human label follows a rule that exists once, in Python.
            people = human_labels.by_item(criterion, labels.filter(bulk.among("item", [row[1] for row in rows])))
            rows = [row for row in rows if row[1] in people and _fits(wanted, people[row[1]], row[0])]
        hides = wanted.tells_verdicts or wanted.label  # A label that someone else gave would sway the lead too.
        labelled = by_label and wanted.tells_verdicts
        return {pk: screen.reason(pk, *rest, labelled=labelled) if hides else None for _, pk, *rest in rows}

    inside, tasks = {batch.pk for batch in batches}, Task.objects.filter(annotator__project=screen.project)
    marked = {"skipped": tasks.filter(state=Task.State.SKIPPED), "noted": tasks.exclude(note="")}
    if wanted.show == "predicted":
        from calibrate.routing import corrections  # NumPy stays out of start-up.

        return _search(sorted(corrections.applied(criterion, judge)), pick, wanted)
    if by_label or wanted.show in marked:
        return _search(sorted(set(marked.get(wanted.show, labels).values_list("item", flat=True))), pick, wanted)
    ends = [Item.stored.filter(batch=batch).values_list("pk", flat=True) for batch in batches]
    return _search(range(min(e.first() or 0 for e in ends), max(e.last() or 0 for e in ends) + 1), pick, wanted)


def _narrowing(wanted: Filter, summary: QuerySet[Summary]) -> Iterator[Q]:
    if wanted.model:
        yield Q(model_a=wanted.model) | Q(model_b=wanted.model)
    if wanted.category:
        yield Q(category=wanted.category)
    if wanted.low is not None and wanted.high is not None:
        yield Q(Exists(summary.filter(entropy__range=(wanted.low, wanted.high), value__isnull=False)))
    if wanted.q:
        as_stored = msgspec.json.encode(wanted.q).decode()[1:-1]
        names = Q(key__icontains=wanted.q) | Q(category=wanted.q) | Q(model_a=wanted.q) | Q(model_b=wanted.q)
        # SQLite's quick search folds the case of ASCII letters only.
        text = {"icontains": as_stored} if as_stored.isascii() else {"iregex": re.escape(as_stored)}
        yield names | Q(**{f"content__body__{lookup}": value for lookup, value in text.items()})


def _fits(wanted: Filter, human: HumanLabel, verdict: str | None) -> bool:
    test = _BY_LABEL.get(wanted.show, _BY_LABEL["labelled"])
    return wanted.label in ("", human.value) and wanted.verdict in ("", verdict) and test(human, verdict)


def _search(candidates: Sequence[int], pick: Callable[[Sequence[int]], dict[int, str | None]], wanted: Filter) -> Found:
    """Goes through the rising `candidates` a stretch at a time. `pick` gives those that match, and why each is held."""
    found, started = pick(wanted.found) if wanted.found else {}, monotonic()
    place, size, stopped_at = bisect_right(candidates, wanted.after or 0), FIRST_STRETCH * (1 if wanted.q else 20), None
    while not stopped_at and (stretch := candidates[place : place + size]):
        before, place = monotonic(), place + size
        found |= pick(stretch)
        if place < len(candidates) and monotonic() - started > SEARCH_SECONDS:
            stopped_at = stretch[-1]
        if monotonic() - before < SEARCH_SECONDS / 10:  # A text can be a line long, or a book.
            size *= 2
    shown = sorted(pk for pk, reason in found.items() if not reason)
    return Found(shown, Counter(filter(None, found.values())), stopped_at, place / max(len(candidates), 1))
