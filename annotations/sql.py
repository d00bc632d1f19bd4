"""Plain SQL, for the labelling step alone.

Building a query with the ORM costs about ten times as much as running it, and a step has over twenty. The statements
that use this are the same on SQLite and PostgreSQL. Values only ever travel as parameters.
"""

import time
from collections.abc import Sequence
from datetime import datetime
from enum import Enum
from functools import cache, lru_cache
from typing import Any, TypeVar
from uuid import UUID

from django.db import connection, connections
from django.db.models import Model

M = TypeVar("M", bound=Model)

PUBLISHED = "(intake_id IS NULL OR intake_id NOT IN (SELECT id FROM annotations_intake WHERE state = 'staging'))"
"""What the `objects` manager of a staged model adds."""
PLAN_SECONDS = 2
"""A plan made for a small table reads all of it, so it must not outlive the start of a large import."""


class _Prepared:
    """A PostgreSQL connection's prepared statements. Planning one takes longer than running it."""

    def __init__(self, raw: Any) -> None:
        from psycopg import Cursor

        self.raw, self.planned = raw, time.monotonic()
        self._cursor = lru_cache(100)(lambda statement: Cursor(raw))

    def cursor(self, statement: str) -> Any:
        if time.monotonic() > self.planned + PLAN_SECONDS:
            self.raw.execute("DISCARD PLANS")
            self.planned = time.monotonic()
        return self._cursor(statement)


def _for_sqlite(value: Any) -> Any:
    if isinstance(value, datetime):
        return connection.ops.adapt_datetimefield_value(value)
    return value.hex if isinstance(value, UUID) else value


def _execute(statement: str, values: Sequence[Any]) -> Any:
    database: Any = connections["default"]
    values = [value.value if isinstance(value, Enum) else value for value in values]
    if database.vendor == "sqlite":
        cursor, values = database.cursor(), list(map(_for_sqlite, values))
    else:
        database.close_if_health_check_failed()
        if database.connection is None:
            database.ensure_connection()
        if not hasattr(database, "prepared") or database.prepared.raw is not database.connection:
            database.prepared = _Prepared(database.connection)
        wrap = database.make_debug_cursor if database.queries_logged else database.make_cursor
        with database.wrap_database_errors:
            cursor = wrap(database.prepared.cursor(statement))
    cursor.execute(statement, values)
    return cursor


def marks(values: Sequence[Any]) -> str:
    """The placeholders for `IN (...)`."""
    return ", ".join(["%s"] * len(values)) or "NULL"


def rows(statement: str, *values: Any) -> list[tuple[Any, ...]]:
    return _execute(statement, values).fetchall()


def run(statement: str, *values: Any) -> int:
    """Returns how many rows changed."""
    return _execute(statement, values).rowcount


def insert(model: type[Model], ending: str = "", /, **values: Any) -> Any:
    """Returns the cursor, for an `ending` that returns rows."""
    columns, cells = ", ".join(f'"{name}"' for name in values), list(values.values())
    return _execute(f"INSERT INTO {model._meta.db_table} ({columns}) VALUES ({marks(cells)}) {ending}", cells)


@cache
def _reader(*models: type[Model]) -> tuple[str, list[tuple[int, Any, Any]], list[tuple[type[Model], list[str]]]]:
    """The models' SELECT, the ORM's own converters for what the database returns, and each model's attributes."""
    columns = [field.get_col(str(m._meta.model_name)) for m in models for field in m._meta.concrete_fields]
    converters = [
        (position, converter, column)
        for position, column in enumerate(columns)
        for converter in connection.ops.get_db_converters(column) + column.get_db_converters(connection)
    ]
    selected = ", ".join(f'"{column.alias}"."{column.target.column}"' for column in columns)
    tables = ", ".join(f'{model._meta.db_table} AS "{model._meta.model_name}"' for model in models)
    attributes = [(model, [field.attname for field in model._meta.concrete_fields]) for model in models]
    return f"SELECT {selected} FROM {tables}", converters, attributes


def joined(models: tuple[type[Model], ...], where: str, *values: Any) -> list[list[Any]]:
    """An object of each model for every row. In `where`, a table goes by its model's name, in lower case."""
    select, converters, attributes = _reader(*models)
    found = []
    for row in map(list, rows(f"{select} WHERE {where}", *values)):
        for position, converter, column in converters:
            row[position] = converter(row[position], column, connection)
        cells = iter(row)
        found.append([model.from_db("default", names, [next(cells) for _ in names]) for model, names in attributes])
    return found


def fetch(model: type[M], where: str, *values: Any) -> list[M]:
    return [row[0] for row in joined((model,), where, *values)]
