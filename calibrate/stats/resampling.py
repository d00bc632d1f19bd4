"""What the intervals share: seeded draws, question groups, the phantom label and percentiles."""

from collections.abc import Iterator
from functools import cache

import numpy as np
from numpy.typing import NDArray

from calibrate.stats.agreement import Floats

Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

DRAWS = 4000
MIN_QUESTIONS, MAX_GROUPS = 8, 200
_CELLS_AT_ONCE = 2_000_000


def rounds(cells: int, stream: int = 0) -> Iterator[tuple[np.random.Generator, int]]:
    """The same generator whenever `stream` is, and numbers of draws that add up to DRAWS and keep memory bounded."""
    generator = np.random.default_rng(20_230_529 + stream)
    step = max(1, _CELLS_AT_ONCE // max(1, cells))
    for done in range(0, DRAWS, step):
        yield generator, min(step, DRAWS - done)


@cache
def question_weights() -> Floats:
    """By draw and question group."""
    return np.asfortranarray(np.random.default_rng(20_230_528).exponential(size=(DRAWS, MAX_GROUPS)))


def deal(questions: Ints) -> Ints:
    """Each item's group. A question's items stay together, and past MAX_GROUPS questions share groups.

    A handful of questions is no sample of questions, and one alone would give an interval of no width. Their items
    are then dealt singly, for an interval that is about new responses to the same questions.
    """
    _, question, sizes = np.unique(questions, return_inverse=True, return_counts=True)
    few = len(questions) ** 2 < MIN_QUESTIONS * (sizes**2).sum()
    return (np.arange(len(questions)) if few else question) % MAX_GROUPS


def other_labels(size: int, ordered: bool) -> Floats:
    """For each verdict, the chance of each label given that it disagrees: even, or halving with distance."""
    apart = np.abs(np.arange(size)[:, None] - np.arange(size))
    weights = np.where(apart > 0, 0.5**apart if ordered else 1.0, 0.0)
    return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)


def phantom_labels(
    generator: np.random.Generator, draws: int, verdicts: Ints, size: int, ordered: bool, unaudited: Bools | None = None
) -> Ints:
    """One imagined label a draw and row, which agrees with the row's verdict half the time.

    It keeps an interval from collapsing when the sample happens to hold no error. The `unaudited` rows all agree in a
    quarter of the draws, and all disagree in another quarter: with a coin each they would average out near a half,
    as if that had been measured.
    """
    agreeing = 0.5 if unaudited is None else np.where(unaudited, generator.choice([0, 0.5, 0.5, 1], (draws, 1)), 0.5)
    chances = other_labels(size, ordered).cumsum(axis=1)[verdicts]
    coins, thresholds = generator.random((2, draws, len(verdicts)))
    others = sum(thresholds * chances[:, -1] >= below for below in chances.T[:-1])
    return np.where(coins < agreeing, verdicts, others)


def with_another_row(generator: np.random.Generator, tables: Floats, used: Bools) -> Floats:
    """Where one row alone is `used`, each drawn table gains a phantom item in another, with any settled label.

    A judge that has always given one verdict may yet give another. Without this, its recall would be certain.
    """
    if used.sum() != 1 or used.all():
        return tables
    draws, opened = len(tables), tables.copy()
    row, label = generator.choice(np.flatnonzero(~used), draws), generator.integers(tables.shape[-1] - 1, size=draws)
    opened[np.arange(draws), row, label] += generator.exponential(size=draws)
    return opened


def phantom_weight(rows: int) -> float:
    return min(1.0, 2 / max(rows, 1))


def limits(point: float, low_draws: Floats, high_draws: Floats) -> tuple[float, float]:
    """The 2.5th and 97.5th percentiles of the defined draws, widened to hold the point estimate."""
    lows, highs = (np.sort(draws[~np.isnan(draws)]) for draws in (low_draws, high_draws))
    if not len(lows) or not len(highs):
        return np.nan, np.nan
    # As np.quantile, in a quarter of its time. A report on many judges takes thousands of these.
    low, high = (np.interp(q * (len(d) - 1), np.arange(len(d)), d) for q, d in ((0.025, lows), (0.975, highs)))
    return float(np.fmin(point, low)), float(np.fmax(point, high))
