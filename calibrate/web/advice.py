"""The Overview's plain answers: how far to trust the judge, and what to do next."""

from math import ceil, inf
from typing import TYPE_CHECKING, NamedTuple

from django.urls import reverse

from annotations import budget, rulings
from annotations.demand import Demand
from calibrate.reports.figure import Figure
from calibrate.web.scope import Scope
from judges.models import Version

if TYPE_CHECKING:
    from calibrate.reports.overview import Overview

_MODERATE, _STRONG = 0.4, 0.6
_STRENGTHS = ((0.8, "very strong"), (_STRONG, "strong"), (_MODERATE, "moderate"), (-inf, "weak"))


class Advice(NamedTuple):
    title: str
    text: str
    action: str
    url: str


class Trust(NamedTuple):
    word: str
    why: str = ""
    tone: str = ""


def trust(figures: dict[str, Figure]) -> Trust:
    """From kappa, in words that hold across its whole interval."""
    kappa = figures.get("kappa_quadratic", figures["kappa"])
    if kappa.value is None or kappa.low is None or kappa.high is None:
        if figures["accuracy"].value is None:
            return Trust("Too early to say")
        return Trust("Cannot tell", "Everything got the same value, so chance would agree as often.")
    ends = (next(word for floor, word in _STRENGTHS if end >= floor) for end in (kappa.low, kappa.high))
    why = f"Beyond chance, that is {' to '.join(dict.fromkeys(ends))} agreement."
    if kappa.low >= _STRONG:
        return Trust("Yes", why, "good")
    if kappa.low < _MODERATE and kappa.high >= _STRONG:
        return Trust("Not clear yet", "These labels cannot tell how much of that is chance.")
    if kappa.value >= _STRONG:
        return Trust("Probably", why)
    people = figures["annotator_alpha"].value
    if people is not None and kappa.low > 0 and people <= (figures["alpha"].value or 0):
        return Trust("As far as people", f"{why} They agree with each other no better.")
    return Trust("No", why, "bad") if kappa.high < _MODERATE else Trust("Only in part", why)


def items_left(scope: Scope, seen: "Overview") -> int | None:
    """How many more items the budget lets people label in the batches shown, or None with no cap."""
    each, left = Demand.of(scope.project).labels_an_item, 0.0
    for batch in [scope.batch] if scope.batch else scope.batches:
        room = budget.room(scope.project, batch)
        left += min(room.items, room.labels / each)
    by_share = scope.project.budget.endswith("%")  # Then the items already picked are paid for.
    return None if left == inf else ceil(left) + seen.held * by_share


def _counted(count: int | None, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def next_step(scope: Scope, seen: "Overview", left: int | None) -> Advice:
    def advise(title: str, text: str, action: str, page: str, part: str = "") -> Advice:
        return Advice(title, text, action, reverse(page, args=[scope.project.slug]) + part)

    finished = seen.labelled + seen.skipped >= seen.items or left == 0
    if finished and (waiting := rulings.disputes(scope.project).count()):
        text = f"Settle {_counted(waiting, 'disputed item')}, so that the gold labels are complete."
        return advise("Settle disputes", text, "Settle disputes", "disputes")
    if seen.labelled >= seen.items:
        return advise("Take the gold labels", "Every item is labelled.", "Download gold labels", "gold")
    if seen.silent:
        text = "None of its replies gave a verdict. Read why on its page, or make another judge or version active."
        return advise("Mend or replace this judge", text, "Judges", "judges")
    if seen.partly_judged:
        version, rated = Version.objects.filter(judge=scope.judge).first(), scope.criterion
        if version and rated and all(rubric.criterion != rated.pk for rubric in version.spec.rubrics):
            text = f"This version does not rate {rated.name}. Tick it under Criteria, save, and run the new version."
            edit = reverse("edit_judge", args=[scope.project.slug, version.pk])
            return Advice("Edit this judge", text, "Edit the judge", f"{edit}#prompt")
        text = "Run it on the other items, or import its verdicts on them. Labels then measure it and find its errors."
        return advise("Run this judge", text, "Judges", "judges")
    if seen.estimated and left == 0:
        text = "The budget is spent. Raise it to fix more of the judge's errors."
        return advise("Take the gold labels", text, "Download gold labels", "gold")
    if seen.items_needed is None:
        if seen.estimated:
            text = "Each label narrows the intervals a little. Knowing accuracy within 5 points would take more items."
            return advise("Keep labelling", text, "Label", "label")
        return advise(
            "Label", "Label some of the newest items, or choose an earlier batch.", "Start labelling", "label"
        )
    if not seen.items_needed:
        text = "The judge's accuracy is known within 5 points. More labels go on fixing its errors."
        return advise("Enough to decide", text, "Label", "label")
    more, minutes = _counted(seen.labels_needed, "more label"), _counted(seen.minutes_needed, "minute")
    short = left is not None and left < seen.items_needed
    if seen.estimated:
        text = f"About {more} ({minutes}) would give the judge's accuracy within 5 points."
        return advise("Keep labelling", text + " The budget covers fewer." * short, "Label", "label")
    if scope.project.audit_share == 0:
        text = "It is 0, so labels fix errors but cannot measure the judge."
        return advise("Raise the random share", text, "Settings", "settings", "#id_audit_share")
    if short:
        text = f"A first estimate needs about {more}, which is more than the budget has left."
        return advise("Raise the budget", text, "Settings", "settings", "#queue")
    if seen.held and seen.items_needed == seen.held:
        text = f"The estimate is waiting for {_counted(seen.held, 'item')} that someone opened and left."
        return advise("Nearly there", f"{text} They are served first once their 15 minutes are up.", "Label", "label")
    title = "Keep labelling" if seen.labelled else "Label some items"
    return advise(title, f"About {more} ({minutes}) will give a first estimate.", "Start labelling", "label")
