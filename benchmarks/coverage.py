"""How often the intervals that the product shows hold the full-data figure, with a fifth of the items labelled.

The PPI++ widths need `ppi-python`: `uv run --with ppi-python python -m benchmarks.coverage`.
"""

import argparse
from collections import defaultdict
from importlib.util import find_spec
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np

from annotations.scales import Kind
from benchmarks import public
from calibrate.routing.replay import Case, Replay
from calibrate.stats import agreement, estimator, ranking, rates
from calibrate.stats.agreement import Floats
from calibrate.stats.estimator import MISSING, Estimate
from calibrate.stats.resampling import Bools, Ints

SHARE = 0.2
_STATISTICS = {"accuracy": agreement.accuracy, "kappa": agreement.kappa}


class Covered(NamedTuple):
    truth: float
    coverage: float
    width: float

    @classmethod
    def of(cls, found: list[tuple[float, Estimate]]) -> "Covered":
        truth, low, high = np.array([(truth, e.low, e.high) for truth, e in found]).T
        return cls(truth.mean(), ((low - 1e-9 <= truth) & (truth <= high + 1e-9)).mean(), (high - low).mean())

    def __str__(self) -> str:
        return f"{self.coverage:.1%} ({self.width:.3f})"


def replays(case: Case, strategy: str, runs: int) -> list[Replay]:
    return [Replay.seeded(case, strategy, None, seed).until(round(SHARE * len(case.truth))) for seed in range(runs)]


def agreement_intervals(case: Case, runs: list[Replay]) -> dict[str, Covered]:
    judged, table = case.said.verdict != MISSING, np.zeros((len(case.scale),) * 2)
    np.add.at(table, (case.said.verdict[judged], case.truth[judged]), 1)
    found = [estimator.estimate(replay.counts(), _STATISTICS) for replay in runs]
    return {name: Covered.of([(float(f(table)), run[name]) for run in found]) for name, f in _STATISTICS.items()}


def _rated(case: Case) -> tuple[list[tuple[Bools, Bools]], Floats]:
    """Each model's items and where it gave response b, or all the items; and what each value is worth."""
    facts, scale = case.evidence.facts[case.rows], case.scale
    slices = [((facts.model_a == m) | (facts.model_b == m), facts.model_b == m) for m in range(len(facts.models))]
    worth = {Kind.PAIR: rates.WIN, Kind.PASS_FAIL: np.array([1.0, 0])}.get(scale.kind)
    everything = np.ones(len(case.truth), dtype=bool)
    return slices or [(everything, ~everything)], np.array(scale.values, dtype=float) if worth is None else worth


def final_intervals(case: Case, runs: list[Replay]) -> dict[str, Covered]:
    """Hybrid accuracy, and every model's rate."""
    found, scale, (slices, worth) = defaultdict(list), case.scale, _rated(case)
    for replay in runs:
        sample, delivered = replay.sample(), replay.delivered()
        hybrid = estimator.hybrid_accuracy(sample, delivered, replay.revealed, len(scale), scale.is_ordered)
        found["hybrid"].append((replay.hybrid_accuracy(delivered), hybrid))
        for rows, second in slices:
            verdict, human, truth = (
                rates.towards(labels, second)[rows] for labels in (case.said.verdict, replay.revealed, case.truth)
            )
            drawn = rates.by_people(sample[rows], verdict, human, worth, scale.is_ordered)
            found["rate"].append((worth[truth].mean(), drawn.estimate))
    return {name: Covered.of(rows) for name, rows in found.items()}


def duel_intervals(case: Case, runs: list[Replay]) -> Covered:
    """The chance that one model beats another, from their Bradley-Terry strengths, for every two models."""
    (slices, worth), found = _rated(case), []
    playing = np.array([rows for rows, _ in slices], dtype=float)
    games = playing @ playing.T * (1 - np.eye(len(slices)))
    true = ranking.strengths(games, np.array([worth[rates.towards(case.truth, b)[rows]].mean() for rows, b in slices]))
    for replay in runs:
        sample, drawn = replay.sample(), []
        for model, (rows, second) in enumerate(slices):
            verdict, human = (rates.towards(labels, second)[rows] for labels in (case.said.verdict, replay.revealed))
            drawn.append(rates.by_people(sample[rows], verdict, human, worth, False, model))
        strengths = ranking.drawn_strengths(games, drawn)
        for a, b in combinations(range(len(slices)), 2):
            duel = (strengths[a] - strengths[b]).through(ranking.beats)
            found.append((float(ranking.beats(true[a] - true[b])), duel.estimate))
    return Covered.of(found)


def ppi_widths(case: Case, runs: int) -> tuple[float, float]:
    """Of accuracy and of the rates, with as many labels on items chosen at random."""
    from ppi_py import ppi_mean_ci

    def width(truth: Floats, guess: Floats, labelled: Bools) -> float:
        guess = guess + 1e-6 * np.sin(np.arange(len(guess)))  # The power tuning divides by the guesses' variance.
        low, high = ppi_mean_ci(truth[labelled], guess[labelled], guess[~labelled], alpha=0.05)
        return float(np.ravel(high - low)[0])

    def valued(labels: Ints) -> Floats:
        return np.where(labels == MISSING, worth.mean(), worth[labels])

    said, (slices, worth), accuracy, rate = case.said, _rated(case), [], []
    judged = said.verdict != MISSING
    for seed in range(runs):
        labelled = np.random.default_rng(seed).permutation(len(judged)) < round(SHARE * len(judged))
        right, confidence = (said.verdict == case.truth) * 1.0, np.exp(-said.entropy)
        accuracy.append(width(right[judged], confidence[judged], labelled[judged]))
        for rows, second in slices:
            truth, guess = (valued(rates.towards(labels, second))[rows] for labels in (case.truth, said.verdict))
            rate.append(width(truth, guess, labelled[rows]))
    return float(np.mean(accuracy)), float(np.mean(rate))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=public.DATA)
    parser.add_argument("--runs", type=int, default=200)
    options = parser.parse_args()
    with public.imported(options.data) as expected:
        public.header("Under `entropy`", "Accuracy", "Kappa")
        for spec in expected["agreement"]:
            names = spec["set"], [spec["judge"]], spec["criterion"]
            public.row(
                public.title(*names),
                *agreement_intervals(case := public.case(*names), replays(case, "entropy", options.runs)).values(),
            )
        public.header("Under `learned`", "Accuracy", "Kappa", "Hybrid accuracy", "Rate", "PPI++ accuracy", "PPI++ rate")
        for spec in expected["replay"]:
            names = spec["set"], spec["judges"], spec["criterion"]
            case = public.case(*names)
            runs = replays(case, "learned", options.runs)
            ours = agreement_intervals(case, runs) | final_intervals(case, runs)
            theirs = [f"({width:.3f})" for width in ppi_widths(case, 100)] if find_spec("ppi_py") else ["not run"] * 2
            public.row(public.title(*names), *ours.values(), *theirs)
        public.header("Under `learned`", "A against B")
        for spec in {spec["set"]: spec for spec in reversed(expected["replay"])}.values():
            case = public.case(*(names := (spec["set"], spec["judges"], spec["criterion"])))
            if case.scale.kind == Kind.PAIR and case.evidence.facts.models:
                public.row(public.title(*names), duel_intervals(case, replays(case, "learned", options.runs // 4)))


if __name__ == "__main__":
    main()
