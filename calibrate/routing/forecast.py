"""How accurate the final verdicts will be after more labels, from predictions that never saw their own question."""

from dataclasses import dataclass

import numpy as np

from annotations import schedule
from calibrate.routing import priorities
from calibrate.routing.evidence import Verdicts
from calibrate.routing.learner import Learner
from calibrate.stats.agreement import Floats
from calibrate.stats.estimator import MISSING
from calibrate.stats.logit import Logit
from calibrate.stats.resampling import Bools, Ints
from calibrate.stats.sample import Sample

_DRAWS, _WEIGHT_DRAWS = 400, 20
_Z = 1.96
_RECALIBRATION = Logit(np.array([[0.0, 1], [0, 1]]), prior=np.array([0.0, 1]), spread=np.array([0.7, 0.25]))


def _left(errors: Floats, priority: Floats, size: int, labels: Floats, audits: Floats) -> Floats:
    """By row of `errors`, the wrong verdicts expected among `size` such items after each number of labels."""
    # Equal priorities are served in random order, which an order of import is not.
    shuffled = np.random.default_rng(0).permutation(errors.shape[1])
    order = shuffled[np.atleast_2d(priority)[:, shuffled].argsort(axis=1, kind="stable")]
    below = np.c_[np.zeros(len(errors)), np.take_along_axis(errors, order, 1).cumsum(axis=1)] / len(shuffled)
    # The walk passes audited items free, and on average finds half of the audit done.
    walked = np.minimum((labels - audits) / (1 - audits / size / 2), labels)
    missed = (size - labels) / np.maximum(size - walked, 1e-9)
    return size * missed * below[:, np.round(len(shuffled) * (1 - walked / size)).astype(int)]


@dataclass(frozen=True)
class Outlook:
    errors: Floats  # By draw and item: the chance that its verdict is wrong if it stays unlabelled.
    priority: Floats
    taught: int
    corrected: bool
    lessons_left: tuple[Floats, Floats] | None
    """By draw of the learner's true weights: each item's chance of error as it stands, and were those weights known."""

    def remaining(self, pool: Bools, size: int, labels: Floats, audits: Floats) -> Floats:
        """By draw, how many wrong verdicts are left among `size` items like `pool` after each number of `labels`.

        Of those, `audits` fall at random, and the others go down the priority order.
        """
        if not pool.any():
            return np.zeros((len(self.errors), len(labels)))
        expected = _left(self.errors[:, pool], self.priority[pool], size, labels, audits)
        generator = np.random.default_rng(0)
        if self.lessons_left:
            # New labels also teach: they remove their share of what not knowing the weights costs, give or take all.
            now, known = (errors[:, pool] for errors in self.lessons_left)
            cost = _left(now, self.priority[pool], size, labels, audits).mean(axis=0)
            avoidable = 1 - _left(known, known, size, labels, audits).mean(axis=0) / np.maximum(cost, 1e-9)
            gain = avoidable.clip(0) * (1 - np.sqrt(self.taught / (self.taught + labels)))
            expected = expected * (1 - gain * generator.permutation(np.linspace(0, 2, len(expected)))[:, None])
        chance = np.sqrt((expected * (1 - expected / np.maximum(size - labels, 1))).clip(0))
        luck = generator.normal(size=(len(expected), 1))
        return (expected + (luck - luck.mean()) * chance).clip(0, size - labels)


def stands_for(sample: Sample) -> Floats:
    """How many items each one's label speaks for."""
    audited, rest = (np.bincount(sample.stratum, mask)[sample.stratum] for mask in (sample.audited, ~sample.used))
    return sample.used + sample.audited * rest / np.maximum(audited, 1)


