"""The learner's columns, and what it believes of each before any label. None of them reads a label."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from annotations.scales import Kind, Scale
from calibrate.routing.evidence import Evidence, Facts, Verdicts
from calibrate.routing.wording import TRAITS
from calibrate.stats.agreement import Floats
from calibrate.stats.logit import Columns, Logit
from calibrate.stats.resampling import Ints

MAX_LEVELS = 12
"""Only this many of the commonest models, categories and categorical values get weights of their own."""


class Column(NamedTuple):
    topic: str
    subject: str
    values: Floats
    loading: Floats
    prior: float
    spread: float


@dataclass(frozen=True)
class Design:
    x: Columns
    logit: Logit
    names: list[tuple[str, str]]  # Each column's topic and subject.


def merit(scale: Scale) -> Floats:
    """Each value's place from -1 to 1, where 1 is best for the response, or for a pair's response a."""
    places = np.linspace(-1, 1, len(scale))
    return places if scale.is_ordered else -places


def design(evidence: Evidence) -> Design:
    make = _unordered if evidence.scale.kind == Kind.CATEGORIES else _ordered
    columns = [c._replace(values=c.values.astype(np.float32)) for c in make(evidence) if c.values.any()]
    topics, subjects, values, loadings, priors, spreads = zip(*columns, strict=True)
    logit = Logit(np.array(loadings), np.array(priors), np.array(spreads))
    return Design(np.column_stack(values), logit, list(zip(topics, subjects, strict=True)))


def _standard(values: Floats, centred: bool, least: float = 1e-6) -> Floats:
    """On a scale of about one, unless they vary by less than `least`. A pair's differences keep their zero."""
    values = values - values.mean() if centred else values
    return np.clip(values / max(np.sqrt((values**2).mean()), least), -3, 3).round(9)


def _lean(scale: Scale, said: Verdicts) -> Floats:
    """The judge's mean vote on the scale of `merit`; 0 where it has none."""
    if scale.kind == Kind.PAIR:
        return np.nan_to_num(said.score)
    low, high = (float(scale.values[0]), float(scale.values[-1])) if scale.is_ordered else (0, 1)
    return np.nan_to_num(2 * (said.score - low) / max(high - low, 1) - 1)


def _ordered(evidence: Evidence) -> Iterator[Column]:
    """For pairs, pass/fail and scores, where most columns say only "better" or "worse"."""
    scale, facts = evidence.scale, evidence.facts
    pairs, ones, lean = scale.kind == Kind.PAIR, np.ones(len(facts.question)), _lean(scale, evidence.pooled)
    sharpness = min(len(scale) - 1, 6) / 2 if scale.is_ordered else 1
    up, middle = sharpness * merit(scale), sharpness * (1 - merit(scale) ** 2)
    length = np.log(facts.length_a + 20.0) - (np.log(facts.length_b + 20.0) if pairs else 0)
    length = np.tanh(1.5 * _standard(length, not pairs, 0.25))

    yield Column("votes", "", lean, up, 1.5 if scale.kind == Kind.PASS_FAIL else 0.8, 0.5)
    for name, said in evidence.voters.items() if len(evidence.voters) > 1 else ():
        yield Column("voter", name, _lean(scale, said) - lean, up, 0, 0.3)
    if pairs:
        tied = np.mean([(said.verdict == 1) & (said.entropy < 1e-9) for said in evidence.voters.values()], axis=0)
        yield Column("side", "", ones, up, 0, 0.15)
        yield Column("gap", "", _standard(np.nan_to_num(evidence.pooled.gap), False), up, 0.5, 0.4)
        yield Column("ties", "", ones, middle, -0.5, 1)
        yield Column("tied", "", tied, middle, 1, 1)
        yield Column("alike", "", evidence.wording[:, TRAITS.index("alike")].astype(float) ** 2, middle, 3, 1.5)
        yield Column("same length", "", 0.6 - np.abs(length), middle, 0, 0.7)
    else:
        yield Column("level", "", ones, up, 0, 1 if scale.is_ordered else 0.5)
    if scale.is_ordered:
        # A bell around the judge's score, and people's taste for particular values.
        yield Column("middle", "", ones, middle, 0.5, 1)
        for value, loading in zip(scale.values, np.eye(len(scale)), strict=True) if len(scale) <= MAX_LEVELS else ():
            yield Column("value", value, ones, loading, 0, 0.5)

    strength, peers = _standing(facts, lean, 1.0 - np.isnan(evidence.pooled.entropy), pairs)
    yield Column("peers", "", peers, up, 0.7 if pairs else 0.4, 0.8)
    yield Column("length", "", length, up, 0, 0.6)
    yield Column("empty", "", (facts.length_a == 0) * 1.0 - (pairs & (facts.length_b == 0)), up, -1, 1)
    for trait, values in zip(TRAITS[:-1], evidence.wording.T, strict=False):
        prior, spread = (0.3, 0.3) if trait in ("supported", "complete") else (0, 0.1)
        yield Column(trait, "", _standard(values.astype(float), not pairs, 0.05), merit(scale), prior, spread)

    if len(facts.models) > 1:
        yield Column("strength", "", strength, up, 1, 0.8)
        for level, name in enumerate(facts.models[:MAX_LEVELS]):
            yield Column("model", name, (facts.model_a == level) * 1.0 - (facts.model_b == level), up, 0, 0.15)
    for level, name in enumerate(facts.categories[:MAX_LEVELS] if len(facts.categories) > 1 else ()):
        inside = (facts.category == level) * 1.0
        yield Column("trust", name, inside * lean, up, 0, 0.3)
        if pairs:
            yield Column("length in", name, inside * length, up, 0, 0.4)
        else:
            yield Column("category", name, inside, up, 0, 0.3)


