"""How good the judged models are: the judge's own figure beside the estimate of what people would say."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import msgspec
import numpy as np

from annotations import projects
from annotations.models import Batch, Project
from annotations.scales import Kind
from calibrate.reports.agreement import UNMEASURED, Reading
from calibrate.reports.figure import Figure
from calibrate.reports.frames import Frame
from calibrate.routing import choices
from calibrate.stats import estimator, ranking, rates
from calibrate.stats.estimator import MISSING
from calibrate.stats.rates import Drawn
from calibrate.stats.resampling import Ints

MAX_MODELS, MAX_SLICES, MAX_SLICED_MODELS = 50, 20, 12
"""Beyond these, the commonest models and categories and the newest batches are shown."""
NAMES = {Kind.PAIR: "win_rate", Kind.PASS_FAIL: "pass_rate", Kind.ORDERED: "mean_score"}
_NO_VERDICT = "Undefined: the judge has no verdict on these items."
_NO_LABEL = "Undefined: none of these items has a settled label."


class Standing(msgspec.Struct):
    """One model on one set of items. With no model names, `model` is None: all responses, or every response a."""

    model: str | None
    judge: Figure
    people: Figure
    gap: Figure  # The judge's less people's.
    rating: Figure | None = None
    judge_rating: Figure | None = None

    @property
    def sides(self) -> list[tuple[Figure, str]]:
        return [(self.people, "people"), (self.judge, "judge")]


class Duel(msgspec.Struct):
    """For pairs, the first model's chance against the second; otherwise its figure less the second's."""

    first: str
    second: str
    figure: Figure
    winner: str | None  # Only where the interval rules out a draw.


class Slice(msgspec.Struct):
    name: str
    items: int
    standings: list[Standing]


class Results(msgspec.Struct):
    standings: list[Standing]  # The best first.
    duels: list[Duel] = []
    rank_agreement: Figure | None = None
    score_error: Figure | None = None
    batches: list[Slice] = []
    categories: list[Slice] = []
    notes: list[str] = []


@dataclass(frozen=True)
class _Rated:
    standing: Standing
    judge: Drawn
    people: Drawn | None  # None until the audit supports an interval.


class _Board:
    """The models on some of a reading's items."""

    def __init__(self, reading: Reading, rows: Ints, limit: int, category: str | None = None) -> None:
        self.reading, self.rows, self.category = reading, rows, category
        self.facts, self.pairs = reading.frame.facts[rows], reading.scale.kind == Kind.PAIR
        self.name, values = NAMES[reading.scale.kind], reading.scale.values
        self.worth = np.array(values, float) if reading.scale.is_ordered else np.linspace(1, 0, len(values))
        first, second = self.facts.model_a, self.facts.model_b
        self.rated: dict[int, _Rated] = {}
        for model in range(min(len(self.facts.models), limit)) if self.facts.models else [-1]:
            # A model against itself says nothing of its strength.
            own = np.flatnonzero((first == model) != (second == model)) if model >= 0 else np.arange(len(rows))
            if len(own):
                self.rated[model] = self._rate(model, rows[own], (second[own] == model) & (model >= 0))

    def _figure(self, name: str, model: str | None = None) -> Figure:
        return msgspec.structs.replace(self.reading.figure(name), model=model, category=self.category)

    def _rate(self, model: int, rows: Ints, second: np.ndarray) -> _Rated:
        reading, name = self.reading, self.facts.models[model] if model >= 0 else None
        verdict, human = (
            rates.towards(said[rows], second) for said in (reading.verdicts.verdict, reading.people.label)
        )
        sample = reading.people.sample[rows]
        judge, judged = (
            rates.by_judge(sample.group, verdict, self.worth, 2 * model + 3),
            int((verdict != MISSING).sum()),
        )
        own = self._figure(f"judge_{self.name}", name).measured(judge.estimate, judged, _NO_VERDICT)
        figure, gap, people = self._figure(self.name, name), self._figure(f"{self.name}_gap", name), None
        n, audit = int((sample.used & (human != MISSING)).sum()), sample.peak_audit
        complete = sample.used.mean() >= estimator.NEARLY_ALL
        if complete or audit >= estimator.INTERVAL_FROM:
            # Verdicts that exist because an item was labelled cannot stand for the others.
            guide = np.full_like(verdict, MISSING) if reading.follows_labels else verdict
            people = rates.by_people(sample, guide, human, self.worth, reading.scale.is_ordered, 2 * model + 4)
            figure = figure.measured(people.estimate, n, _NO_LABEL)
            gap = gap.measured((judge - people).estimate, n, _NO_LABEL if judged else _NO_VERDICT)
        if not complete and (audit < reading.audit_needed or sample.unmeasured):
            why = f"No estimate yet: it needs {reading.audit_needed} labels on randomly chosen items, and has {audit}."
            why = why if audit < reading.audit_needed else UNMEASURED.format(sample.unmeasured)
            figure, gap = figure.withheld(n, why), gap.withheld(n, why)
        return _Rated(Standing(name, own, figure, gap), judge, people if people and np.isfinite(people.value) else None)

    @property
    def standings(self) -> list[Standing]:
        return [rated.standing for rated in self.rated.values()]

    @cached_property
    def games(self) -> np.ndarray:
        size = len(self.facts.models) + 1
        met = np.bincount((self.facts.model_a + 1) * size + self.facts.model_b + 1, minlength=size**2)
        places = np.array(list(self.rated)) + 1
        games = met.reshape(size, size)[np.ix_(places, places)].astype(float)
        return (games + games.T) * (1 - np.eye(len(games)))

    def merits(self, side: str) -> dict[int, Drawn]:
        """What orders the models, by `side`, "judge" or "people": the rate or, for pairs, the strength."""
        found = {m: d for m, rated in self.rated.items() if (d := getattr(rated, side)) and np.isfinite(d.value)}
        if not self.pairs:
            return found
        if len(found) < max(len(self.rated), 2) or not ranking.connected(self.games):
            return {}
        return dict(zip(found, ranking.drawn_strengths(self.games, list(found.values())), strict=True))

    def ranked(self) -> Results:
        judge, people = self.merits("judge"), self.merits("people")
        estimated = all(standing.people.value is not None for standing in self.standings)
        for model, rated in self.rated.items() if self.pairs else ():
            standing = rated.standing
            if model in judge:
                rating = judge[model].through(ranking.rating).estimate
                standing.judge_rating = self._figure("judge_rating", standing.model).measured(
                    rating, standing.judge.n, ""
                )
            if model in people and estimated:
                rating = people[model].through(ranking.rating).estimate
                standing.rating = self._figure("rating", standing.model).measured(rating, standing.people.n, "")
        merits = people if people and estimated else judge
        order = sorted(self.rated, key=lambda model: -merits[model].value if model in merits else np.inf)
        results = Results([self.rated[model].standing for model in order])
        results.duels = [self._duel(a, b, people) for a, b in combinations([m for m in order if m in people], 2)]
        if estimated and len(order) > 1 and len(people) == len(judge) == len(order):
            n = int((self.reading.people.sample.used & self.reading.settled)[self.rows].sum())
            agreeing = ranking.agreement([judge[m] for m in order], [people[m] for m in order])
            results.rank_agreement = self._figure("rank_agreement").measured(agreeing, n, "")
            gaps = np.array([(s.gap.value, s.gap.low, s.gap.high) for s in self.standings], dtype=float).T
            off = np.abs(gaps[0]), np.maximum(gaps[1], -gaps[2]).clip(0), np.abs(gaps[1:]).max(axis=0)
            value, low, high = np.mean(off, axis=1)
            results.score_error = self._figure(f"{self.name}_error").measured((value, low, high), n, _NO_VERDICT)
        if self.pairs and len(order) > 1 and not ranking.connected(self.games):
            results.notes.append("There is no ranking: some models never meet the others, even through a common rival.")
        return results

    def _duel(self, a: int, b: int, merits: dict[int, Drawn]) -> Duel:
        first, second, lead = self.rated[a], self.rated[b], merits[a] - merits[b]
        if self.pairs:
            alone = len(self.rated) == 2 and self.games[0, 1] == len(self.rows)
            lead = first.people if alone and first.people else lead.through(ranking.beats)
        names, sides = (self.facts.models[a], self.facts.models[b]), (first.standing.people, second.standing.people)
        n = sides[0].n if self.pairs and len(self.rated) == 2 else sides[0].n + sides[1].n
        figure = self._figure("duel_win_rate" if self.pairs else f"duel_{self.name}_gap", names[0])
        figure, draw = figure.measured(estimate := lead.estimate, n, _NO_LABEL), 0.5 * self.pairs
        if reason := sides[0].reason or sides[1].reason:
            return Duel(*names, figure.withheld(n, reason), None)
        return Duel(*names, figure, names[0] if estimate.low > draw else names[1] if estimate.high < draw else None)


