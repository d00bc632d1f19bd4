"""Agreement statistics of many tables at once.

A table's last two axes are the judge's verdict and the human label, over the declared scale, unused points included.
Cells may be fractional. A statistic whose denominator is zero is NaN, never 0 or 1, and negative values are kept.
"""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Level = Literal["nominal", "ordinal", "linear", "quadratic"]


def ratio(top: Floats, bottom: Floats) -> Floats:
    return top / np.where(bottom > 1e-12, bottom, np.nan)


def total(values: Floats) -> Floats:
    """Over the last axis. Where that is short, this is several times as fast as `sum`."""
    return np.einsum("...k->...", values)


def _distances(level: Level, totals: Floats) -> Floats:
    """Between each two values. The ordinal distance is between their mid-ranks, so it depends on the table."""
    size = totals.shape[-1]
    points = totals.cumsum(-1) - totals / 2 if level == "ordinal" else np.arange(size, dtype=float)
    apart = np.abs(points[..., :, None] - points[..., None, :])
    return {"nominal": np.sign, "linear": np.abs}.get(level, np.square)(apart)


def _chance_corrected(tables: Floats, rows: Floats, columns: Floats, level: Level) -> Floats:
    """1 - observed / expected disagreement, where chance pairs the margins `rows` and `columns`."""
    distance = _distances(level, rows)
    observed = np.einsum("...hk,...hk->...", distance, tables)
    expected = np.einsum("...hk,...h,...k->...", distance, rows, columns)
    return 1 - ratio(observed * total(rows), expected)


def accuracy(tables: Floats) -> Floats:
    """The share of items on which judge and people agree exactly."""
    return ratio(np.einsum("...hh->...", tables), tables.sum((-2, -1)))


def recall(tables: Floats, value: int) -> Floats:
    """Of the items that people gave this value, the share that the judge gave it too."""
    return ratio(tables[..., value, value], tables[..., :, value].sum(-1))


def kappa(tables: Floats, level: Level = "nominal") -> Floats:
    """Cohen's kappa: chance follows each rater's own margins. Undefined when both always give one and the same value.

    >>> float(kappa(np.array([[20.0, 5], [10, 15]])).round(4))
    0.4
    """
    return _chance_corrected(tables, total(tables), total(tables.mT), level)


def pi(tables: Floats, level: Level = "nominal") -> Floats:
    """Scott's pi: chance follows the two raters' pooled margins."""
    pooled = (total(tables) + total(tables.mT)) / 2
    return _chance_corrected(tables, pooled, pooled, level)


def coincidence_alpha(coincidences: Floats, level: Level = "nominal") -> Floats:
    """Krippendorff's alpha of a coincidence matrix, whose cells sum to the number of pairable ratings."""
    ratings = coincidences.sum((-2, -1))
    return 1 - (1 - pi(coincidences, level)) * ratio(ratings - 1, ratings)


def alpha(tables: Floats, level: Level = "nominal") -> Floats:
    """Krippendorff's alpha between judge and people: pi, corrected for a small sample."""
    return coincidence_alpha(tables + tables.swapaxes(-2, -1), level)
