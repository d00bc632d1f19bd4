"""The Overview's plain answers: how far to trust the judge, and what to do next."""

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


def labels_left(scope: Scope) -> int | None:
    """What the budget still pays for in the batches shown, or None with no cap."""
    each, left = Demand.of(scope.project).labels_per_item, 0
    for batch in [scope.batch] if scope.batch else scope.batches:
        allowed = budget.allowance(scope.project, batch, each)
        if allowed is None:
            return None
        left += max(0, allowed - batch.tasks_done)
    return left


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
        if needed is None:
            return Advice(
                "Import this judge's verdicts on the other items, so that it can be measured.", "Import", to("import")
            )
        if scope.project.audit_share == 0:
            return Advice(
                "The audit share is 0, so labels fix errors but cannot measure the judge. Raise it.",
                "Settings",
                settings,
            )
        more = f"{needed:,} more label{'s' * (needed != 1)}"
        if left is not None and left < needed:
            return Advice(
                f"A first estimate needs about {more}, and the budget has {left:,} left. Raise it.",
                "Settings",
                settings,
            )
        minutes = f"{seen.minutes_needed:,} minute{'s' * (seen.minutes_needed != 1)}"
        return Advice(f"About {more} ({minutes}) will give a first estimate.", "Start labelling", to("label"))
    if left == 0:
        text = "The budget is spent. Download the gold labels, or raise the budget to fix more of the judge's errors."
        return Advice(text, "Download gold labels", to("gold"))
    room = "" if left is None else f" The budget has room for {left:,} more."
    return Advice(
        f"Keep labelling: each label narrows the intervals or checks a doubtful verdict.{room}", "Label", to("label")
    )
