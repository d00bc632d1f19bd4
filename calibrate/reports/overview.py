"""What the Overview shows of one judge on one criterion."""

from itertools import product
from math import ceil

import msgspec
import numpy as np

from annotations import budget, projects
from annotations.demand import Demand
from annotations.models import Project
from calibrate.reports import agreement, costs, needs, ratings
from calibrate.reports.agreement import Reading
from calibrate.reports.figure import Figure
from calibrate.reports.frames import Frame
from calibrate.routing import priorities
from calibrate.stats import agreement as statistics
from calibrate.stats import estimator
from calibrate.stats.resampling import Bools
from judges import roster
from judges.models import Judge

NARROW = 0.1
"""An accuracy interval this wide, 5 points either way, is enough to decide on."""
_COMPARED = ("accuracy", "kappa", "alpha")
_BANDS = 5
_CURVE_POINTS = 60


class Band(msgspec.Struct):
    """The items whose entropy lies in a range, and how often the judge is wrong on them."""

    low: float
    high: float
    items: int
    error: Figure


class Frontier(msgspec.Struct):
    """Final accuracy against spend: from the judge alone, through each correction, to labelling everything."""

    in_dollars: bool  # Otherwise spend is counted in labels.
    alone: Figure
    curve: list[tuple[float, float]]
    start: float
    today: float
    all_human: float


class Overview(msgspec.Struct):
    figures: dict[str, Figure]
    items: int
    labelled: int
    skipped: int  # And not labelled.
    chosen: int  # Items whose labels were imported and not declared random.
    held_out: bool  # Agreement leaves out a dev split.
    silent: bool  # It was asked, and gave no verdict at all.
    has_signal: bool
    estimated: bool
    held: int
    partly_judged: bool  # It has yet to see the items that the queue serves next, or has seen only labelled ones.
    items_needed: int | None  # For a first estimate or, with one, for a NARROW one. None if more labels will not do it.
    labels_needed: int | None
    minutes_needed: int | None
    labelled_table: list[list[int]]
    table: list[list[float]]
    bands: list[Band]
    frontier: Frontier | None
    before_corrections: list[Figure]
    stand_in: ratings.StandIn | None


def overview(project: Project, batch: str | None, criterion: int, judge: str) -> Overview:
    frame = Frame(project, projects.find_batch(project, batch))
    (seated,) = roster.named(project, [judge])
    reading = Reading(frame, next(found for found in frame.criteria if found.pk == criterion), seated)
    effort = costs.effort_in(frame)
    spent, judge_cost = costs.human_cost(frame, effort), costs.judge_costs(frame, [seated])[seated.pk]
    figures = [*reading.figures(), *agreement.people_figures(frame, reading.criterion), spent, judge_cost]
    figures.append(costs.cost_per_point(reading, spent))
    order = priorities.by_entropy(reading.verdicts.entropy, reading.verdicts.gap)[~np.isnan(reading.verdicts.entropy)]
    has_signal = bool(len(order) and order.min() < order.max())
    share, named = needs.audit_share(frame, flat=not has_signal), {figure.name: figure for figure in figures}
    if reading.obstacle:
        items_needed = needs.for_an_estimate(reading, share)
    else:
        precision = needs.precision(reading, named["accuracy"])
        items_needed = precision.labels_for(NARROW, share) if precision else None
    needed = None if items_needed is None else ceil(items_needed * Demand.of(project).labels_an_item)
    estimated = reading.obstacle is None
    blind = ratings.blind_reading(reading)
    return Overview(
        figures=named,
        items=len(frame),
        labelled=int(reading.people.labelled.sum()),
        skipped=int((frame.skipped & ~reading.people.labelled).sum()),
        chosen=int(reading.people.chosen.sum()),
        held_out=bool(reading.spoiled.any()),
        silent=bool(reading.verdicts.judged.any() and not reading.has_verdict.any()),
        has_signal=has_signal,
        estimated=estimated,
        items_needed=items_needed,
        labels_needed=needed,
        held=needs.held(reading),
        partly_judged=reading.follows_labels or not reading.has_verdict.any() or _newest_unjudged(reading),
        minutes_needed=None if needed is None else ceil(needed * (effort.pace or budget.ASSUMED_SECONDS) / 60),
        labelled_table=estimator.table(reading.counts_of_labelled).round().astype(int).tolist(),
        table=estimator.table(reading.fair_counts).tolist(),
        bands=_bands(reading) if estimated and has_signal else [],
        frontier=_frontier(reading, effort, spent, judge_cost) if estimated else None,
        before_corrections=[] if blind is reading else ratings.before_corrections(blind),
        stand_in=ratings.stand_in(blind),
    )


