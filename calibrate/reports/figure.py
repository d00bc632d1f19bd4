from math import isnan

import msgspec

PERCENTAGES = {"accuracy", "hybrid_accuracy", "labelled_accuracy", "fail_recall", "pass_recall", "error_rate"}
PERCENTAGES |= {"self_preference_lift", "rank_agreement", "judge_accuracy", "accuracy_width", "accuracy_coverage"}
"""So is every name that ends in _rate."""
MONEY = {"human_cost", "judge_cost", "cost_per_point"}
COUNTS = {"labels", "no_verdict", "unsettled", "predictions"}
RATINGS = {"rating", "judge_rating"}


class Figure(msgspec.Struct, frozen=True, kw_only=True):
    """One number with its 95% interval and the count behind it, or the reason that there is none."""

    name: str
    judge: str | None = None
    criterion: str | None = None
    model: str | None = None
    category: str | None = None
    value: float | None = None
    low: float | None = None
    high: float | None = None
    n: int = 0
    reason: str | None = None

    def measured(self, estimate: tuple[float, float, float], n: int, undefined: str) -> "Figure":
        """This figure with a point and its interval, or with the reason `undefined` if the point is NaN."""
        if isnan(estimate[0]):
            return self.withheld(n, undefined)
        places = 6 if self.name in RATINGS else 10  # Short of floating point's noise.
        value, low, high = (None if isnan(number) else round(float(number), places) for number in estimate)
        return msgspec.structs.replace(self, value=value, low=low, high=high, n=int(n))

    def exactly(self, value: float, n: int) -> "Figure":
        return self.measured((value, value, value), n, "")

    def withheld(self, n: int, reason: str) -> "Figure":
        """Without its point. An interval that it already has stays."""
        return msgspec.structs.replace(self, value=None, n=int(n), reason=reason)

    def named(self, name: str) -> "Figure":
        return msgspec.structs.replace(self, name=name)

    def with_n(self, n: float) -> "Figure":
        return msgspec.structs.replace(self, n=int(n))

    def _spelled(self, number: float) -> str:
        if self.name.endswith(("_rate_gap", "_rate_error")):
            return f"{round(100 * number, 1) + 0:{'+' if self.name.endswith('gap') else ''}.1f}"
        if self.name in PERCENTAGES or self.name.endswith("_rate"):
            return f"{number:.1%}"
        if self.name == "median_seconds":
            return f"{number:.1f}"
        if self.name in MONEY:
            return money(number)
        return f"{number:,.0f}" if self.name in COUNTS | RATINGS else f"{round(number, 2) + 0:.2f}"

    @property
    def text(self) -> str:
        return "" if self.value is None else self._spelled(self.value)

    @property
    def interval(self) -> str:
        if self.low is None or self.high is None or self.name in MONEY | COUNTS:
            return ""
        return f"{self._spelled(self.low)} to {self._spelled(self.high)}"

    def _roughly(self, number: float) -> str:
        """A share in whole per cent, unless that would round it to all or nothing."""
        whole = f"{number:.0%}"
        exact = self._spelled(number)
        return whole if exact.endswith("%") and (number in (0, 1) or whole not in ("0%", "100%")) else exact

    @property
    def rough(self) -> str:
        """For a sentence or a crowded table."""
        return "" if self.value is None else self._roughly(self.value)

    @property
    def span(self) -> str:
        """The interval, likewise."""
        if self.low is None or self.high is None:
            return ""
        return f"{self._roughly(self.low).removesuffix('%')} to {self._roughly(self.high)}"


def money(dollars: float) -> str:
    return f"${dollars:.4f}" if 0 < dollars < 0.01 else f"${dollars:,.2f}"
