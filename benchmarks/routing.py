"""The strategies and the planner on the public data sets. Audit labels count against the budget."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import public
from calibrate.routing import forecast
from calibrate.routing.replay import Case, Replay

# Judges and criteria that played no part in choosing the learner's columns and priors. The items are the same.
UNSEEN = [
    ("vicuna80_prd", ["vicuna-13b"], "overall"),
    ("vicuna80_prd", ["gpt-4", "claude"], "overall"),
    ("llmbar", ["GPT-4/CoT"], "overall"),
    ("llmbar", ["ChatGPT/Vanilla"], "overall"),
    ("llmbar", ["LLaMA2/Vanilla"], "overall"),
    ("nq301", ["text-davinci-003"], "overall"),
    ("pandalm", ["pandalm-7b"], "overall"),
    ("llm_rubric", ["gpt-3.5-turbo-16k"], "Q2"),
    ("llm_rubric", ["gpt-3.5-turbo-16k"], "Q5"),
    ("llm_rubric", ["gpt-3.5-turbo-16k"], "Q7"),
]


def replays(case: Case, strategy: str, audit_share: float | None, budget: float, runs: int) -> list[Replay]:
    labels = round(budget * len(case.truth))
    return [Replay.seeded(case, strategy, audit_share, seed).until(labels) for seed in range(runs)]


def accuracy(case: Case, strategy: str, audit_share: float, budget: float, runs: int) -> float:
    return float(np.mean([replay.hybrid_accuracy() for replay in replays(case, strategy, audit_share, budget, runs)]))


def shuffled(case: Case, runs: int) -> tuple[float, float]:
    """On the items left unlabelled: the accuracy of `learned`, and that of guessing their commonest label."""
    found = []
    for seed in range(runs):
        truth = np.random.default_rng(seed).permutation(case.truth)
        replay = Replay.seeded(replace(case, truth=truth), "learned", 0.25, seed).until(round(0.2 * len(truth)))
        left = ~replay.labelled
        found.append(((replay.delivered() == truth)[left].mean(), np.bincount(truth[left]).max() / left.sum()))
    learned, guessed = np.mean(found, axis=0)
    return learned, guessed


def forecasts(case: Case, runs: int) -> np.ndarray:
    """For each run: the forecast for 30% made at 10%, its interval, and the result of going on to 30%."""
    found, items = [], len(case.truth)
    for replay in replays(case, "learned", None, 0.1, runs):
        more, waiting = np.array([round(0.3 * items) - len(replay.served)], dtype=float), ~replay.labelled
        outlook = forecast.outlook(case.learner, case.said, "learned", replay.revealed, replay.audited)
        draws = 1 - outlook.remaining(waiting, waiting.sum(), more, more / 2) / items
        result = replay.until(round(0.3 * items)).hybrid_accuracy()
        found.append((draws.mean(), *np.quantile(draws, [0.025, 0.975]), result))
    return np.array(found)


def _strategies(title: str, cases: dict[str, Case], runs: int) -> None:
    public.header(
        title,
        "Judge alone",
        "Random, 20%",
        "Entropy, 10%",
        "Entropy, 20%",
        "Learned, 10%, audit 0.25",
        "Learned, 20%, audit 0.5",
    )
    leads = []
    for name, case in cases.items():
        plain = [
            accuracy(case, s, 0, b, runs)
            for s, b in (("random", 0), ("random", 0.2), ("entropy", 0.1), ("entropy", 0.2))
        ]
        learned = np.array([accuracy(case, "learned", 0.25, 0.1, runs), accuracy(case, "learned", 0.5, 0.2, runs)])
        leads.append(learned - plain[-1])
        public.row(name, *(f"{x:.3f}" for x in plain), *(f"{x:.3f} ({100 * (x - plain[-1]):+.1f})" for x in learned))
    half, same = np.array(leads).T
    print(f"\nHalf the labels reach entropy in {(half >= 0).sum()} of {len(cases)}.", end=" ")
    print(f"With the same labels, the least lead is {100 * same.min():+.1f} points.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=public.DATA)
    parser.add_argument("--runs", type=int, default=10)
    options = parser.parse_args()
    with public.imported(options.data) as expected:
        named = [(spec["set"], spec["judges"], spec["criterion"]) for spec in expected["replay"]]
        cases, unseen = ({public.title(*n): public.case(*n) for n in names} for names in (named, UNSEEN))
    _strategies("Case", cases, options.runs)
    misses = [
        abs(accuracy(case, strategy, 0, 0.2, options.runs) - spec[f"{strategy}_20"])
        for spec, case in zip(expected["replay"], cases.values(), strict=True)
        for strategy in ("random", "entropy")
    ]
    print(f"Random and entropy are within {max(misses):.4f} of expected.json.")
    _strategies("Unseen case", unseen, options.runs)

    public.header(
        "Case", "Forecast", "Result", "Mean miss of a run", "Interval held", "Shuffled: learned", "Commonest label"
    )
    close = 0
    for name, case in cases.items():
        value, low, high, result = forecasts(case, options.runs).T
        close += abs(value.mean() - result.mean()) <= 0.03
        numbers = [f"{x.mean():.3f}" for x in (value, result, np.abs(value - result))]
        held = f"{((low <= result) & (result <= high)).sum()} of {options.runs}"
        public.row(name, *numbers, held, *(f"{x:.3f}" for x in shuffled(case, options.runs)))
    print(f"\nThe mean forecast is within 3 points of the mean result in {close} of {len(cases)}.")


if __name__ == "__main__":
    main()
