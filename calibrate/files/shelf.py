"""Somewhere to put rows down until others arrive, on disk so that memory does not grow with the file."""

import sqlite3
from collections.abc import Iterator
from typing import Any, Generic, TypeVar

import msgspec

T = TypeVar("T")


class Shelf(Generic[T]):
    """Values in groups, in the order in which they came. A repeated key keeps its place and takes the later value."""

    def __init__(self, kind: type[T]) -> None:
        self._decode = msgspec.json.Decoder(kind).decode
        self._db = sqlite3.connect("", check_same_thread=False)  # A temporary file, which SQLite deletes.
        self._db.executescript(
            "PRAGMA journal_mode=OFF; CREATE TABLE shelf (grp BLOB, key BLOB, value BLOB, UNIQUE (grp, key))"
        )
        self.puts = 0

    def __del__(self) -> None:
        self._db.close()

    def put(self, group: Any, value: T, key: Any = None) -> None:
        self.puts += 1
        sql = "INSERT INTO shelf VALUES (?, ?, ?) ON CONFLICT (grp, key) DO UPDATE SET value = excluded.value"
        self._db.execute(sql, tuple(map(msgspec.json.encode, (group, key, value))))

    def group(self, group: Any) -> list[T]:
        rows = self._db.execute("SELECT value FROM shelf WHERE grp = ? ORDER BY rowid", [msgspec.json.encode(group)])
        return [self._decode(value) for (value,) in rows]

    def get(self, group: Any) -> T | None:
        return next(iter(self.group(group)), None) if self.puts else None

    def groups(self) -> Iterator[list[T]]:
        for (group,) in self._db.execute("SELECT grp FROM shelf GROUP BY grp ORDER BY min(rowid)"):
            yield self.group(msgspec.Raw(group))

    def __iter__(self) -> Iterator[T]:
        return (self._decode(value) for (value,) in self._db.execute("SELECT value FROM shelf ORDER BY rowid"))

    def __len__(self) -> int:
        return self._db.execute("SELECT count(*) FROM shelf").fetchone()[0]
