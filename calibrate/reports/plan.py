"""What more labels would buy, and the cheapest mix of judges, samples and people for a batch like this one."""

from collections import Counter
from collections.abc import Iterable, Iterator

import msgspec
import numpy as np

from annotations import budget, projects, schedule
from annotations.models import Project
from calibrate.reports import costs, needs, tuning
from calibrate.reports.agreement import UNMEASURED, Reading
from calibrate.reports.figure import Figure
from calibrate.reports.frames import Frame
from calibrate.routing import choices, forecast, gathering, learner, priorities
from calibrate.routing.gathering import Ballots, Cast
from calibrate.routing.learner import Learner
from calibrate.stats.agreement import Floats
from calibrate.stats.estimator import MISSING
from calibrate.stats.resampling import Bools
from judges.models import Judge

WIDTHS = (0.2, 0.15, 0.1, 0.06, 0.04, 0.02)
WORTHWHILE = 0.1
"""Labels have stopped paying once each fixes fewer verdicts than this."""
_SAMPLE, _STEPS, _BEST_JUDGES, _COVERAGE = 5000, 100, 3, 0.9


class Point(msgspec.Struct):
    labels: int
    share: float
    cost: float | None  # In dollars; None where labels have no price.
    accuracy: Figure
    corrected: bool = False  # The accuracy counts the learner's corrections.


class Mix(msgspec.Struct):
    """A way to judge a new batch of this size, with people on none of it, on 1%, and so on up to all."""

    name: str
    judge_cost: float | None  # If unknown, it is left out of the points' costs.
    points: list[Point]


class Choice(msgspec.Struct):
    mix: str
    point: Point


class Plan(msgspec.Struct):
    items: int
    label_price: float | None
    reason: str | None = None  # Why there is no plan.
    onward: list[Point] = []  # From today's labels, with the present judge: further labels, and their cost alone.
    today: Figure | None = None  # As the Overview estimates it. The forecast starts from its own, steadier guess.
    stops_paying: Point | None = None
    width: float | None = None
    widths: list[tuple[float, int | None]] = []  # Further labels for an accuracy interval so wide; None if none do.
    mixes: list[Mix] = []  # The present judge first.

    @property
    def comparable(self) -> list[Mix]:
        """A judge whose cost is unknown is not free, so it competes only if labels or all judges are unpriced too."""
        return [mix for mix in self.mixes if self.label_price and mix.judge_cost is not None] or self.mixes

    def choices(self) -> list[Choice]:
        everyone = Figure(name="hybrid_accuracy").exactly(1, self.items)
        price = None if self.label_price is None else self.items * self.label_price
        found = [Choice("People alone", Point(self.items, 1, price, everyone))]
        return found + [Choice(mix.name, point) for mix in self.comparable for point in mix.points[:-1]]

    def frontier(self) -> list[Choice]:
        """The choices that nothing cheaper beats, the cheapest first."""
        kept: list[Choice] = []
        for choice in sorted(self.choices(), key=lambda c: (c.point.cost or 0, c.point.labels, -_value(c.point))):
            if not kept or _value(choice.point) > _value(kept[-1].point):
                kept.append(choice)
        return kept


def _value(point: Point) -> float:
    return point.accuracy.value or 0


def label_price(frame: Frame) -> float | None:
    """Of one more labelled item, at the pace so far."""
    project, pace = frame.project, costs.effort_in(frame).pace or budget.ASSUMED_SECONDS
    return budget.cost(project, project.labels_per_item, project.labels_per_item * pace)


