"""Whole-project figures that need more than the verdict and the label: lengths, orders, or a second judge.

Every item has a *profile*, a small whole number that says all that matters of it apart from its human label. The
estimator's rows stay as they are (stratum and verdict), and its columns become pairs of profile and label.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from calibrate.stats import estimator, resampling
from calibrate.stats.agreement import Floats, ratio
from calibrate.stats.estimator import MISSING, Estimate
from calibrate.stats.resampling import Ints
from calibrate.stats.sample import Sample

UNDEFINED = Estimate(np.nan, np.nan, np.nan)


def summarise(point: float, draws: Floats, high_draws: Floats | None = None) -> Estimate:
    if np.isnan(point):
        return UNDEFINED
    return Estimate(float(point), *resampling.limits(point, draws, draws if high_draws is None else high_draws))


@dataclass(frozen=True)
class Tables:
    """Items by profile and human label: the point estimate, and draws for new questions like these.

    The last column holds the items that were skipped or left unresolved.
    """

    point: Floats
    draws: Floats

    def opened(self) -> "Tables":
        """Where every item has the same profile, with a phantom item of another: new items need not all have it."""
        generator, _ = next(resampling.rounds(1, stream=1))
        return Tables(self.point, resampling.with_another_row(generator, self.draws, self.point.sum(axis=1) > 0))

    def estimate(self, statistic: Callable[[Floats], Floats], guesses: Sequence[Floats] = ()) -> Estimate:
        """Any statistic of the items that have a settled label.

        Each of `guesses` gives the other items a label by their profile, and widens the interval to allow for it.
        """
        settled, unsettled = self.draws[..., :-1], self.draws[..., -1:]
        drawn = [statistic(settled), *(statistic(settled + unsettled * guess) for guess in guesses if unsettled.any())]
        return summarise(float(statistic(self.point[:, :-1])), np.fmin.reduce(drawn), np.fmax.reduce(drawn))

    def mean(self, values: Floats) -> Estimate:
        """The mean of `values[profile, label]`, leaving out the cells that are NaN.

        Unsettled items widen the interval both ways, by counting at their least and at their greatest value.
        """
        least, greatest = (np.c_[values, pick.reduce(values, axis=1)] for pick in (np.fmin, np.fmax))
        return summarise(
            float(average(self.point[:, :-1], values)), *(average(self.draws, v) for v in (least, greatest))
        )


def average(tables: Floats, values: Floats) -> Floats:
    counted = ~np.isnan(values)
    return ratio(np.tensordot(tables, np.where(counted, values, 0), 2), np.tensordot(tables, counted * 1.0, 2))


@dataclass(frozen=True)
class Routed:
    """The items that have a verdict, with the human labels that the queue collected."""

    sample: Sample
    verdict: Ints
    human: Ints
    size: int
    ordered: bool
    places: Ints | None = None
    """Where `human` is finer than the scale, as mean scores are: the column of each of the scale's values."""

    @property
    def _places(self) -> Ints:
        return np.arange(self.size) if self.places is None else self.places

    @property
    def _columns(self) -> int:
        return int(self._places[-1]) + 2

    @cached_property
    def _rows(self) -> tuple[Ints, Ints, Floats]:
        return estimator.rows_of(self.sample, self.verdict, self.size)

    def _cells(self, profile: Ints) -> Ints:
        return profile * self._columns + np.where(self.human == MISSING, self._columns - 1, self.human)

    def point(self, profile: Ints, profiles: int, stand_in: Ints | None = None) -> Floats:
        """Each audited item also stands for its share of its row's rest. A row with none borrows the others' rate."""
        (verdicts, row, within), used, audited = self._rows, self.sample.used, self.sample.audited
        seen, rest = (np.bincount(row, counted, len(verdicts)) for counted in (within, ~used))
        weights = 1 + within * (rest / np.maximum(seen, 1e-300))[row]
        table = np.bincount(self._cells(profile)[used], weights[used], profiles * self._columns).astype(float)
        table = table.reshape(profiles, self._columns)
        if (unseen := ~used & (seen[row] == 0)).any():
            settled = audited & (self.human != MISSING)
            agreeing = within[self._places[self.verdict] == self.human].sum()
            labels = estimator.borrowed_labels(agreeing, within[settled].sum(), self.size, self.ordered)
            known = profile if stand_in is None else np.where(profile == MISSING, stand_in, profile)
            counts = np.bincount((known * self.size + self.verdict)[unseen], minlength=profiles * self.size)
            table[:, self._places] += counts.reshape(profiles, self.size) @ labels
        return table

    def tables(self, profile: Ints, profiles: int, stand_in: Ints | None = None) -> Tables:
        """A row's phantom is one of its own items, drawn at random, with an imagined label.

        Outside the sample a profile may be MISSING. `stand_in`, of shape (2, items), then gives two guesses at it:
        the likeliest, and a rival. A phantom takes each half the time, so that an audit in which the likeliest
        always held does not rule the rival out. Rows with no audited item share their coins, as in `estimator`.
        """
        (verdicts, row, within), sample = self._rows, self.sample
        group = np.unique(sample.group, return_inverse=True)[1]
        groups, rows, width = int(group.max()) + 1, len(verdicts), profiles * self._columns
        cell = self._cells(profile)
        labelled = np.bincount((group * width + cell)[sample.used], minlength=groups * width).reshape(groups, width)
        rest = np.bincount((group * rows + row)[~sample.used], minlength=groups * rows).reshape(groups, rows)
        audits = {
            r: np.bincount(
                (group * width + cell)[sample.audited], (within * (row == r))[sample.audited], groups * width
            )
            for r in np.flatnonzero(rest.any(axis=0))
        }
        by_row, sizes = np.argsort(row, kind="stable"), np.bincount(row)
        unaudited, drawn, done = np.bincount(row, within) == 0, [], 0
        for generator, draws in resampling.rounds(width):
            each, questions = np.arange(draws), resampling.question_weights()[done : done + draws, :groups]
            done += draws
            items = by_row[sizes.cumsum() - sizes + generator.integers(sizes, size=(draws, rows))]
            shape = profile[items]
            if stand_in is not None:
                guess = np.where(unaudited, *(generator.integers(2, size=(draws, n)) for n in (1, rows)))
                shape = np.where(shape == MISSING, stand_in[guess, items], shape)
            labels = resampling.phantom_labels(generator, draws, verdicts, self.size, self.ordered, unaudited)
            phantom = shape * self._columns + self._places[labels]
            weight = generator.gamma(resampling.phantom_weight(rows), size=(draws, rows)) + 1e-200
            total = questions @ labelled
            np.add.at(total, (each[:, None], phantom), weight)
            for r, audit in audits.items():
                spread = questions @ audit.reshape(groups, width)
                spread[each, phantom[:, r]] += weight[:, r]
                total += spread * ((questions @ rest[:, r]) / spread.sum(axis=1))[:, None]
            drawn.append(total)
        point = self.point(profile, profiles, None if stand_in is None else stand_in[0])
        return Tables(point, np.concatenate(drawn).reshape(-1, profiles, self._columns))


