"""Who gave which label, as arrays, and the figures that need to know."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec
import numpy as np
from django.db.models import QuerySet

from annotations.models import Criterion, Label
from calibrate.reports.agreement import Reading
from calibrate.reports.figure import Figure
from calibrate.reports.frames import Frame
from calibrate.stats.resampling import Bools, Ints

if TYPE_CHECKING:
    from calibrate.stats.annotators import Ratings

EPSILON = 0.15
"""The alternative annotator test's allowance for the judge being cheaper: its authors' value for skilled people."""


def load(criterion: Criterion, labels: QuerySet[Label], people: Sequence[int]) -> "tuple[Ratings, Ints]":
    """The votes among these labels, with people numbered by place in the sorted ids; and the items' ids."""
    from calibrate.stats.annotators import Ratings

    index = criterion.scale.index
    votes = labels.exclude(source__in=Label.BY_LEAD).values_list("item", "annotator", "value")
    table = np.array([(item, who, index[value]) for item, who, value in votes], dtype=np.int64).reshape(-1, 3)
    table = table[np.isin(table[:, 1], people)]
    items, item = np.unique(table[:, 0], return_inverse=True)
    return Ratings(item, np.searchsorted(people, table[:, 1]), table[:, 2]), items


class BlindFrame(Frame):
    """Without the labels that exist because a lead saw the judge disagree."""

    def labels(self, criterion: Criterion) -> QuerySet[Label]:
        return super().labels(criterion).exclude(source__in=Label.AFTER_VERDICT)


def blind_reading(reading: Reading) -> Reading:
    """The same reading if no label was corrected or asked for again."""
    frame = reading.frame
    if not frame.labels(reading.criterion).filter(source__in=Label.AFTER_VERDICT).exists():
        return reading
    return Reading(BlindFrame(frame.project, frame.batch), reading.criterion, reading.judge)


def before_corrections(blind: Reading) -> list[Figure]:
    return [figure for figure in blind.figures() if figure.name in ("accuracy", "kappa")]


class StandIn(msgspec.Struct):
    """The alternative annotator test's result."""

    passed: bool
    matched: int
    annotators: int
    items: int


def stand_in(blind: Reading) -> StandIn | None:
    """On the randomly sampled items alone: routed ones are hard for the judge by construction."""
    frame, criterion = blind.frame, blind.criterion
    shared = np.zeros(len(frame), dtype=bool)
    shared[[row for row, votes in blind.people.votes.items() if len(votes) > 1]] = True
    eligible = shared & blind.has_verdict & _sampled(blind)
    if eligible.sum() < 30:
        return None
    from calibrate.stats.annotators import Ratings, alternative_annotator_test  # SciPy is slow to import.

    people = sorted(frame.project.annotators.values_list("pk", flat=True))
    ratings, items = load(criterion, frame.labels(criterion), people)
    rows = np.searchsorted(frame.items["id"], items).clip(max=len(frame) - 1)
    kept = eligible[rows][ratings.item]
    result = alternative_annotator_test(
        Ratings(*(column[kept] for column in ratings)),
        blind.verdicts.verdict[rows],
        len(blind.scale),
        ordered=blind.scale.is_ordered,
        epsilon=EPSILON,
    )
    return result and StandIn(result.passed, sum(result.rejected), len(result.rejected), int(eligible.sum()))


def _sampled(reading: Reading) -> Bools:
    """The items before the first unlabelled one in each batch's random order, and those declared random."""
    frame, labelled = reading.frame, reading.people.labelled
    if labelled.mean() >= 0.95:
        return labelled
    batches, batch = np.unique(frame.items["batch"], return_inverse=True)
    frontier = np.full(len(batches), np.inf)
    np.minimum.at(frontier, batch[~labelled], frame.items["u"][~labelled])
    declared = frame.labels(reading.criterion).filter(source=Label.Source.RANDOM).values_list("item", flat=True)
    return (frame.items["u"] < frontier[batch]) | frame.spread(list(declared), True, False)
