"""Label Studio's exports. A task's data has the user's own column names, so its rows go on to be mapped."""

from collections.abc import Iterator
from typing import Any

import msgspec

from calibrate.files import records
from calibrate.files.guessing import VALUE_WORDS
from calibrate.files.mapping import folded
from calibrate.files.records import Note, Place, Row
from calibrate.files.tables import Table

_FLAT = {"annotation_id", "annotator", "id"}
_BOOKKEEPING = {"annotation_id", "created_at", "updated_at", "agreement"}


class _Result(msgspec.Struct):
    from_name: str = ""
    value: dict[str, Any] = {}


class _Prediction(msgspec.Struct):
    id: int | None = None
    model_version: str | None = None
    result: list[_Result] = []


class _Annotation(msgspec.Struct):
    completed_by: int | str | dict[str, Any] | None = None
    result: list[_Result] = []
    was_cancelled: bool = False
    lead_time: float | None = None
    prediction: _Prediction | int | None = None


class _Task(msgspec.Struct):
    id: int | str
    data: dict[str, Any]
    annotations: list[_Annotation]
    predictions: list[_Prediction | int] = []


def flatten(table: Table) -> list[Note]:
    """Rewrites the table's rows if they are Label Studio's, and says so."""
    first = table.peek()
    if isinstance(first.get("data"), dict) and isinstance(first.get("annotations"), list):
        table.rows = _tasks(table.rows, table)
    else:
        # In JSON-MIN, a task that nobody has labelled lacks these keys, and may come first.
        table.rows = ((place, _flat(row) if row.keys() >= _FLAT else row) for place, row in table.rows)
        if not first.keys() >= _FLAT:
            return []
    return [Note("Recognised the format of Label Studio. If it showed predictions, these labels were not blind.")]


def _person(given: Any) -> Any:
    given = given.get("id") if isinstance(given, dict) else given
    return f"user {given}" if str(given).isdigit() else given


def _answer(value: Any) -> Any:
    match value:
        case {"choices": [answer]} | {"rating": answer} | [{"rating": answer}]:
            return answer
        case {"selected": "left" | "right" as side}:
            return side
    return None


def _flat(row: dict[str, Any]) -> dict[str, Any]:
    """JSON-MIN and CSV have a row a label. A control called `verdict` or `rating` holds a person's answer."""
    flat = {column: cell for column, cell in row.items() if column not in _BOOKKEEPING}
    flat["annotator"] = _person(flat.get("annotator"))
    for column, cell in flat.items():
        if (answer := _answer(records.nested(cell))) is not None:
            flat[column] = answer
    controls = [column for column in flat if folded(column) in VALUE_WORDS]
    for column in controls:  # Of several, some may be the task's own data, so they are left for the lead to map.
        flat["label" if len(controls) == 1 else f"raw {column}"] = flat.pop(column)
    return flat


def _tasks(rows: Iterator[Row], table: Table) -> Iterator[Row]:
    def answers(place: Place, results: list[_Result], kind: str, shared: dict[str, Any]) -> Iterator[Row]:
        lone = sum(_answer(result.value) is not None for result in results) == 1
        for result in results:
            if (answer := _answer(result.value)) is None:
                table.omissions["answers that are not one choice or a rating"] += 1
                continue
            criterion = "" if lone and folded(result.from_name) in VALUE_WORDS else result.from_name
            yield place, shared | {kind: answer, "criterion": criterion}

    for place, row in rows:
        try:
            task = msgspec.convert(row, _Task)
        except msgspec.ValidationError as error:
            raise place.error(None, f"this is not as Label Studio writes it: {error}.") from None
        yield place, {("data_id" if folded(k) == "id" else k): v for k, v in task.data.items()} | {"id": task.id}
        given = [*task.predictions, *(annotation.prediction for annotation in task.annotations)]
        # Every annotation repeats the prediction that it was shown.
        predictions = {p.model_version: p for p in given if isinstance(p, _Prediction) and p.result}
        if missing := {p for p in task.predictions if isinstance(p, int)} - {p.id for p in predictions.values()}:
            table.omissions["predictions of which the export holds only the id"] += len(missing)
        for version, prediction in predictions.items():
            yield from answers(place, prediction.result, "verdict", {"item_id": task.id, "judge": version or "judge"})
        for annotation in task.annotations:
            if annotation.was_cancelled:
                table.omissions["skips"] += 1
                continue
            who = {"annotator": _person(annotation.completed_by) or "human", "seconds": annotation.lead_time}
            yield from answers(place, annotation.result, "label", {"item_id": task.id} | who)
