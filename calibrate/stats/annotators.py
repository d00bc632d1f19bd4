"""Telling careless annotators from careful ones, and whether a judge could stand in for one."""

from typing import NamedTuple

import numpy as np
from scipy import special

from calibrate.stats.agreement import Floats
from calibrate.stats.resampling import Ints

EVIDENCE = np.log(20)
"""The log likelihood ratio at which a person is flagged as guessing. It can be looked at after every label."""
_SIDE_EVIDENCE = np.log(200)
_ALLOWANCE = 0.8
"""A person is compared with someone this fraction as reliable as their typical peer."""
_LOPSIDED = 0.65
ALT_TEST_ITEMS = 30


class Ratings(NamedTuple):
    """One entry a label on one criterion. Items and people are numbered from 0, and values by place on the scale."""

    item: Ints
    person: Ints
    value: Ints

    def counts(self, size: int) -> Floats:
        """How many people gave each item each value."""
        cells = (self.item.max(initial=-1) + 1) * size
        return np.bincount(self.item * size + self.value, minlength=cells).reshape(-1, size).astype(float)


def share_interval(successes: float, n: int) -> tuple[float, float, float]:
    """A share and its 95% Wilson interval."""
    if not n:
        return np.nan, np.nan, np.nan
    z, share = 1.959964, successes / n
    centre, spread = share + z * z / (2 * n), z * np.sqrt(share * (1 - share) / n + z * z / (4 * n * n))
    return share, max(0.0, (centre - spread) / (1 + z * z / n)), min(1.0, (centre + spread) / (1 + z * z / n))


def median_interval(values: Floats) -> tuple[float, float, float]:
    """The median and its distribution-free 95% interval; which fewer than six values cannot give."""
    if not len(values):
        return np.nan, np.nan, np.nan
    if len(values) < 6:
        return float(np.median(values)), np.nan, np.nan
    below = special.bdtr(np.arange(len(values)), len(values), 0.5)
    ordered, rank = np.sort(values), max(int((below < 0.025).sum()) - 1, 0)
    return float(np.median(ordered)), float(ordered[rank]), float(ordered[-1 - rank])


def favours_a_side(first: int, second: int) -> bool:
    """Sides are shuffled, so anyone's picks should split evenly. Flags a split that is both lopsided and no fluke."""
    picks = first + second
    evidence = special.betaln(first + 1, second + 1) + picks * np.log(2)
    return bool(evidence > _SIDE_EVIDENCE and max(first, second) >= _LOPSIDED * picks)


def guessing_evidence(ratings: Ratings, people: int, size: int) -> Floats:
    """For each person, the log likelihood ratio of "their labels ignore the item" to "nearly as good as their peers".

    Each person gives the true value with their own probability, and otherwise guesses (Hovy et al. 2013's MACE, with
    one guessing distribution). Only items with three or more labels count, and a person's label is compared with what
    the others make of the item, each weighted by reliability, so that one careless person does not drag down the rest.
    """
    kept = np.bincount(ratings.item)[ratings.item] >= 3
    if not kept.any():
        return np.zeros(people)
    item, person, value = (
        np.unique(ratings.item[kept], return_inverse=True)[1],
        ratings.person[kept],
        ratings.value[kept],
    )
    labels = np.bincount(person, minlength=people)
    base = (np.bincount(value, minlength=size) + 1) / (len(value) + size)
    skill = np.full(people, 0.5)
    for _ in range(40):
        guessed = (1 - skill[person]) * base[value]
        weight = np.log1p(skill[person] / guessed)
        support = np.bincount(item * size + value, weight, (item.max() + 1) * size).reshape(-1, size) + np.log(base)
        right = special.softmax(support, axis=1)[item, value]
        meant = right * skill[person] / (skill[person] + guessed)
        skill = (np.bincount(person, meant, people) + 1) / (labels + 2)

    others = support[item]
    others[np.arange(len(item)), value] -= weight
    expected = special.softmax(others, axis=1)[np.arange(len(item)), value]
    peers = [np.delete(skill, who)[np.delete(labels, who) > 0] for who in range(people)]
    typical = _ALLOWANCE * np.array([np.quantile(skills, 0.5, method="higher") for skills in peers])[person]
    as_careful = np.bincount(person, np.log(typical * expected + (1 - typical) * base[value]), people)
    # A guesser clicks evenly, or follows the usual mix of values, or has a mix of their own, which is integrated out.
    own = np.bincount(person * size + value, minlength=people * size).reshape(people, size)
    any_mix = special.gammaln(own + 1).sum(axis=1) + special.gammaln(size) - special.gammaln(labels + size)
    return special.logsumexp([-labels * np.log(size), own @ np.log(base), any_mix], axis=0, b=1 / 3) - as_careful


class AltTest(NamedTuple):
    p_values: Floats
    rejected: list[bool]
    advantage: float

    @property
    def winning_rate(self) -> float:
        return sum(self.rejected) / len(self.rejected)

    @property
    def passed(self) -> bool:
        return self.winning_rate >= 0.5


def alternative_annotator_test(
    ratings: Ratings, verdict: Ints, size: int, *, ordered: bool, epsilon: float, q: float = 0.05
) -> AltTest | None:
    """Calderon et al. 2025: does the judge match the remaining people as well as each left-out person does?

    `verdict` has one entry an item. Items need two labels, and a person is tested once they have ALT_TEST_ITEMS such
    items; with fewer than two such people the answer is None. `epsilon` is the handicap allowed for being cheaper.
    """
    from scipy import stats  # A second to import, and only this needs it.

    counts, points = ratings.counts(size), np.arange(size)
    fit = -((points[:, None] - points) ** 2) if ordered else np.eye(size)
    totals = counts @ fit
    judge = verdict[ratings.item]
    own = totals[ratings.item, ratings.value] - fit[ratings.value, ratings.value]
    judges = totals[ratings.item, judge] - fit[ratings.value, judge]
    shared = counts.sum(axis=1)[ratings.item] >= 2
    p_values, advantages = [], []
    for person in np.unique(ratings.person):
        rows = shared & (ratings.person == person)
        if rows.sum() >= ALT_TEST_ITEMS:
            lead = np.sign(own[rows] - judges[rows])
            varies = lead.min() < lead.max()
            p_values.append(
                stats.ttest_1samp(lead, epsilon, alternative="less").pvalue if varies else lead[0] >= epsilon
            )
            advantages.append((lead <= 0).mean())
    if len(p_values) < 2:
        return None
    found = np.array(p_values, dtype=float)
    return AltTest(found, (stats.false_discovery_control(found, method="by") <= q).tolist(), float(np.mean(advantages)))
