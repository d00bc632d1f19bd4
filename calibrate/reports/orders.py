"""A judge's raw votes, and what it said of each pair with response a shown first, and with b."""

from collections.abc import Iterator

import numpy as np

from annotations import bulk, db
from annotations.models import Criterion
from calibrate.reports.columns import Columns
from calibrate.reports.frames import Frame
from calibrate.routing.evidence import Verdicts
from judges.models import Judge, Verdict
from judges.pooling import Vote, pool

_ORDERS, _FIELDS = ("ab", "ba"), ("item", "verdict", "entropy", "score", "gap")


def votes(frame: Frame, judge: Judge, criterion: Criterion) -> Iterator[list[Vote]]:
    """Its votes on the frame's items, a chunk of items at a time."""
    given = Verdict.objects.filter(judge__in=judge.voters, criterion=criterion)
    for ids in db.chunks(frame.items["id"].tolist()):
        # Given a range of items, SQLite would read all of the judge's verdicts for every chunk.
        rows = given.filter(bulk.among("item", ids))
        yield list(map(Vote._make, rows.values_list(*Vote._fields)))


def by_order(frame: Frame, judge: Judge, criterion: Criterion) -> list[Verdicts]:
    """Its votes in the order ab pooled alone, and those in ba."""

    def build() -> Columns:
        parts = {order: [pool(criterion.scale, [])] for order in _ORDERS}
        for cast in votes(frame, judge, criterion):
            for order, pooled in parts.items():
                pooled.append(pool(criterion.scale, [vote for vote in cast if vote.order == order]))
        return {o + f: np.concatenate([getattr(part, f) for part in parts[o]]) for o in _ORDERS for f in _FIELDS}

    found = frame.of_verdicts("orders", judge, criterion, build)
    return [frame.as_verdicts({field: found[order + field] for field in _FIELDS}) for order in _ORDERS]
