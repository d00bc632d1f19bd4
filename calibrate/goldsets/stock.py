"""What there is to freeze, for the Gold sets tab."""

import msgspec

from annotations.models import Project
from calibrate.gold import Filters, Gold, Rubric


class Stock(msgspec.Struct):
    size: int
    left_out: dict[str, int]
    rubrics: list[Rubric]
    categories: list[str]


def stock(project: Project, batch: str) -> Stock:
    gold = Gold(project, Filters(batch))
    categories = {gold.origins[item].category for item in gold.item_ids} - {""}
    return Stock(gold.size, dict(gold.left_out), gold.rubrics, sorted(categories))
