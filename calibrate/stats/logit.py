"""A multinomial logit in which each column moves the values' odds in one fixed direction, under a normal prior.

With one weight a column, and priors that need not be centred on zero, it is useful from a dozen labels.
scikit-learn and statsmodels offer neither.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from calibrate.stats.agreement import Floats
from calibrate.stats.resampling import Ints

Columns = NDArray[np.floating]
_MAX_STEPS = 40


@dataclass(frozen=True)
class Logit:
    """The log-odds of the values are `(x * weights) @ loadings`."""

    loadings: Floats  # By column and value.
    prior: Floats
    spread: Floats  # The prior's standard deviations.

    def chances(self, x: Columns, weights: Floats) -> Floats:
        odds = x @ (weights[:, None] * self.loadings)
        odds = np.exp(odds - odds.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def fit(self, x: Columns, labels: Ints, counts: Floats | None = None) -> tuple[Floats, Floats]:
        """The likeliest weights, by Newton's method, and the posterior's precision matrix there.

        `counts` says how many labels each row is worth.
        """
        worth = np.ones(len(labels)) if counts is None else counts
        x, rows = x.astype(float), np.arange(len(labels))

        def at(weights: Floats) -> tuple[Floats, float]:
            chances = self.chances(x, weights)
            penalty = (((weights - self.prior) / self.spread) ** 2).sum() / 2
            return chances, penalty - worth @ np.log(chances[rows, labels] + 1e-300)

        weights, seen = self.prior, worth @ (x * self.loadings.T[labels])
        chances, loss = at(weights)
        for _ in range(_MAX_STEPS):
            expected = x * (chances @ self.loadings.T)
            slope = seen - worth @ expected - (weights - self.prior) / self.spread**2
            precision = np.diag(self.spread**-2.0) - expected.T @ (expected * worth[:, None])
            for value, loading in enumerate(self.loadings.T):
                moved = np.flatnonzero(loading)
                part = x[:, moved] * loading[moved]
                precision[moved[:, None], moved] += part.T @ (part * (worth * chances[:, value])[:, None])
            step = np.linalg.solve(precision, slope)
            if step @ slope < 1e-4:
                break
            while (tried := at(weights + step))[1] > loss + 1e-9:
                step /= 2
            weights, (chances, loss) = weights + step, tried
        return weights, precision
