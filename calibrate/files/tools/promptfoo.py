"""promptfoo's results, as JSON or JSONL. Only the assertions that a model graded are verdicts."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import msgspec

from annotations.texts import Texts, as_text, is_chat
from calibrate.files import records
from calibrate.files.records import ItemRecord, Omission, Place, Record, VerdictRecord
from calibrate.files.tables import Table
from calibrate.files.tools.base import Tool, text

_GRADED = re.compile(
    r"(not-)?(\w+-rubric|model-graded-\w+|factuality|g-eval|trajectory:goal-success"
    r"|(answer|context|conversation)-(relevance|recall|faithfulness))"
)
# What older releases, which set no graderError, give as the reason when the judge's call or reply failed.
_FAILED = re.compile(
    r"Could not extract JSON|Error parsing output|[\w-]+ produced (a )?malformed response|No output$"
    r"|API (call )?error|Error calling|Rate limit"
)
_ERROR = 2


class _Assertion(msgspec.Struct):
    type: str = ""
    value: Any = None
    metric: str | None = None
    provider: Any = None
    threshold: float | None = None


class _Grade(msgspec.Struct, rename={"passed": "pass", "parts": "componentResults"}):
    passed: bool | None = None
    score: float | None = None
    reason: Any = None
    assertion: _Assertion | None = None
    metadata: dict[str, Any] | None = None
    parts: "list[_Grade] | None" = None


class _Case(msgspec.Struct):
    options: dict[str, Any] | None = None


class _Result(msgspec.Struct, rename="camel"):
    prompt: dict[str, Any]
    provider: Any
    test_idx: int
    prompt_idx: int
    id: str = ""
    vars: dict[str, Any] | None = None
    response: dict[str, Any] | None = None
    grading_result: _Grade | None = None
    test_case: _Case = msgspec.field(default_factory=_Case)
    failure_reason: int = 0


def _provider(given: Any) -> str:
    """Only its name: the rest of a provider can hold keys."""
    match given:
        case str(name) | {"label": str(name)} if name:
            return records.name(name)
        case {"id": str(name)} | {"modelName": str(name)}:
            return records.name(name)
        case {"text": inner}:
            return _provider(inner)
    return ""


def _value(grade: _Grade, assertion: _Assertion) -> str | None:
    failed = (grade.metadata or {}).get("graderError") or (not grade.score and _FAILED.match(str(grade.reason)))
    # A reply that gives no `pass` is taken to pass, even with a score of 0.
    inverted = assertion.type.startswith("not-")
    defaulted = grade.passed != inverted and grade.score == inverted and assertion.threshold is None
    if failed or grade.passed is None or (defaulted and assertion.type.endswith("-rubric")):
        return None
    return "pass" if grade.passed else "fail"


class Promptfoo(Tool):
    name = "promptfoo"

    @staticmethod
    def recognises(row: dict[str, Any], head: dict[str, Any]) -> bool:
        return {"promptIdx", "testIdx", "provider"} <= row.keys()

    def row(self, place: Place, row: dict[str, Any], table: Table) -> Iterator[Record]:
        result = msgspec.convert(row, _Result)
        output = (result.response or {}).get("output")
        if output is None:
            yield Omission("results in which the model gave no output")
            return
        key = records.joined_id(*filter(None, (f"{result.test_idx}-{result.prompt_idx}", result.id[:8])))
        whole = result.grading_result or _Grade()
        rubrics, seen = [], Counter[str]()
        # A set's assertions are listed beside it as well as inside it.
        for grade in whole.parts or [whole]:
            if not (assertion := grade.assertion) or not _GRADED.fullmatch(assertion.type):
                yield Omission("assertions that no model graded", bool(assertion and not grade.parts))
                continue
            name = records.name(assertion.metric) or records.name(assertion.type)
            seen[name] += 1
            criterion = name if seen[name] == 1 else f"{name[:240]} {seen[name]}"
            if assertion.value:
                wanted = "must not hold: " if assertion.type.startswith("not-") else ""
                rubrics.append(f"{criterion}: {wanted}{as_text(assertion.value)}")
            judge = _provider(assertion.provider) or _provider((result.test_case.options or {}).get("provider"))
            value = None if result.failure_reason == _ERROR else _value(grade, assertion)
            reason = as_text(grade.reason or "")
            yield VerdictRecord(place, key, judge or "promptfoo's default grader", value, criterion, rationale=reason)
        raw, variables = result.prompt.get("raw"), result.vars or {}
        prompt = chat if is_chat(chat := records.nested(raw)) else raw
        texts = Texts(text(prompt), [text(output)], reference="\n\n".join(rubrics))
        context = variables.get("context") or ""
        texts.context = list(map(as_text, context)) if isinstance(context, list) else as_text(context)
        texts.group = records.made_id(variables) if variables else ""
        yield ItemRecord(place, key, texts, (_provider(result.provider), ""))
