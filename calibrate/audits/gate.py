"""Pass or fail, for a CI job: a judge passes only when the whole interval clears the limit."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import msgspec

from annotations import projects
from annotations.errors import InputError, quoted
from annotations.models import Batch, Project
from calibrate.audits import subjects
from calibrate.audits.figures import Biases
from calibrate.reports.agreement import Reading
from calibrate.reports.figure import Figure
from calibrate.reports.frames import Frame
from calibrate.routing import refresh

MAX_UNJUDGED = 0.1
"""Agreement leaves out the items with no verdict, so a judge that mostly fails to answer could otherwise pass."""
_LIMITED = {
    *("accuracy", "kappa", "pi", "alpha", "kappa_quadratic", "spearman", "kendall", "fail_recall", "pass_recall"),
    *("hybrid_accuracy", "conflict_rate", "first_position_rate", "self_preference_lift", "leniency"),
}


class Check(msgspec.Struct):
    figure: Figure
    batch: str | None  # None for the whole project.
    bound: str  # "min" or "max"
    limit: float
    passed: bool
    reason: str


class Gate(msgspec.Struct):
    passed: bool
    checks: list[Check]


class _Limit(NamedTuple):
    bound: str
    name: str
    value: float

    def cleared_by(self, number: float) -> bool:
        return number >= self.value if self.bound == "min" else number <= self.value

    @property
    def wrong_side(self) -> str:
        return "below" if self.bound == "min" else "above"


def gate(
    project: Project,
    minimums: Mapping[str, float],
    maximums: Mapping[str, float],
    judge: str | None = None,
    criterion: str | None = None,
    batch: str | None = None,
    newest: bool = False,
    progress: Callable[[str], None] = lambda _: None,
) -> Gate:
    """Checks each limit on every criterion that the judge has rated and that has such a figure.

    Weeks of good batches would hide a bad one in the project's figure. With `newest`, the last batch must have been
    judged, and its own estimate must clear the limit. Its interval need not: give `batch` for that.
    """
    limits = [_Limit(b, *limit) for b, given in (("min", minimums), ("max", maximums)) for limit in given.items()]
    _validate(limits)
    refresh.settle(project, progress)
    frame, who = Frame(project, projects.find_batch(project, batch)), subjects.judge(project, judge)
    batches = list(Batch.objects.filter(project=project, size__gt=0).order_by("-pk")[:2])
    last = Frame(project, batches[0]) if newest and len(batches) > 1 and not batch else None
    readings = [
        Reading(frame, c, who) for c in ([subjects.criterion(project, criterion)] if criterion else frame.criteria)
    ]
    checks: list[Check] = []
    for reading in [reading for reading in readings if reading.verdicts.judged.any()] or readings:
        checks += _checks(reading, limits, _whole_interval, newest and last is None)
        if last is not None:
            checks += _checks(Reading(last, reading.criterion, who), limits, _estimate, True)
    for limit in limits:
        if not any(check.figure.name == limit.name for check in checks):
            raise InputError(f"{limit.name} does not apply to this judge. `calibrate report` shows what does.")
    return Gate(all(check.passed for check in checks), checks)


def _validate(limits: list[_Limit]) -> None:
    if not limits:
        raise InputError("Give at least one limit, such as a minimum of kappa=0.6.")
    for _, name, limit in limits:
        if name not in _LIMITED:
            raise InputError(f"{quoted(name)} is not a figure to gate on. Use: {', '.join(sorted(_LIMITED))}.")
        if math.isnan(limit) or abs(limit) > 1:
            raise InputError(f"The limit on {name} must be from -1 to 1. For 80%, give 0.8.")


def _checks(
    reading: Reading, limits: list[_Limit], rule: Callable[[Figure, _Limit], tuple[bool, str]], complete: bool
) -> Iterator[Check]:
    """`complete` says that the judge should have been run on all these items."""
    figures, batch = {figure.name: figure for figure in reading.figures()}, reading.frame.batch
    if any(limit.name not in figures for limit in limits):
        figures |= {figure.name: figure for figure in Biases(reading.frame).figures(reading)}
    gap, asked = _gap(reading, complete), reading.verdicts.judged
    part = "" if asked.all() else f" The judge was asked only {asked.sum():,} of the {len(asked):,} items."
    for limit in limits:
        if figure := figures.get(limit.name):
            if gap or figure.value is None or figure.low is None:
                outcome = False, gap or f"Too little data to tell. {figure.reason or ''}".strip()
            elif figure.low == figure.high and figure.name != "hybrid_accuracy" and limit.cleared_by(figure.value):
                # Only final accuracy is about these very items, and so can be known exactly.
                outcome = False, "Too little data to tell: the judge or people gave every item the same value."
            else:
                passed, reason = rule(figure, limit)
                outcome = passed, reason + part * passed
            yield Check(figure, batch.name if batch else None, limit.bound, limit.value, *outcome)


def _gap(reading: Reading, complete: bool) -> str:
    """Which items the figures leave out, if too many."""
    asked, items = reading.verdicts.judged, reading.frame.items
    if complete and (live := items["purged"] == 0).any():
        latest = live & (items["intake"] == items["intake"][live].max())
        for rows, which in ((live, "items"), (latest, "items last imported")):
            if (waiting := int((rows & ~asked).sum())) > MAX_UNJUDGED * rows.sum():
                return f"The judge has not been run on {waiting:,} of the {rows.sum():,} {which}. Run it first."
    if (silent := int((asked & ~reading.has_verdict).sum())) > MAX_UNJUDGED * asked.sum():
        return f"The judge gave no verdict on {silent:,} of the {asked.sum():,} items that it was asked."
    return ""


def _whole_interval(figure: Figure, limit: _Limit) -> tuple[bool, str]:
    cleared = [end is not None and limit.cleared_by(end) for end in (figure.low, figure.high)]
    if all(cleared):
        return True, "The whole interval clears the limit."
    if any(cleared):
        return False, "Too little data to tell: the interval includes the limit. More labels will narrow it."
    return False, f"The whole interval is {limit.wrong_side} the limit."


def _estimate(figure: Figure, limit: _Limit) -> tuple[bool, str]:
    cleared = figure.value is not None and limit.cleared_by(figure.value)
    return cleared, f"The newest batch's estimate {'clears' if cleared else f'is {limit.wrong_side}'} the limit."
