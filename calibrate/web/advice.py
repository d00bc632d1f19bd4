"""The Overview's plain answers: how far to trust the judge, and what to do next."""

from math import ceil, inf
from typing import TYPE_CHECKING, NamedTuple

from django.urls import reverse

from annotations import budget, rulings
from annotations.demand import Demand
from calibrate.reports.figure import Figure
from calibrate.web.scope import Scope

if TYPE_CHECKING:
    from calibrate.reports.overview import Overview

_STRENGTHS = ((0.8, "very strong"), (0.6, "strong"), (0.4, "moderate"), (float("-inf"), "weak"))


class Advice(NamedTuple):
    text: str
    action: str
    url: str


def strength(kappa: Figure) -> str:
    """In words that span the whole interval."""
    if kappa.value is None or kappa.low is None or kappa.high is None:
        return ""
    if kappa.low <= 0 and kappa.high < 0.4:
        return "weak, and may be none at all"
    ends = (next(word for floor, word in _STRENGTHS if end >= floor) for end in (kappa.low, kappa.high))
    return " to ".join(dict.fromkeys(ends))


def items_left(scope: Scope, seen: "Overview") -> int | None:
    """How many more items the budget lets people label in the batches shown, or None with no cap."""
    each, left = Demand.of(scope.project).labels_an_item, 0.0
    for batch in [scope.batch] if scope.batch else scope.batches:
        room = budget.room(scope.project, batch)
        left += min(room.items, room.labels / each)
    by_share = scope.project.budget.endswith("%")  # Then the items already picked are paid for.
    return None if left == inf else ceil(left) + seen.held * by_share


def next_step(scope: Scope, seen: "Overview", left: int | None) -> Advice:
    def to(page: str) -> str:
        return reverse(page, args=[scope.project.slug])

    needed, settings = seen.labels_needed, to("settings") + "#queue"
    if (seen.labelled >= seen.items or left == 0) and (waiting := rulings.disputes(scope.project).count()):
        text = f"Settle {waiting:,} disputed item{'s' * (waiting != 1)}, so that the gold labels are complete."
        return Advice(text, "Settle disputes", to("disputes"))
    if seen.labelled >= seen.items:
        return Advice("Every item is labelled. The gold labels are ready.", "Download gold labels", to("gold"))
    if not seen.estimated:
        if seen.partly_judged:
            text = "Run this judge on the other items, or import its verdicts on them, so that it can be measured."
            return Advice(text, "Judges", to("judges"))
        if needed is None or seen.items_needed is None:
            return Advice("Label some of the newest items, or choose an earlier batch.", "Start labelling", to("label"))
        if scope.project.audit_share == 0:
            return Advice(
                "The audit share is 0, so labels fix errors but cannot measure the judge. Raise it.",
                "Settings",
                settings,
            )
        more = f"{needed:,} more label{'s' * (needed != 1)}"
        if left is not None and left < seen.items_needed:
            text = f"A first estimate needs about {more}, which is more than the budget has left. Raise it."
            return Advice(text, "Settings", settings)
        if seen.held and seen.items_needed == seen.held:
            text = (
                f"The estimate is waiting for {seen.held:,} item{'s' * (seen.held != 1)} that someone opened and left."
            )
            return Advice(f"{text} They are served first once their 15 minutes are up.", "Label", to("label"))
        minutes = f"{seen.minutes_needed:,} minute{'s' * (seen.minutes_needed != 1)}"
        return Advice(f"About {more} ({minutes}) will give a first estimate.", "Start labelling", to("label"))
    if left == 0:
        text = "The budget is spent. Download the gold labels, or raise the budget to fix more of the judge's errors."
        return Advice(text, "Download gold labels", to("gold"))
    room = "" if left is None else f" The budget has room for {left:,} more item{'s' * (left != 1)}."
    return Advice(
        f"Keep labelling: each label narrows the intervals or checks a doubtful verdict.{room}", "Label", to("label")
    )