def comparison(project: Project, batch: str | None) -> list[Figure]:
    """Accuracy, kappa and alpha for every judge and criterion."""
    frame, figures = Frame(project, projects.find_batch(project, batch)), []
    for criterion, judge in product(frame.criteria, Judge.objects.filter(project=project)):
        available = agreement.statistics_for(criterion.scale)
        figures += Reading(frame, criterion, judge).estimated({name: available[name] for name in _COMPARED})
    return figures


def _newest_unjudged(reading: Reading) -> bool:
    items = reading.frame.items
    newest = (items["batch"] == items["batch"].max()) & (items["purged"] == 0)
    return bool(2 * (newest & ~reading.verdicts.judged & ~reading.people.labelled).sum() > newest.sum())


def _bands(reading: Reading) -> list[Band]:
    entropy = reading.verdicts.entropy.round(6)
    known = entropy[reading.has_verdict]
    edges = np.unique(known)
    if len(edges) > _BANDS:
        # Most verdicts are often unanimous. They get one band, and the rest share the others equally.
        rest = known[known > edges[0]] if (known == edges[0]).mean() > 1 / _BANDS else known
        shares = np.linspace(0, 1, _BANDS - (len(rest) < len(known)), endpoint=False)
        edges = np.unique([edges[0], *np.quantile(rest, shares, method="lower")])
    band = np.searchsorted(edges, entropy, side="right") - 1
    return [_band(reading, reading.has_verdict & (band == number)) for number in range(len(edges))]


def _band(reading: Reading, rows: Bools) -> Band:
    sample, figure = reading.people.sample[rows], reading.figure("error_rate")
    right = estimator.estimate(reading.tally(rows), {"accuracy": statistics.accuracy})["accuracy"]
    n = int((sample.used & reading.settled[rows]).sum())
    if n:
        figure = figure.measured((1 - right.value, 1 - right.high, 1 - right.low), n, "")
    if sample.peak_audit < estimator.INTERVAL_FROM and sample.used.mean() < estimator.NEARLY_ALL:
        figure = figure.withheld(n, "Too few random labels here for a point estimate.")
    entropy = reading.verdicts.entropy[rows]
    return Band(float(entropy.min()), float(entropy.max()), int(rows.sum()), figure)


def _frontier(reading: Reading, effort: costs.Effort, spent: Figure, judge_cost: Figure) -> Frontier | None:
    alone = reading.final_accuracy("accuracy", 0)
    if alone.value is None or not effort.tasks.any():
        return None
    spend, start = effort.tasks, 0.0
    if spent.value:
        weights = effort.tasks if reading.frame.project.price_per_label is not None else effort.seconds
        assert weights is not None, "an hourly cost is known only where labels were timed"
        spend, start = weights * spent.value / weights.sum(), judge_cost.value or 0.0
    order = np.argsort(effort.first_label)[: np.count_nonzero(effort.tasks)]
    gained = np.r_[0, reading.corrected[order].cumsum()] / len(reading.frame)
    paid = start + np.r_[0, spend[order].cumsum()]
    kept = np.unique(np.linspace(0, len(order), _CURVE_POINTS).astype(int))
    curve = list(zip(paid[kept].tolist(), np.minimum(alone.value + gained[kept], 1).tolist(), strict=True))
    all_human = float(spend.sum() / len(order) * len(reading.frame))
    return Frontier(bool(spent.value), alone, curve, start, float(paid[-1]), all_human)
