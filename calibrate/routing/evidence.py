"""What is known of items before anyone labels them, as arrays with one entry an item."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from annotations.scales import Scale
from calibrate.stats.agreement import Floats
from calibrate.stats.resampling import Bools, Ints


@dataclass(frozen=True)
class ByItem:
    def __getitem__(self, rows: Bools | Ints) -> Self:
        arrays = ((field.name, getattr(self, field.name)) for field in fields(self))
        return replace(self, **{name: value[rows] for name, value in arrays if isinstance(value, np.ndarray)})


@dataclass(frozen=True)
class Verdicts(ByItem):
    """What one judge said on one criterion."""

    verdict: Ints
    judged: Bools  # True also where nothing could be parsed and `verdict` is MISSING.
    entropy: Floats
    score: Floats
    gap: Floats


@dataclass(frozen=True)
class Facts(ByItem):
    """Models and categories are positions in the lists of their names, the commonest first, or -1 with no name."""

    question: Ints
    model_a: Ints
    model_b: Ints
    category: Ints
    length_a: Ints
    length_b: Ints
    models: list[str]
    categories: list[str]


@dataclass(frozen=True)
class Evidence:
    scale: Scale
    facts: Facts
    wording: NDArray[np.float32]  # By item and `wording.TRAITS`.
    pooled: Verdicts
    voters: dict[str, Verdicts]  # The judge alone, or each member of the panel.
