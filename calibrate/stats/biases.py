"""Formulas for a judge's biases. Pair verdicts are positions on the scale (a, tie, b); NaN is undefined."""

from typing import NamedTuple

import numpy as np

from calibrate.stats.agreement import Floats, ratio
from calibrate.stats.estimator import MISSING, Estimate
from calibrate.stats.resampling import Ints

A, TIE, B = 0, 1, 2
TOLERANCE = 1e-9


def sides(lead: Floats) -> Ints:
    """The verdict that a lead of a over b amounts to."""
    return np.select([np.isnan(lead), lead > TOLERANCE, lead < -TOLERANCE], [MISSING, A, B], TIE)


def wins(verdict: Ints) -> Floats:
    """1 where a won, ½ for a tie, 0 where b won."""
    return np.where(verdict == MISSING, np.nan, 1 - verdict / 2)


def conflicts(ab: Ints, ba: Ints) -> Floats:
    """1 where the verdict changes with the order, else 0; NaN without a verdict in each order."""
    return np.where((ab == MISSING) | (ba == MISSING), np.nan, ab != ba)


def leniency(tables: Floats) -> tuple[Floats, Floats]:
    """P_c and P+ (Thakur et al. 2024) of tables of verdict by label, each ordered pass, fail.

    The judge is taken to follow the criteria with chance P_c, and otherwise to say pass with chance P+.
    """
    false_pass, false_fail = error_rates(tables)
    return 1 - false_pass - false_fail, ratio(false_pass, false_pass + false_fail)


def error_rates(tables: Floats) -> tuple[Floats, Floats]:
    """The share of people's fails that the judge passes, and of their passes that it fails."""
    return ratio(tables[..., 0, 1], tables[..., 1].sum(-1)), ratio(tables[..., 1, 0], tables[..., 0].sum(-1))


def rescored(gap: Floats, longer_by: Floats) -> tuple[float, Ints]:
    """The slope of the score gap on the length difference, and the verdicts once that alone is taken out."""
    known = ~np.isnan(gap)
    if not known.any() or np.ptp(longer_by[known]) == 0:
        return np.nan, np.full(len(gap), MISSING)
    slope = float(np.polyfit(longer_by[known], gap[known], 1)[0])
    return slope, sides(gap - slope * longer_by)


class LengthFit(NamedTuple):
    theta: float
    phi: float
    win_rate: Estimate


def length_controlled(won: Floats, longer_by: Floats, questions: Ints) -> LengthFit:
    """Fits logit P(win) = θ + φ·tanh(Δlength/sd), and gives logistic(θ): the win rate at equal lengths.

    This is AlpacaEval's model (Dubois et al. 2024) without its difficulty term and penalty. The interval is from the
    jackknife-corrected sandwich over questions. There is no fit where length alone decides, or one side always wins.
    """
    unfit = LengthFit(np.nan, np.nan, Estimate(np.nan, np.nan, np.nan))
    question = np.unique(questions, return_inverse=True)[1]
    clusters = int(question.max(initial=-1)) + 1
    if clusters < 3 or (np.ptp(longer_by) == 0 and longer_by.any()):
        return unfit
    terms = np.ones((len(won), 1))
    if longer_by.any():
        terms = np.c_[terms, np.tanh(longer_by / longer_by.std(ddof=1))]
    fit = np.zeros(terms.shape[1])
    for _ in range(25):  # Newton's method: statsmodels would add seconds to every report, in importing alone.
        chance = _logistic(terms @ fit)
        inverse = np.linalg.pinv((terms.T * (chance * (1 - chance))) @ terms)
        fit += (step := inverse @ terms.T @ (won - chance))
        if np.abs(step).max() < TOLERANCE:
            break
    if np.abs(step).max() >= TOLERANCE or np.abs(terms @ fit).max() > 20:
        return unfit
    leverage = np.bincount(question, chance * (1 - chance) * ((terms @ inverse) * terms).sum(1))
    pull = np.bincount(question, (terms @ inverse[0]) * (won - chance)) / np.maximum(1 - leverage, 0.1)
    reach = (1.96 + 2.5 / (clusters - 2)) * np.sqrt(pull @ pull)  # Close to Student's t.
    return LengthFit(fit[0], fit[1:].sum(), Estimate(*_logistic(fit[0] + np.array([0, -reach, reach])).tolist()))


def _logistic(x: Floats) -> Floats:
    return (1 + np.tanh(x / 2)) / 2


def mean_of_known(rows: Floats) -> Floats:
    return ratio(np.nansum(rows, axis=0), (~np.isnan(rows)).sum(axis=0))


def pearson(tables: Floats, x: Floats, y: Floats) -> Floats:
    """Of tables that count items by the judge's score `x` and people's `y`."""
    rows, columns = tables.sum(-1), tables.sum(-2)
    x, y = _centred(x, rows), _centred(y, columns)
    spread = np.sqrt((rows * x**2).sum(-1) * (columns * y**2).sum(-1))
    varies = np.minimum(1 - tied(rows), 1 - tied(columns)) > 1e-7
    return ratio(np.einsum("...hk,...h,...k->...", tables, x, y), spread * varies)


def _centred(values: Floats, counts: Floats) -> Floats:
    return values - ratio((values * counts).sum(-1), counts.sum(-1))[..., None]


def deviation(counts: Floats, values: Floats) -> Floats:
    return np.sqrt(ratio((counts * _centred(values, counts) ** 2).sum(-1), counts.sum(-1)))


def spearman(tables: Floats) -> Floats:
    """Pearson's r of the mid-ranks. Rows and columns are in rising order of score."""
    return pearson(tables, *(totals.cumsum(-1) - totals / 2 for totals in (tables.sum(-1), tables.sum(-2))))


def kendall(tables: Floats) -> Floats:
    """Tau-b, which allows for ties on both sides."""
    above = tables.cumsum(-2) - tables
    left, through = above.cumsum(-1) - above, above.cumsum(-1)
    balance = (tables * (left - (through[..., -1:] - through))).sum((-2, -1))
    untied = (1 - tied(tables.sum(-1))) * (1 - tied(tables.sum(-2)))
    return ratio(2 * balance, tables.sum((-2, -1)) ** 2 * np.sqrt(np.where(untied > 1e-7, untied, 0)))


def tied(counts: Floats) -> Floats:
    """The chance that two items drawn at random have the same score."""
    return ratio((counts**2).sum(-1), counts.sum(-1) ** 2)
