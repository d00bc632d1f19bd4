"""Finding items by their text, and by what the judge and people said of them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import msgspec
from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery

from annotations import human_labels
from annotations.human_labels import HumanLabel
from annotations.models import Batch, Criterion, Item, Project, Task
from judges.models import Judge, Summary

SHOWS = {
    "": "All items",
    "disagree": "Judge and people disagree",
    "agree": "Judge and people agree",
    "labelled": "Labelled",
    "shared": "Labelled by two or more",
    "disputed": "People are split",
    "unlabelled": "Not labelled",
    "no_verdict": "No verdict",
    "predicted": "Corrected by a prediction",
    "skipped": "Skipped",
    "noted": "With a note",
}
_BY_LABEL: dict[str, Callable[[HumanLabel, str | None], bool]] = {
    "disagree": lambda human, verdict: None not in (human.value, verdict) and human.value != verdict,
    "agree": lambda human, verdict: verdict is not None and human.value == verdict,
    "shared": lambda human, verdict: len(human.votes) > 1,
    "disputed": lambda human, verdict: human.disputed,
}


@dataclass(frozen=True)
class Filter:
    q: str = ""
    show: str = ""
    verdict: str = ""
    label: str = ""
    low: float | None = None
    high: float | None = None


def matching(
    project: Project, batch: Batch | None, judge: Judge | None, criterion: Criterion, wanted: Filter
) -> Sequence[int] | QuerySet[Item, int]:
    """The ids of the matching items, in order of import."""
    items = Item.objects.filter(batch__in=[batch] if batch else list(project.batches.all())).order_by("pk")
    summary = Summary.objects.filter(item=OuterRef("pk"), judge=judge, criterion=criterion)
    labels, tasks = human_labels.current_labels(criterion, batch), Task.objects.filter(item=OuterRef("pk"))
    if wanted.q:
        as_stored = msgspec.json.encode(wanted.q).decode()[1:-1]
        names = Q(key__icontains=wanted.q) | Q(category=wanted.q) | Q(model_a=wanted.q) | Q(model_b=wanted.q)
        # SQLite's quick search folds the case of ASCII letters only.
        text = {"icontains": as_stored} if as_stored.isascii() else {"iregex": re.escape(as_stored)}
        items = items.filter(names | Q(**{f"content__body__{lookup}": value for lookup, value in text.items()}))
    if wanted.verdict:
        items = items.filter(Exists(summary.filter(value=wanted.verdict)))
    if wanted.low is not None and wanted.high is not None:
        items = items.filter(Exists(summary.filter(entropy__range=(wanted.low, wanted.high), value__isnull=False)))
    conditions = {
        "labelled": Q(pk__in=labels.values("item")),
        "unlabelled": ~Exists(labels.filter(item=OuterRef("pk"))),
        "no_verdict": ~Exists(summary.filter(value__isnull=False)),
        "skipped": Exists(tasks.filter(state=Task.State.SKIPPED)),
        "noted": Exists(tasks.exclude(note="")),
    }
    items = items.filter(conditions.get(wanted.show, Q()))
    if wanted.show == "predicted":
        from calibrate.routing import corrections  # NumPy stays out of start-up.

        predicted = corrections.applied(criterion, judge)
        return [pk for pk in items.filter(conditions["unlabelled"]).values_list("pk", flat=True) if pk in predicted]
    if not wanted.label and wanted.show not in _BY_LABEL:
        return items.values_list("pk", flat=True)

    # The human label follows a rule that exists once, in Python.
    said, test = human_labels.by_item(criterion, labels), _BY_LABEL.get(wanted.show, lambda *_: True)
    rows = items.filter(conditions["labelled"]).values_list("pk", Subquery(summary.values("value")))
    return [
        pk for pk, verdict in rows if pk in said and wanted.label in ("", said[pk].value) and test(said[pk], verdict)
    ]
