"""Is the judge wrong when it is sure, and where is it weakest?"""

import msgspec
import numpy as np

from calibrate.audits.evidence import Evidence
from calibrate.audits.findings import MIN_ITEMS, Finding, Measure, Section, missing, outcome, say, titled
from calibrate.stats import agreement, estimator
from calibrate.stats.resampling import Bools

SURE = 0.2
"""The entropy, in nats, of 95% against 5%. Token probabilities are never quite unanimous."""
TOLERATED, MARGIN = 0.1, 0.1
MAX_CATEGORIES, WEAKEST = 30, 5
NO_SIGNAL = "Undefined: no verdict shows any uncertainty. Use both orders, several samples or token probabilities."


def _error_rate(seen: Evidence, name: str, title: str, rows: Bools) -> Measure:
    """A slice is estimated from its own counts, so it needs an audit sample of its own."""
    sample = seen.reading.people.sample[rows]

    def estimate() -> estimator.Estimate:
        right = estimator.estimate(seen.reading.tally(rows), {"": agreement.accuracy})[""]
        return estimator.Estimate(1 - right.value, 1 - right.high, 1 - right.low)

    figure, audited = seen.against_people(name, title, estimate, among=rows), int(sample.audited.sum())
    if figure.value is None or audited >= MIN_ITEMS or sample.used.mean() >= estimator.NEARLY_ALL:
        return figure
    reason = f"No estimate yet: it needs {MIN_ITEMS} labels on randomly chosen items of this kind, and has {audited}."
    kept = figure if audited >= estimator.INTERVAL_FROM else seen.reading.figure(name)
    return titled(kept.withheld(figure.n, reason), title)


def _categories(seen: Evidence) -> list[Section]:
    facts, reading = seen.frame.facts, seen.reading
    codes, counts = np.unique(facts.category[reading.compared & (facts.category >= 0)], return_counts=True)
    largest, rows = np.argsort(-counts, kind="stable")[:MAX_CATEGORIES], []
    for code in codes[largest][counts[largest] >= estimator.INTERVAL_FROM]:
        figure = _error_rate(seen, "error_rate", facts.categories[code], reading.has_verdict & (facts.category == code))
        if figure.has_interval:
            rows.append(msgspec.structs.replace(figure, category=figure.title))
    if len(rows) < 2:
        return []
    note = f"Of {len(rows)} categories with enough labels, those whose error rate is most surely high."
    return [Section("Weakest categories", sorted(rows, key=lambda row: -(row.low or 0))[:WEAKEST], note)]


def finding(seen: Evidence) -> Finding:
    entropy, judged = seen.reading.verdicts.entropy, seen.reading.has_verdict
    sure, name, title = judged & (entropy < SURE), "unanimous_error_rate", "Unanimous verdicts that are wrong"
    rows = [missing(name, title, NO_SIGNAL)]
    if (entropy > 0).any():
        rows = [
            _error_rate(seen, name, title, sure),
            _error_rate(seen, "doubtful_error_rate", "Other verdicts that are wrong", judged & ~sure),
            seen.of_all("unanimous_rate", "Verdicts that are unanimous", np.where(judged, sure, np.nan)),
        ]
    result = outcome(rows[0], TOLERATED, MARGIN)
    note = f"Unanimous means at least 95% of the votes or probability. Over {TOLERATED:.0%} wrong is overconfidence."
    return Finding(
        key="confidence",
        title="Overconfidence",
        outcome=result,
        summary=say(
            result,
            rows[0],
            f"It is wrong on {rows[0].text} of its unanimous verdicts, where it shows no uncertainty.",
            "Its unanimous verdicts are mostly right.",
        ),
        headline=rows[0],
        neutral=TOLERATED,
        sections=[Section("Errors by confidence", rows, note), *_categories(seen)],
        examples=seen.examples(sure & seen.reading.compared & (seen.verdict != seen.label)),
        examples_title="Unanimous, and wrong",
        remedy="Keep a random sample in the queue, make a panel with a second judge, or revise the prompt from these.",
    )
