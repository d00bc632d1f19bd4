"""Coverage on simulated projects with awkward histories, through the real scheduling, selection and estimator."""

import argparse
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from annotations import schedule
from benchmarks import public
from benchmarks.coverage import Covered
from calibrate.stats import agreement, estimator, rates
from calibrate.stats.estimator import MISSING
from calibrate.stats.resampling import Bools, Ints
from calibrate.stats.sample import NEVER, History, select

SIZE = 1000
_STATISTICS = {"accuracy": agreement.accuracy, "kappa": agreement.kappa}


class World:
    """A pairwise judge that errs on hard items, more often on the later ones, and mostly in favour of a."""

    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.u, self.v, self.hard = self.random.random((3, SIZE))
        self.priority = (self.hard + self.random.normal(0, 0.3, SIZE)).round(1)
        self.verdict = self.random.choice(3, SIZE, p=[0.5, 0.15, 0.35])
        self.wrong = self.random.random(SIZE) < self.hard**2 * np.linspace(0.3, 1, SIZE)
        other = np.where(self.verdict == 2, 1, np.where(self.random.random(SIZE) < 0.8, 2, 1 - self.verdict))
        self.truth = np.where(self.wrong, other, self.verdict)
        self.batch, self.intake, self.turn, self.claim, self.declared = np.zeros((5, SIZE), dtype=np.int64)
        self.answered, self.chosen, self.skipped = np.zeros((3, SIZE), dtype=bool)

    def label(self, count: int, among: Bools) -> None:
        """Serves the items of one batch that have arrived."""
        rows = np.flatnonzero(among)
        by_u = (item for item in rows[np.argsort(self.u[rows])] if not self.answered[item])
        by_priority = rows[np.lexsort((self.v[rows], -self.priority[rows]))]
        walk = ((item, not self.answered[item]) for item in by_priority if self.claim[item] == NEVER)
        for turn in self.turn[rows].max() + 1 + np.arange(count):
            if pick := schedule.pick(turn, schedule.STARTING_SHARE, by_u, walk):
                self.claim[pick.claims] = self.turn[pick.item] = turn
                self.answered[pick.item] = True

    def in_parts(self, parts: int) -> Ints:
        return np.arange(SIZE) * parts // SIZE


def one_import(world: World) -> None:
    world.label(200, world.batch == 0)


def four_imports_into_a_batch(world: World) -> None:
    world.intake = world.in_parts(4)
    for intake, labels in enumerate((90, 60, 30, 20)):
        world.label(labels, world.intake <= intake)


def items_trickle_in(world: World) -> None:
    world.intake = world.in_parts(200)
    for intake in range(0, 200, 4):
        world.label(4, world.intake <= intake)


def items_trickle_in_after_labelling_stops(world: World) -> None:
    world.intake = world.in_parts(200)
    world.label(200, world.intake < 120)


def five_batches(world: World) -> None:
    world.batch = world.in_parts(5)
    for batch in range(5):
        world.label(40, world.batch == batch)


def twenty_batches_of_ten_labels(world: World) -> None:
    world.batch = world.in_parts(20)
    for batch in range(20):
        world.label(10, world.batch == batch)


def eight_of_ten_batches_unlabelled(world: World) -> None:
    world.batch = world.in_parts(10)
    for batch in (8, 9):
        world.label(60, world.batch == batch)


def imported_random_sample_then_more_items(world: World) -> None:
    world.intake = 1 + 2 * world.in_parts(2)
    sampled = world.random.choice(SIZE // 2, 100, replace=False)
    world.answered[sampled], world.declared[sampled] = True, 2
    world.label(100, world.batch == 0)


def imported_labels_on_hard_cases(world: World) -> None:
    world.chosen = world.wrong & (world.random.random(SIZE) < 0.4)
    world.answered |= world.chosen
    one_import(world)


def mistakes_labelled_afterwards(world: World) -> None:
    one_import(world)
    world.answered |= world.wrong & (world.random.random(SIZE) < 0.4)


def hard_items_skipped(world: World) -> None:
    one_import(world)
    world.skipped = world.answered & world.wrong & (world.hard > 0.9)


def hard_items_come_back_late(world: World) -> None:
    one_import(world)
    world.answered &= ~(world.wrong & (world.turn > 160))


HISTORIES: list[Callable[[World], None]] = [
    one_import,
    four_imports_into_a_batch,
    items_trickle_in,
    items_trickle_in_after_labelling_stops,
    five_batches,
    twenty_batches_of_ten_labels,
    eight_of_ten_batches_unlabelled,
    imported_random_sample_then_more_items,
    imported_labels_on_hard_cases,
    mistakes_labelled_afterwards,
    hard_items_skipped,
    hard_items_come_back_late,
]


def _table(worlds: list[World]) -> np.ndarray:
    return sum(np.bincount(3 * world.verdict + world.truth, minlength=9) for world in worlds).reshape(3, 3) * 1.0


def measure(history: Callable[[World], None], runs: int) -> dict[str, Covered]:
    """Hybrid accuracy is checked against these items, and the rest against endless items like them."""
    endless, found = _table([World(10**6 + seed) for seed in range(300)]), defaultdict(list)
    for seed in range(runs):
        history(w := World(seed))
        sample = select(
            History(w.batch, w.intake, np.arange(SIZE), w.u, w.turn, w.claim, w.answered, w.chosen, w.declared)
        )
        human = np.where(w.answered & ~w.skipped, w.truth, MISSING)
        for name, estimate in estimator.estimate(
            estimator.tally(sample, w.verdict, human, 3, False), _STATISTICS
        ).items():
            found[name].append((float(_STATISTICS[name](endless)), estimate))
        final = ((human != MISSING) | ~w.wrong).mean()
        found["hybrid"].append((final, estimator.hybrid_accuracy(sample, w.verdict, human, 3, False)))
        rate = rates.by_people(sample, w.verdict, human, rates.WIN, False).estimate
        found["rate"].append((endless.sum(axis=0) @ rates.WIN / endless.sum(), rate))
    return {name: Covered.of(rows) for name, rows in found.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    runs = parser.parse_args().runs
    public.header("History", "Accuracy", "Kappa", "Hybrid accuracy", "Win rate")
    for history in HISTORIES:
        public.row(history.__name__.replace("_", " ").capitalize(), *measure(history, runs).values())


if __name__ == "__main__":
    main()
