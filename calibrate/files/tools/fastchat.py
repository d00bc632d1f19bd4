"""FastChat's llm_judge: pair and single judgments."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import msgspec

from annotations.texts import Texts
from calibrate.files import records
from calibrate.files.outcome import Options
from calibrate.files.records import ItemRecord, Note, Omission, Place, Record, ScaleHint, VerdictRecord
from calibrate.files.shelf import Shelf
from calibrate.files.tables import Table
from calibrate.files.tools.answers import ADD_FILES, Answers, between
from calibrate.files.tools.base import Tool, message, text

_Winner = Literal["model_1", "model_2", "tie", "error"]
_USER = "\n\n### User:\n"


class _Judgment(msgspec.Struct):
    question_id: int | str
    judge: tuple[str, str]
    turn: Literal[1, 2] = 1


class _Pair(_Judgment, kw_only=True):
    model_1: str
    model_2: str
    g1_winner: _Winner
    g2_winner: _Winner
    g1_user_prompt: str = ""
    g1_judgment: str = ""
    g2_judgment: str = ""


class _Single(_Judgment, kw_only=True):
    model: str
    score: float
    user_prompt: str = ""
    judgment: str = ""


def _chat(turns: Sequence[str], first: int = 0) -> list[dict[str, Any]]:
    return [message(("user", "assistant")[number % 2], words) for number, words in enumerate(turns, first)]


def pair_item(
    place: Place, question: str, turn: int, models: tuple[str, str], talks: Sequence[Sequence[str]]
) -> ItemRecord:
    """With the models in alphabetical order. The two conversations part at the first answer."""
    (model_a, a), (model_b, b) = sorted(zip(models, talks, strict=True), key=lambda side: side[0])
    texts = Texts(a[0], [text(_chat(talk[1:], 1)) for talk in (a, b)], group=question)
    return ItemRecord(place, records.joined_id(question, turn, model_a, model_b), texts, (model_a, model_b))


def _two_turns(prompt: str, side: str) -> list[str] | None:
    title, answer = f"Assistant {side}'s Conversation with User|>", f"\n\n### Assistant {side}:\n"
    inside = between(prompt, f"<|The Start of {title}", f"\n\n<|The End of {title}")
    return inside and between(inside[0] + title, _USER, answer, _USER, answer, title)


def _rendered(prompt: str, turn: int, sides: Sequence[str]) -> list[list[str] | None]:
    """Each side's conversation, read back from the stock templates. A lone assistant has no letter in turn 1."""
    if turn == 2:
        return [_two_turns(prompt, side) for side in sides]
    names = [f"Assistant {side}" for side in sides] if len(sides) == 2 else ["Assistant"]
    if "[The Start of Reference Answer]" in prompt:
        names.insert(0, "Reference")
    marks = ["[User Question]\n" if len(sides) == 2 else "[Question]\n"]
    for name in names:
        title = "Reference Answer" if name == "Reference" else f"{name}'s Answer"
        marks += [f"\n\n[The Start of {title}]\n", f"\n[The End of {title}]"]
    found = between(prompt, *marks)
    return [[found[0], answer] for answer in found[1::2][-len(sides) :]] if found else [None] * len(sides)


class FastChat(Tool):
    name = "FastChat"

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self.answers = Answers(options)
        self._pairs, self._singles = Shelf(tuple[Place, _Pair]), Shelf(tuple[Place, _Single])

    @staticmethod
    def recognises(row: dict[str, Any], head: dict[str, Any]) -> bool:
        return "question_id" in row and isinstance(row.get("judge"), list) and ("g1_winner" in row or "score" in row)

    def row(self, place: Place, row: dict[str, Any], table: Table) -> Iterator[Record]:
        judged = msgspec.convert(row, _Pair) if "g1_winner" in row else msgspec.convert(row, _Single)
        models = [judged.model_1, judged.model_2] if isinstance(judged, _Pair) else [judged.model]
        key = [records.name(part) for part in (judged.question_id, judged.turn, judged.judge[0], *sorted(models))]
        if isinstance(judged, _Pair):
            self._pairs.put(key, (place, judged))
        else:
            records.rounded(judged.score)
            self._singles.put(key, (place, judged))
        return iter(())

    def finish(self) -> Iterator[Record]:
        for shelf in (self._pairs, self._singles):
            yield Omission("judgments that a later run replaced", shelf.puts - len(shelf))
        for place, pair in self._pairs:
            yield from self._pair(place, pair)
        if self._pairs.puts:
            yield Omission("single judgments, which need a project apart from the pairs", len(self._singles))
            return
        yield ScaleHint(records.DEFAULT_CRITERION, "1-10")
        for place, single in self._singles:
            yield from self._single(place, single)

    def _talks(self, place: Place, judged: _Judgment, prompt: str, models: Sequence[str]) -> list[list[str]]:
        talks = []
        for model, shown in zip(models, _rendered(prompt, judged.turn, "AB"[: len(models)]), strict=True):
            if not (talk := shown or self.answers.conversation(str(judged.question_id), model, judged.turn)):
                raise place.error(None, ADD_FILES)
            talks.append(talk)
        return talks

    def _pair(self, place: Place, pair: _Pair) -> Iterator[Record]:
        question, models = str(pair.question_id), (pair.model_1, pair.model_2)
        item = pair_item(place, question, pair.turn, models, self._talks(place, pair, pair.g1_user_prompt, models))
        item.category = self.answers.category(question)
        yield item
        first = "ab" if item.models[0] == pair.model_1 else "ba"
        names = {"model_1": first[0], "model_2": first[1], "tie": "tie"}
        games = ((first, pair.g1_winner, pair.g1_judgment), (first[::-1], pair.g2_winner, pair.g2_judgment))
        for order, winner, reply in games:
            value, marks = names.get(winner), re.findall(r"\[\[([ABC])\]\]", reply)
            if value and len(set(marks)) > 1:  # FastChat takes [[A]] wherever it stands.
                value = {"A": order[0], "B": order[1], "C": "tie"}[marks[-1]]
                yield Note("Where a reply holds several verdict markers, the last one was taken.")
            yield VerdictRecord(place, item.id, pair.judge[0], value, order=order, rationale=reply)

    def _single(self, place: Place, single: _Single) -> Iterator[Record]:
        question = str(single.question_id)
        (talk,) = self._talks(place, single, single.user_prompt, [single.model])
        key, texts = records.joined_id(question, single.turn, single.model), Texts(text(_chat(talk[:-1])), [talk[-1]])
        texts.group = question
        yield ItemRecord(place, key, texts, (single.model, ""), self.answers.category(question))
        value = records.rounded(single.score) if 1 <= single.score <= 10 else None
        if value and single.score % 1:
            yield Note("Half points were rounded up.")
        yield VerdictRecord(place, key, single.judge[0], value, rationale=single.judgment)