class _Planner:
    """Works on whole questions drawn at random, and on the labelled items, so that size hardly slows it."""

    def __init__(self, reading: Reading, price: float | None) -> None:
        self.reading, frame, people = reading, reading.frame, reading.people
        self.price, self.strategy = price, choices.routing_of(frame.project).strategy
        by_chance = np.lexsort((frame.items["u"], frame.items["question"]))
        typical = by_chance[:_SAMPLE]
        labelled = by_chance[(people.label != MISSING)[by_chance]][:_SAMPLE]
        self.rows = np.union1d(typical, labelled)
        self.typical = np.isin(self.rows, typical)
        self.ballots = Ballots(frame, reading.criterion, self.rows)
        self.weights = forecast.stands_for(frame.people(reading.criterion).sample)[self.rows]
        self.precision = needs.precision(reading, reading.accuracy())
        self._flatters: dict[Judge, Bools] = {}

    def _flattering(self, judges: Iterable[Judge]) -> Bools:
        """The items on which a revision among these judges may do better than on new ones."""
        frame, found = self.reading.frame, np.zeros(len(self.rows), bool)
        for judge in judges:
            if judge not in self._flatters:
                studied = tuning.studied(frame, judge, self.reading.criterion)
                self._flatters[judge] = (studied | tuning.spoiled(frame, studied))[self.rows]
            found |= self._flatters[judge]
        return found

    def _points(self, cast: dict[Judge, list[Cast]], pool: Bools, size: int, fixed: float, onward: bool) -> list[Point]:
        reading, frame, evidence = self.reading, self.reading.frame, self.ballots.evidence(cast)
        people, flattering = reading.people, self._flattering(cast)
        human, every = (np.where(flattering, MISSING, labels[self.rows]) for labels in (people.fair, people.label))
        audited, whole = people.sample.audited[self.rows], None if onward else (every, self.weights)
        pool = pool if onward or flattering[pool].all() else pool & ~flattering
        outlook = forecast.outlook(Learner.of(evidence), evidence.pooled, self.strategy, human, audited, whole)
        labels: Floats = np.unique(np.linspace(0, size, _STEPS + 1).round())
        audits = self._audits(labels, bool(np.ptp(outlook.priority) == 0), onward)
        wrong = outlook.remaining(pool, size, labels, audits)
        if onward and (late := reading.settled & ~reading.people.sample.used).any():
            # The sample's error rate is that of these and the unlabelled together. What they held is no longer left.
            surplus = (reading.delivered != reading.people.label)[late].sum() / np.maximum(wrong[:, :1], 1e-9)
            wrong = (wrong * (1 + late.sum() / size - surplus)).clip(0, size - labels)
        draws = 1 - wrong / len(frame)
        values, (lows, highs) = draws.mean(axis=0), np.quantile(draws, [0.025, 0.975], axis=0)
        values, before = np.maximum.accumulate(values), len(frame) - size
        return [
            Point(
                int(count),
                (before + count) / len(frame),
                None if self.price is None else fixed + count * self.price,
                reading.figure("hybrid_accuracy").measured(
                    (value, min(low, value), max(high, value)), outlook.taught, ""
                ),
                outlook.corrected,
            )
            for count, value, low, high in zip(labels.tolist(), values, lows, highs, strict=True)
        ]

    def _audits(self, labels: Floats, flat: bool, onward: bool) -> Floats:
        frame, now = self.reading.frame, self.precision
        if now and not onward:
            now = forecast.Precision.at_the_start(now.accuracy, len(frame))
        wait = now.labels_for(priorities.PRECISE_WIDTH, schedule.STARTING_SHARE) if now else None
        return forecast.audits_among(labels, frame.project.audit_share, flat, np.inf if wait is None else wait)

    def onward(self, plan: Plan) -> None:
        reading, frame = self.reading, self.reading.frame
        waiting = ~reading.settled
        if (pool := waiting[self.rows] & self.typical).any():
            cast = {voter: self.ballots.cast(voter.pk) for voter in gathering.voters_of([reading.judge])}
            plan.onward = self._points(cast, pool, int(waiting.sum()), 0, True)
            for point, later in zip(plan.onward, plan.onward[5:], strict=False):
                if (_value(later) - _value(point)) * len(frame) < WORTHWHILE * (later.labels - point.labels):
                    plan.stops_paying = point
                    break
        if now := self.precision:
            share = needs.audit_share(frame, flat=False)
            plan.width, plan.widths = now.width, [(w, now.labels_for(w, share)) for w in WIDTHS if w < now.width]
            del plan.widths[sum(labels is not None for _, labels in plan.widths) + 1 :]

    def _cost(self, cast: list[Cast]) -> float | None:
        if not cast or any(one.cost is None and one.vote.value is not None for one in cast):
            return None
        return sum(one.cost or 0 for one in cast) / len({one.vote.item for one in cast}) * len(self.reading.frame)

    def _panels(self) -> Iterator[list[Judge]]:
        """The present judge, the most accurate few alone and together, and the cheapest."""
        reading, judges = self.reading, list(Judge.objects.filter(project=self.reading.frame.project, members=[]))
        human, accuracy = np.where(self._flattering(judges), MISSING, reading.people.label[self.rows]), {}
        for judge in judges:
            said = reading.frame.verdicts(judge, reading.criterion)[self.rows]
            if said.judged[self.typical].mean() >= _COVERAGE:
                accuracy[judge] = self.weights @ ((said.verdict == human) & (human != MISSING))
        best = sorted(accuracy, key=lambda judge: -accuracy[judge])[:_BEST_JUDGES]
        spent = costs.judge_costs(reading.frame, list(accuracy))
        priced = {judge: value for judge in accuracy if (value := spent[judge.pk].value) is not None}
        yield gathering.voters_of([reading.judge])
        yield from ([judge] for judge in (*best, *sorted(priced, key=priced.__getitem__)[:2]))
        yield from (best[:size] for size in range(2, len(best) + 1))

    def mixes(self) -> Iterator[Mix]:
        for panel in dict.fromkeys(tuple(sorted(judges, key=lambda j: j.pk)) for judges in self._panels()):
            whole = {judge: self.ballots.cast(judge.pk) for judge in panel}
            name = " + ".join(judge.name for judge in panel)
            variants = {name: whole}
            if len(panel) == 1 and self.price and self._cost(whole[panel[0]]):
                variants |= {f"{name}, {text}": {panel[0]: cast} for text, cast in _thinner(whole[panel[0]])}
            for title, cast in variants.items():
                each = [self._cost(own) for own in cast.values()]
                cost = None if None in each else sum(filter(None, each))
                yield Mix(title, cost, self._points(cast, self.typical, len(self.reading.frame), cost or 0, False))