def mean_draws(
    values: Floats, groups: Ints, span: tuple[float, float], weights: Floats | None = None, stream: int = 0
) -> Floats:
    """The mean of what is known of every item, then its draws for new questions like these. NaN values are left out.

    A phantom item at one end or the other of `span` keeps the interval open when every value is the same.
    Means that will be subtracted need a `stream` each, or their phantoms would cancel.
    """
    kept = ~np.isnan(values)
    weights = np.ones(kept.sum()) if weights is None else weights[kept]
    tops, bottoms = (
        np.bincount(groups[kept], terms, resampling.MAX_GROUPS) for terms in (values[kept] * weights, weights)
    )
    if bottoms.sum() <= 0:
        return np.full(1 + resampling.DRAWS, np.nan)
    questions, end, phantom = _shared_draws(stream)
    drawn = (questions @ tops + phantom * np.array(span)[end]) / (questions @ bottoms + phantom)
    return np.r_[tops.sum() / bottoms.sum(), drawn]


@cache
def _shared_draws(stream: int) -> tuple[Floats, Ints, Floats]:
    """Every mean uses the same question weights, so means of the same items can be combined draw by draw."""
    generator, draws = next(resampling.rounds(1, stream))
    return resampling.question_weights(), generator.integers(2, size=draws), generator.exponential(size=draws)


def interval(drawn: Floats) -> Estimate:
    """Of a point followed by its draws."""
    return summarise(drawn[0], drawn[1:])


def mean(values: Floats, groups: Ints, span: tuple[float, float] = (0, 1), weights: Floats | None = None) -> Estimate:
    return interval(mean_draws(np.asarray(values, dtype=float), groups, span, weights))
