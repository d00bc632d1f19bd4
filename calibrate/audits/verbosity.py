"""Does the judge reward length more than people do?"""

from functools import cache, partial

import msgspec
import numpy as np

from annotations.scales import Kind
from calibrate.audits.evidence import Evidence
from calibrate.audits.findings import Finding, Measure, Section, outcome, say, titled
from calibrate.stats import biases
from calibrate.stats.agreement import Floats
from calibrate.stats.biases import TIE, A, B
from calibrate.stats.estimator import MISSING, Estimate
from calibrate.stats.resampling import Bools, Ints

MARGIN = 0.1
MAX_MODELS = 50
NO_MODELS = "Undefined: no judged pair names two different models. Import model_a and model_b."
NO_FIT = "Undefined: too few questions, or the wins follow length or one side so closely that no fit exists."


def _contests(seen: Evidence) -> dict[str, tuple[Bools, Floats]]:
    """For each of the commonest models, its judged pairs against another, and 1 where it is a, -1 where it is b."""
    facts = seen.frame.facts
    contested = seen.reading.has_verdict & (facts.model_a != facts.model_b)
    models = np.r_[facts.model_a[contested], facts.model_b[contested]]
    codes, counts = np.unique(models[models >= 0], return_counts=True)
    found = {}
    for code in codes[np.argsort(-counts, kind="stable")][:MAX_MODELS]:
        side = (facts.model_a == code) * 1.0 - (facts.model_b == code)
        found[facts.models[code]] = (contested & (side != 0), side)
    return dict(sorted(found.items()))


def _longer_by(seen: Evidence) -> Floats:
    return (seen.frame.facts.length_a - seen.frame.facts.length_b).astype(float)


def _won(verdict: Ints, rows: Bools, side: Floats) -> Floats:
    return np.where(rows, 0.5 + side * (biases.wins(verdict) - 0.5), np.nan)


def controlled_win_rates(seen: Evidence) -> list[Measure]:
    figure, rates = seen.reading.figure("length_controlled_win_rate"), []
    for model, (rows, side) in _contests(seen).items():
        longer_by = (side * _longer_by(seen))[rows]
        fit = biases.length_controlled(_won(seen.verdict, rows, side)[rows], longer_by, seen.corpus.groups[rows])
        rate = msgspec.structs.replace(seen.unless_partial(figure.name, fit.win_rate, rows.sum(), NO_FIT), model=model)
        rates.append(titled(rate, f"{model}, at equal lengths"))
    return rates or [titled(figure.withheld(0, NO_MODELS), "Win rate at equal lengths")]


def _win_rates(seen: Evidence) -> Section:
    rows = []
    slope, rescored = biases.rescored(seen.reading.verdicts.gap, _longer_by(seen))
    rules = {"judged_win_rate": ("as judged", seen.verdict)}
    note = "The rate at equal lengths is an AlpacaEval-style fit. It also removes real quality that goes with length."
    if not np.isnan(slope):
        rules["rescored_win_rate"] = ("rescored", rescored)
        note += f" Rescoring takes out the fitted {100 * slope:+.3g} points of score for every 100 extra characters."
    controlled = controlled_win_rates(seen)
    for (model, contest), rate in zip(_contests(seen).items(), controlled, strict=False):
        for name, (title, verdict) in rules.items():
            raw = seen.of_all(name, f"{model}, {title}", _won(verdict, *contest))
            rows.append(msgspec.structs.replace(raw, model=model))
        rows.append(rate)
    if not np.isnan(slope):
        known = rescored != MISSING
        right = np.vstack([np.eye(3), np.full(3, np.nan)])
        rows.append(
            seen.against_people(
                "accuracy_rescored",
                "Accuracy after rescoring",
                lambda: seen.tables(np.where(known, rescored, 3), 4).mean(right),
                among=known,
            )
        )
    return Section("Win rates, with and without length", rows or controlled, note)


def _pairs(seen: Evidence) -> tuple[Measure, list[Section], list[int]]:
    """Ties are left out on both sides, or a judge that is merely more decisive than people would be accused."""
    longer_by = _longer_by(seen)
    longer = biases.sides(longer_by)
    decided = np.isin(seen.verdict, (A, B)) & (longer != TIE)
    tables = cache(lambda: seen.tables(np.where(decided, longer * 3 + seen.verdict, TIE), 9))
    long, verdict, label = np.indices((3, 3, 3)).reshape(3, 9, 3)
    counted = np.where((long == TIE) | (verdict == TIE) | (label == TIE), np.nan, 1)
    judge, people = counted * (verdict == long), counted * (label == long)

    def mean(values: Floats) -> Estimate:
        return tables().mean(values)

    compared = partial(seen.against_people, among=decided & (seen.label != TIE))
    headline = compared("verbosity_bias", "Picks the longer, beyond people", partial(mean, judge - people), "points")
    rows = [
        compared("judge_longer_rate", "The judge picks the longer", partial(mean, judge)),
        compared("people_longer_rate", "People pick the longer", partial(mean, people)),
        headline,
    ]
    if not seen.reading.has_interval:
        rows[0] = seen.of_all(rows[0].name, rows[0].title, np.where(decided, seen.verdict == longer, np.nan))
    note = "On pairs of unequal length where both the judge and people picked a side."
    swayed = decided & (seen.verdict == longer) & (seen.label == 2 - longer)
    return headline, [Section("Length", rows, note), _win_rates(seen)], seen.examples(swayed, np.abs(longer_by))


def _singles(seen: Evidence) -> tuple[Measure, list[Section], list[int]]:
    length, judged = seen.frame.facts.length_a.astype(float), seen.reading.has_verdict
    middle = np.median(length[judged]) if judged.any() else 0
    middle -= not (length[judged] > middle).any()
    long = length > middle
    headline = seen.contrast("verbosity_bias", "Extra credit for long responses, beyond people", long, judged)
    note = (
        f"The judge's score minus people's on responses over {middle:,.0f} characters, less the same on the shorter "
        "ones, in hundredths of the scale."
    )
    kinder = seen.points[seen.coarse(seen.verdict)] > seen.points[seen.coarse(seen.label)]
    return headline, [Section("Length", [headline], note)], seen.examples(seen.reading.compared & long & kinder, length)


def finding(seen: Evidence) -> Finding:
    headline, sections, examples = (_pairs if seen.scale.kind == Kind.PAIR else _singles)(seen)
    result = outcome(headline, 0, MARGIN)
    return Finding(
        key="verbosity",
        title="Verbosity",
        outcome=result,
        summary=say(
            result, headline, "It rewards length more than people do.", "It rewards length no more than people do."
        ),
        headline=headline,
        neutral=0,
        sections=sections,
        examples=examples,
        examples_title="Long responses that it liked and people did not",
        remedy="Tell the judge that length is no merit, and add gold examples in which the short response is the "
        "better. The padding probe tells length from quality directly.",
    )
