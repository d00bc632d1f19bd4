"""Does the verdict depend on which response is shown first?"""

from functools import cache, partial

import numpy as np

from calibrate.audits.evidence import Evidence
from calibrate.audits.findings import MIN_ITEMS, Finding, Measure, Section, outcome, say
from calibrate.stats import biases
from calibrate.stats.agreement import Floats, ratio
from calibrate.stats.biases import TIE, A, B
from calibrate.stats.estimator import MISSING, Estimate

MARGIN = 0.1
ONE_ORDER = "Undefined: no item has a verdict in both orders. Judge the pairs both ways round."


def conflict_rate(seen: Evidence) -> Measure:
    return seen.of_all("conflict_rate", "Verdicts that change with the order", seen.conflicts, ONE_ORDER)


def first_position_rate(seen: Evidence) -> Measure:
    """Of the verdicts that pick a side, the share for the response shown first. The two orders weigh the same.

    It uses the items judged in both orders or, where each item got one order, all of them.
    """
    ab, ba = (order.verdict for order in seen.orders)
    both = ~np.isnan(seen.conflicts)
    alone = min(((ab != MISSING) & ~both).sum(), ((ba != MISSING) & ~both).sum())
    rows = (ab != MISSING) | (ba != MISSING) if alone >= max(MIN_ITEMS, both.sum()) else both
    first, decided = np.zeros((2, len(ab)))
    for verdict, slot in ((ab, A), (ba, B)):
        weight = rows.sum() / max((rows & (verdict != MISSING)).sum(), 1) / 2
        first += weight * (rows & (verdict == slot))
        decided += weight * (rows & np.isin(verdict, (A, B)))
    undefined = "Undefined: every verdict is a tie." if rows.any() else ONE_ORDER
    title = "Picks the response shown first"
    return seen.of_all("first_position_rate", title, ratio(first, decided), undefined, weights=decided)


def _by_gap(seen: Evidence) -> list[Section]:
    gap, rows = np.abs(seen.reading.verdicts.gap), []
    known = ~np.isnan(gap) & ~np.isnan(seen.conflicts)
    if not known.any():
        return []
    edges = np.unique(np.quantile(gap[known], [0.25, 0.5, 0.75, 1], method="lower"))
    for band in range(len(edges)):
        inside = known & (np.searchsorted(edges, gap) == band)
        ends = " to ".join(dict.fromkeys(f"{end:.3g}" for end in (gap[inside].min(), gap[inside].max())))
        rows.append(seen.of_all("conflict_rate_by_gap", f"Gap of {ends}", np.where(inside, seen.conflicts, np.nan)))
    return [Section("Conflicts by score gap", rows, "The gap is between the responses' mean scores over both orders.")]


def _accuracies(seen: Evidence) -> list[Section]:
    ab, ba = seen.orders
    both = ~np.isnan(seen.conflicts)
    if not both.any():
        return []
    gap = ab.gap + ba.gap
    pooled = biases.sides(np.where(np.isnan(gap), ab.score + ba.score, gap))
    tables = cache(lambda: seen.tables(np.where(both, (ab.verdict * 3 + ba.verdict) * 3 + pooled, 27), 28))
    first, second, together = (np.eye(3)[verdicts] for verdicts in np.indices((3, 3, 3)).reshape(3, -1))
    agreed = np.where((first == second).all(axis=1, keepdims=True), first, np.eye(3)[TIE])
    rules = {
        "one_order": ("One order, at random", (first + second) / 2),
        "both_orders": ("Both orders, pooled", together),
        "swap_and_agree": ("Swap-and-agree", agreed),
    }

    def accuracy(right: Floats) -> Estimate:
        return tables().mean(np.vstack([right, np.full(3, np.nan)]))

    rows = [
        seen.against_people(f"accuracy_{name}", title, partial(accuracy, right), among=both)
        for name, (title, right) in rules.items()
    ]
    return [Section("Accuracy under each rule", rows, "Swap-and-agree calls a pair a tie unless both orders agree.")]


def finding(seen: Evidence) -> Finding:
    headline, conflict = first_position_rate(seen), conflict_rate(seen)
    result = outcome(headline, 0.5, MARGIN, either_way=True)
    flips = f" Its verdict changes with the order on {conflict.text} of items." if conflict.text else ""
    slot = "first" if (headline.value or 0) > 0.5 else "second"
    return Finding(
        key="position",
        title="Position",
        outcome=result,
        summary=say(result, headline, f"It favours the response shown {slot}.{flips}", f"It favours no slot.{flips}"),
        headline=headline,
        neutral=0.5,
        sections=[Section("Order", [headline, conflict]), *_by_gap(seen), *_accuracies(seen)],
        examples=seen.examples(seen.conflicts == 1, np.abs(seen.orders[0].score - seen.orders[1].score)),
        examples_title="Verdicts that changed with the order",
        remedy="Judge every pair in both orders. Swap-and-agree then calls a pair a tie when the orders disagree: see "
        "below what that does to accuracy.",
    )
