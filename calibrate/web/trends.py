"""The geometry of the drift charts."""

from typing import TYPE_CHECKING, Any

from calibrate.web.charts import BOTTOM, LEFT, RIGHT, TOP, Axis, frame, percent_axis

if TYPE_CHECKING:
    from calibrate.audits.drift import Drift

_LABELS = 5


def charts(drift: "Drift") -> list[dict[str, Any]]:
    """One for each of the first two measures that have something to show. Other versions fill this one's gaps."""
    own = {period.batch: period for period in drift.periods if period.judge == drift.judge}
    periods, drawn = list(({period.batch: period for period in drift.periods} | own).values()), []
    places = [round(LEFT + (n + 0.5) * (RIGHT - LEFT) / len(periods), 1) for n in range(len(periods))]
    ticks = [(x, period.batch[:12]) for x, period in zip(places, periods, strict=True)][
        :: -(len(periods) // _LABELS + 1)
    ]
    for column in zip(*(period.cells for period in periods), strict=True):
        known = [(x, p, m, c) for x, p, (m, c) in zip(places, periods, column, strict=True) if m.value is not None]
        if len(known) < 2:
            continue
        title, ends = column[0][0].title, [end or 0 for _, _, m, _ in known for end in (m.low, m.high)]
        y = percent_axis(title, min(ends), max(ends))
        if column[0][0].unit == "number":
            y = Axis.covering(title, min(ends), max(ends), BOTTOM, TOP, "{:g}".format)
        marks = [
            {"x": x, "y": y(m.value or 0), "low": y(m.low or 0), "high": y(m.high or 0)}
            | {"figure": m, "period": period, "changed": changed}
            for x, period, m, changed in known
        ]
        drawn.append(frame("Batch", ticks, y) | {"marks": marks})
    return drawn[:2]
