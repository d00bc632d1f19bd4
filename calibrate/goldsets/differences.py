"""What changed between two gold sets, or between one and today's labels."""

from collections import Counter
from collections.abc import Iterable, Iterator
from heapq import merge
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import msgspec

from annotations import db
from annotations.models import Item, Project
from calibrate.gold import Gold
from calibrate.goldsets import sets
from calibrate.models.gold import GoldSet

Entry = tuple[int, str, str | None]  # Item, criterion and label.


class Change(msgspec.Struct):
    change: str  # "changed", "removed" or "added"
    criterion: str
    before: str | None
    after: str | None
    item: int
    id: str = ""
    batch: str = ""


class Difference(NamedTuple):
    old: str
    new: str
    counts: dict[str, int]
    changes: list[Change]

    def as_json(self) -> dict[str, object]:
        changes = [{k: v for k, v in msgspec.structs.asdict(c).items() if k != "item"} for c in self.changes]
        return {"old": self.old, "new": self.new, **self.counts, "changes": changes}


def between(project: Project, old: str, new: str = sets.CURRENT, limit: int | None = None) -> Difference:
    """Today's labels are taken with the old set's filters. `limit` caps the list, not the counts."""
    before = sets.find(project, old)
    after = _current(before) if new == sets.CURRENT else _stored(sets.find(project, new))
    counts = Counter(dict.fromkeys(("changed", "removed", "added", "unchanged"), 0))
    found: dict[str, list[Change]] = {kind: [] for kind in counts}
    for item, criterion, was, now in _paired(_stored(before), after):
        kind = "unchanged" if was == now else "added" if was is None else "removed" if now is None else "changed"
        counts[kind] += 1
        if was != now and (limit is None or len(found[kind]) < limit):
            found[kind].append(Change(kind, criterion, was, now, item))
    changes = [change for kind in found.values() for change in kind][:limit]
    for chunk in db.chunks(changes):
        items = Item.stored.filter(pk__in={change.item for change in chunk}).values_list("pk", "key", "batch__name")
        names = {pk: (key, batch) for pk, key, batch in items}
        for change in chunk:
            change.id, change.batch = names.get(change.item, ("", ""))
    return Difference(old, new, dict(counts), changes)


def _stored(gold_set: GoldSet) -> Iterator[Entry]:
    return gold_set.rows.order_by("position").values_list("item", "criterion", "label").iterator()


def _current(like: GoldSet) -> Iterator[Entry]:
    gold = Gold(like.project, sets.card_of(like).filters)
    for item in gold.item_ids:
        yield from ((item, said.criterion.name, said.gold[item].value) for said in gold.said if item in said.gold)


def _paired(old: Iterable[Entry], new: Iterable[Entry]) -> Iterator[tuple[int, str, str | None, str | None]]:
    """Both come in order of item, so neither is held in memory."""
    both = merge(((*entry, 0) for entry in old), ((*entry, 1) for entry in new), key=itemgetter(0))
    for item, entries in groupby(both, itemgetter(0)):
        labels: dict[str, list[str | None]] = {}
        for _, criterion, label, side in entries:
            labels.setdefault(criterion, [None, None])[side] = label
        yield from ((item, criterion, was, now) for criterion, (was, now) in labels.items())
