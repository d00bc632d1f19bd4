"""Restoring a backup: rebuild the schema that it was made under, load its rows, then upgrade as usual."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import msgspec
from django.conf import settings
from django.core.management import call_command
from django.db import DataError, IntegrityError, connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import Max, Model

from annotations import bulk
from annotations.errors import InputError
from calibrate.backups import archive
from calibrate.backups.archive import Manifest, Stored

_SPELLED_BY_BACKEND = {"DateField", "DateTimeField", "TimeField", "DurationField", "DecimalField", "UUIDField"}


def restore(path: Path, progress: Callable[[str], None] = lambda _: None) -> Manifest:
    """All or nothing. The caller holds the migration lock."""
    manifest, loader = archive.read_manifest(path), MigrationLoader(connection)
    if manifest.calibrate_backup > archive.FORMAT or not all(key in loader.graph.nodes for key in manifest.migrations):
        raise InputError(
            f"{path} was made by a later release of Calibrate ({manifest.release}) or of its libraries. "
            "Upgrade this installation, then restore it."
        )
    _check_empty(loader)
    if not set(archive.saved(archive.applied(loader))) <= set(manifest.migrations):
        _drop_tables(loader)
    executor = MigrationExecutor(connection)
    executor.migrate([key for key in manifest.migrations if key not in executor.loader.applied_migrations])

    models = list(archive.saved_models(loader, manifest.migrations))
    try:
        with ZipFile(path) as file, connection.constraint_checks_disabled(), transaction.atomic():
            _check_empty(MigrationLoader(connection))
            for model in models:
                _load(file, model, stored := manifest.tables[model._meta.db_table], progress)
                _resume_ids(model, stored.last_id)
            progress("Checking the restored rows")
            connection.check_constraints()
    except (BadZipFile, KeyError, zlib.error, EOFError, msgspec.DecodeError, IntegrityError) as error:
        raise InputError(f"{path} is damaged ({error}), so nothing was restored. Use another copy.") from None
    call_command("migrate", verbosity=0, skip_checks=True)
    with connection.cursor() as cursor:
        cursor.execute("PRAGMA analysis_limit=1000" if connection.vendor == "sqlite" else "SELECT 1")
        cursor.execute("ANALYZE")
    return manifest


def _check_empty(loader: MigrationLoader) -> None:
    """A server that has only been started has an unused invitation, which is no loss."""
    for model in archive.saved_models(loader, archive.applied(loader)):
        if model._meta.label_lower != "annotations.invitation" and model._base_manager.exists():
            where = "The database" if connection.vendor == "postgresql" else f"The data folder {settings.HOME}"
            raise InputError(
                f"{where} already holds data, and a restore never overwrites any. "
                "Set CALIBRATE_HOME to a new folder, or DATABASE_URL to an empty database."
            )


def _drop_tables(loader: MigrationLoader) -> None:
    """Calibrate's own, which are empty, but newer than the backup."""
    with connection.schema_editor() as editor:
        for model in archive.models_at(loader, archive.applied(loader)):
            editor.execute(editor.sql_delete_table % {"table": editor.quote_name(model._meta.db_table)})
        MigrationRecorder(connection).migration_qs.filter(app__in=loader.migrated_apps).delete()


def _resume_ids(model: type[Model], last_id: int) -> None:
    """New rows go on from where the old database had got to, so that none takes a deleted row's id."""
    if not (field := model._meta.auto_field):
        return
    table = model._meta.db_table
    if last := max(last_id, model._base_manager.aggregate(last=Max("pk", default=0))["last"]):
        with connection.cursor() as cursor:
            if connection.vendor == "postgresql":
                cursor.execute("SELECT setval(pg_get_serial_sequence(%s, %s), %s)", [table, field.column, last])
            else:
                cursor.execute("DELETE FROM sqlite_sequence WHERE name = %s", [table])
                cursor.execute("INSERT INTO sqlite_sequence VALUES (%s, %s)", [table, last])


def _load(file: ZipFile, model: type[Model], stored: Stored, progress: Callable[[str], None]) -> None:
    table, by_column = model._meta.db_table, archive.fields_of(model)
    fields: list[Any] = [getattr(by_column[column], "target_field", by_column[column]) for column in stored.columns]
    spelled = [(at, field) for at, field in enumerate(fields) if field.get_internal_type() in _SPELLED_BY_BACKEND]
    with connection.cursor() as cursor:
        cursor.execute(f"DELETE FROM {connection.ops.quote_name(table)}")
    done = 0
    for number in range(stored.pieces):
        rows = [row for part in msgspec.msgpack.decode(file.read(archive.piece_name(table, number))) for row in part]
        for at, field in spelled:
            for row in rows:
                row[at] = field.get_db_prep_save(field.to_python(row[at]), cursor.db)
        try:
            bulk.insert(model, stored.columns, rows)
        except DataError as error:
            cause = " ".join(str(error).split())
            raise InputError(f"This database cannot hold a row of {table} ({cause}). Nothing was restored.") from None
        done += len(rows)
        progress(f"Restored {done:,} of {stored.rows:,} rows of {table}")
    if done != stored.rows:
        raise EOFError(f"{table} has {done:,} of its {stored.rows:,} rows")
