"""Letting PostgreSQL store one chunk while Python prepares the next."""

from collections.abc import Callable, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self, TypeVar

from django.db import connection, connections

Rows = TypeVar("Rows", bound=Sized)
_WORTH_A_CONNECTION = 200


class Writer:
    """Runs writes in order, one at a time. Leaving the block waits for the last, and raises what it raised."""

    def __init__(self) -> None:
        # SQLite works in this process, and another connection would not see the rows of an open transaction.
        self._can_overlap = connection.vendor == "postgresql" and not connection.in_atomic_block
        self._thread: ThreadPoolExecutor | None = None
        self._pending: Future[None] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.wait()
        finally:
            if self._thread:
                self._thread.submit(connections.close_all)
                self._thread.shutdown()

    def submit(self, write: Callable[[Rows], None], rows: Rows) -> None:
        self.wait()
        if self._can_overlap and len(rows) >= _WORTH_A_CONNECTION:
            self._thread = self._thread or ThreadPoolExecutor(1, "writer")
            self._pending = self._thread.submit(write, rows)
        else:
            write(rows)

    def wait(self) -> None:
        pending, self._pending = self._pending, None
        if pending:
            pending.result()
