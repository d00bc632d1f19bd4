"""A target accuracy or a budget, and what a plan says about reaching it."""

from typing import TYPE_CHECKING

import msgspec

from annotations.budget import Budget
from annotations.errors import InputError, quoted
from calibrate.reports.figure import money

if TYPE_CHECKING:
    from calibrate.reports.plan import Choice, Plan, Point

DEFAULT_TARGET = "90%"


class Answer(msgspec.Struct):
    """Each part has its sentence. `onward` is for today's items, and `afresh` for a new batch like them."""

    onward: "Point | None"
    afresh: "Choice | None"
    onward_text: str
    afresh_text: str


def next_target(plan: "Plan | None") -> str:
    """The first round accuracy that today's items have not reached, by the estimate or by the forecast."""
    figures = [plan.today, *(point.accuracy for point in plan.onward[:1])] if plan and plan.onward else []
    reached = max((figure.value or 0 for figure in figures if figure), default=0)
    return f"{next((target for target in (90, 95, 98, 99) if target > 100 * reached), 100)}%"


def _fraction(text: str, what: str, example: str) -> float:
    """Reads 0.9, 90% or 90."""
    try:
        number = float(text.strip().removesuffix("%"))
    except ValueError:
        number = 0
    number = number / 100 if number > 1 or "%" in text else number
    if not 0 < number <= 1:
        raise InputError(f"{quoted(text)} is not {what}. Give one such as {example}.")
    return number


def _spend(point: "Point", more: str = "") -> str:
    cost = "" if point.cost is None else f" ({money(point.cost)})"
    return f"{point.labels:,}{more} label{'s' * (point.labels != 1)}{cost}"


def _outcome(point: "Point") -> str:
    return f"{point.accuracy.text} ({point.accuracy.interval})" if point.share < 1 else point.accuracy.text


def _recipe(choice: "Choice") -> str:
    point, cost = choice.point, "" if choice.point.cost is None else f" It costs {money(choice.point.cost)}."
    if point.share == 1:
        return f"people alone.{cost}"
    people = f"with people on {point.share:.0%} of the items ({point.labels:,} labels)" if point.labels else "alone"
    learned = " with the corrections learned from your labels" * point.corrected
    return f"{choice.mix} {people}, which should reach {_outcome(point)}{learned}.{cost}"


def for_target(plan: "Plan", text: str) -> Answer:
    target = _fraction(text, "an accuracy", "90% or 0.9")
    goal, said = f"{100 * target:.4g}%", "Every item has a label."
    point = next((point for point in plan.onward if (point.accuracy.value or 0) >= target), None)
    if point:
        sure = next(point for point in plan.onward if (point.accuracy.low or 0) >= target)
        said = (
            f"Reaching {goal} takes about {_spend(point, ' more')}."
            if point.labels
            else f"You are at {goal} already, by the forecast."
        )
        said += f" To be sure of it, allow {_spend(sure)}." if sure.labels > point.labels else ""
    choice = next(choice for choice in plan.frontier() if (choice.point.accuracy.value or 0) >= target)
    return Answer(point, choice, said, f"The cheapest way to {goal} is {_recipe(choice)}")


def for_budget(plan: "Plan", text: str) -> Answer:
    if (budget := Budget.parse(text)) is None:
        raise InputError("Give a budget: a share of the items (20%), a number of labels (160) or money ($200).")
    if budget.unit == "dollars" and plan.label_price is None:
        raise InputError("A budget in dollars needs a price per label or an hourly rate. Set one, or give a share.")

    def affords(point: "Point") -> bool:
        spent = {"dollars": point.cost or 0, "labels": point.labels, "share": (point.labels - 0.5) / plan.items}
        return spent[budget.unit] <= budget.amount + 1e-9

    point = next(filter(affords, reversed(plan.onward)), None)
    said = (
        f"{_spend(point, ' more')} should bring these items to {_outcome(point)}."
        if point
        else "Every item has a label."
    )
    choices = plan.frontier() if budget.unit == "dollars" else plan.choices()
    choice = max((c for c in choices if affords(c.point)), key=lambda c: c.point.accuracy.value or 0, default=None)
    best = f"The best for this budget is {_recipe(choice)}" if choice else "This budget does not pay for any judge."
    return Answer(point, choice, said, best)


def answer(plan: "Plan", target: str | None, budget: str | None) -> Answer:
    if target and budget:
        raise InputError("Give a target accuracy or a budget, not both.")
    return for_budget(plan, budget) if budget else for_target(plan, target or DEFAULT_TARGET)


def stopping(plan: "Plan") -> str:
    """When further labels stop paying."""
    if (point := plan.stops_paying) is None:
        return "Labels keep paying to the end: at least one in ten fixes a verdict." if plan.onward else ""
    if not point.labels:
        return "Labels have stopped paying: fewer than one in ten now fixes a verdict."
    return f"After {_spend(point, ' more')}, at {point.accuracy.text}, fewer than one label in ten fixes a verdict."


def milestones(plan: "Plan") -> "list[Choice]":
    """The frontier's two ends, and its first choice at or past each multiple of five points."""
    kept: dict[int, Choice] = {}
    for choice in plan.frontier():
        kept.setdefault(int(20 * (choice.point.accuracy.value or 0) + 1e-9), choice)
    return list(kept.values())
