"""The buttons on the labelling page, and their keys."""

from typing import NamedTuple

from annotations.labelling import shown_values
from annotations.models import Criterion
from annotations.scales import Kind

_KEYS = "1234567890abcehijklmopqtvwy"  # Not d, f, g, n, r, s, u, x or z, which the page itself uses.


class Choice(NamedTuple):
    value: str
    caption: str
    key: str
    meaning: str


def choices(criterion: Criterion) -> list[Choice]:
    """Empty for an ordered scale whose points do not each fit a digit key: there the number is typed."""
    values, levels = shown_values(criterion), criterion.levels
    if criterion.kind == Kind.PAIR:
        captions = {"first": "Response 1", "second": "Response 2", "tie": "Tie"}
        return [Choice(value, captions[value], str(key), "") for key, value in enumerate(captions, 1)]
    if criterion.kind == Kind.ORDERED:
        if len(values) > 10 or int(values[0]) < 0 or int(values[-1]) > 10:
            return []
        return [Choice(value, value, value[-1], levels.get(value, "")) for value in values]
    return [
        Choice(value, value.capitalize() if criterion.kind == Kind.PASS_FAIL else value, key, levels.get(value, ""))
        for value, key in zip(values, [*_KEYS, *[""] * len(values)], strict=False)
    ]