def _standing(facts: Facts, lean: Floats, heard: Floats, pairs: bool) -> tuple[Floats, Floats]:
    """What the judge's other verdicts say of an item: those on its models, and those on its question."""
    question = np.unique(facts.question, return_inverse=True)[1]
    if not pairs:
        lean = heard * (lean - lean.sum() / max(heard.sum(), 1))
        return _others(facts.model_a + 1, lean, heard), _others(question, lean, heard)
    named = (facts.model_a >= 0) & (facts.model_b >= 0)
    model = np.r_[facts.model_a, facts.model_b] + 1
    # A response is known by its question, model and length, so that it is recognised in every pair that holds it.
    lengths = np.r_[facts.length_a, facts.length_b]
    response = (np.tile(question, 2) * (len(facts.models) + 1) + model) * 1_000_003 + lengths
    strength = _contest(model, lean, heard * named) * named
    return strength, _contest(np.unique(response, return_inverse=True)[1], lean - strength, heard)


def _others(group: Ints, values: Floats, weights: Floats) -> Floats:
    """The mean of the other items in each one's group, shrunk towards zero."""
    total, count = np.bincount(group, values * weights), np.bincount(group, weights)
    return (total[group] - values * weights) / (count[group] - weights + 1)


def _contest(sides: Ints, lean: Floats, weights: Floats) -> Floats:
    """How much better each pair's first side did than its second in their other pairs."""
    first, second = np.split(_others(sides, np.r_[lean, -lean], np.tile(weights, 2)), 2)
    return first - second


def _unordered(evidence: Evidence) -> Iterator[Column]:
    """For categories: how far each verdict can be trusted, and what people say in its place."""
    scale, said, each = evidence.scale, evidence.pooled, np.eye(len(evidence.scale))
    sure, trust = np.exp(-np.nan_to_num(said.entropy)), 1.5 + np.log(len(scale) - 1 or 1)
    counts = np.bincount(said.verdict[said.verdict >= 0], minlength=len(scale))
    common = np.argsort(-counts, kind="stable")[:MAX_LEVELS]
    for value, name in enumerate(scale.values):
        yield Column("says", name, (said.verdict == value) * sure, each[value], trust, 1)
    for value in common:
        yield Column("value", scale.values[value], np.ones(len(sure)), each[value], 0, 0.7)
    for value in common[: MAX_LEVELS // 2]:
        for other in common[: MAX_LEVELS // 2]:
            if other != value:
                swap = f"{scale.values[other]}” where the judge says “{scale.values[value]}"
                yield Column("swap", swap, (said.verdict == value) * 1.0, each[other], 0, 1)
        for name, voter in evidence.voters.items() if len(evidence.voters) > 1 else ():
            yield Column("voter", name, (voter.verdict == value) * 1.0 - (said.verdict == value), each[value], 0.5, 1)
