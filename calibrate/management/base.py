"""What every command shares: a ready database, one clear message on bad input, and one style of output."""

import io
import os
import sys
import textwrap
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import msgspec
from django.conf import settings
from django.core.management import BaseCommand, CommandError, call_command
from django.core.management.base import CommandParser, OutputWrapper
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

from annotations.errors import InputError

_MIGRATION_LOCK = 0x63616C
_USUAL_HELP = {
    "project": "the project's name, as in its address",
    "json": "print JSON",
    "max_cost": "the most that it may spend, in dollars",
}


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


class Error(CommandError):
    """Django prints the name of the class before the message."""


class _Output(OutputWrapper):
    """Rubs out the terminal's line of progress before writing."""

    def __init__(self, out: Any, clear: Callable[[], None]) -> None:
        super().__init__(out)
        self._clear = clear

    def write(self, *args: Any, **kwargs: Any) -> Any:
        self._clear()
        super().write(*args, **kwargs)


class Command(BaseCommand):
    requires_system_checks = []
    suppressed_base_arguments = {
        *("--version", "--verbosity", "--settings", "--pythonpath", "--traceback", "--no-color", "--force-color")
    }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.stdout, self.stderr = _Output(sys.stdout, self._clear), _Output(sys.stderr, self._clear)
        self._last_progress, self._showing = time.monotonic(), False

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        parser = super().create_parser(prog_name, subcommand, **kwargs)
        for action in parser._actions:
            action.help = action.help or _USUAL_HELP.get(action.dest)
        return parser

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
            raise Error(error) from None
        except OperationalError as error:
            advice = "Check DATABASE_URL, and that the database is running and has disk space."
            raise Error(f"The database failed: {' '.join(str(error).split())}. {advice}") from None
        finally:
            self._clear()

    def progress(self, text: str) -> None:
        """At most once a second, so that quick work shows none. A terminal shows the latest line alone."""
        if time.monotonic() - self._last_progress > 1:
            self._last_progress = time.monotonic()
            if width := _width(self.stderr):
                self.stderr.write(text[: width - 1], style_func=str, ending="")
                self.stderr.flush()
                self._showing = True
            else:
                self.note(text)

    def _clear(self) -> None:
        if self._showing:
            self._showing = False
            self.stderr.write("\r\x1b[K", style_func=str, ending="")
            self.stderr.flush()

    def say(self, *lines: str) -> None:
        """Sentences of the result. A terminal gets them wrapped between words."""
        self.stdout.write(_wrapped(lines, _width(self.stdout)))

    def note(self, *lines: str) -> None:
        """The same on standard error, for what is no part of the result."""
        self.stderr.write(_wrapped(lines, _width(self.stderr)), style_func=str)

    def json(self, result: Any) -> None:
        self.stdout.write(msgspec.json.encode(result).decode())

    def table(self, header: Sequence[str], rows: Iterable[Sequence[str]], title: str = "") -> None:
        from calibrate.management import tables  # Rich stays out of start-up.

        self.stdout.write(tables.render(header, list(map(list, rows)), title, _width(self.stdout)))


def _width(stream: OutputWrapper) -> int | None:
    """None unless it is a terminal."""
    return (os.get_terminal_size(stream.fileno()).columns or 80) if stream.isatty() else None


def _wrapped(lines: Sequence[str], width: int | None) -> str:
    if width:
        lines = [textwrap.fill(line, width, break_long_words=False, break_on_hyphens=False) for line in lines]
    return "\n".join(lines) + "\n"
