"""One item on one criterion: the requests that it makes, and what their completions mean."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any

import msgspec

from annotations.models import Content, Project
from annotations.texts import Texts
from judges import baselines, prompts, replies, sampling
from judges.models import Answer
from judges.providers import Completion, Request
from judges.sampling import Ballot, Slot
from judges.specs import Rubric, Spec


@dataclass(slots=True)
class Outcome:
    """An `Answer`, before it is stored."""

    status: str
    reply: str = ""
    value: str | None = None
    probabilities: dict[str, float] | None = None
    model: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = 0.0
    bought: bool = False


@dataclass(eq=False)
class Case:
    spec: Spec
    item: int
    rubric: Rubric
    texts: Texts
    requests: dict[str, Request]
    """By order."""
    examples: tuple[int, ...] = ()
    """The items whose texts the requests may hold as examples."""
    cast: dict[Slot, Ballot] = field(default_factory=dict)
    copies: dict[Slot, Outcome] = field(default_factory=dict)
    """What equal requests have already been answered."""
    failed_before: bool = False
    failed: bool = False
    unpublished: bool = False
    awaited: int = 0

    @property
    def shown(self) -> tuple[str, ...]:
        return tuple(self.requests)

    def wanted(self) -> list[Slot]:
        return sampling.wanted(self.spec, self.shown, self.cast)

    def to_buy(self) -> list[Slot]:
        """Every vote that may yet need a call."""
        slots = sampling.full(self.spec, self.shown) if self.wanted() else []
        return [slot for slot in slots if slot not in self.cast and not self.without_call(slot)]

    def digest(self, order: str) -> str:
        sent = msgspec.json.encode([order, self.rubric.criterion, self.requests[order]])
        return blake2b(sent, digest_size=16).hexdigest()

    def without_call(self, slot: Slot) -> Outcome | None:
        spec, request = self.spec, self.requests[slot[0]]
        if (spec.is_baseline or spec.mode == "reference") and not self.texts.reference.strip():
            return Outcome(Answer.Status.NO_REFERENCE)
        if spec.is_baseline:
            value = baselines.verdict(spec.mode, self.texts, spec.separator)
            return Outcome(Answer.Status.PARSED, value=value)
        if (size := len(request.system) + len(request.user)) > spec.max_input_chars:
            limit = f"The messages have {size:,} characters, and max_input_chars is {spec.max_input_chars:,}."
            return Outcome(Answer.Status.TOO_LONG, limit)
        return self.copies.get(slot)

    def read(self, order: str, completion: Completion, cost: float | None) -> Outcome:
        counts = completion.usage[:2] if completion.usage else (0, 0)
        outcome = Outcome(completion.status, completion.text, None, None, completion.model, *counts, cost, True)
        if completion.status == "complete":
            labels, graded = self.rubric.labels(order), prompts.graded(self.spec, self.texts)
            outcome.value = replies.read(completion.text, labels, graded)
            outcome.status = Answer.Status.UNPARSED if outcome.value is None else Answer.Status.PARSED
            if self.spec.logprobs and outcome.value is not None:
                outcome.probabilities = replies.probabilities(completion.tokens, labels, graded)
        return outcome


class Docket:
    """Makes the cases of one spec in one project."""

    def __init__(self, project: Project, spec: Spec) -> None:
        self.project, self.spec = project, spec
        kept = Content.objects.filter(item__in=[example.item for example in spec.examples], item__purged=0)
        self._examples = {content.pk: content.texts for content in kept}

    def cases(self, item: int, texts: Texts) -> Iterator[Case]:
        """An item that is itself an example is judged without its own label in sight."""
        for rubric in self.spec.rubrics:
            examples = [
                (self._examples[example.item], example.value)
                for example in self.spec.examples
                if example.criterion == rubric.criterion and example.item in self._examples and example.item != item
            ]
            shown = sampling.orders(self.spec, self.project.seed, item)
            requests = {order: self._request(rubric, texts, order, examples) for order in shown}
            yield Case(self.spec, item, rubric, texts, requests, tuple(self._examples))

    def _request(self, rubric: Rubric, texts: Texts, order: str, examples: list[tuple[Texts, str]]) -> Request:
        spec = self.spec
        if spec.is_baseline:
            return Request("", "", "")
        return Request(
            spec.model,
            *prompts.render(spec, rubric, texts, order, examples),
            max_tokens=spec.max_tokens,
            temperature=spec.temperature,
            reasoning_effort=spec.reasoning_effort,
            logprobs=spec.logprobs,
            schema=_schema(rubric) if spec.structured else None,
        )


def _schema(rubric: Rubric) -> dict[str, Any]:
    fields = {"explanation": {"type": "string"}, "verdict": {"type": "string", "enum": list(rubric.labels("ab"))}}
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}
