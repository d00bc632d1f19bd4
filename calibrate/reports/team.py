"""Each annotator's work and quality, and how well they agree with one another."""

from collections import Counter, defaultdict
from itertools import combinations

import msgspec
import numpy as np
from django.db.models import Sum

from annotations import budget, human_labels
from annotations.models import Annotator, Criterion, Item, Label, Project
from calibrate.reports import agreement, costs, ratings
from calibrate.reports.figure import Figure
from calibrate.reports.frames import Frame
from calibrate.stats import agreement as statistics
from calibrate.stats import annotators, estimator
from calibrate.stats.annotators import Ratings
from calibrate.stats.sample import Sample

MAX_PAIRS = 28
GUESSING = "Their labels look more like guesses than like their peers' work."
ONE_SIDE = "They pick one side far more often than shuffling allows."


class Person(msgspec.Struct):
    id: int
    name: str
    imported: bool
    set_aside: bool
    items: int
    pace: Figure
    cost: Figure
    agreement: Figure
    first_side: Figure
    checks: Figure
    flags: list[str]


class Pair(msgspec.Struct):
    first: str
    second: str
    kappa: Figure


class Team(msgspec.Struct):
    people: list[Person]
    pairs: list[Pair]
    alpha: Figure


def team(project: Project, criterion: int) -> Team:
    """Agreement is on one criterion, over the items that people happen to share: hard ones, more often than not."""
    frame, chosen = Frame(project), Criterion.objects.get(project=project, pk=criterion)
    everyone = list(project.annotators.order_by("pk"))
    ids, size = [person.pk for person in everyone], len(chosen.scale)
    # Someone who is set aside is still measured against the others, so that a lead can review the decision.
    given = Label.objects.filter(criterion=chosen, current=True)
    votes, items = ratings.load(chosen, given, ids)
    counted = ~np.array([person.set_aside for person in everyone], dtype=bool)[votes.person]
    others = np.zeros((len(items), size))
    np.add.at(others, (votes.item[counted], votes.value[counted]), 1)
    peers = others.sum(axis=1)[votes.item] - counted
    matching = (others[votes.item, votes.value] - counted) / np.maximum(peers, 1)
    evidence = annotators.guessing_evidence(votes, len(ids), size)
    times, sides, checks = _times(project), _sides(chosen), _checks(chosen)

    people = []
    for number, person in enumerate(everyone):
        own = votes.person == number
        shared, first, second = own & (peers > 0), sides[person.pk, True], sides[person.pk, False]
        flags = {GUESSING: evidence[number] > annotators.EVIDENCE, ONE_SIDE: annotators.favours_a_side(first, second)}
        pace, cost = _effort(project, times[person.pk])
        people.append(
            Person(
                id=person.pk,
                name=person.name,
                imported=person.user_id is None,
                set_aside=person.set_aside,
                items=int(own.sum()),
                pace=pace,
                cost=cost,
                agreement=_share("agreement_rate", matching[shared].sum(), int(shared.sum()), "No shared items"),
                first_side=_share("first_side_rate", first, first + second, "No sides picked"),
                checks=_share("check_rate", sum(checks[person.pk]), len(checks[person.pk]), "No checks"),
                flags=[flag for flag, found in flags.items() if found],
            )
        )
    rows = np.searchsorted(frame.items["id"], items).clip(max=max(len(frame) - 1, 0))
    census = frame.people(chosen).sample[rows].as_census()
    pairs = _pairs(Ratings(*(column[counted] for column in votes)), census, everyone, chosen)
    alpha = next(figure for figure in agreement.people_figures(frame, chosen) if figure.name == "annotator_alpha")
    return Team(people, pairs, alpha)


def _share(name: str, successes: float, n: int, undefined: str) -> Figure:
    return Figure(name=name).measured(annotators.share_interval(successes, n), n, undefined)


def _times(project: Project) -> dict[int, list[float | None]]:
    """The seconds that each person spent on each item."""
    times = defaultdict(list)
    labels = Label.objects.filter(criterion__project=project, retired=False).exclude(source__in=Label.BY_LEAD)
    for person, _, seconds in labels.values_list("annotator", "item").annotate(Sum("seconds")):
        times[person].append(seconds)
    return times


def _effort(project: Project, times: list[float | None]) -> tuple[Figure, Figure]:
    timed = np.array([seconds for seconds in times if seconds is not None])
    pace = Figure(name="median_seconds").measured(annotators.median_interval(timed), len(timed), "Not timed")
    spent = budget.cost(project, len(times), float(timed.mean()) * len(times) if len(timed) else None)
    cost, why = Figure(name="human_cost"), costs.NO_PRICE if project.hourly_rate is None else costs.NO_TIMES
    return pace, cost.withheld(len(times), why) if spent is None else cost.exactly(spent, len(times))


def _sides(criterion: Criterion) -> Counter[tuple[int, bool]]:
    """How often each person picked the response shown first (True), and the one shown second."""
    picks = Label.objects.filter(criterion=criterion, current=True, value__in=("a", "b"), swapped__isnull=False)
    rows = picks.values_list("annotator", "value", "swapped") if criterion.kind == "pair" else []
    return Counter((person, (value == "b") == swapped) for person, value, swapped in rows)


def _checks(criterion: Criterion) -> dict[int, list[bool]]:
    """Each person's last answer to each check item, against the item's label as it is now."""
    answers = Label.objects.filter(criterion=criterion, source=Label.Source.CHECK, retired=False).order_by("pk")
    firm = human_labels.current_labels(criterion).filter(
        item__in=answers.values("item"), item__standing=Item.Standing.FIRM
    )
    gold, results = human_labels.by_item(criterion, firm), defaultdict(list)
    last = {(person, item): value for person, item, value in answers.values_list("annotator", "item", "value")}
    for (person, item), value in last.items():
        if item in gold:
            results[person].append(value == gold[item].value)
    return results


def _pairs(votes: Ratings, census: Sample, everyone: list[Annotator], criterion: Criterion) -> list[Pair]:
    """Cohen's kappa for the pairs of people who share the most items."""
    by_item, shared = defaultdict(list), defaultdict(list)
    for item, person, value in sorted(zip(*(column.tolist() for column in votes), strict=True)):
        by_item[item].append((person, value))
    for item, given in by_item.items():
        for (first, one), (second, other) in combinations(given, 2):
            shared[first, second].append((item, one, other))
    pairs, scale = [], criterion.scale
    for first, second in sorted(sorted(shared, key=lambda pair: -len(shared[pair]))[:MAX_PAIRS]):
        item, ones, others = np.array(shared[first, second]).T
        counts = estimator.tally(census[item], ones, others, len(scale), scale.is_ordered)
        estimate = estimator.estimate(counts, {"kappa": statistics.kappa})["kappa"]
        kappa = Figure(name="kappa", criterion=criterion.name).measured(estimate, len(item), agreement.ONE_VALUE)
        pairs.append(Pair(everyone[first].name, everyone[second].name, kappa))
    return pairs
