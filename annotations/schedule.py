"""Which item comes next. The live queue feeds this rows, and replay feeds it arrays."""

from collections.abc import Iterable
from enum import StrEnum
from math import floor
from typing import NamedTuple

STARTING_SHARE = 0.5
SETTLED_SHARE = 0.1


class Stream(StrEnum):
    AUDIT = "audit"
    TARGETED = "targeted"


class Pick(NamedTuple):
    item: int
    stream: Stream
    claims: list[int]


def default_share(*, precise: bool, flat: bool) -> float:
    """The audit's share of the tasks, unless a lead has fixed it.

    While every unclaimed item has the same priority (`flat`), a random pick fixes as many errors as a targeted one,
    and measures too. Once the accuracy interval is narrow (`precise`), labels are better spent on fixing.
    """
    if flat:
        return 1.0
    return SETTLED_SHARE if precise else STARTING_SHARE


def pick(turn: int, share: float, in_u_order: Iterable[int], by_priority: Iterable[tuple[int, bool]]) -> Pick | None:
    """The item for task number `turn` (from 1), or None when every item has been served or labelled.

    `in_u_order` gives the fresh items: those neither served nor labelled. `by_priority` gives every unclaimed item,
    with whether it is fresh; ties must break by `v`, never by `u`. Both are read lazily, and only one of them.

    The targeted walk claims what it passes, audited or not. Whether an item is claimed then does not depend on the
    audit, so the audited items that stay unclaimed are a random sample of all that stay unclaimed.
    """
    if floor(turn * share) > floor((turn - 1) * share):
        item = next(iter(in_u_order), None)
        return None if item is None else Pick(item, Stream.AUDIT, [])
    claims = []
    for item, fresh in by_priority:
        claims.append(item)
        if fresh:
            return Pick(item, Stream.TARGETED, claims)
    return None
