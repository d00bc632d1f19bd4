"""AlpacaEval's annotations.json."""

from collections.abc import Iterator
from typing import Any

from annotations.texts import Texts
from calibrate.files import records
from calibrate.files.records import ItemRecord, Omission, Place, Record, VerdictRecord
from calibrate.files.tables import Table
from calibrate.files.tools.base import Tool, text

_SHUFFLED = "(The judge saw the outputs in a random order, which was not recorded.)\n\n"


class AlpacaEval(Tool):
    name = "AlpacaEval"

    @staticmethod
    def recognises(row: dict[str, Any], head: dict[str, Any]) -> bool:
        return {"instruction", "output_1", "output_2", "annotator", "generator_2"} <= row.keys()

    def row(self, place: Place, row: dict[str, Any], table: Table) -> Iterator[Record]:
        def either(key: str) -> Any:
            return row.get(key, row.get(f"preference_{key}"))

        if not self.recognises(row, {}) or not (judge := records.name(row["annotator"])):
            raise ValueError("it needs instruction, output_1, output_2, generator_2 and annotator")
        texts = Texts(text(row["instruction"]), [text(row["output_1"]), text(row["output_2"])])
        models = records.name(row.get("generator_1")), records.name(row["generator_2"])
        key = records.item_id(texts, models)
        yield ItemRecord(place, key, texts, models, records.name(row.get("dataset")))
        if texts.responses[0] == texts.responses[1]:
            yield Omission("ties between identical outputs, which no judge was asked about")
            return
        verdict = VerdictRecord(place, key, judge, None, cost_usd=records.amount(either("price_per_example")))
        if isinstance(reply := either("raw_completion"), str) and reply:
            verdict.rationale = _SHUFFLED + reply
        preference = records.number(row.get("preference"))
        if preference in (0, 1.5):
            verdict.value = "tie"
        elif preference is not None and 1 <= preference <= 2:
            verdict.value = "ab"[preference > 1.5]
            verdict.probabilities = {"a": 2 - preference, "b": preference - 1} if preference % 1 else None
        yield verdict
