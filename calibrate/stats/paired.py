"""Two judges on the same items, through the whole-project estimator.

The first judge's verdicts are the rows. The second need only have judged the labelled items.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from calibrate.stats import agreement, joint, resampling
from calibrate.stats.agreement import Floats
from calibrate.stats.estimator import MISSING, Estimate
from calibrate.stats.resampling import Bools, Ints

MAX_SIZE = 11
"""On a longer scale only accuracy is compared, as tables of three raters grow with the cube of its length."""


class Paired(NamedTuple):
    first: Estimate
    second: Estimate
    difference: Estimate


def compare(routed: joint.Routed, second: Ints, judged: Bools) -> dict[str, Paired]:
    """Accuracy and kappa, on the items where both have a verdict, and their differences, from the same draws.

    `judged` is where the second judge was asked. A labelled item that it was not asked counts as unlabelled.
    """
    sample = replace(routed.sample, claimed=routed.sample.claimed & judged, audited=routed.sample.audited & judged)
    routed, whole = replace(routed, sample=sample), routed.size <= MAX_SIZE
    if not whole:
        routed, second = _relative(routed, second)
    first, size = routed.verdict, routed.size
    profile = np.where(second == MISSING, np.where(judged, size * size, MISSING), first * size + second)
    rival = (first + 1 + np.arange(len(first)) % max(size - 1, 1)) % size
    tables = routed.tables(profile, size * size + 1, first * size + np.stack([first, rival]))

    one, other, label = np.indices((size,) * 3).reshape(3, -1, size)
    right = [np.vstack([verdict == label, np.full(size, np.nan)]) for verdict in (one, other)]
    opened = _with_disputes(tables, routed)
    found = {"accuracy": Paired(tables.mean(right[0]), tables.mean(right[1]), opened.mean(right[1] - right[0]))}

    def kappa(counts: Floats, axis: int) -> Floats:
        return agreement.kappa(counts[..., :-1, :].reshape(*counts.shape[:-2], size, size, size).sum(axis))

    def alone(axis: int) -> Estimate:
        """A judge that has always given one verdict has a kappa of 0 in every draw, unless it may yet give another."""
        given = tables.point[:-1].sum(-1).reshape(size, size).sum(axis + 1)
        return (tables if np.count_nonzero(given) > 1 else opened).estimate(lambda t: kappa(t, axis), guesses)

    if whole:
        guesses = [np.nan_to_num(guess) for guess in (*right, np.roll(right[0], 1, axis=1))]
        found["kappa"] = Paired(alone(-2), alone(-3), opened.estimate(lambda t: kappa(t, -3) - kappa(t, -2), guesses))
    return found


def _with_disputes(tables: joint.Tables, routed: joint.Routed) -> joint.Tables:
    """With two phantom items on which the judges differ, and people side with each once.

    A difference rests on the few such items in the random sample, whose spread is too small when they happen to be
    scarce. Each phantom weighs as much as an item of that sample, with the unlabelled items that it stands for.
    """
    sample, size = routed.sample, routed.size
    if size < 2:
        return tables
    audited, rest = (np.bincount(sample.stratum, mask) for mask in (sample.audited, ~sample.used))
    weight = 1 + (rest[audited > 0] ** 2 / audited[audited > 0]).sum() / max(rest.sum(), 1)
    (generator, count), draws = next(resampling.rounds(1, stream=1)), tables.draws.copy()
    for winner in (0, 1):
        first = generator.integers(size, size=count)
        second = (first + generator.integers(1, size, count)) % size
        draws[np.arange(count), first * size + second, (first, second)[winner]] += generator.exponential(weight, count)
    return joint.Tables(tables.point, draws)


def _relative(routed: joint.Routed, second: Ints) -> tuple[joint.Routed, Ints]:
    """Each item's values renamed: 0 is the first judge's verdict, 1 the second's if it differs, and 2 any other."""
    first, human = routed.verdict, routed.human
    human = np.select([human == MISSING, human == first, human == second], [MISSING, 0, 1], 2)
    renamed = joint.Routed(routed.sample, np.zeros_like(first), human, 3, False)
    return renamed, np.where(second == MISSING, MISSING, second != first)
