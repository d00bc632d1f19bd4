"""Inspect's logs. Each epoch of a sample is an item, and each scorer that called a model is a criterion."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from annotations.errors import quoted
from annotations.texts import Texts, as_text
from calibrate.files import records
from calibrate.files.outcome import Options
from calibrate.files.records import ItemRecord, Omission, Place, Record, ScaleHint, VerdictRecord
from calibrate.files.shelf import Shelf
from calibrate.files.tables import Table
from calibrate.files.tools.base import Scores, Tool, text

_GRADE = re.compile(r"GRADE\s*:\s*([CPI])\b", re.IGNORECASE)
_WITH_PARTIAL = {"C": "correct", "P": "partly correct", "I": "incorrect", "N": "incorrect"}
_PASS_FAIL = {"C": "pass", "I": "fail", "N": "fail"}


class _Message(msgspec.Struct, omit_defaults=True):
    role: str
    content: Any = None
    tool_calls: Any = None


class _Choice(msgspec.Struct):
    message: _Message


class _Usage(msgspec.Struct):
    total_cost: float | None = None


class _Output(msgspec.Struct):
    choices: list[_Choice] = []
    usage: _Usage | None = None


class _Score(msgspec.Struct):
    value: Any = None
    explanation: str | None = None
    metadata: dict[str, Any] | None = None


class _Call(msgspec.Struct):
    model: str
    output: _Output = msgspec.field(default_factory=_Output)


class _Sample(msgspec.Struct):
    id: int | str
    input: str | list[_Message]
    epoch: int = 1
    target: str | list[str] = ""
    messages: list[_Message] = []
    output: _Output = msgspec.field(default_factory=_Output)
    scores: dict[str, _Score] | None = None
    events: list[dict[str, Any]] = []
    attachments: dict[str, str] = {}


class _Scorer(msgspec.Struct):
    name: str
    options: dict[str, Any] | None = None


class _Eval(msgspec.Struct):
    task: str
    model: str
    task_id: str = ""
    scorers: list[_Scorer] | None = None
    model_roles: dict[str, Any] | None = None


def _resolved(value: Any, attachments: dict[str, str]) -> Any:
    if isinstance(value, str) and value.startswith("attachment://"):
        return attachments.get(value.removeprefix("attachment://"), value)
    if isinstance(value, list):
        return [_resolved(each, attachments) for each in value]
    return {key: _resolved(each, attachments) for key, each in value.items()} if isinstance(value, dict) else value


def _calls(events: list[dict[str, Any]]) -> dict[str, list[_Call]]:
    """The model calls within each scorer's span or, in older logs, its step."""
    found, spans, step = defaultdict(list), dict[str, str](), None
    for event in events:
        match event:
            case {"event": "span_begin", "id": str(span), "type": "scorer", "name": str(name)}:
                spans[span] = spans.get(str(event.get("parent_id")), name)
            case {"event": "span_begin", "id": str(span), "parent_id": str(parent)} if parent in spans:
                spans[span] = spans[parent]
            case {"event": "step", "type": "scorer", "name": str(name)}:
                step = name if event.get("action") == "begin" else None
            case {"event": "model"} if scorer := spans.get(str(event.get("span_id")), step):
                found[scorer].append(msgspec.convert(event, _Call))
    return found


def _model_name(given: Any) -> str:
    match given:
        case str(name) | {"model": str(name)}:
            return name
        case list(several):
            return ", ".join(map(_model_name, several))
    return ""


def _words(said: _Message, sample: _Sample) -> str:
    content = _resolved(said.content, sample.attachments)
    if isinstance(content, list):
        return "\n".join(as_text(part["text"]) for part in content if isinstance(part, dict) and "text" in part)
    return as_text(content or "")


def _texts(sample: _Sample) -> Texts:
    """The conversation is cut after the last thing that the user said, which `input` need not hold."""
    given = [_Message("user", sample.input)] if isinstance(sample.input, str) else sample.input
    talk = sample.messages or given
    cut = max((number for number, said in enumerate(talk, 1) if said.role == "user"), default=0)
    answered = max((number for number, said in enumerate(talk) if said.role == "assistant"), default=len(talk))
    if answered < cut:
        cut = answered
    prompt, work = (_resolved(msgspec.to_builtins(part), sample.attachments) for part in (talk[:cut], talk[cut:]))
    answer = _words(sample.output.choices[0].message, sample)
    if len(work) > 1 and _words(talk[-1], sample) != answer:
        work.append({"role": "assistant", "content": answer})
    target = sample.target if isinstance(sample.target, str) else "\n".join(sample.target)
    return Texts(text(prompt or None), [work if len(work) > 1 else answer], reference=target)


