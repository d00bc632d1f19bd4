"""Loading the learner's evidence and replay's cases from a project."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from django.core.cache import cache
from numpy.typing import NDArray

from annotations import bulk, db
from annotations.errors import InputError, quoted
from annotations.models import Content, Criterion
from annotations.texts import Texts
from calibrate.reports.frames import Frame
from calibrate.routing import wording
from calibrate.routing.evidence import Evidence, Verdicts
from calibrate.routing.replay import Case
from calibrate.stats.estimator import MISSING
from calibrate.stats.resampling import Ints
from judges.models import Judge, Verdict
from judges.pooling import Vote, pool

_BLOCK = 50_000
_ENTRY = np.dtype([("id", "i8"), ("traits", "f4", len(wording.TRAITS))])


def wording_of(frame: Frame, ids: Ints, progress: Callable[[str], None] = lambda _: None) -> NDArray[np.float32]:
    """The traits of these items, given in order of id. Each item's texts are read once, and the result is cached."""
    parts = [np.empty(0, _ENTRY)]
    for wanted in np.split(ids, np.flatnonzero(np.diff(ids // _BLOCK)) + 1) if len(ids) else ():
        key = f"wording:{frame.project.pk}:{frame.project.seed}:{'-'.join(wording.TRAITS)}:{wanted[0] // _BLOCK}"
        known = np.frombuffer(cache.get(key, b""), _ENTRY)
        missing = np.setdiff1d(wanted, known["id"], assume_unique=True)
        if len(missing):
            progress(f"Reading the texts of {len(ids):,} items: {sum(map(len, parts)) + len(wanted):,} so far")
            read = np.zeros(len(missing), _ENTRY)
            read["id"] = missing
            for chunk in db.chunks(missing.tolist(), 500):
                span = {"item__gte": chunk[0], "item__lte": chunk[-1]}
                unbroken = chunk[-1] - chunk[0] < len(chunk)
                rows = Content.objects.filter(**span if unbroken else {"item__in": chunk})
                if bodies := dict(rows.values_list("item", "body")):
                    traits = [wording.traits(Texts.load(body)) for body in bodies.values()]
                    read["traits"][missing.searchsorted(list(bodies))] = traits
            known = np.concatenate([known, read])
            known = known[np.argsort(known["id"])]
            cache.set(key, known.tobytes(), None)
        parts.append(known[np.searchsorted(known["id"], wanted)])
    found, erased = np.concatenate(parts)["traits"], frame.items["purged"][frame.items["id"].searchsorted(ids)] > 0
    if erased.any():
        # Their placeholder texts are all alike, which would say nothing true of their labels. They count as average.
        found[erased] = found[~erased].sum(axis=0, dtype=float) / max((~erased).sum(), 1)
    return found


def evidence(
    frame: Frame, criterion: Criterion, judge: Judge, progress: Callable[[str], None] = lambda _: None
) -> Evidence:
    pooled = frame.verdicts(judge, criterion)
    members = Judge.objects.filter(pk__in=judge.members)
    voters = {member.name: frame.verdicts(member, criterion) for member in members} or {judge.name: pooled}
    return Evidence(criterion.scale, frame.facts, wording_of(frame, frame.items["id"], progress), pooled, voters)


class Cast(NamedTuple):
    sample: int
    cost: float | None
    vote: Vote


class Ballots:
    """The raw votes on some of a frame's items, from which any panel or thinner judge can be pooled unsaved."""

    def __init__(self, frame: Frame, criterion: Criterion, rows: Ints) -> None:
        self.criterion, self.ids, self.facts = criterion, frame.items["id"][rows], frame.facts[rows]
        self.wording = wording_of(frame, self.ids)
        self._cast: dict[int, list[Cast]] = {}

    def cast(self, judge: int) -> list[Cast]:
        if judge not in self._cast:
            verdicts = Verdict.objects.filter(judge=judge, criterion=self.criterion)
            chunks = (verdicts.filter(bulk.among("item", chunk)) for chunk in db.chunks(self.ids.tolist()))
            rows = (row for chunk in chunks for row in chunk.values_list("sample", "cost_usd", *Vote._fields))
            self._cast[judge] = [Cast(sample, cost, Vote(*fields)) for sample, cost, *fields in rows]
        return self._cast[judge]

    def pooled(self, cast: Iterable[Cast], swap_and_agree: bool = False) -> Verdicts:
        found = pool(self.criterion.scale, (one.vote for one in cast), swap_and_agree)
        verdict, numbers = np.full(len(self.ids), MISSING), np.full((3, len(self.ids)), np.nan)
        rows = self.ids.searchsorted(found.item)
        verdict[rows], numbers[:, rows] = found.verdict, (found.entropy, found.score, found.gap)
        return Verdicts(verdict, np.isin(self.ids, found.item), *numbers)

    def evidence(self, cast: Mapping[Judge, list[Cast]]) -> Evidence:
        voters = {judge.name: self.pooled(own, judge.swap_and_agree) for judge, own in cast.items()}
        pooled = self.pooled(chain(*cast.values())) if len(cast) > 1 else next(iter(voters.values()))
        return Evidence(self.criterion.scale, self.facts, self.wording, pooled, voters)


def voters_of(judges: Sequence[Judge]) -> list[Judge]:
    return list(Judge.objects.filter(pk__in={voter for judge in judges for voter in judge.voters}))


def case(frame: Frame, criterion: Criterion, judges: Sequence[Judge]) -> Case:
    """Several judges form a panel."""
    label = frame.people(criterion).label
    rows = np.flatnonzero(label != MISSING)
    if not len(rows):
        raise InputError(f"No item has a label on {quoted(criterion.name)} to replay. Import labels, or label some.")
    if len(judges) == 1:
        known = evidence(frame, criterion, judges[0])
    else:
        ballots = Ballots(frame, criterion, np.arange(len(frame)))
        known = ballots.evidence({voter: ballots.cast(voter.pk) for voter in voters_of(judges)})
    if not known.pooled.judged[rows].any():
        names = quoted(" + ".join(judge.name for judge in judges))
        raise InputError(f"{names} has no verdict on the items labelled on {quoted(criterion.name)}. Run it on them.")
    return Case(known, rows, label[rows])
