"""Bradley-Terry strengths. They depend only on who met whom how often, and on each model's total of wins."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from calibrate.stats.agreement import Floats, total
from calibrate.stats.rates import Drawn

_PRIOR = 0.1
"""The precision of a normal prior on each strength, which keeps that of an unbeaten model finite."""


def beats(lead: Floats) -> Floats:
    """The chance of a win, a tie being half of one, for a model that is stronger by `lead`."""
    return (1 + np.tanh(lead / 2)) / 2


def connected(games: Floats) -> bool:
    """Whether a chain of pairs joins every two models. Otherwise there is no one ranking."""
    return bool(np.linalg.matrix_rank(np.diag(games.sum(axis=1)) - games) == len(games) - 1)


def strengths(games: Floats, win_rates: Floats) -> Floats:
    """In log-odds about a mean of zero, for each row of win rates. `games` is symmetric and counts the pairs.

    Rates that were estimated one model at a time need not add up to half the games, so they are shifted until they do.
    """
    played = games.sum(axis=1)
    wins = played * (win_rates + 0.5 - (win_rates @ played / played.sum())[..., None])
    found, eye = np.zeros_like(wins), np.eye(len(games))
    for _ in range(50):
        chances = beats(found[..., :, None] - found[..., None, :])
        slope = wins - total(games * chances) - _PRIOR * found
        bend = games * chances * (1 - chances)
        step = np.linalg.solve(eye * (total(bend) + _PRIOR)[..., None] - bend, slope[..., None])[..., 0]
        found += step / np.maximum(np.abs(step).max(axis=-1, keepdims=True), 1)
        if np.abs(step).max() < 1e-6:
            break
    return found


def rating(strength: Floats) -> Floats:
    """On the Elo scale: 1000 is the mean, and a lead of 400 means odds of ten to one."""
    return 1000 + strength * 400 / np.log(10)


def drawn_strengths(games: Floats, win_rates: Sequence[Drawn]) -> list[Drawn]:
    """Where skipped items give a model two bounds, each draw takes one or the other."""
    draws = 2000 if len(games) <= 10 else 400
    lows, highs = (np.array([getattr(rate, side)[:draws] for rate in win_rates]).T for side in ("lows", "highs"))
    either = np.where(np.random.default_rng(0).random(lows.shape) < 0.5, lows, highs)
    found = strengths(games, np.vstack([[rate.value for rate in win_rates], either]))
    return [Drawn(float(model[0]), model[1:], model[1:]) for model in found.T]


def agreement(judge: Sequence[Drawn], people: Sequence[Drawn]) -> tuple[float, float, float]:
    """The share of pairs of models that the judge puts in people's order. A dead heat on either side counts a half.

    The limits count the pairs that people's intervals leave open as all wrong, and as all right.
    """
    found = []
    for a, b in combinations(range(len(judge)), 2):
        lead = np.sign(round(judge[a].value - judge[b].value, 9)) * np.sign(
            np.round((people[a] - people[b]).estimate, 9)
        )
        found.append((lead[0], lead.min(), lead.max()))
    value, low, high = (1 + np.mean(found, axis=0)) / 2
    return value, low, high
