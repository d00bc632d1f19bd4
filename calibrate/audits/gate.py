"""Pass or fail, for a CI job: a judge passes only when the whole interval clears the limit."""

import math
from collections.abc import Callable, Mapping

import msgspec

from annotations import projects
from annotations.errors import InputError, quoted
from annotations.models import Project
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
    bound: str  # "min" or "max"
    limit: float
    passed: bool
    reason: str


class Gate(msgspec.Struct):
    passed: bool
    checks: list[Check]


def gate(
    project: Project,
    minimums: Mapping[str, float],
    maximums: Mapping[str, float],
    judge: str | None = None,
    criterion: str | None = None,
    batch: str | None = None,
    progress: Callable[[str], None] = lambda _: None,
) -> Gate:
    """Checks each limit on every criterion that the judge has rated and that has such a figure."""
    limits = [(bound, *limit) for bound, given in (("min", minimums), ("max", maximums)) for limit in given.items()]
    _validate(limits)
    refresh.settle(project, progress)
    frame, who = Frame(project, projects.find_batch(project, batch)), subjects.judge(project, judge)
    readings = [
        Reading(frame, c, who) for c in ([subjects.criterion(project, criterion)] if criterion else frame.criteria)
    ]
    checks, biases = [], Biases(frame)
    for reading in [reading for reading in readings if reading.verdicts.judged.any()] or readings:
        figures = {figure.name: figure for figure in reading.figures()}
        if any(name not in figures for _, name, _ in limits):
            figures |= {figure.name: figure for figure in biases.figures(reading)}
        checks += [_check(reading, figures[name], bound, limit) for bound, name, limit in limits if name in figures]
    for _, name, _ in limits:
        if not any(check.figure.name == name for check in checks):
            raise InputError(f"{name} does not apply to this judge's criteria. `calibrate report` shows what does.")
    return Gate(all(check.passed for check in checks), checks)


def _validate(limits: list[tuple[str, str, float]]) -> None:
    if not limits:
        raise InputError("Give at least one limit, such as a minimum of kappa=0.6.")
    for _, name, limit in limits:
        if name not in _LIMITED:
            raise InputError(f"{quoted(name)} is not a figure to gate on. Use: {', '.join(sorted(_LIMITED))}.")
        if math.isnan(limit) or abs(limit) > 1:
            raise InputError(f"The limit on {name} must be from -1 to 1. For 80%, give 0.8.")


def _check(reading: Reading, figure: Figure, bound: str, limit: float) -> Check:
    def result(passed: bool, reason: str) -> Check:
        return Check(figure, bound, limit, passed, reason)

    if figure.value is None or figure.low is None or figure.high is None:
        return result(False, f"Too little data to tell. {figure.reason or ''}".strip())
    asked = reading.verdicts.judged
    if (silent := int((asked & ~reading.has_verdict).sum())) > MAX_UNJUDGED * asked.sum():
        return result(False, f"The judge gave no verdict on {silent:,} of the {asked.sum():,} items that it was asked.")
    near, far, sign = (figure.low, figure.high, 1) if bound == "min" else (figure.high, figure.low, -1)
    if sign * (near - limit) >= 0:
        # Only final accuracy is about these very items, and so can be known exactly.
        if figure.low == figure.high and figure.name != "hybrid_accuracy":
            return result(False, "Too little data to tell: the judge or people gave every item the same rating.")
        part = "" if asked.all() else f" The judge was asked only {asked.sum():,} of the {len(asked):,} items."
        return result(True, f"The whole interval clears the limit.{part}")
    if sign * (far - limit) < 0:
        return result(False, f"The whole interval is {'below' if bound == 'min' else 'above'} the limit.")
    return result(False, "Too little data to tell: the interval includes the limit. More labels will narrow it.")
