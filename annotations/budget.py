"""How much labelling a batch may have, and what labelling costs."""

import re
from dataclasses import dataclass
from math import floor, inf
from typing import Literal, NamedTuple

from annotations import sql
from annotations.errors import InputError, quoted
from annotations.models import Batch, Project

ENOUGH_ITEMS = 100
"""Comfortably more than a first estimate needs."""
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


def suggested(project: Project, batch: Batch | None) -> Budget:
    """A fifth of the items, if that gives a first estimate and leaves something to label.

    Otherwise a count: a larger share would go on applying to a later batch of any size.
    """
    if batch is None or not batch.size or batch.size / 5 >= max(ENOUGH_ITEMS, batch.turns + 1):
        return Budget("share", 0.2)
    return Budget("labels", batch.tasks_done + ENOUGH_ITEMS * project.labels_per_item)


def cost(project: Project, tasks: float, seconds: float | None) -> float | None:
    """The price of `tasks` labelled items that took `seconds`; None when the project's settings cannot tell."""
    if project.price_per_label is not None:
        return tasks * project.price_per_label
    if project.hourly_rate is not None and seconds is not None:
        return seconds * project.hourly_rate / 3600
    return None


class Room(NamedTuple):
    """What a batch's budget has left. A share limits the items picked; a count or a sum of money, the labels."""

    items: float = inf
    labels: float = inf


_ONLY_SKIPPED = """SELECT count(*) FROM annotations_item AS item
    WHERE standing > '' AND standing = 'disputed' AND batch_id = %s AND turn IS NOT NULL
    AND NOT EXISTS (SELECT 1 FROM annotations_label WHERE item_id = item.id AND "current")"""


def room(project: Project, batch: Batch) -> Room:
    """Time is priced at the pace so far, and money also pays for judge runs. A skipped item uses up no share."""
    budget = Budget.parse(project.budget)
    if budget is None:
        return Room()
    if budget.unit == "share":
        left = max(round(budget.amount * batch.size), int(budget.amount > 0)) - batch.turns
        return Room(items=left if left > 0 else max(0, left + sql.rows(_ONLY_SKIPPED, batch.pk)[0][0]))
    each = cost(project, 1, batch.seconds / batch.tasks_done if batch.tasks_done else ASSUMED_SECONDS)
    dollars = budget.amount - batch.judge_cost
    labels = budget.amount if budget.unit == "labels" else floor(dollars / each + 1e-9) if each else inf
    return Room(labels=max(0, labels - batch.tasks_done))
