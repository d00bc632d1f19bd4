"""Finding items by their text, and by what the judge and people said of them."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from time import monotonic

import msgspec
from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery

from annotations import db, human_labels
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
SEARCH_SECONDS = 0.35
"""A search reads texts for this long, and then says where to go on. An index of them would slow every import."""
FIRST_STRETCH = 250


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
    found: Sequence[int] = ()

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
    batches = [batch] if batch else list(screen.project.batches.all())
    items = Item.objects.filter(batch__in=batches).order_by("pk")
    summary = Summary.objects.filter(item=OuterRef("pk"), judge=judge, criterion=criterion)
    tasks = Task.objects.filter(annotator__project=screen.project)
    labels = human_labels.current_labels(criterion, batch)
    if wanted.model:
        items = items.filter(Q(model_a=wanted.model) | Q(model_b=wanted.model))
    if wanted.category:
        items = items.filter(category=wanted.category)
    if wanted.low is not None and wanted.high is not None:
        items = items.filter(Exists(summary.filter(entropy__range=(wanted.low, wanted.high), value__isnull=False)))
    conditions = {
        "unlabelled": ~Exists(labels.filter(item=OuterRef("pk"))),
        "no_verdict": ~Exists(summary.filter(value__isnull=False)),
        "skipped": Q(pk__in=tasks.filter(state=Task.State.SKIPPED).values("item")),
        "noted": Q(pk__in=tasks.exclude(note="").values("item")),
    }
    items = items.filter(conditions.get(wanted.show, Q()))

    if wanted.show == "predicted":
        from calibrate.routing import corrections  # NumPy stays out of start-up.

        ids = sorted(corrections.applied(criterion, judge).keys() - set(labels.values_list("item", flat=True)))
        if batch or wanted.model or wanted.category or wanted.low is not None:
            ids = sorted(set(ids).intersection(items.values_list("pk", flat=True)))
        reasons = dict.fromkeys(ids, None if withholding.UNLABELLED in screen.revealed else withholding.UNLABELLED)
    elif wanted.label or wanted.verdict or wanted.show in _BY_LABEL:
        # The human label follows a rule that exists once, in Python.
        said, test = human_labels.by_item(criterion, labels), _BY_LABEL.get(wanted.show, _BY_LABEL["labelled"])
        rows = items.filter(pk__in=labels.values("item")).values_list(
            Subquery(summary.values("value")), *withholding.FIELDS
        )
        reasons = {
            pk: screen.reason(pk, *rest, labelled=True) if wanted.tells_verdicts else None
            for verdict, pk, *rest in rows
            if pk in said and wanted.label in ("", said[pk].value) and wanted.verdict in ("", verdict)
            if test(said[pk], verdict)
        }
    elif wanted.q:
        ends = [Item.stored.filter(batch=b).values_list("pk", flat=True) for b in batches if b.size]
        span = range(min(ids.first() or 0 for ids in ends), max(ids.last() or 0 for ids in ends) + 1)
        return _search(span, lambda ids: items.filter(pk__range=(ids[0], ids[-1])), wanted)
    else:
        return Found(items.values_list("pk", flat=True))

    listed = list(reasons)
    found = _search(listed, lambda ids: Item.objects.filter(db.among("pk", ids)), wanted) if wanted.q else Found(listed)
    held = Counter(reason for pk in found.ids if (reason := reasons[pk]))
    return Found([pk for pk in found.ids if not reasons[pk]], held, found.stopped_at, found.searched)


def _search(candidates: Sequence[int], among: Callable[[Sequence[int]], QuerySet[Item]], wanted: Filter) -> Found:
    """Reads the texts of `among(stretch)` for one stretch of the rising `candidates` after another."""
    as_stored, started = msgspec.json.encode(wanted.q).decode()[1:-1], monotonic()
    names = Q(key__icontains=wanted.q) | Q(category=wanted.q) | Q(model_a=wanted.q) | Q(model_b=wanted.q)
    # SQLite's quick search folds the case of ASCII letters only.
    text = {"icontains": as_stored} if as_stored.isascii() else {"iregex": re.escape(as_stored)}
    match = names | Q(**{f"content__body__{lookup}": value for lookup, value in text.items()})
    ids = {pk for pk in wanted.found if pk in candidates and among([pk]).exists()}
    place, size = bisect_right(candidates, wanted.after or 0), FIRST_STRETCH
    while stretch := candidates[place : place + size]:
        before, place = monotonic(), place + size
        ids.update(among(stretch).filter(match).values_list("pk", flat=True))
        if place < len(candidates) and monotonic() - started > SEARCH_SECONDS:
            return Found(sorted(ids), stopped_at=stretch[-1], searched=place / len(candidates))
        if monotonic() - before < SEARCH_SECONDS / 10:  # A text can be a line long, or a book.
            size = min(2 * size, 16_000)
    return Found(sorted(ids))
