"""Coverage of the paired difference when the second judge has been run on the labelled items alone."""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks import histories, public
from benchmarks.coverage import Covered
from calibrate.stats import agreement, joint, paired
from calibrate.stats.estimator import MISSING, Estimate
from calibrate.stats.resampling import Bools, Ints
from calibrate.stats.sample import History, Sample, select

PAIRS = [
    ("llmbar", "GPT-4/Vanilla", "GPT-4/Metrics_Reference"),
    ("vicuna80_prd", "gpt-3.5", "gpt-4"),
    ("nq301", "gpt-4", "text-davinci-003"),
    ("pandalm", "gpt-3.5-turbo", "pandalm-7b"),
]


def _truth(first: Ints, second: Ints, human: Ints, size: int) -> list[float]:
    both = (first != MISSING) & (second != MISSING)
    tables = [
        np.bincount((size * v + human)[both], minlength=size**2).reshape(size, size) * 1.0 for v in (first, second)
    ]
    return [float(statistic(tables[1]) - statistic(tables[0])) for statistic in (agreement.accuracy, agreement.kappa)]


def _estimates(sample: Sample, first: Ints, second: Ints, human: Ints, asked: Bools, size: int) -> list[Estimate]:
    rows = first != MISSING
    routed = joint.Routed(sample[rows], first[rows], human[rows], size, False)
    return [
        found.difference
        for found in paired.compare(routed, np.where(asked, second, MISSING)[rows], asked[rows]).values()
    ]


def _rival(world: histories.World) -> Ints:
    """It mends half the errors on hard items, and breaks some easy ones: better on the labelled, little else."""
    coin = world.random.random(histories.SIZE)
    mended = np.where((world.hard > 0.6) & (coin < 0.5), world.truth, world.verdict)
    return np.where((world.hard < 0.6) & (coin < 0.1), (world.verdict + 1) % 3, mended)


def simulated(history: Callable[[histories.World], None], runs: int) -> list[Covered]:
    """Against endless items like these."""
    worlds = [histories.World(10**6 + seed) for seed in range(300)]
    truth, found = _truth(*np.concatenate([(w.verdict, _rival(w), w.truth) for w in worlds], axis=1), 3), []
    for seed in range(runs):
        history(w := histories.World(seed))
        questions = np.arange(histories.SIZE)
        sample = select(History(w.batch, w.intake, questions, w.u, w.turn, w.claim, w.answered, w.chosen, w.declared))
        human = np.where(w.answered & ~w.skipped, w.truth, MISSING)
        found.append(_estimates(sample, w.verdict, _rival(w), human, w.answered, 3))
    return [Covered.of([(value, run[n]) for run in found]) for n, value in enumerate(truth)]


def replayed(name: str, first: str, second: str, share: float, runs: int) -> tuple[list[Covered], float]:
    """Against the set's own figure. Also the mean error of comparing on the labelled items as they are."""
    from calibrate.routing.replay import Replay

    case, rival = public.case(name, [first]), public.case(name, [second]).said.verdict
    verdicts, size = (case.said.verdict, rival), len(case.scale)
    truth, found, naive = _truth(*verdicts, case.truth, size), [], []
    for seed in range(runs):
        replay = Replay.seeded(case, "entropy", 0.5, seed).until(round(share * len(case.truth)))
        found.append(_estimates(replay.sample(), *verdicts, replay.revealed, replay.labelled, size))
        naive.append(_truth(*(values[replay.labelled] for values in (*verdicts, case.truth)), size)[0] - truth[0])
    return [Covered.of([(value, run[n]) for run in found]) for n, value in enumerate(truth)], float(np.mean(naive))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--data", type=Path, default=public.DATA)
    options = parser.parse_args()
    public.header("Simulated history", "Accuracy difference", "Kappa difference")
    for history in histories.HISTORIES:
        public.row(history.__name__.replace("_", " ").capitalize(), *simulated(history, options.runs))
    with public.imported(options.data):
        public.header("Judges", "Labelled", "Accuracy difference", "Kappa difference", "Uncorrected error, points")
        for name, first, second in PAIRS:
            for share in (0.1, 0.2):
                covered, naive = replayed(name, first, second, share, options.runs)
                public.row(f"{name}: {first}, {second}", f"{share:.0%}", *covered, f"{100 * naive:+.1f}")


if __name__ == "__main__":
    main()
