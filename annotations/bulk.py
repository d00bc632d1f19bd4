"""Reading and writing many rows, where the ORM or the query planner would be slow."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
from django.db import connection
from django.db.models import BigIntegerField, ExpressionWrapper, F, Lookup, Model, QuerySet
from django.db.models.expressions import RawSQL


class _Among(Lookup):
    prepare_rhs = False
    ends: tuple[int, ...] = ()

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        column, parameters = self.process_lhs(compiler, connection)
        return f"{column} IN (SELECT value FROM json_each(%s))", (*parameters, self.rhs)

    def as_postgresql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        column, parameters = self.process_lhs(compiler, connection)
        # Unless something had to be escaped, an array is spelled as in JSON.
        values = msgspec.json.decode(self.rhs) if "\\" in self.rhs else f"{{{self.rhs[1:-1]}}}"
        if not self.ends:
            return f"{column} = ANY(%s)", (*parameters, values)
        # A close run's ends say nothing new, but without them the planner reads a middling table whole for each chunk.
        return f"({column} = ANY(%s) AND {column} BETWEEN (SELECT %s) AND (SELECT %s))", (values, *self.ends)


def among(field: str, values: Iterable[int] | Iterable[str]) -> Lookup:
    """`filter(among("pk", ids))` is `filter(pk__in=ids)` with one parameter for all, in a tenth of the time."""
    listed: list[Any] = list(values)
    lookup = _Among(F(field), msgspec.json.encode(listed).decode())
    if listed and isinstance(listed[0], int) and max(listed) - min(listed) < 4 * len(listed):
        lookup.ends = (min(listed), max(listed))
    return lookup


def sifted(field: str, pks: Iterable[int]) -> Lookup:
    """`field__in=pks`, but never through the field's index, which the planner would read whole for every chunk."""
    return _Among(ExpressionWrapper(F(field) + 0, BigIntegerField()), msgspec.json.encode(list(pks)).decode())


def unseen(pk: int) -> RawSQL:
    """An id that the planner cannot look at.

    Its statistics know nothing of a new batch, judge or import. It would expect no rows, and scan all of them for
    every chunk.
    """
    return RawSQL("SELECT %s", [pk])


def items_of(rows: QuerySet[Any]) -> list[int]:
    """Not by DISTINCT: PostgreSQL expects few rows of a new import, and takes minutes to hash millions."""
    return sorted(set(rows.values_list("item", flat=True).iterator(50_000)))


def insert(model: type[Model], columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Inserts rows of plain values, several times faster than `bulk_create`. Call it inside a transaction."""
    quote = connection.ops.quote_name
    target = f"{quote(model._meta.db_table)} ({', '.join(map(quote, columns))})"
    with connection.cursor() as cursor, connection.wrap_database_errors:
        if connection.vendor == "postgresql":
            with cursor.copy(f"COPY {target} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        else:
            cursor.executemany(f"INSERT INTO {target} VALUES ({', '.join(['%s'] * len(columns))})", list(rows))


def update(model: type[Model], column: str, ids: Sequence[int], values: Sequence[float]) -> None:
    """Gives each row its own number in `column`."""
    table, column = map(connection.ops.quote_name, (model._meta.db_table, column))
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            source = "unnest(%s::bigint[], %s::float8[]) AS new (id, value)"
            rows = f"{table}.id = new.id AND {table}.id BETWEEN %s AND %s"
            arrays = [f"{{{','.join(map(str, numbers))}}}" for numbers in (ids, values)]
            ends = [int(min(ids, default=0)), int(max(ids, default=0))]
            cursor.execute(f"UPDATE {table} SET {column} = new.value FROM {source} WHERE {rows}", [*arrays, *ends])
        else:
            cursor.executemany(f"UPDATE {table} SET {column} = %s WHERE id = %s", list(zip(values, ids, strict=True)))


def analyse() -> None:
    """Refreshes the query planner's statistics, without which it can ignore the queue's indexes after an import."""
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("PRAGMA analysis_limit=1000")
            cursor.execute("ANALYZE annotations_item")
        else:  # A sample of 3,000 rows will do until autovacuum takes a full one.
            cursor.execute("SET LOCAL default_statistics_target = 10; ANALYZE annotations_item")
