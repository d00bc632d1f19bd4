"""A project or one batch as arrays, one entry an item. Each part is loaded when first asked for."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np
from django.db.models import Max, QuerySet
from django.db.models.functions import Coalesce

from annotations import human_labels
from annotations.models import Batch, Criterion, Item, Label, Project, Task
from calibrate.routing.evidence import Facts, Verdicts
from calibrate.stats.estimator import MISSING, NEARLY_ALL
from calibrate.stats.resampling import Bools, Ints
from calibrate.stats.sample import NEVER, History, Sample, select
from judges.models import Judge, Summary

_WHOLE = ("id", "batch", "intake", "question", "purged", "turn", "claim")
_ITEM = np.dtype([("u", "f8"), *((name, "i8") for name in _WHOLE)])


@dataclass(frozen=True)
class People:
    """What people said on one criterion. Values are positions on its scale."""

    label: Ints
    labelled: Bools  # True also where the labels are split and `label` is MISSING.
    chosen: Bools
    sample: Sample
    fair: Ints  # `label`, but MISSING on items that someone picked from their batch. It is what the learner sees.
    votes: dict[int, tuple[str, ...]]  # By position in the frame.


def _commonest_first(names: list[str], codes: Ints) -> tuple[list[str], Ints]:
    """Renumbers the names. The empty one becomes -1."""
    counts = np.bincount(codes, minlength=len(names))
    order = sorted((code for code, name in enumerate(names) if name), key=lambda code: (-counts[code], names[code]))
    renumbered = np.full(len(names), -1)
    renumbered[order] = np.arange(len(order))
    return [names[code] for code in order], renumbered[codes]


class Frame:
    def __init__(self, project: Project, batch: Batch | None = None) -> None:
        self.project, self.batch = project, batch
        self.criteria = list(Criterion.objects.filter(project=project))
        self._people: dict[int, People] = {}

    def within(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        """Those of these rows whose item is in the frame."""
        return rows.filter(item__batch=self.batch) if self.batch else rows.filter(item__batch__project=self.project)

    def _items(self) -> QuerySet[Item]:
        return Item.objects.filter(batch=self.batch) if self.batch else Item.objects.filter(batch__project=self.project)

    @cached_property
    def items(self) -> np.ndarray:
        rows = self._items().values_list(
            "u", "pk", "batch", "intake", "question", "purged", *(Coalesce(f, NEVER) for f in ("turn", "claim"))
        )
        loaded = np.fromiter(rows.iterator(20_000), _ITEM)
        return loaded[np.argsort(loaded["id"])]

    @cached_property
    def facts(self) -> Facts:
        models: dict[str, int] = defaultdict(count().__next__)
        categories: dict[str, int] = defaultdict(count().__next__)
        question = self.items["question"]
        rows = self._items().values_list("pk", "model_a", "model_b", "category", "length_a", "length_b")
        coded = ((pk, models[a], models[b], categories[c], x, y or 0) for pk, a, b, c, x, y in rows.iterator(20_000))
        ids, *columns = np.fromiter(coded, (np.int64, 6)).T
        a, b, category, length_a, length_b = (self.spread(ids, column, 0) for column in columns)
        model_names, model = _commonest_first(list(models), np.r_[a, b])
        category_names, category = _commonest_first(list(categories), category)
        return Facts(
            question, model[: len(a)], model[len(a) :], category, length_a, length_b, model_names, category_names
        )

    def __len__(self) -> int:
        return len(self.items)

    def spread(self, item_ids: Any, values: Any, fill: float | bool) -> Any:
        """An array of `fill`, with `values` at these items. Items that are not in the frame are passed over."""
        ids, spread = np.asarray(item_ids, dtype=np.int64), np.full(len(self), fill)
        if len(self):
            positions = np.searchsorted(self.items["id"], ids).clip(max=len(self) - 1)
            present = self.items["id"][positions] == ids
            spread[positions[present]] = np.broadcast_to(np.asarray(values, dtype=spread.dtype), ids.shape)[present]
        return spread

    @cached_property
    def _skipped(self) -> Bools:
        skips = self.within(Task.objects.filter(state=Task.State.SKIPPED, annotator__set_aside=False))
        return self.spread(list(skips.values_list("item", flat=True)), True, False)

    def labels(self, criterion: Criterion) -> QuerySet[Label]:
        return human_labels.current_labels(criterion, self.batch)

    @cached_property
    def _queues(self) -> Ints:
        """Erased items get no more labels. Each purge is a queue of its own, so that they hold up no other item."""
        purges, purge = np.unique(self.items["purged"], return_inverse=True)
        return self.items["batch"] * len(purges) + purge

    def people(self, criterion: Criterion) -> People:
        if criterion.pk not in self._people:
            self._people[criterion.pk] = self._load_people(criterion)
        return self._people[criterion.pk]

    def _load_people(self, criterion: Criterion) -> People:
        labels = self.labels(criterion)
        said, index = human_labels.by_item(criterion, labels), criterion.scale.index
        ids, humans = list(said), list(said.values())
        entry = self.spread(ids, np.arange(len(ids)), -1)
        chosen = self.spread(ids, [Label.Source.CHOSEN in human.sources for human in humans], False)
        declared = dict(labels.filter(source=Label.Source.RANDOM).values_list("item").annotate(Max("intake")))
        history = History(
            **{name: self.items[name] for name in ("intake", "question", "u", "turn", "claim")},
            batch=self._queues,
            answered=(entry >= 0) | self._skipped,
            chosen=chosen,
            random=self.spread(list(declared), list(declared.values()), NEVER),
        )
        label = self.spread(ids, [index.get(human.value or "", MISSING) for human in humans], MISSING)
        batch = np.unique(self.items["batch"], return_inverse=True)[1]
        census = (np.bincount(batch, entry >= 0) >= NEARLY_ALL * np.bincount(batch))[batch]
        return People(
            label=label,
            fair=np.where(chosen & ~census, MISSING, label),
            labelled=entry >= 0,
            chosen=chosen,
            sample=select(history),
            votes={int(row): humans[entry[row]].votes for row in np.flatnonzero(entry >= 0)},
        )

    def verdicts(self, judge: Judge, criterion: Criterion) -> Verdicts:
        """An unsaved judge has none."""
        rows = Summary.objects.filter(judge=judge.pk, criterion=criterion)
        rows = self.within(rows) if self.batch else rows
        index = criterion.scale.index
        found = rows.values_list("item", "value", "entropy", "score", "gap").iterator(20_000)
        table = np.fromiter(((pk, index.get(value or "", MISSING), *rest) for pk, value, *rest in found), (float, 5))
        ids = table[:, 0]
        floats = (self.spread(ids, table[:, column], np.nan) for column in (2, 3, 4))
        return Verdicts(self.spread(ids, table[:, 1], MISSING), self.spread(ids, True, False), *floats)