def _thinner(cast: list[Cast]) -> Iterator[tuple[str, list[Cast]]]:
    """The same judge with one verdict an item, and with fewer samples in each order."""
    by_item: Counter[int] = Counter()
    by_order: Counter[tuple[int, str]] = Counter()
    places = []
    for one in sorted(cast, key=lambda one: (one.sample, one.vote.order)):
        by_item[one.vote.item] += 1
        by_order[one.vote.item, one.vote.order] += 1
        places.append((by_item[one.vote.item], by_order[one.vote.item, one.vote.order], one))
    both = len(by_order) > len(by_item)
    if len(cast) > len(by_item):
        yield "one verdict an item", [one for place, _, one in places if place == 1]
    for samples in (1, 3) if both else (3,):
        if samples < max(by_order.values(), default=0):
            text = f"{samples} sample{'s' * (samples > 1)}{' in each order' * both}"
            yield text, [one for _, place, one in places if place <= samples]


def plan(project: Project, batch: str | None, criterion: str | None, judge: str | None) -> Plan:
    frame = Frame(project, projects.find_batch(project, batch))
    (seated,) = choices.judges_named(project, [judge] if judge else [])
    reading = Reading(frame, projects.find_criterion(project, criterion), seated)
    found = Plan(len(frame), label_price(frame))
    if not reading.has_verdict.any() or reading.follows_labels:
        found.reason = reading.obstacle
    elif not reading.has_interval or (reading.people.fair != MISSING).sum() < learner.MIN_LABELS:
        found.reason = (
            f"A forecast needs {learner.MIN_LABELS} labels on randomly chosen items, and has {reading.audit}."
        )
    elif reading.unmeasured:
        found.reason = UNMEASURED.format(reading.unmeasured)
    else:
        planner = _Planner(reading, found.label_price)
        planner.onward(found)
        found.today = reading.hybrid_accuracy()
        found.mixes = list(planner.mixes())
    return found
