"""Removing what the database still holds of erased rows: free pages, dead rows, its journal and its statistics."""

import time
from datetime import timedelta

from django.apps import apps
from django.conf import settings
from django.db import connection
from django.utils import timezone

from annotations.errors import InputError
from annotations.models import Label, Task
from calibrate.backups.archive import upgrade_copies

PATIENCE = 60.0
"""Seconds to wait for readers that began before the erasure."""
QUICK_BYTES = 50 * 2**20
"""A database of this size is rewritten in about half a second."""
LULL = timedelta(minutes=5)
_SIZE = {
    "sqlite": "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size",
    "postgresql": "SELECT pg_database_size(current_database())",
}
_BUSY = (
    "The texts are erased, but a long read, such as a backup, keeps an old copy in the database's files. "
    "Run the purge again when it has ended."
)
_OLDER_READERS = """
    SELECT count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND pid <> pg_backend_pid() AND backend_type <> 'autovacuum worker'
    AND greatest(age(backend_xmin), age(backend_xid)) >= age(%s::text::xid8::xid)
"""


def drop_upgrade_copies() -> int:
    copies = list(upgrade_copies().glob("*"))
    for copy in copies:
        copy.unlink(missing_ok=True)
    return len(copies)


def would_hold_up_labelling() -> bool:
    """Whether the rewrite is long enough to be felt, and someone in any project has an item open or has just had."""
    with connection.cursor() as cursor:
        (size,) = cursor.execute(_SIZE[connection.vendor]).fetchone()
    if size <= QUICK_BYTES:
        return False
    now, newest = timezone.now(), Label.stored.filter(rubric__isnull=False).last()
    return bool(newest and newest.created > now - LULL) or Task.objects.filter(expires__gt=now).exists()


def scrub() -> None:
    """Call it outside a transaction. Writers wait while it runs."""
    if connection.vendor == "postgresql":
        _postgresql()
    else:
        _sqlite()


def _sqlite() -> None:
    with connection.cursor() as cursor:
        # `secure_delete` would not do: it misses the copies that pages keep of rows that have moved.
        cursor.execute("VACUUM")
        deadline = time.monotonic() + PATIENCE
        (usual,) = cursor.execute("PRAGMA busy_timeout").fetchone()
        cursor.execute("PRAGMA busy_timeout=200")  # Writers wait for as long as a checkpoint does.
        try:
            while cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                _wait(deadline)
        finally:
            cursor.execute(f"PRAGMA busy_timeout={usual}")


def _postgresql() -> None:
    quote = connection.ops.quote_name
    tables = {str(settings.CACHES["default"]["LOCATION"]): {"value": "text"}}
    for model in apps.get_models():
        types = {str(field.column): str(field.db_type(connection)) for field in model._meta.local_fields}
        if model._meta.managed and (texts := {c: t for c, t in types.items() if t in ("text", "jsonb", "bytea")}):
            tables[model._meta.db_table] = texts
    _outlast_readers()
    with connection.cursor() as cursor:
        for table, texts in tables.items():
            cursor.execute(f"SELECT 1 FROM {quote(table)} LIMIT 1")
            if not cursor.fetchone():
                # ANALYZE keeps an empty table's old sample of values. Restating a column's type drops it.
                restated = ", ".join(f"ALTER {quote(column)} TYPE {kind}" for column, kind in texts.items())
                cursor.execute(f"ALTER TABLE {quote(table)} {restated}")
            cursor.execute(f"VACUUM (FULL, ANALYZE) {quote(table)}")
        _outlast_readers()
        cursor.execute("VACUUM FULL pg_statistic")


def _outlast_readers() -> None:
    """VACUUM keeps any dead row that a running transaction could still see."""
    deadline = time.monotonic() + PATIENCE
    with connection.cursor() as cursor:
        (now,) = cursor.execute("SELECT pg_current_xact_id()::text").fetchone()
        while cursor.execute(_OLDER_READERS, [now]).fetchone()[0]:
            _wait(deadline)


def _wait(deadline: float) -> None:
    if time.monotonic() > deadline:
        raise InputError(_BUSY)
    time.sleep(0.3)
