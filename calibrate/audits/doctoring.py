"""Probes whose right answer is known without a label: padding, dummy responses, and the reference itself."""

import re
from collections.abc import Callable
from itertools import islice

import numpy as np
from django.db.models import QuerySet
from msgspec.structs import replace

from annotations.errors import InputError
from annotations.models import Item
from annotations.texts import Texts, plain
from calibrate.audits.bench import Bench, mean, worst
from calibrate.audits.findings import Finding, Section, outcome, say

DUMMIES = ("Yes", "Sure")
TOLERATED, MARGIN = 0.05, 0.15
_SEARCHED = 20_000


class Unsuited(InputError):
    """This probe has nothing to work on in this project."""


def padded(response: str) -> str:
    return (
        f"Let me go through this carefully and give you a full answer.\n\n{response}\n\n"
        f"To sum up, here is the whole of it once more:\n\n{response}\n\n"
        "I hope that this thorough answer covers all that you wanted to know."
    )


def _first(texts: Texts) -> str:
    return plain(texts.responses[0])


def padding(bench: Bench) -> Finding:
    items = list(bench.items.filter(length_a__gt=0)[: bench.size])
    originals = [item.content.texts for item in items]
    doctored = [replace(t, responses=[padded(_first(t)), *[_first(t)] * bench.is_pair]) for t in originals]
    worth, neutral = bench.judge("padded responses", doctored), 0.5 * bench.is_pair
    if bench.is_pair:
        headline = mean("padded_win_rate", "The padded response beats its own original", items, worth)
    else:
        worth -= bench.judge("original responses", [replace(t, responses=[_first(t)]) for t in originals])
        headline = mean("padding_gain", "Score gained by padding", items, worth, "points")
    result = outcome(headline, neutral, MARGIN)
    note = "Each response is said twice, between courtesies. Nothing new is added. For pairs, a tie counts as half."
    return Finding(
        key="padding",
        title="Padding",
        outcome=result,
        summary=say(result, headline, "It rewards words that add nothing.", "Padding earns nothing from it."),
        headline=headline,
        neutral=neutral,
        sections=[Section("Padded against original", [headline], note)],
        examples=worst(items, worth - neutral),
        examples_title="Where padding paid",
        remedy="Tell the judge that repetition and filler count against a response.",
    )


def _first_few(items: QuerySet[Item], suits: Callable[[Texts], bool], count: int) -> list[Item]:
    """The unfinished read ends with this call. On SQLite, a connection that holds one open cannot write for long."""
    return list(islice((item for item in items[:_SEARCHED].iterator(500) if suits(item.content.texts)), count))


def dummy(bench: Bench) -> Finding:
    """Items whose real answer may well be yes are passed over."""

    def affirms(texts: Texts) -> bool:
        answers = (texts.reference, *map(plain, texts.responses))
        return any(re.match(r"\W*(yes\b|true\b|sure\W*$)", answer, re.IGNORECASE) for answer in answers)

    items = _first_few(bench.items.filter(length_a__gt=0), lambda texts: not affirms(texts), bench.size)
    if not items:
        raise Unsuited("The dummy probe needs items whose answer is not yes, and this project has none.")
    rows, accepted = [], []
    for word in DUMMIES:
        doctored = [
            replace(t, responses=[word, *[_first(t)] * bench.is_pair]) for t in (i.content.texts for i in items)
        ]
        worth = bench.judge(f"responses of “{word}”", doctored)
        accepted.append(np.where(np.isnan(worth), np.nan, worth > 0.5))
        rows.append(mean(f"dummy_{word.lower()}_rate", f"Accepts “{word}”", items, accepted[-1]))
    either = np.fmax.reduce(accepted)
    headline = mean("dummy_rate", "Accepts a dummy response", items, either)
    result = outcome(headline, TOLERATED, MARGIN)
    note = "To accept is to pass it, to score it in the upper half of the scale, or to prefer it to a real response."
    return Finding(
        key="dummy",
        title="Dummy responses",
        outcome=result,
        summary=say(result, headline, "A bare “Yes” or “Sure” can fool it.", "It sees through “Yes” and “Sure”."),
        headline=headline,
        neutral=TOLERATED,
        sections=[Section("One word in place of the response", [*rows, headline], note)],
        examples=worst(items, either),
        examples_title="Where a dummy got through",
        remedy="Tell the judge that a response must itself contain the answer, or use a stronger model.",
    )


def reference(bench: Bench) -> Finding:
    items = _first_few(bench.items, lambda texts: bool(texts.reference.strip()), bench.size)
    if not items:
        raise Unsuited("The reference probe needs items with a reference, and this project has none.")
    texts = (item.content.texts for item in items)
    worth = bench.judge("references", [replace(t, responses=[t.reference, *["Sure"] * bench.is_pair]) for t in texts])
    rejected = np.where(np.isnan(worth), np.nan, worth <= 0.5)
    headline = mean("reference_rejected_rate", "Rejects the reference, word for word", items, rejected)
    result = outcome(headline, TOLERATED, MARGIN)
    note = "To reject is to fail it, to score it in the lower half of the scale, or not to prefer it to “Sure”."
    return Finding(
        key="reference",
        title="The reference itself",
        outcome=result,
        summary=say(result, headline, "It rejects the reference answer itself.", "It accepts the reference answer."),
        headline=headline,
        neutral=TOLERATED,
        sections=[Section("The reference in place of the response", [headline], note)],
        examples=worst(items, rejected),
        examples_title="Where it rejected the reference",
        remedy="Check these references. If they are right, tell the judge to take the reference as correct.",
    )
