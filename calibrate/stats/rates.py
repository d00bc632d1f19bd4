"""Win rates, pass rates and mean scores: the judge's own, and the estimate of what people would say."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from calibrate.stats import estimator, resampling
from calibrate.stats.agreement import Floats, ratio, total
from calibrate.stats.estimator import MISSING, Estimate
from calibrate.stats.resampling import Ints
from calibrate.stats.sample import Sample

WIN = np.array([1, 0.5, 0])


@dataclass(frozen=True)
class Drawn:
    """A point and its draws for new items. `lows` and `highs` differ only where items have no settled label."""

    value: float
    lows: Floats
    highs: Floats

    def __sub__(self, other: "Drawn") -> "Drawn":
        return Drawn(self.value - other.value, self.lows - other.highs, self.highs - other.lows)

    def through(self, rising: Callable[[Floats], Floats]) -> "Drawn":
        return Drawn(float(rising(np.array(self.value))), rising(self.lows), rising(self.highs))

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.value, *resampling.limits(self.value, self.lows, self.highs))


@cache
def _stretch(groups: int) -> Floats:
    return np.sqrt((groups + 1) / np.random.default_rng(0).chisquare(max(groups - 1, 0.1), resampling.DRAWS))


def _drawn(value: float, lows: Floats, highs: Floats, group: Ints, worth: Floats) -> Drawn:
    """Stretches the draws from a normal's spread to Student's, which matters in a slice of few questions."""
    groups = int(np.count_nonzero(np.bincount(group)))
    stretch = _stretch(groups)
    stretched = (draws.mean() + stretch * (draws - draws.mean()) for draws in (lows, highs))
    return Drawn(value, *(draws.clip(worth.min(), worth.max()) for draws in stretched))


def by_judge(group: Ints, verdict: Ints, worth: Floats, stream: int = 0) -> Drawn:
    """The mean `worth` of the verdicts. Items with no verdict are left out.

    A phantom verdict, the worst or the best, keeps the interval open where all the verdicts are the same.
    """
    group, values = group[verdict != MISSING], worth[verdict[verdict != MISSING]]
    if not len(values):
        return Drawn(np.nan, *np.full((2, resampling.DRAWS), np.nan))
    sums = np.array([np.bincount(group, part, resampling.MAX_GROUPS) for part in (values, None)])
    summed, count = sums @ resampling.question_weights().T
    generator, _ = next(resampling.rounds(1, stream))
    phantom, weight = generator.choice([worth.min(), worth.max()], len(count)), generator.exponential(size=len(count))
    draws = (summed + weight * phantom) / (count + weight)
    return _drawn(float(values.mean()), draws, draws, group, worth)


def by_people(sample: Sample, verdict: Ints, human: Ints, worth: Floats, ordered: bool, stream: int = 0) -> Drawn:
    """The mean `worth` of the labels that people would give. Skipped items count as the worst, then as the best.

    Items with no verdict are a row of their own or, until some are audited, count as skipped.
    """
    none = verdict == MISSING
    if not sample.audited[none].any():
        human = np.where(none & ~sample.used, MISSING, human)
        sample = replace(sample, claimed=sample.claimed | none)
    sample = replace(sample, stratum=2 * sample.stratum + none)
    counts = estimator.tally(sample, np.where(none, len(worth) // 2, verdict), human, len(worth), ordered)
    said = estimator.table(counts).sum(axis=0)
    draws = np.concatenate([total(tables.mT) for tables in estimator.new_items(counts, stream)])
    lows, highs = (draws @ np.r_[worth, bound] / total(draws) for bound in (worth.min(), worth.max()))
    return _drawn(float(ratio(said @ worth, said.sum())), lows, highs, sample.group, worth)


def towards(labels: Ints, second: resampling.Bools) -> Ints:
    """Pair values (a, tie, b) as win, tie and loss for a model, which gave response b where `second`."""
    return np.where(second & (labels != MISSING), 2 - labels, labels)
