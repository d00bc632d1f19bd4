"""Loading the learner's evidence and replay's cases from a project."""

from collections.abc import Callable

import numpy as np
from django.core.cache import cache
from numpy.typing import NDArray

from annotations import db
from annotations.errors import InputError, quoted
from annotations.models import Content, Criterion
from annotations.texts import Texts
from calibrate.reports.frames import Frame
from calibrate.routing import wording
from calibrate.routing.evidence import Evidence
from calibrate.routing.replay import Case
from calibrate.stats.estimator import MISSING
from calibrate.stats.resampling import Ints
from judges.models import Judge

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
            progress(f"Read the texts of {sum(map(len, parts)):,} of {len(ids):,} items")
            read = np.zeros(len(missing), _ENTRY)
            read["id"] = missing
            for chunk in db.chunks(missing.tolist(), 500):
                for pk, body in Content.objects.filter(item__in=chunk).values_list("item", "body"):
                    read["traits"][missing.searchsorted(pk)] = wording.traits(Texts.load(body))
            known = np.concatenate([known, read])
            known = known[np.argsort(known["id"])]
            cache.set(key, known.tobytes(), None)
        parts.append(known[np.searchsorted(known["id"], wanted)])
    return np.concatenate(parts)["traits"]


def evidence(
    frame: Frame, criterion: Criterion, judge: Judge, progress: Callable[[str], None] = lambda _: None
) -> Evidence:
    pooled = frame.verdicts(judge, criterion)
    members = Judge.objects.filter(pk__in=judge.members)
    voters = {member.name: frame.verdicts(member, criterion) for member in members} or {judge.name: pooled}
    return Evidence(criterion.scale, frame.facts, wording_of(frame, frame.items["id"], progress), pooled, voters)


def case(frame: Frame, criterion: Criterion, judge: Judge) -> Case:
    label = frame.people(criterion).label
    rows = np.flatnonzero(label != MISSING)
    if not len(rows):
        raise InputError(f"No item has a label on {quoted(criterion.name)} to replay. Import labels, or label some.")
    found = Case(evidence(frame, criterion, judge), rows, label[rows])
    if not found.said.judged.any():
        raise InputError(f"{quoted(judge.name)} has no verdict on the items labelled on {quoted(criterion.name)}.")
    return found
