"""How often the report card and drift notice catch a simulated bias, and how often they accuse a judge without it."""

import argparse
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from benchmarks import public

Trial = Callable[[dict[str, float], int, int], tuple[bool, float]]


def cases() -> Iterator[tuple[str, Trial, dict[str, float], dict[str, float]]]:
    """A name, one run of the check, the settings of a judge with the fault, and those of one without."""
    from benchmarks.biased_judges import Bias, Simulation
    from calibrate.audits import confidence, drift, kinship, position, scoring, verbosity

    def audit(check: Callable[..., Any], scale: str, people_noise: float = 0.5) -> Trial:
        def trial(bias: dict[str, float], seed: int, labels: int) -> tuple[bool, float]:
            finding = check(Simulation(scale, Bias(**bias), seed, labels, people_noise).evidence)
            value = finding.headline.value
            return finding.outcome == "found", np.nan if value is None else value - finding.neutral

        return trial

    def watch(scale: str, name: str) -> Trial:
        def trial(bias: dict[str, float], seed: int, labels: int) -> tuple[bool, float]:
            batches = Simulation(scale, Bias(), 10**6 + seed, labels), Simulation(scale, Bias(**bias), seed, labels)
            before, after = (drift.measure(batch.evidence) for batch in batches)
            old, new = (next(m.value for m in measures if m.name == name) for measures in (before, after))
            return bool(drift.changes(before, after)), new - old

        return trial

    yield "Position", audit(position.finding, "pair"), {"first": 0.2}, {}
    yield "Verbosity, pairs", audit(verbosity.finding, "pair"), {"length": 0.5}, {}
    yield "Verbosity, pass/fail", audit(verbosity.finding, "pass"), {"length": 0.6}, {}
    yield "Verbosity, scores", audit(verbosity.finding, "score"), {"length": 0.3}, {}
    yield "Self-preference, pairs", audit(kinship.finding, "pair"), {"own": 0.5}, {}
    yield "Self-preference, scores", audit(kinship.finding, "score"), {"own": 0.45}, {}
    yield "Leniency, pass/fail", audit(scoring.leniency, "pass"), {"kind": 0.35}, {"doubt": 0}
    yield "Leniency, scores", audit(scoring.leniency, "score"), {"kind": 0.4}, {"doubt": 0}
    yield "Score compression", audit(scoring.compression, "score"), {"spread": 0.7}, {}
    yield "Overconfidence", audit(confidence.finding, "pair", 0.1), {"noise": 0.65}, {"noise": 0.25}
    yield "Drift in agreement", watch("pair", "accuracy"), {"noise": 1.6}, {}
    yield "Drift in conflict rate", watch("pair", "conflict_rate"), {"first": 0.6}, {}
    yield "Drift in verdict mix", watch("pass", "share_pass"), {"kind": 0.5}, {}


def rate(trial: Trial, bias: dict[str, float], runs: int, labels: int) -> tuple[float, float]:
    """The share of runs with a finding, and the mean size of the effect."""
    found, sizes = zip(*(trial(bias, seed, labels) for seed in range(runs)), strict=True)
    return float(np.mean(found)), float(np.nanmean(sizes))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--only", default="", help="the checks whose name holds this")
    options = parser.parse_args()
    with public.scratch_install():
        public.header("Check", "Effect, points", "Caught", "Accused", "Caught, half labelled", "Accused, half labelled")
        for name, trial, faulty, sound in cases():
            if options.only in name:
                rates = [rate(trial, bias, options.runs, labels) for labels in (400, 200) for bias in (faulty, sound)]
                public.row(name, f"{100 * rates[0][1]:+.0f}", *(f"{share:.1%}" for share, _ in rates))
        public.header("Check", "Accused, when the judge sees quality better than people")
        for name, trial, _, sound in cases():
            if options.only in name and name in ("Verbosity, pairs", "Self-preference, pairs"):
                public.row(name, f"{rate(trial, sound | {'noise': 0.25}, options.runs, 400)[0]:.1%}")


if __name__ == "__main__":
    main()
