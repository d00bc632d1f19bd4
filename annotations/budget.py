"""How much labelling a batch may have, and what labelling costs."""

import re
from dataclasses import dataclass
from math import floor
from typing import Literal

from annotations.errors import InputError, quoted
from annotations.models import Batch, Project

ASSUMED_SECONDS = 30.0
"""How long a label is expected to take before any has been timed."""

_SPELLING = re.compile(r"(\$?)\s*(\d{1,12}(?:\.\d*)?|\.\d+)\s*(%?)(?:\s*labels?)?", re.ASCII)


@dataclass(frozen=True)
class Budget:
    unit: Literal["share", "labels", "dollars"]
    amount: float

    @classmethod
    def parse(cls, text: str) -> "Budget | None":
        """Reads `0.2` or `20%`, `160`, `$200`, or `none`. A whole number is a count."""
        if text.strip().lower() in ("", "none"):
            return None
        if found := _SPELLING.fullmatch(text.strip()):
            dollars, number, percent = found.groups()
            share = float(number) / (100 if percent else 1)
            if dollars and not percent:
                return cls("dollars", float(number))
            if number.isdigit() and not percent:
                return cls("labels", int(number))
            if share <= 1 and not dollars:
                return cls("share", share)
        raise InputError(
            f"{quoted(text)} is not a budget. Give a share of the items (0.2 or 20%), a number of labels (160), "
            "money ($200), or none."
        )

    def __str__(self) -> str:
        number = f"{self.amount * (100 if self.unit == 'share' else 1):.6f}".rstrip("0").rstrip(".")
        return {"share": "{}%", "labels": "{}", "dollars": "${}"}[self.unit].format(number)


def suggested_share(batch: Batch | None) -> float:
    """A fifth of the items, or the next fifth if that much is already labelled."""
    fifths = 5 * batch.tasks_done // batch.size if batch and batch.size else 0
    return min(fifths + 1, 5) / 5


def cost(project: Project, tasks: float, seconds: float | None) -> float | None:
    """The price of `tasks` labelled items that took `seconds`; None when the project's settings cannot tell."""
    if project.price_per_label is not None:
        return tasks * project.price_per_label
    if project.hourly_rate is not None and seconds is not None:
        return seconds * project.hourly_rate / 3600
    return None


def allowance(project: Project, batch: Batch, labels_per_item: int) -> int | None:
    """How many tasks the batch's budget pays for in all, or None with no cap. Time is priced at the pace so far."""
    budget = Budget.parse(project.budget)
    if budget is None:
        return None
    if budget.unit == "share":
        items = round(budget.amount * batch.size)
        return max(items, int(budget.amount > 0)) * labels_per_item
    if budget.unit == "labels":
        return int(budget.amount)
    each = cost(project, 1, batch.seconds / batch.tasks_done if batch.tasks_done else ASSUMED_SECONDS)
    return floor(budget.amount / each + 1e-9) if each else None