def _by_category(reading: Reading) -> list[Slice]:
    facts = reading.frame.facts
    return [
        Slice(name, len(rows), _Board(reading, rows, MAX_SLICED_MODELS, name).standings)
        for level, name in enumerate(facts.categories[:MAX_SLICES] if len(facts.categories) > 1 else ())
        if len(rows := np.flatnonzero(facts.category == level))
    ]


def figures(reading: Reading, by_category: bool) -> list[Figure]:
    if reading.scale.kind not in NAMES:
        return []
    found = _Board(reading, np.arange(len(reading.frame)), MAX_MODELS).ranked()
    flat = [f for s in found.standings for f in (s.people, s.judge, s.gap, s.rating, s.judge_rating)]
    flat += [found.rank_agreement, found.score_error]
    if by_category:
        flat += [f for part in _by_category(reading) for s in part.standings for f in (s.people, s.judge)]
    return [figure for figure in flat if figure]


def results(project: Project, batch: str | None, criterion: str | None, judge: str | None) -> Results:
    frame = Frame(project, projects.find_batch(project, batch))
    (seated,) = choices.judges_named(project, [judge] if judge else [])
    reading = Reading(frame, choices.criterion_named(project, criterion), seated)
    if reading.scale.kind not in NAMES:
        return Results([], notes=["This criterion's values are categories with no order, so it cannot score a model."])
    found = _Board(reading, np.arange(len(frame)), MAX_MODELS).ranked()
    found.categories = _by_category(reading)
    batches = [] if frame.batch else list(Batch.objects.filter(project=project, size__gt=0))
    for shown in batches[:MAX_SLICES] if len(batches) > 1 else ():
        rows = np.flatnonzero(frame.items["batch"] == shown.pk)
        found.batches.append(Slice(shown.name, len(rows), _Board(reading, rows, MAX_SLICED_MODELS).standings))
    for count, limit, text in (
        (len(frame.facts.models), MAX_MODELS, "commonest of {} models are shown."),
        (len(frame.facts.categories), MAX_SLICES, "commonest of {} categories are shown."),
        (len(batches), MAX_SLICES, "newest of {} batches are shown. Choose an older one by name."),
    ):
        if count > limit:
            found.notes.append(f"The {limit} {text.format(count)}")
    return found
