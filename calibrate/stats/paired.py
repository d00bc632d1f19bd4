"""Two judges on the same items, through the whole-project estimator.

The first judge's verdicts are the rows. The second need only have judged the labelled items.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from calibrate.stats import agreement, joint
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
    found = {"accuracy": Paired(*map(tables.mean, (*right, right[1] - right[0])))}

    def kappa(counts: Floats, axis: int) -> Floats:
        return agreement.kappa(counts[..., :-1, :].reshape(*counts.shape[:-2], size, size, size).sum(axis))

    if whole:
        kappas = (lambda t: kappa(t, -2), lambda t: kappa(t, -3), lambda t: kappa(t, -3) - kappa(t, -2))
        guesses = [np.nan_to_num(guess) for guess in (*right, np.roll(right[0], 1, axis=1))]
        found["kappa"] = Paired(*(tables.estimate(statistic, guesses) for statistic in kappas))
    return found


def _relative(routed: joint.Routed, second: Ints) -> tuple[joint.Routed, Ints]:
    """Each item's values renamed: 0 is the first judge's verdict, 1 the second's if it differs, and 2 any other."""
    first, human = routed.verdict, routed.human
    human = np.select([human == MISSING, human == first, human == second], [MISSING, 0, 1], 2)
    renamed = joint.Routed(routed.sample, np.zeros_like(first), human, 3, False)
    return renamed, np.where(second == MISSING, MISSING, second != first)
