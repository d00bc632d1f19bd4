"""Langfuse's traces, observations and scores, in any of its exports. Each score's name is a criterion."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
from pydantic_core import from_json

from annotations.texts import Text, Texts, as_text
from calibrate.files import records
from calibrate.files.mapping import folded
from calibrate.files.outcome import Options
from calibrate.files.records import ItemRecord, LabelRecord, Note, Omission, Place, Record, ScaleHint, VerdictRecord
from calibrate.files.shelf import Shelf
from calibrate.files.tables import Table
from calibrate.files.tools.base import Scores, Tool, message, text

_NOT_SCORES = {"tags", "input", "output", "metadata", "scores", "observations", "comments", "corrections"}
_JUDGES = {"EVAL": "Langfuse evaluator", "API": "Langfuse API"}


class _Span(msgspec.Struct):
    """A trace, or an observation in one."""

    place: Place
    id: str
    trace: str
    prompt: Text
    response: Text
    model: str = ""
    root: bool = True
    start: str = ""


class _Score(msgspec.Struct):
    place: Place
    trace: str
    observation: str
    name: str
    value: float | str | None
    source: str = ""
    author: str = ""
    comment: str = ""
    time: str = ""
    binary: bool = False


def _kind(row: dict[str, Any]) -> str | None:
    keys = set(map(folded, row))
    if isinstance(row.get("observations"), list) and keys & {"trace", "scores"} and "id" not in keys:
        return "download"
    if {"trace_id", "name", "source"} <= keys and keys & {"data_type", "string_value"}:
        return "score"
    if {"id", "trace_id", "type", "start_time"} <= keys:
        return "observation"
    own = keys & {"bookmarked", "html_path", "project_id"} or {"release", "tags"} <= keys
    return "trace" if {"id", "timestamp", "session_id"} <= keys and own else None


def _decoded(value: Any) -> Any:
    for _ in range(2):
        if isinstance(value, str) and value.startswith(("[", "{", '"')):
            with suppress(ValueError):
                value = from_json(value)
    return value


def _block(part: Any) -> Any:
    match part:
        case {"type": "text", "content": words}:
            return {"type": "text", "text": as_text(words)}
        case {"type": "tool_call_response", "response": result}:
            return as_text(result)
    return part


def _message(said: Any) -> Any:
    """OpenTelemetry's messages and the items of OpenAI's Responses API, as chat messages."""
    match said:
        case {"role": role, "parts": list(parts)}:
            return message(role, list(map(_block, parts)))
        case {"type": "function_call"}:
            return {"role": "assistant", "tool_calls": [said]}
        case {"type": "function_call_output", "output": result}:
            return message("tool", result)
    return said


def _text(value: Any) -> Text:
    match value := _decoded(value):
        case {"messages": list(talk)} | {"object": "response", "output": list(talk)} | list(talk):
            value = list(map(_message, talk))
        case {"choices": [{"message": said}, *_]} | ({"role": _} as said):
            value = [_message(said)]
    return text(value)


class Langfuse(Tool):
    name = "Langfuse"

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._spans, self._scores, self._numbers = Shelf(_Span), Shelf(_Score), Scores(options)

    @staticmethod
    def recognises(row: dict[str, Any], head: dict[str, Any]) -> bool:
        return _kind(row) is not None

    def row(self, place: Place, row: dict[str, Any], table: Table) -> Iterator[Record]:
        if (kind := _kind(row)) is None:
            raise ValueError("it is not a trace, an observation or a score")
        yield from self._take(place, row, kind)

    def _take(self, place: Place, row: dict[str, Any], kind: str) -> Iterator[Record]:
        cells = {folded(key): value for key, value in row.items()}
        if kind == "score":
            yield from self._score(place, cells)
            return
        if isinstance(row.get("trace"), dict):
            yield from self._take(place, row["trace"], "trace")
        if kind != "download":
            self._span(place, row, cells, kind)
        for inner in ("observation", "score"):
            listed = records.nested(row.get(f"{inner}s"))
            for each in listed if isinstance(listed, list) else ():
                if isinstance(each, dict):
                    yield from self._take(place, each, inner)
                elif inner == "score":
                    yield Note("A list of traces gives only the ids of its scores. Add an export of the scores.")

    def _span(self, place: Place, row: dict[str, Any], cells: dict[str, Any], kind: str) -> None:
        key = records.name(cells.get("id"))
        trace = key if kind == "trace" else records.name(cells.get("trace_id"))
        span = _Span(
            place, "" if kind == "trace" else key, trace, _text(cells.get("input")), _text(cells.get("output"))
        )
        span.root, span.start = not cells.get("parent_observation_id"), str(cells.get("start_time"))
        if cells.get("type") == "GENERATION":
            span.model = records.name(cells.get("model") or cells.get("provided_model_name"))
        self._spans.put(trace, span, key=span.id)
        for column, cell in row.items() if kind == "trace" else ():
            if folded(column) not in _NOT_SCORES and isinstance(values := records.nested(cell), list):
                for value in values:
                    read = records.value(value) if isinstance(value, str | bool) else records.number(value)
                    self._scores.put(trace, _Score(place, trace, "", records.name(column), read), key=[column, read])

    def _score(self, place: Place, cells: dict[str, Any]) -> Iterator[Record]:
        kind, trace = cells.get("data_type") or "NUMERIC", records.name(cells.get("trace_id"))
        if kind in ("TEXT", "CORRECTION") or not trace:
            yield Omission("scores that are free text" if trace else "scores on sessions or whole runs")
            return
        word = cells.get("string_value")
        value = records.value(word or cells.get("value")) if kind == "CATEGORICAL" else None
        if kind == "BOOLEAN":
            value = {"pass": "yes", "1": "yes", "fail": "no", "0": "no"}.get(
                records.value(word or cells.get("value")) or ""
            )
        names = (records.name(cells.get(key)) for key in ("observation_id", "name", "source", "author_user_id"))
        observation, name, source, author = names
        score = _Score(place, trace, observation, name or records.DEFAULT_CRITERION, value, source or "API", author)
        score.comment, score.time = as_text(cells.get("comment") or ""), str(cells.get("timestamp"))
        score.binary = kind == "BOOLEAN"
        if kind == "NUMERIC":
            score.value = records.number(cells.get("value"))
        # One evaluation can be stored twice, under different ids.
        about = _decoded(cells.get("metadata"))
        job = about.get("job_execution_id") if isinstance(about, dict) else None
        self._scores.put(trace, score, key=[observation, name, job or cells.get("id") or [source, author, score.value]])

    def finish(self) -> Iterator[Record]:
        yield Omission("repeated scores", self._scores.puts - len(self._scores))
        joined = 0
        for spans in self._spans.groups():
            scores = self._scores.group(spans[0].trace)
            joined += len(scores)
            for target in dict.fromkeys([score.observation for score in scores] or [""]):
                yield from self._item(target, spans, [score for score in scores if score.observation == target])
        yield Omission("scores whose trace is in none of the files", len(self._scores) - joined)
        yield from self._numbers.records()

    def _item(self, target: str, spans: list[_Span], scores: list[_Score]) -> Iterator[Record]:
        generations = sorted((span for span in spans if span.model), key=lambda span: span.start, reverse=True)
        own = [span for span in spans if span.id == target] + [span for span in spans if span.root and not target]
        span = next((span for span in own + ([] if target else generations) if span.prompt or span.response), None)
        if span is None:
            yield Omission("traces or observations with no input and no output in the files")
            yield Omission("scores on those", len(scores))
            return
        if span not in own:
            yield Note(
                "Some traces have no input or output, so show their last generation. The judge may have seen none."
            )
        key = records.joined_id(*filter(None, (span.trace, target)))
        model = span.model or (generations[0].model if generations else "")
        yield ItemRecord(span.place, key, Texts(span.prompt, [span.response]), (model, ""))
        detailed, samples = {score.name for score in scores if score.source}, Counter[tuple[str, str]]()
        for score in sorted(scores, key=lambda score: score.time):
            if not score.source and score.name in detailed:
                continue
            if not score.source:
                yield Note("The traces table does not say whose its scores are, so all were taken as the judge's.")
            word = score.value if isinstance(score.value, str) else None
            record: VerdictRecord | LabelRecord
            if score.source != "ANNOTATION":
                judge = _JUDGES.get(score.source, "Langfuse")
                record = VerdictRecord(score.place, key, judge, word, score.name, rationale=score.comment)
                record.sample = samples[judge, score.name]
                samples[judge, score.name] += 1
            elif score.value is None:
                continue
            else:
                record = LabelRecord(score.place, key, score.author or "Langfuse annotator", word or "", score.name)
            if score.binary:
                yield ScaleHint(score.name, "yes,no")
            if isinstance(score.value, float):
                self._numbers.add(record, score.value)
            else:
                yield record
