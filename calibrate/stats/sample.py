"""Which labels may enter the estimate, and in what role, given how the queue chose the items."""

from dataclasses import dataclass, fields

import numpy as np

from calibrate.stats.agreement import Floats
from calibrate.stats.resampling import Bools, Ints, deal

NEVER = 0
"""The turn of an item that the queue has not picked, or the claim of one that the targeted walk has not reached."""


@dataclass(frozen=True)
class History:
    """One entry an item: what the queue did with it, and where its label for one criterion came from."""

    batch: Ints
    intake: Ints  # Rises with the time of arrival.
    question: Ints
    u: Floats
    turn: Ints
    claim: Ints
    answered: Bools  # Labelled, or skipped: either way it no longer awaits a label.
    chosen: Bools  # Has an imported label on an item that someone picked without knowing the sample.
    random: Ints  # The intake that brought it a label declared to be from a random sample, or NEVER.


@dataclass(frozen=True)
class Sample:
    """One entry an item. Claimed items stand for themselves; audited ones also for the rest of their stratum."""

    stratum: Ints
    group: Ints
    claimed: Bools
    audited: Bools  # Never also claimed.
    entered: Ints  # The moments at which the item joined the audit sample and left it by being claimed.
    left: Ints

    def __getitem__(self, rows: Bools | Ints) -> "Sample":
        return Sample(*(getattr(self, field.name)[rows] for field in fields(self)))

    def as_census(self) -> "Sample":
        """Every item standing for itself alone."""
        everything, never = np.ones_like(self.claimed), np.full_like(self.entered, -1)
        return Sample(np.zeros_like(self.stratum), self.group, everything, ~everything, never, never)

    def apart(self, rows: Bools) -> "Sample":
        """With these items standing for themselves alone, if they were in the sample."""
        entered, left = (np.where(rows, -1, moments) for moments in (self.entered, self.left))
        return Sample(
            self.stratum, self.group, self.claimed | (self.audited & rows), self.audited & ~rows, entered, left
        )

    @property
    def used(self) -> Bools:
        return self.claimed | self.audited

    @property
    def unmeasured(self) -> int:
        """The unlabelled items of imports that the audit has hardly reached, if they are over a tenth of all; else 0.

        Hardly means under ten audited items, each of which would stand for over a twentieth of the whole.
        """
        audited, rest = (np.bincount(self.stratum, mask) for mask in (self.audited, ~self.used))
        count = int(rest[(audited < 10) & (rest > audited * len(self.stratum) / 20)].sum())
        return count if count > len(self.stratum) / 10 and self.stratum.min() < self.stratum.max() else 0

    @property
    def peak_audit(self) -> int:
        """The largest that the audit sample has been. It shrinks when the targeted walk claims its items."""
        entered, left = np.sort(self.entered[self.entered >= 0]), np.sort(self.left[self.left >= 0])
        sizes = np.arange(1, len(entered) + 1) - np.searchsorted(left, entered, side="right")
        return int(max(sizes.max(initial=0), self.audited.sum()))


def select(history: History) -> Sample:
    """Cuts the order of claims and the `u` order of each batch at the first item that still awaits a label.

    Hard items take longer, so counting whatever has come back would flatter the judge.
    """
    size = len(history.u)
    stratum, clock = np.zeros(size, dtype=np.int64), np.zeros(size, dtype=np.int64)
    claimed, sampled = history.chosen.copy(), history.random != NEVER
    elapsed = 0
    for batch in np.unique(history.batch):
        rows = np.flatnonzero(history.batch == batch)
        waiting, claim = ~history.answered[rows], history.claim[rows]
        # Within a turn, the items that the walk passed come before the one that it served.
        place = np.where(claim == NEVER, np.inf, 2 * claim + (claim == history.turn[rows]))
        claimed[rows] |= place < place[waiting].min(initial=np.inf)
        frontier, strata = _audit_frontiers(history.intake[rows], np.where(waiting, history.u[rows], np.inf))
        sampled[rows] |= history.u[rows] < frontier
        # An imported random sample cannot stand for the items that arrived after it.
        era = np.searchsorted(np.unique(history.random[rows]), history.intake[rows])
        stratum[rows] = stratum.max() + 1 + strata * (era.max() + 1) + era
        clock[rows] = elapsed
        elapsed += int(history.turn[rows].max()) + 1

    by_audit = sampled & ~history.chosen & ((history.claim == NEVER) | (history.turn < history.claim))
    entered = np.where(by_audit, clock + history.turn, -1)
    left = np.where(by_audit & claimed, clock + history.claim, -1)
    return Sample(stratum, deal(history.question), claimed, sampled & ~claimed, entered, left)


def _audit_frontiers(intake: Ints, waiting_u: Floats) -> tuple[Floats, Ints]:
    """Each item's audit frontier, and a stratum number for each distinct frontier.

    The audit takes a batch's lowest `u` next, so a later intake is audited until it catches up with the earlier
    ones. Until then it is a stratum of its own, and afterwards it merges with them.
    """
    arrivals, position = np.unique(intake, return_inverse=True)
    frontiers = np.full(len(arrivals), np.inf)
    np.minimum.at(frontiers, position, waiting_u)
    frontiers = np.minimum.accumulate(frontiers)
    return frontiers[position], np.unique(frontiers, return_inverse=True)[1][position]
