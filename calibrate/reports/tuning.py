"""Which labels a revised judge may have been written from. It would do too well on those."""

import numpy as np

from annotations.models import Criterion, Label
from calibrate.reports.frames import Frame
from calibrate.stats.resampling import Bools
from judges.models import Judge, Version

NOTICEABLE = 0.02
"""Putting right every mistake on a smaller share of a batch moves its agreement by under a point or so."""


def _wording(version: Version) -> object:
    return version.spec.template, version.spec.guidelines, version.spec.rubrics


def _is_revised(version: Version) -> bool:
    if version.spec.examples or version.number == 1:
        return bool(version.spec.examples)
    first = Version.objects.filter(judge__project=version.judge.project_id, name=version.name).first()
    return first is None or _wording(first) != _wording(version)


def studied(frame: Frame, judge: Judge, criterion: Criterion) -> Bools:
    """The dev items that had a label when the judge was last reworded or given examples. No others are shown."""
    own = Version.objects.filter(judge__in=judge.voters).select_related("judge") if frame.stored and judge.pk else ()
    if not (times := [version.created for version in own if _is_revised(version)]):
        return np.zeros(len(frame), bool)
    known = frame.within(Label.objects.filter(criterion=criterion, retired=False, created__lt=max(times)))
    return frame.spread(list(known.values_list("item", flat=True)), True, False) & frame.in_split("dev")


def spoiled(frame: Frame, seen: Bools) -> Bools:
    """The whole dev split of each batch with many `seen` items: without just those, the rest would be the easy ones."""
    if not seen.any():
        return seen
    batch = np.unique(frame.items["batch"], return_inverse=True)[1]
    return (np.bincount(batch, seen) >= NOTICEABLE * np.bincount(batch))[batch] & frame.in_split("dev")
