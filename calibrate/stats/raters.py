"""How well people agree with each other."""

import numpy as np

from calibrate.stats import resampling
from calibrate.stats.agreement import Floats, Level, coincidence_alpha
from calibrate.stats.resampling import Ints


def alpha_among(counts: Floats, questions: Ints, level: Level) -> tuple[float, float, float]:
    """Krippendorff's alpha and its 95% interval, from how many people gave each item (row) each value (column).

    Every item needs at least two ratings. The interval is a Bayesian bootstrap over questions.
    """
    size = counts.shape[1]
    groups = resampling.deal(questions)
    weighted = counts / (counts.sum(axis=1, keepdims=True) - 1)
    by_group = np.zeros((groups.max(initial=-1) + 1, size, size))
    for group in range(len(by_group)):
        rows = groups == group
        by_group[group] = weighted[rows].T @ counts[rows] - np.diag(weighted[rows].sum(axis=0))
    point = float(coincidence_alpha(by_group.sum(axis=0), level))
    if np.isnan(point):
        return point, np.nan, np.nan

    used = np.flatnonzero(counts.sum(axis=0))
    values = []
    for generator, draws in resampling.rounds(size * size):
        phantoms = np.zeros((draws, size, size))
        labels = resampling.phantom_labels(generator, draws, used, size, level != "nominal")
        phantoms[np.arange(draws)[:, None], used, labels] = generator.gamma(
            resampling.phantom_weight(len(used)), size=labels.shape
        )
        tables = np.tensordot(generator.exponential(size=(draws, len(by_group))), by_group, 1)
        values.append(coincidence_alpha(tables + phantoms + phantoms.swapaxes(1, 2), level))
    drawn = np.concatenate(values)
    return point, *resampling.limits(point, drawn, drawn)
