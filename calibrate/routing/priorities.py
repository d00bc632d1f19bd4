"""An item's priority from its pooled verdicts. Higher is served sooner."""

import numpy as np

from calibrate.stats.agreement import Floats

MOST_UNCERTAIN = 10.0
"""Above the entropy of any scale."""
LEARNED = 20.0
"""Added to an expected error, which puts the items that the learner has ordered before all others."""
PRECISE_WIDTH = 0.06
"""Once the accuracy interval is this narrow, the default audit share drops."""


def by_entropy(entropy: Floats, gap: Floats) -> Floats:
    """Among equal entropies the smaller score gap comes first. With nothing parsed (NaN), first of all.

    Entropy is rounded, so that float noise cannot order items that ought to be tied and broken at random.
    """
    closeness = np.nan_to_num(5e-7 / (1 + np.abs(gap.round(6))))
    return np.where(np.isnan(entropy), MOST_UNCERTAIN, entropy.round(6) + closeness)
