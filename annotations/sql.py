"""Plain SQL, for the labelling step alone.

Building a query with the ORM costs about ten times as much as running it, and a step has some thirty. The statements
that use this are the same on SQLite and PostgreSQL. Values only ever travel as parameters.
"""

from collections.abc import Sequence
from datetime import datetime
from enum import Enum
from functools import cache
from typing import Any, TypeVar
from uuid import UUID

from django.db import connection
from django.db.models import Model

M = TypeVar("M", bound=Model)

PUBLISHED = "(intake_id IS NULL OR intake_id NOT IN (SELECT id FROM annotations_intake WHERE state = 'staging'))"
"""What the `objects` manager of a staged model adds."""


def marks(values: Sequence[Any]) -> str:
    """The placeholders for `IN (...)`."""
    return ", ".join(["%s"] * len(values)) or "NULL"


def _adapted(value: Any) -> Any:
    if isinstance(value, datetime):
        return connection.ops.adapt_datetimefield_value(value)
    if isinstance(value, UUID):
        return value if connection.features.has_native_uuid_field else value.hex
    return value.value if isinstance(value, Enum) else value


def rows(statement: str, *values: Any) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(statement, [_adapted(value) for value in values])
        return cursor.fetchall()


def run(statement: str, *values: Any) -> int:
    """Returns how many rows changed."""
    with connection.cursor() as cursor:
        cursor.execute(statement, [_adapted(value) for value in values])
        return cursor.rowcount


def insert(model: type[Model], **values: Any) -> None:
    columns = ", ".join(f'"{name}"' for name in values)
    run(f"INSERT INTO {model._meta.db_table} ({columns}) VALUES ({marks(list(values))})", *values.values())


@cache
def _reader(model: type[Model]) -> tuple[str, list[str], list[tuple[int, Any, Any]]]:
    """The model's SELECT, and the ORM's own converters for what the database returns."""
    table, fields = model._meta.db_table, model._meta.concrete_fields
    converters = [
        (position, converter, column)
        for position, column in enumerate(field.get_col(table) for field in fields)
        for converter in connection.ops.get_db_converters(column) + column.get_db_converters(connection)
    ]
    columns = ", ".join(f'"{field.column}"' for field in fields)
    return f"SELECT {columns} FROM {table}", [field.attname for field in fields], converters


def fetch(model: type[M], where: str, *values: Any) -> list[M]:
    select, names, converters = _reader(model)
    found = []
    for row in map(list, rows(f"{select} WHERE {where}", *values)):
        for position, converter, column in converters:
            row[position] = converter(row[position], column, connection)
        found.append(model.from_db("default", names, row))
    return found
