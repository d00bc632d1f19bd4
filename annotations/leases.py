"""Leases on background work, which tell a dead process from a slow one."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from typing import Any

from django.db import DatabaseError, connection
from django.db.models import QuerySet
from django.utils import timezone

WORK_LEASE = timedelta(seconds=20)


def lease_end() -> datetime:
    return timezone.now() + WORK_LEASE


@contextmanager
def heartbeat(row: QuerySet[Any]) -> Iterator[None]:
    """Keeps the row's `lease_until` in the future while the block runs, so that a lapsed lease means a dead process."""
    stopped = threading.Event()

    def beat() -> None:
        while not stopped.wait(WORK_LEASE.total_seconds() / 5):
            with suppress(DatabaseError):  # The next beat tries again, on a new connection.
                row.update(lease_until=lease_end())
            connection.close()

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        stopped.set()
