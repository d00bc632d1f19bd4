"""How often each of a simulated team of five is flagged: three careful, one random, one who always picks left."""

import numpy as np

from calibrate.stats import annotators

TEAM = ["careful", "careful", "careful", "random", "left"]
LABELS = 50


def simulate(runs: int, care: float) -> dict[str, float]:
    """Each item goes to three of the five. A careful label is right with chance `care`, less on the hard third.

    Flags are looked at after every ten of a person's labels, up to LABELS, and any one of them counts.
    """
    random, flagged = np.random.default_rng(0), np.zeros((runs, len(TEAM)), dtype=bool)
    for run in range(runs):
        size = 3 * LABELS
        item, person = np.arange(size).repeat(3), random.random((size, 5)).argsort()[:, :3].ravel()
        truth, swapped = random.choice(3, size, p=[0.42, 0.16, 0.42])[item], random.random(len(item)) < 0.5
        right = random.random(len(item)) < np.where(item % 3, care + 0.05, care - 0.1)
        value = np.where(right, truth, (truth + random.integers(1, 3, len(item))) % 3)
        value = np.select([person == 3, person == 4], [random.integers(0, 3, len(item)), 2 * swapped], value)
        for who in range(len(TEAM)):
            for last in item[person == who][9:LABELS:10]:
                seen = item <= last
                ratings = annotators.Ratings(item[seen], person[seen], value[seen])
                slots = np.where(swapped, 2 - value, value)[seen & (person == who)]
                flagged[run, who] |= annotators.guessing_evidence(ratings, 5, 3)[who] > annotators.EVIDENCE
                flagged[run, who] |= annotators.favours_a_side(int((slots == 0).sum()), int((slots == 2).sum()))
    return {kind: float(flagged[:, np.array(TEAM) == kind].mean()) for kind in TEAM}


if __name__ == "__main__":
    print("| Careful labels right | Random clicker | Always left | A careful annotator |\n|---|---|---|---|")
    for care in (0.9, 0.85, 0.8, 0.7):
        found = simulate(500, care)
        print(f"| {care:.0%} | {found['random']:.1%} | {found['left']:.1%} | {found['careful']:.1%} |")
