"""The project's lock, and cutting work into chunks that hold it briefly."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import islice
from typing import TypeVar

from django.db import connection, transaction

from annotations import sql
from annotations.models import Project

T = TypeVar("T")

CHUNK = 2000
LOCKED_CHUNK = 500
"""How many rows to write under the project's lock at a time. That takes about as long as three labelling steps."""

# SQLite makes waiting writers sleep and poll, which starves some. Threads of one process take turns here instead.
_sqlite_writer = threading.RLock()


@contextmanager
def locked(project_id: int) -> Iterator[Project]:
    """A transaction that is alone in changing this project's queue. Keep it short: labelling waits for it."""
    with _sqlite_writer if connection.vendor == "sqlite" else nullcontext(), transaction.atomic():
        lock = " FOR NO KEY UPDATE" if connection.vendor == "postgresql" else ""
        if not (found := sql.fetch(Project, f"id = %s{lock}", project_id)):
            raise Project.DoesNotExist
        yield found[0]


def touch(project_id: int) -> None:
    """Marks the project's figures as out of date."""
    sql.run("UPDATE annotations_project SET revision = revision + 1 WHERE id = %s", project_id)


def chunks(rows: Iterable[T], size: int = CHUNK) -> Iterator[list[T]]:
    remaining = iter(rows)
    while chunk := list(islice(remaining, size)):
        yield chunk