class Inspect(Tool):
    name = "Inspect"

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._numbers, self._letters, self._partial = Scores(options), Shelf(VerdictRecord), set[str]()

    @staticmethod
    def recognises(row: dict[str, Any], head: dict[str, Any]) -> bool:
        return isinstance(head.get("eval"), dict) or (isinstance(row.get("eval"), dict) and "plan" in row)

    def row(self, place: Place, row: dict[str, Any], table: Table) -> Iterator[Record]:
        if not table.head:
            yield Omission("Inspect logs with no samples")
            return
        run, sample = msgspec.convert(table.head.get("eval"), _Eval), msgspec.convert(row, _Sample)
        if not sample.output.choices:
            yield Omission("samples in which the model gave no output")
            return
        key = records.joined_id(run.task, run.task_id[:6], sample.id, sample.epoch)
        texts = _texts(sample)
        texts.group = f"{run.task}/{sample.id}"
        yield ItemRecord(place, key, texts, (records.name(run.model), ""), records.name(run.task))
        calls = _calls(sample.events)
        for scorer, score in (sample.scores or {}).items():
            made = calls.get(scorer, [])
            if not (made or scorer.startswith("model_graded") or "grading" in (score.metadata or {})):
                yield Omission(f"scores by {quoted(scorer)}, which called no model")
                continue
            options = next((each.options or {} for each in run.scorers or () if each.name == scorer), {})
            if options.get("partial_credit"):
                self._partial.add(scorer)
            configured = _model_name(options.get("model")) or _model_name((run.model_roles or {}).get("grader"))
            judge = ", ".join(sorted({call.model for call in made})) or configured or run.model
            verdict = VerdictRecord(place, key, records.name(judge), None, records.name(scorer) or "overall")
            if len(made) > 1 and scorer.startswith("model_graded"):
                yield from self._graders(verdict, made, sample)
                continue
            costs = [call.output.usage.total_cost for call in made if call.output.usage]
            verdict.cost_usd = records.amount(sum(filter(None, costs))) if costs and None not in costs else None
            verdict.rationale = _resolved(score.explanation or "", sample.attachments)
            # Before 0.3.245, a grade that could not be parsed was stored as I.
            yield from self._score(verdict, None if verdict.rationale.startswith("Grade not found") else score.value)

    def _graders(self, verdict: VerdictRecord, calls: list[_Call], sample: _Sample) -> Iterator[Record]:
        """The score is only their majority. As samples of one judge, their replies also show when they disagreed."""
        for number, call in enumerate(sorted(calls, key=lambda call: call.model)):
            reply = _words(call.output.choices[0].message, sample) if call.output.choices else ""
            cost = records.amount(call.output.usage and call.output.usage.total_cost)
            grades = _GRADE.findall(reply)
            vote = replace(verdict, sample=number, rationale=reply, cost_usd=cost)
            yield from self._score(vote, grades[-1].upper() if grades else None)

    def _score(self, verdict: VerdictRecord, value: Any) -> Iterator[Record]:
        if isinstance(value, dict):
            for number, (name, part) in enumerate(value.items()):
                criterion, cost = records.name(f"{verdict.criterion} {name}"), None if number else verdict.cost_usd
                yield from self._score(replace(verdict, criterion=criterion, cost_usd=cost), part)
        elif isinstance(value, list):
            yield Omission(f"scores by {quoted(verdict.criterion)} that are lists")
        elif type(value) in (int, float) and value == value:
            self._numbers.add(verdict, records.number(value) or 0)
        elif value in _WITH_PARTIAL:
            self._partial.update([verdict.criterion] * (value == "P"))
            self._letters.put(self._letters.puts, replace(verdict, value=value))
        else:
            yield replace(verdict, value=records.value(value))

    def finish(self) -> Iterator[Record]:
        yield from (ScaleHint(name, "correct,partly correct,incorrect") for name in self._partial)
        for verdict in self._letters:
            verdict.value = (_WITH_PARTIAL if verdict.criterion in self._partial else _PASS_FAIL)[str(verdict.value)]
            yield verdict
        yield from self._numbers.records()
