import json
from zipfile import ZipFile

import msgspec

from calibrate.backups import archive
from calibrate.gold import Filters
from calibrate.goldsets import exporting
from tests import data


def exported(project, format="jsonl", gold_set="", final=False, named=False, **filters):
    project.refresh_from_db()
    made = exporting.export(project, None, format, Filters(**filters), gold_set=gold_set, final=final, named=named)
    return b"".join(made.pieces)


def rows(project, format="jsonl", **options):
    return [json.loads(line) for line in exported(project, format, **options).splitlines()]


def votes(n, *values, **more):
    return [data.label(n, value, f"panel-{who}", **more) for who, value in enumerate(values, 1)]


def team_project():
    """Items 0 to 3 are gold, 4 is disputed and 5 is unlabelled."""
    items = [item | {"category": "maths" if n < 2 else "code"} for n, item in enumerate(data.pairs(6))]
    labels = [*votes(0, "a", "a", "a"), *votes(1, "b", "b", "a"), *votes(2, "tie", "tie"), *votes(3, "a")]
    return data.load([*items, *labels, *votes(4, "a", "b"), *(data.verdict(n, "b") for n in range(6))])


CALL = {"id": "call-1", "type": "function", "function": {"name": "weather", "arguments": '{"city": "Leeds"}'}}
CHAT = [
    {"role": "user", "content": [{"type": "text", "text": "Is it raining?"}]},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "call-1", "content": "Rain"},
    {"role": "user", "content": "Well?"},
]


def tables(path):
    """The backup's rows, with JSON read, since PostgreSQL respells it."""

    def read(cell):
        return json.dumps(json.loads(cell), sort_keys=True) if str(cell)[:1] in ("{", "[") and is_json(cell) else cell

    found = {}
    with ZipFile(path) as file:
        for table, stored in archive.read_manifest(path).tables.items():
            pieces = (msgspec.msgpack.decode(file.read(archive.piece_name(table, n))) for n in range(stored.pieces))
            found[table] = sorted(repr(list(map(read, row))) for piece in pieces for part in piece for row in part)
    return found


def is_json(text):
    try:
        json.loads(text)
    except ValueError:
        return False
    return True
