"""The MT-Bench human judgments data set, in both of its splits."""

import re
from collections.abc import Iterator
from typing import Any, Literal

import msgspec

from calibrate.files import records
from calibrate.files.records import LabelRecord, Note, Place, Record, VerdictRecord
from calibrate.files.tables import Table
from calibrate.files.tools.base import Tool
from calibrate.files.tools.fastchat import pair_item


class _Message(msgspec.Struct):
    content: str


class _Vote(msgspec.Struct):
    question_id: int | str
    model_a: str
    model_b: str
    winner: Literal["model_a", "model_b", "tie", "tie (bothbad)", "tie (inconsistent)"]
    judge: str
    conversation_a: list[_Message]
    conversation_b: list[_Message]
    turn: int


class MtBench(Tool):
    name = "MT-Bench human judgments"

    @staticmethod
    def recognises(row: dict[str, Any], head: dict[str, Any]) -> bool:
        return row.keys() >= set(_Vote.__struct_fields__)

    def row(self, place: Place, row: dict[str, Any], table: Table) -> Iterator[Record]:
        talks = {side: records.nested(row.get(side)) for side in ("conversation_a", "conversation_b")}
        vote = msgspec.convert(row | talks, _Vote, strict=False)
        cut = [[said.content for said in talk[: 2 * vote.turn]] for talk in (vote.conversation_a, vote.conversation_b)]
        if vote.turn < 1 or any(len(talk) != 2 * vote.turn for talk in cut):
            raise ValueError(f"a conversation has no turn {vote.turn}")
        models, judge = (records.name(vote.model_a), records.name(vote.model_b)), records.name(vote.judge)
        item = pair_item(place, records.name(vote.question_id), vote.turn, models, cut)
        yield item
        flipped = item.models != models
        value = dict(zip(("model_a", "model_b"), "ba" if flipped else "ab", strict=True)).get(vote.winner, "tie")
        if re.match(r"(expert|author|arena_user)_", judge):
            yield LabelRecord(place, item.id, judge, value, column="winner")
        elif vote.winner == "tie (inconsistent)":
            yield Note("Where the judge's two orders disagreed, the verdict is unparsed and not a tie.")
            yield VerdictRecord(place, item.id, judge, None, sample=int(flipped), rationale="The two orders disagreed.")
        else:
            yield VerdictRecord(place, item.id, judge, value, sample=int(flipped))
