"""Geometry for the Results tab's charts."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from calibrate.reports.figure import Figure
from calibrate.web import charts
from calibrate.web.charts import Axis

if TYPE_CHECKING:
    from calibrate.reports.plan import Plan, Point
    from calibrate.reports.results import Standing
    from calibrate.reports.simulation import Comparison

Curve = Sequence[tuple[float, Figure]]


class Line(NamedTuple):
    name: str
    curve: Curve
    banded: bool = True


def dots(standings: "list[Standing]", percentages: bool) -> dict[str, Any]:
    """A strip for each model, on a shared axis that runs in per cent of the strip's width."""
    ends = [end for s in standings for f in (s.people, s.judge) for end in (f.low, f.high) if end is not None] or [0, 1]
    axis = Axis.covering("", min(ends), max(ends), 4, 96, "{:.0%}".format if percentages else "{:g}".format)

    def placed(figure: Figure) -> dict[str, float]:
        numbers = {"x": figure.value, "low": figure.low, "high": figure.high}
        return {key: axis(number) for key, number in numbers.items() if number is not None}

    return {"ticks": axis.ticks, "rows": [(s, placed(s.people), placed(s.judge)) for s in standings]}


def _lines(title: str, spell: Callable[[float], str], lines: list[Line], marked: Curve = ()) -> dict[str, Any]:
    spends = [spend for line in lines for spend, _ in line.curve]
    x = Axis.covering(title, 0, max(spends), charts.LEFT, charts.RIGHT, spell)
    lowest = min((f.low if line.banded else f.value) or 0 for line in lines for _, f in line.curve)
    y = charts.percent_axis("Accuracy of final verdicts", min(lowest, 0.95), 1)

    def path(curve: Curve, part: str) -> str:
        return " ".join(f"{x(spend)},{y(getattr(figure, part))}" for spend, figure in curve)

    drawn = [
        {
            "name": name,
            "points": path(curve, "value"),
            "band": banded and f"{path(curve, 'high')} {path(curve[::-1], 'low')}",
        }
        for name, curve, banded in lines
    ]
    marks = [{"x": x(at), "y": y(f.value or 0), "low": y(f.low or 0), "high": y(f.high or 0)} for at, f in marked]
    return charts.frame(title, x.ticks, y) | {"lines": drawn, "marks": marks}


def _spends(points: "Sequence[Point | None]") -> Curve:
    return [(point.cost or point.labels * (point.cost is None), point.accuracy) for point in points if point]


def _spending(plan: "Plan", dollars: str, labels: str) -> tuple[str, Callable[[float], str]]:
    return (labels, "{:,.6g}".format) if plan.label_price is None else (dollars, "${:,.6g}".format)


def onward(plan: "Plan", chosen: "Point | None") -> dict[str, Any]:
    axis = _spending(plan, "Further spend on labels", "Further labels")
    return _lines(*axis, [Line("Forecast", _spends(plan.onward))], _spends([chosen]))


def frontier(plan: "Plan", chosen: "Point | None") -> dict[str, Any]:
    """The best mix at each cost, beside the present judge."""
    best, present = [choice.point for choice in plan.frontier()], plan.mixes[0]
    lines = [Line("The best mix at each cost", _spends(best))]
    if present in plan.comparable and len(plan.comparable) > 1:
        lines.append(Line(present.name, _spends(present.points), banded=False))
    return _lines(*_spending(plan, "Cost of judge and labels", "Labels"), lines, _spends([best[0], chosen, best[-1]]))


def replayed(found: "Comparison") -> dict[str, Any]:
    lines = [
        Line(name.capitalize(), list(zip(found.shares, curve, strict=True))) for name, curve in found.curves.items()
    ]
    return _lines("Share of the items labelled", "{:.0%}".format, lines)
