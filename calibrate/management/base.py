"""What every command shares: a ready database, one clear message on bad input, and progress on standard error."""

import io
import os
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError, call_command
from django.core.management.base import CommandParser
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

from annotations.errors import InputError

_MIGRATION_LOCK = 0x63616C


@contextmanager
def _advisory_lock() -> Any:
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [_MIGRATION_LOCK])
        try:
            yield
        finally:
            cursor.execute("SELECT pg_advisory_unlock(%s)", [_MIGRATION_LOCK])


def migration_lock() -> AbstractContextManager[Any]:
    return _advisory_lock() if connection.vendor == "postgresql" else FileLock(settings.HOME / "migrate.lock")


def prepare_database(progress: Callable[[str], None] = lambda _: None) -> None:
    """Creates or upgrades the tables, one process at a time. SQLite is backed up before an upgrade."""
    with migration_lock():
        executor = MigrationExecutor(connection)
        if not executor.migration_plan(executor.loader.graph.leaf_nodes()):
            return
        if connection.vendor == "sqlite" and any(app == "annotations" for app, _ in executor.loader.applied_migrations):
            from calibrate.backups import saving

            copy = saving.before_upgrade(executor.loader, progress)
            print(f"Upgrading the database. It is backed up as it was in {copy}", file=sys.stderr)
        call_command("migrate", verbosity=0, skip_checks=True)


class Command(BaseCommand):
    requires_system_checks = []
    suppressed_base_arguments = {
        *("--version", "--verbosity", "--settings", "--pythonpath", "--traceback", "--no-color", "--force-color")
    }
    _last_progress = 0.0

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        self._last_progress = time.monotonic()
        return super().create_parser(prog_name, subcommand, **kwargs)

    def run_from_argv(self, argv: list[str]) -> None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            super().run_from_argv(argv)
        except KeyboardInterrupt:
            sys.exit(130)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

    def prepare(self) -> None:
        prepare_database(self.progress)

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            self.prepare()
            return super().execute(*args, **options)
        except InputError as error:
            raise CommandError(error) from None
        except OperationalError as error:
            advice = "Check DATABASE_URL, and that the database is running and has disk space."
            raise CommandError(f"The database failed: {' '.join(str(error).split())}. {advice}") from None

    def progress(self, text: str) -> None:
        """At most a line a second, so that quick work prints none."""
        if time.monotonic() - self._last_progress > 1:
            self._last_progress = time.monotonic()
            self.stderr.write(text, style_func=str)

    def table(self, header: Sequence[str], rows: Iterable[Sequence[str]], title: str = "") -> None:
        from rich import box
        from rich.console import Console
        from rich.table import Table

        table = Table(*header, title=title or None, title_justify="left", title_style="bold", box=box.SIMPLE_HEAD)
        for row in rows:
            table.add_row(*row)
        console = Console(markup=False, emoji=False, highlight=False, width=None if self.stdout.isatty() else 160)
        with console.capture() as captured:
            console.print(table)
        self.stdout.write("\n".join(line.rstrip() for line in captured.get().splitlines()) + "\n")