def _draws(best: Floats, precision: Floats, count: int) -> Floats:
    """From a normal posterior, in mirrored pairs."""
    noise = np.random.default_rng(0).normal(size=(len(best), count // 2))
    away = np.linalg.solve(np.linalg.cholesky(precision).T, noise).T
    return best + np.r_[away, -away]


def outlook(
    learner: Learner,
    said: Verdicts,
    strategy: str,
    human: Ints,
    audited: Bools,
    whole: tuple[Ints, Floats] | None = None,
) -> Outlook:
    """The learner's held-out chances of error, recalibrated to the errors that people then found.

    `human` is what the learner may see. A forecast for new items, or for another judge, needs the `whole` picture too:
    every label, hand-picked or not, with its weight from `stands_for`.
    """
    found, labelled = learner.corrections(human, audited), human != MISSING
    corrected = strategy == "learned" and found.applied
    delivered, error = (found.predicted, found.error) if corrected else (said.verdict, found.judge_error)
    error = error.clip(1e-3, 1 - 1e-3)
    truth, weights = whole or (human, None)
    x, rows = np.c_[np.ones(len(error)), np.log(error / (1 - error))], (truth != MISSING) & (delivered != MISSING)
    worth = None if weights is None else weights[rows] * weights[rows].sum() / max((weights[rows] ** 2).sum(), 1e-9)
    shifts = _draws(*_RECALIBRATION.fit(x[rows], (truth != delivered)[rows].astype(np.int64), worth), _DRAWS)
    errors = np.where(delivered == MISSING, 1, 1 / (1 + np.exp(-shifts @ x.T)))
    if strategy != "learned":
        order = priorities.by_entropy(said.entropy, said.gap) if strategy == "entropy" else np.zeros(len(error))
        return Outlook(errors, order, found.labels, False, None)

    now, known = np.ones((2, _WEIGHT_DRAWS, len(error)))
    for draw, drawn in enumerate(_draws(*learner.fit(human, labelled), _WEIGHT_DRAWS)):
        chances = learner.logit.chances(learner.x, drawn)
        now[draw] -= chances[np.arange(len(error)), delivered] * (delivered != MISSING)
        known[draw] -= chances.max(axis=1) * learner.heard
    return Outlook(errors, found.error, max(found.labels, 1), corrected, (now, known))


def audits_among(labels: Floats, share: float | None, flat: bool, until_precise: float) -> Floats:
    """How many of the next labels are audit tasks. `until_precise` is how many labels that takes by default."""
    if share is not None:
        return labels * share
    before = np.minimum(labels, until_precise)
    early, late = (schedule.default_share(precise=precise, flat=flat) for precise in (False, True))
    return early * before + late * (labels - before)


@dataclass(frozen=True)
class Precision:
    """How the accuracy interval narrows. Its variance is that of the items themselves, plus that of the audit."""

    accuracy: float
    width: float
    items: int
    audited: int
    unlabelled: int

    @classmethod
    def at_the_start(cls, accuracy: float, items: int) -> "Precision":
        """Of a new batch, after its first audit label."""
        return cls(accuracy, 2 * _Z * float(np.sqrt(accuracy * (1 - accuracy))), items, 1, items - 1)

    def labels_for(self, width: float, share: float) -> int | None:
        """The further labels that this width needs; None if labelling everything would not reach it."""
        if self.width <= width:
            return 0
        floor = min((2 * _Z) ** 2 * self.accuracy * (1 - self.accuracy) / self.items, self.width**2)
        if width**2 <= floor or not self.unlabelled:
            return None
        labels = np.unique(np.linspace(1, self.unlabelled, 20_000).round())
        # Each task takes an unlabelled item. An audit task adds it to the sample; the walk thins the sample evenly.
        left, unclaimed = 1 - labels / self.unlabelled, self.unlabelled + max(self.audited, 1)
        missed = self.unlabelled / unclaimed * left**share
        sampling = left ** (1 - share) * missed / (1 - missed) / (self.unlabelled / max(self.audited, 1))
        return int(labels[np.argmax(floor + (self.width**2 - floor) * sampling <= width**2)])
