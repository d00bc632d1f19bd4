"""The four kinds of scale, and the rule that turns several people's labels into one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

MAX_VALUES = 101


class Kind(StrEnum):
    PAIR = "pair"
    PASS_FAIL = "pass_fail"
    ORDERED = "ordered"
    CATEGORIES = "categories"


@dataclass(frozen=True)
class Scale:
    """The values that a criterion allows. They are stored as text; arrays hold their positions in `values`."""

    kind: Kind
    values: tuple[str, ...]

    @classmethod
    def ordered(cls, low: int, high: int) -> "Scale":
        return cls(Kind.ORDERED, tuple(str(point) for point in range(low, high + 1)))

    @cached_property
    def index(self) -> dict[str, int]:
        return {value: position for position, value in enumerate(self.values)}

    @property
    def is_ordered(self) -> bool:
        return self.kind == Kind.ORDERED

    def typed(self, value: str) -> str | int:
        """The value as files and the API spell it: a number on an ordered scale."""
        return int(value) if self.is_ordered else value

    def __len__(self) -> int:
        return len(self.values)

    def __str__(self) -> str:
        return f"{self.values[0]} to {self.values[-1]}" if self.is_ordered else ", ".join(self.values)


PAIR = Scale(Kind.PAIR, ("a", "tie", "b"))
PASS_FAIL = Scale(Kind.PASS_FAIL, ("pass", "fail"))


class Consensus(NamedTuple):
    value: str | None
    disputed: bool


def consensus(scale: Scale, labels: Sequence[str]) -> Consensus:
    """An item's human label, from one or more people's.

    It is the plurality, except on an ordered scale, where it is the lower median. With no plurality the item is
    disputed: a pair then takes the sign of the mean vote, and pass/fail and categories stay unresolved (None).
    """
    if len(labels) == 1:
        return Consensus(labels[0], False)
    counts = Counter(labels)
    (commonest, most), *others = counts.most_common(2)
    disputed = bool(others) and others[0][1] == most
    if scale.is_ordered:
        return Consensus(sorted(labels, key=int)[(len(labels) - 1) // 2], disputed)
    if not disputed:
        return Consensus(commonest, False)
    if scale.kind == Kind.PAIR:
        lead = counts["a"] - counts["b"]
        return Consensus("a" if lead > 0 else "b" if lead < 0 else "tie", True)
    return Consensus(None, True)
