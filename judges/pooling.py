"""The verdict rule: many votes on an item become one verdict and its entropy."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from annotations.scales import Kind, Scale

NO_VERDICT = -1
_TOLERANCE = 1e-9


class Vote(NamedTuple):
    item: int
    judge: int
    order: str
    value: str | None
    probabilities: dict[str, float] | None = None
    score_a: float | None = None
    score_b: float | None = None


@dataclass(frozen=True)
class Pooled:
    """One row an item, in order of item id. Where nothing was parsed, the floats are NaN."""

    item: NDArray[np.int64]
    shares: NDArray[np.float64]
    verdict: NDArray[np.int64]
    entropy: NDArray[np.float64]
    score: NDArray[np.float64]
    gap: NDArray[np.float64]


def pool(scale: Scale, votes: Iterable[Vote], swap_and_agree: bool = False) -> Pooled:
    """Pools the parsed votes into shares of each value. The two orders weigh the same, as do the judges of a panel.

    A vote counts by its token probabilities, renormalised, where it has them. Entropy is -Σ q ln q of the shares.
    The verdict is, for a pair, the sign of the mean score difference if every vote has scores, else of the mean vote;
    on an ordered scale, the lower median; otherwise the largest share, and none on an even split.
    Under `swap_and_agree`, a pair on which the two orders differ is a tie.
    """
    votes = list(votes)
    items = np.unique(np.array([vote.item for vote in votes], dtype=np.int64))
    parsed = [vote for vote in votes if vote.value is not None]
    means = np.full((len(items), len(scale) + 1), np.nan)
    if parsed:
        keys = np.array([(vote.item, vote.judge, vote.order == "ba") for vote in parsed], dtype=np.int64)
        order = np.lexsort(keys.T[::-1])
        keys, rows = keys[order], _rows(scale, parsed)[order]
        for width in (3, 2, 1):
            keys, rows = _average_runs(keys[:, :width], rows)
        means[np.searchsorted(items, keys[:, 0])] = rows
    shares, gap = means[:, :-1], means[:, -1]
    entropy = np.abs((shares * np.log(np.where(shares > 0, shares, 1))).sum(axis=1))
    verdict, score = _decide(scale, shares, gap)
    if swap_and_agree and scale.kind == Kind.PAIR:
        ab, ba = (pool(scale, (vote for vote in parsed if vote.order == order)) for order in ("ab", "ba"))
        both, in_ab, in_ba = np.intersect1d(ab.item, ba.item, return_indices=True)
        verdict[np.searchsorted(items, both[ab.verdict[in_ab] != ba.verdict[in_ba]])] = scale.index["tie"]
    return Pooled(items, shares, np.where(np.isnan(entropy), NO_VERDICT, verdict), entropy, score, gap)


def _rows(scale: Scale, votes: list[Vote]) -> NDArray[np.float64]:
    """Each vote's shares, then its score difference."""
    index = scale.index
    rows = np.zeros((len(votes), len(scale) + 1))
    rows[np.arange(len(votes)), [index[str(vote.value)] for vote in votes]] = 1
    for row, vote in enumerate(votes):
        if vote.probabilities and (total := sum(vote.probabilities.values())) > 0:
            rows[row, :-1] = [vote.probabilities.get(value, 0) / total for value in scale.values]
    scores = np.array([(vote.score_a, vote.score_b) for vote in votes], dtype=float)
    rows[:, -1] = scores[:, 0] - scores[:, 1]
    return rows


def _average_runs(keys: NDArray[np.int64], rows: NDArray[np.float64]) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    starts = np.flatnonzero(np.r_[True, (keys[1:] != keys[:-1]).any(axis=1)])
    return keys[starts], np.add.reduceat(rows, starts) / np.diff(starts, append=len(rows))[:, None]


def _decide(
    scale: Scale, shares: NDArray[np.float64], gap: NDArray[np.float64]
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    if scale.kind == Kind.PAIR:
        vote = shares[:, 0] - shares[:, 2]
        lead = np.where(np.isnan(gap), vote, gap)
        return np.select([lead > _TOLERANCE, lead < -_TOLERANCE], [0, 2], 1), vote
    if scale.is_ordered:
        median = (shares.cumsum(axis=1) >= 0.5 - _TOLERANCE).argmax(axis=1)
        return median, shares @ np.array(scale.values, dtype=float)
    even = (shares >= shares.max(axis=1, keepdims=True) - _TOLERANCE).sum(axis=1) > 1
    score = shares[:, 0] if scale.kind == Kind.PASS_FAIL else np.full(len(shares), np.nan)
    return np.where(even, NO_VERDICT, shares.argmax(axis=1)), score
