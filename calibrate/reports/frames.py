"""A project or one batch as arrays, one entry an item. Each part is loaded when first asked for."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, fields
from datetime import datetime
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np
from django.db.models import Max, Min, Q, QuerySet

from annotations import human_labels
from annotations.models import Batch, Criterion, Item, Label, Project, Task
from annotations.models.items import is_dev
from calibrate.reports import columns
from calibrate.reports.columns import Columns
from calibrate.routing.evidence import Facts, Verdicts
from calibrate.stats.estimator import MISSING, NEARLY_ALL
from calibrate.stats.resampling import Bools, Ints
from calibrate.stats.sample import NEVER, History, Sample, select
from judges.models import Judge, Summary

KEPT_FROM = 25_000


@dataclass(frozen=True)
class People:
    """What people said on one criterion. Values are positions on its scale."""

    label: Ints
    labelled: Bools  # True also where the labels are split and `label` is MISSING.
    chosen: Bools  # Picked by someone and imported with a label, so that it stands for itself alone.
    sample: Sample
    fair: Ints  # `label`, but MISSING on items that someone picked from their batch. It is what the learner sees.
    votes: dict[int, tuple[str, ...]]  # By position in the frame.
    ruled: frozenset[int] = frozenset()  # The positions at which a lead's word overrides the votes.


def _commonest_first(names: list[str], codes: Ints) -> tuple[np.ndarray, Ints]:
    """Renumbers the names. The empty one becomes -1."""
    counts = np.bincount(codes, minlength=len(names))
    order = sorted((code for code, name in enumerate(names) if name), key=lambda code: (-counts[code], names[code]))
    renumbered = np.full(len(names), -1)
    renumbered[order] = np.arange(len(order))
    return np.array([names[code] for code in order], str), renumbered[codes]


class Frame:
    stored = True
    """A simulation has no rows behind it."""

    def __init__(self, project: Project, batch: Batch | None = None) -> None:
        self.project, self.batch = project, batch
        self.criteria = list(Criterion.objects.filter(project=project))
        self._people: dict[int, People] = {}
        batches = [batch] if batch else list(Batch.objects.filter(project=project))
        self._batches, self._large = [one.pk for one in batches], sum(one.size for one in batches) >= KEPT_FROM

    def within(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        """Those of these rows whose item is in the frame."""
        return rows.filter(item__batch=self.batch) if self.batch else rows.filter(item__batch__project=self.project)

    def kept(self, name: object, rows: QuerySet[Any], build: Callable[[], Columns]) -> Columns:
        """As `columns.kept` if the frame is large, and otherwise afresh."""
        return columns.kept((self.project.seed, self._batches, name), rows, build) if self._large else build()

    @cached_property
    def _imported(self) -> Columns:
        """What never changes of an item, in order of id."""
        rows = Item.objects.filter(batch__in=self._batches)

        def build() -> Columns:
            models: dict[str, int] = defaultdict(count().__next__)
            categories: dict[str, int] = defaultdict(count().__next__)
            found = columns.read(
                rows,
                dict.fromkeys(("id", "batch", "intake", "question", "length_a"), int)
                | {"u": float, "length_b": float, "category": categories.__getitem__}
                | {"model_a": models.__getitem__, "model_b": models.__getitem__},
            )
            order = np.argsort(found["id"])
            found = {name: column[order] for name, column in found.items()}
            found["length_b"] = np.nan_to_num(found["length_b"]).astype(int)
            found["models"], model = _commonest_first(list(models), np.r_[found["model_a"], found["model_b"]])
            found["model_a"], found["model_b"] = np.split(model, 2)
            found["categories"], found["category"] = _commonest_first(list(categories), found["category"])
            return found

        return self.kept("items", rows, build)

    @cached_property
    def items(self) -> Columns:
        """Each item's id, batch, intake, question and u, and its turn, claim and purge, which are 0 if it has none."""
        moved = Q(turn__isnull=False) | Q(claim__isnull=False) | Q(purged__gt=0)
        rows = Item.stored.filter(moved, batch__in=self._batches)
        found = columns.read(rows, {"id": int, "turn": float, "claim": float, "purged": int})
        ids = found.pop("id")
        fixed = {name: self._imported[name] for name in ("id", "batch", "intake", "question", "u")}
        return fixed | {name: self.spread(ids, np.nan_to_num(column), NEVER) for name, column in found.items()}

    @cached_property
    def facts(self) -> Facts:
        found: dict[str, Any] = {field.name: self._imported[field.name] for field in fields(Facts)}
        return Facts(**found | {name: found[name].tolist() for name in ("models", "categories")})

    def __len__(self) -> int:
        return len(self._imported["id"])

    def in_split(self, split: str) -> Bools:
        return is_dev(self.items["question"]) == (split == "dev")

    def spread(self, item_ids: Any, values: Any, fill: float | bool) -> Any:
        """An array of `fill`, with `values` at these items. Items that are not in the frame are passed over."""
        ids, spread, own = np.asarray(item_ids, dtype=np.int64), np.full(len(self), fill), self._imported["id"]
        if len(self):
            positions = np.searchsorted(own, ids).clip(max=len(self) - 1)
            present = own[positions] == ids
            spread[positions[present]] = np.broadcast_to(np.asarray(values, dtype=spread.dtype), ids.shape)[present]
        return spread

    @cached_property
    def skipped(self) -> Bools:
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
        picked = self.spread(ids, [Label.Source.CHOSEN in human.sources for human in humans], False)
        batch = np.unique(self.items["batch"], return_inverse=True)[1]
        census = (np.bincount(batch, entry >= 0) >= NEARLY_ALL * np.bincount(batch))[batch]
        # Replaced labels too: correcting one does not change how its item was drawn.
        ever = self.within(Label.objects.filter(criterion=criterion, retired=False, annotator__set_aside=False))
        declared = dict(ever.filter(source=Label.Source.RANDOM).values_list("item").annotate(Max("intake")))
        random, chosen = self.spread(list(declared), list(declared.values()), NEVER), picked
        if (picked & ~census).any():
            chosen = picked & (census | self._before_sampling(criterion, picked & (random != NEVER)))
        history = History(
            **{name: self.items[name] for name in ("intake", "question", "u", "turn", "claim")},
            batch=self._queues,
            answered=(entry >= 0) | self.skipped,
            chosen=chosen,
            random=random,
        )
        label = self.spread(ids, [index.get(human.value or "", MISSING) for human in humans], MISSING)
        sample = select(history)
        return People(
            label=label,
            fair=np.where(picked & ~census & (chosen | ~sample.used), MISSING, label),
            labelled=entry >= 0,
            chosen=chosen,
            sample=sample,
            votes={int(row): humans[entry[row]].votes for row in np.flatnonzero(entry >= 0)},
            ruled=frozenset(np.flatnonzero(self.spread(ids, [human.ruled for human in humans], False)).tolist()),
        )

    def _before_sampling(self, criterion: Criterion, also_drawn: Bools) -> Bools:
        """The items that were imported with a label before the sample reached any item of their import.

        A later label may exist because of what the sample showed, as when an expert checks its disagreements. Taking
        those items out of the sample would leave the judge looking perfect, while leaving them in is always safe. So
        retired and set-aside labels count as sampling, and so does an imported sample that shares items with them.
        """
        labels = self.within(Label.objects.filter(criterion=criterion))
        drawn = labels.filter(source__in=(Label.Source.QUEUE, Label.Source.RANDOM))
        skips = self.within(Task.objects.filter(state=Task.State.SKIPPED))
        began: dict[int, datetime] = {}
        for rows, clock in ((drawn, "created"), (skips, "served")):
            for intake, when in rows.values_list("item__intake").annotate(Min(clock)):
                began[intake] = min(when, began.get(intake, when))
        if not began:
            return np.ones(len(self), bool)
        firsts = labels.filter(source=Label.Source.CHOSEN).values_list("item", "item__intake").annotate(Min("created"))
        early = self.spread([item for item, intake, when in firsts if when <= began.get(intake, when)], True, False)
        return early & ~np.isin(self.items["intake"], self.items["intake"][also_drawn])

    def of_verdicts(self, name: str, judge: Judge, criterion: Criterion, build: Callable[[], Columns]) -> Columns:
        """Columns that follow from this judge's verdicts alone, and are kept until those change.

        They must name their items by id, since the frame can gain items meanwhile.
        """
        ids = self._imported["id"]
        span = (int(ids[0]), int(ids[-1])) if len(ids) else (0, 0)
        rows = Summary.objects.filter(judge=judge.pk, criterion=criterion, item__gte=span[0], item__lte=span[1])
        return self.kept((name, judge.pk, criterion.pk, criterion.values), rows, build)

    def verdicts(self, judge: Judge, criterion: Criterion) -> Verdicts:
        """An unsaved judge has none."""
        rows = Summary.objects.filter(judge=judge.pk, criterion=criterion)
        rows = self.within(rows) if self.batch else rows
        index = defaultdict(lambda: MISSING, criterion.scale.index)
        kinds: dict[str, Any] = {"item": int, "value": index.__getitem__}
        kinds |= dict.fromkeys(("entropy", "score", "gap"), float)

        def build() -> Columns:
            found = columns.read(rows, kinds)
            return {"verdict": found.pop("value"), **found}

        return self.as_verdicts(self.of_verdicts("summaries", judge, criterion, build))

    def as_verdicts(self, found: Columns) -> Verdicts:
        entry = self.spread(found["item"], np.arange(len(found["item"])), -1)
        floats = (np.r_[found[name], np.nan][entry] for name in ("entropy", "score", "gap"))
        return Verdicts(np.r_[found["verdict"], MISSING][entry], entry >= 0, *floats)
