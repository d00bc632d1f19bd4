"""The whole-project table of verdicts against human labels, estimated from a routed sample.

Each row (a stratum and a verdict) is its labelled items, plus its other items spread like its audited ones.
Tables here have one more column than the scale has values, for items that were skipped or left unresolved.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from calibrate.stats import resampling
from calibrate.stats.agreement import Floats, ratio, total
from calibrate.stats.resampling import Ints
from calibrate.stats.sample import Sample

Statistic = Callable[[Floats], Floats]
THIN = 30
MISSING = -1
"""In arrays of verdicts, no verdict; in arrays of human labels, no label or none that could be settled."""


class Estimate(NamedTuple):
    """A point and its 95% interval; NaN where undefined."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Counts:
    """Items by question group, row and human label."""

    labelled: Floats  # Claimed or audited.
    audited: Floats
    rest: Floats  # By group and row alone.
    verdict: Ints  # Each row's.
    ordered: bool
    groups: Ints

    @property
    def size(self) -> int:
        return self.labelled.shape[-1] - 1

    def by_verdict(self, rows: Floats) -> Floats:
        """Adds up the strata."""
        return np.eye(self.size)[self.verdict].T @ rows


def tally(sample: Sample, verdict: Ints, human: Ints, size: int, ordered: bool) -> Counts:
    """Counts the items that have a verdict."""
    judged = verdict != MISSING
    sample, verdict, human = sample[judged], verdict[judged], human[judged]
    verdicts, row, weights = rows_of(sample, verdict, size)
    present = np.bincount(sample.group) > 0
    groups, group = np.flatnonzero(present), (present.cumsum() - 1)[sample.group]
    shape = (len(groups), len(verdicts), size + 1)
    cell = (group * len(verdicts) + row) * (size + 1) + np.where(human == MISSING, size, human)

    def count(mask: resampling.Bools, weights: Floats | None = None) -> Floats:
        return np.bincount(cell[mask], weights, int(np.prod(shape))).reshape(shape).astype(float)

    audited = count(sample.audited, weights[sample.audited])
    return Counts(count(sample.used), audited, count(~sample.used).sum(-1), verdicts, ordered, groups)


def rows_of(sample: Sample, verdict: Ints, size: int) -> tuple[Ints, Ints, Floats]:
    """Each row's verdict, each item's row, and its weight in that row's audit sample, which is 0 if it is not in it.

    A row's weights add up to its effective sample size, so equal weights are 1.
    """
    stratum, stands_for = _pool_thin_strata(sample)
    keys = stratum * size + verdict
    present = np.bincount(keys) > 0
    row, weights = (present.cumsum() - 1)[keys], sample.audited * stands_for
    total, squares = (np.bincount(row, weights**power) for power in (1, 2))
    return np.flatnonzero(present) % size, row, (weights * (total / np.where(squares > 0, squares, 1))[row]).round(9)


def _pool_thin_strata(sample: Sample) -> tuple[Ints, Floats]:
    """Each item's stratum after pooling, and how many unlabelled items an audited one of its own stratum stands for.

    A row of one or two audited items shows no variance, so many such rows make far too narrow an interval. Thin strata
    therefore share their rows, in which items are weighted. Strata with no audit at all share another set.
    """
    audited, rest = (np.bincount(sample.stratum, mask)[sample.stratum] for mask in (sample.audited, ~sample.used))
    stratum = np.select([rest + audited == 0, audited == 0, audited < THIN], [1, 0, 1], sample.stratum + 2)
    return stratum, np.maximum(rest, 1e-6) / np.maximum(audited, 1)


def borrowed_labels(agreeing: float, audited: float, size: int, ordered: bool) -> Floats:
    """For each verdict, the chance of each label if all that is known is how often the whole audit agreed."""
    rate = (agreeing + 0.5) / (audited + 1)
    return rate * np.eye(size) + (1 - rate) * resampling.other_labels(size, ordered)


def unseen_rows(counts: Counts) -> Floats:
    """The expected labels of the items outside the sample. A row with no audited item borrows the others' rate."""
    audited, size = counts.audited.sum(0), counts.size
    agreeing = audited[np.arange(len(audited)), counts.verdict].sum()
    borrowed = np.zeros_like(audited)
    borrowed[:, :size] = borrowed_labels(agreeing, audited[:, :size].sum(), size, counts.ordered)[counts.verdict]
    totals = audited.sum(-1, keepdims=True)
    return counts.rest.sum(0)[:, None] * np.where(totals > 0, audited / np.where(totals > 0, totals, 1), borrowed)


def table(counts: Counts) -> Floats:
    """The point estimate of the table, without the items that have no settled label."""
    return counts.by_verdict(counts.labelled.sum(0) + unseen_rows(counts))[:, :-1]


