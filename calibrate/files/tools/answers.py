"""The question and answer files that lie beside FastChat's and Arena-Hard's judgments."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from annotations.errors import InputError
from calibrate.files import records
from calibrate.files.outcome import Options
from calibrate.files.records import Place, Record
from calibrate.files.shelf import Shelf
from calibrate.files.tables import Table
from calibrate.files.tools.base import Tool

ADD_FILES = "the judge's prompt does not show where each text ends. Add question.jsonl and the model_answer files."


class _Question(msgspec.Struct):
    turns: list[str]
    category: str


def _words(turn: Any) -> str:
    match turn:
        case str(words) | {"content": str(words)} | {"content": {"answer": str(words)}}:
            return words
    raise ValueError("a turn has no text")


def between(text: str, *marks: str) -> list[str] | None:
    """The texts between the marks of a rendered template, unless one of them holds a mark too."""
    pieces = re.split("(" + "|".join(map(re.escape, sorted(set(marks), key=len, reverse=True))) + ")", text)
    return pieces[2:-1:2] if tuple(pieces[1::2]) == marks else None


class Answers(Tool):
    name = "FastChat's or Arena-Hard's questions and answers"

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self.questions, self._answers = Shelf(_Question), Shelf(tuple[str, list[str]])
        self.wanted = False

    @staticmethod
    def recognises(row: dict[str, Any], head: dict[str, Any]) -> bool:
        shapes = ({"question_id", "turns"}, {"question_id", "model_id", "choices"}, {"uid", "ans_id", "messages"})
        bare = {"uid", "category", "prompt"} <= row.keys() <= {"uid", "category", "subcategory", "prompt", "cluster"}
        return bare or any(shape <= row.keys() for shape in shapes)

    def read(self, table: Table) -> Iterator[Record]:
        return (record for record in super().read(table) if not isinstance(record, records.Note))

    def row(self, place: Place, row: dict[str, Any], table: Table) -> Iterator[Record]:
        question = records.name(row.get("question_id", row.get("uid")))
        match row:
            case {"choices": [{"turns": list(turns)}, *_], "model_id": str(model)}:
                self._answers.put(question, (records.name(model), list(map(_words, turns))), key=model)
            case {"messages": [*_, last], "model": str(model)}:
                self._answers.put(question, (records.name(model), [_words(last)]), key=model)
            case {"turns": list(turns)}:
                self.questions.put(question, _Question(list(map(_words, turns)), records.name(row.get("category"))))
            case {"prompt": str(prompt)}:
                self.questions.put(question, _Question([prompt], records.name(row.get("category"))))
            case _:
                raise ValueError("it is neither a question nor an answer")
        return iter(())

    def finish(self) -> Iterator[Record]:
        if not self.wanted:
            raise InputError("These are a benchmark's questions or answers alone. Add a file from model_judgment.")
        return iter(())

    def by_model(self, question: str) -> dict[str, list[str]]:
        return dict(self._answers.group(question))

    def category(self, question: str) -> str:
        return found.category if (found := self.questions.get(question)) else ""

    def conversation(self, question: str, model: str, turn: int) -> list[str] | None:
        """Questions and answers in turn."""
        asked, said = self.questions.get(question), self.by_model(question).get(model, [])
        if not asked or min(len(asked.turns), len(said)) < turn:
            return None
        return [words for both in zip(asked.turns[:turn], said, strict=False) for words in both]