def these_items(counts: Counts) -> Iterator[Floats]:
    """Draws of the table for these very items, had people labelled them all. They close in as people do."""
    labelled, audited = counts.labelled.sum(0), counts.audited.sum(0)
    rest = counts.rest.sum(0).astype(np.int64)
    weight = resampling.phantom_weight(int((rest > 0).sum()))
    for generator, draws in resampling.rounds(labelled.size):
        phantoms = _phantoms(counts, generator, draws)
        shares = _shares(generator.gamma(audited + weight * phantoms), phantoms)
        yield counts.by_verdict(labelled + generator.multinomial(rest, shares))


def new_items(counts: Counts, stream: int = 0) -> Iterator[Floats]:
    """Draws of the table for new questions like these: each question gets one random weight, shared by its items.

    Every slice of a frame gets the same weights, so slices can be compared draw by draw. Give each its own `stream`.
    """
    weight, done = resampling.phantom_weight(len(counts.verdict)), 0
    for generator, draws in resampling.rounds(counts.labelled[0].size, stream):
        questions = resampling.question_weights()[done : done + draws, counts.groups]
        done += draws
        phantoms = _phantoms(counts, generator, draws)
        added = phantoms * generator.gamma(weight, size=(draws, len(counts.verdict), 1))
        labelled, audited = (np.tensordot(questions, cells, 1) + added for cells in (counts.labelled, counts.audited))
        tables = counts.by_verdict(labelled + (questions @ counts.rest)[..., None] * _shares(audited, phantoms))
        yield resampling.with_another_row(generator, tables, np.isin(np.arange(counts.size), counts.verdict))


def _phantoms(counts: Counts, generator: np.random.Generator, draws: int) -> Floats:
    unaudited = counts.audited.sum(axis=(0, 2)) == 0
    labels = resampling.phantom_labels(generator, draws, counts.verdict, counts.size, counts.ordered, unaudited)
    return np.eye(counts.size + 1)[labels]


def _shares(weights: Floats, phantoms: Floats) -> Floats:
    """A row with no audited item is all its phantom, whose tiny weight can round to zero."""
    totals = total(weights)[..., None]
    return np.where(totals > 0, weights / np.where(totals > 0, totals, 1), phantoms)


def _bounds(tables: Floats, ordered: bool) -> tuple[Floats, Floats]:
    """The tables with unsettled items counted as disagreements, and as agreements."""
    known, unsettled = tables[..., :-1], tables[..., -1:]
    if not unsettled.any():
        return known, known
    size = known.shape[-1]
    return known + unsettled * resampling.other_labels(size, ordered), known + unsettled * np.eye(size)


def estimate(
    counts: Counts, statistics: Mapping[str, Statistic], draws: Callable[[Counts], Iterator[Floats]] = new_items
) -> dict[str, Estimate]:
    """Each agreement statistic of the whole table. Items with no settled label widen the interval both ways."""
    if not len(counts.verdict):
        return dict.fromkeys(statistics, Estimate(np.nan, np.nan, np.nan))
    lows: dict[str, list[Floats]] = {name: [] for name in statistics}
    highs: dict[str, list[Floats]] = {name: [] for name in statistics}
    for tables in draws(counts):
        worst, best = _bounds(tables, counts.ordered)
        for name, statistic in statistics.items():
            lows[name].append(statistic(worst))
            highs[name].append(lows[name][-1] if best is worst else statistic(best))
    point = table(counts)
    values = {name: float(statistic(point)) for name, statistic in statistics.items()}
    return {
        name: Estimate(value, *resampling.limits(value, np.concatenate(lows[name]), np.concatenate(highs[name])))
        for name, value in values.items()
    }


def final_accuracy(counts: Counts, right_anyway: float, unjudged: float) -> Estimate:
    """The share of all items whose final verdict is right, with the interval for these items.

    The judge's agreements are right. So are `right_anyway` others, which people put right. `unjudged` items have no
    verdict and are outside `counts`; they are wrong unless among those put right.
    """

    def share(tables: Floats) -> Floats:
        return np.minimum(ratio(np.einsum("...hh->...", tables) + right_anyway, tables.sum((-2, -1)) + unjudged), 1)

    return estimate(counts, {"share": share}, these_items)["share"]


def hybrid_accuracy(sample: Sample, delivered: Ints, human: Ints, size: int, ordered: bool) -> Estimate:
    """The share of final verdicts that are right: people's where there is one, else the `delivered` one."""
    put_right, unjudged = (human != MISSING) & (human != delivered), delivered == MISSING
    return final_accuracy(tally(sample, delivered, human, size, ordered), put_right.sum(), unjudged.sum())


def audit_needed(size: int) -> int:
    """The audit sample from which a point estimate is shown."""
    return max(30, 10 * size)


INTERVAL_FROM = 10
"""The audit sample from which an interval is shown."""
NEARLY_ALL = 0.95
"""With this share of the items labelled, no audit is needed."""
