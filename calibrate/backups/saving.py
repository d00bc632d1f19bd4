"""Writing a backup."""

import hashlib
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import msgspec
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.models import Model, TextField
from django.db.models.functions import Cast
from django.utils import timezone

from annotations import db
from annotations.errors import InputError
from annotations.models import Project
from calibrate import consistent
from calibrate.backups import archive
from calibrate.backups.archive import Manifest, Stored
from calibrate.files.saving import replacing

Progress = Callable[[str], None]
_PIECE = 2**21
_UPGRADE_COPIES_KEPT = 3


def back_up(path: Path, progress: Progress = lambda _: None) -> Manifest:
    """Replaces an older backup, but never another kind of file, and never with a backup of nothing."""
    if path.is_file() and path.stat().st_size:
        try:
            older = archive.read_manifest(path)
        except InputError:
            raise InputError(f"{path} exists and is not a Calibrate backup. Choose another name.") from None
        if older.tables["annotations_project"].rows and not Project.objects.exists():
            raise InputError(
                f"{path} holds {older.contents}, and this database is empty, so it was not replaced. "
                "Check CALIBRATE_HOME and DATABASE_URL, or use `calibrate restore`."
            )
    return _write(path, progress)


def before_upgrade(loader: MigrationLoader, progress: Progress) -> Path:
    """Named after the schema, so that an upgrade that keeps failing cannot push out the copy from before it."""
    folder = archive.upgrade_copies()
    folder.mkdir(mode=0o700, exist_ok=True)
    path = folder / f"schema-{hashlib.sha256(repr(archive.applied(loader)).encode()).hexdigest()[:10]}.zip"
    _write(path, progress)
    for old in sorted(folder.iterdir(), key=lambda copy: copy.stat().st_mtime)[:-_UPGRADE_COPIES_KEPT]:
        old.unlink()
    return path


def _write(path: Path, progress: Progress) -> Manifest:
    with replacing(path, 0o600) as file, ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as out, consistent.reading():
        loader = MigrationLoader(connection)
        known = loader.disk_migrations
        if any(app in loader.migrated_apps and (app, name) not in known for app, name in loader.applied_migrations):
            raise InputError("A later release of Calibrate has upgraded this database. Back it up with that release.")
        migrations = archive.saved(archive.applied(loader))
        manifest = Manifest(archive.FORMAT, version("calibrate-judges"), timezone.now(), migrations, {})
        for model in archive.saved_models(loader, migrations):
            table = model._meta.db_table
            stored = manifest.tables[table] = Stored(list(archive.fields_of(model)), last_id=_last_id(model))
            for count, piece in _pieces(model):
                out.writestr(archive.piece_name(table, stored.pieces), piece)
                stored.rows, stored.pieces = stored.rows + count, stored.pieces + 1
                progress(f"Backed up {stored.rows:,} rows of {table}")
        out.writestr(archive.MANIFEST, msgspec.json.format(msgspec.json.encode(manifest)))
    return manifest


def _last_id(model: type[Model]) -> int:
    if not (field := model._meta.auto_field):
        return 0
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            sequence = [model._meta.db_table, field.column]
            cursor.execute("SELECT pg_sequence_last_value(pg_get_serial_sequence(%s, %s))", sequence)
        else:
            cursor.execute("SELECT max(seq) FROM sqlite_sequence WHERE name = %s", [model._meta.db_table])
        return cursor.fetchone()[0] or 0


def _pieces(model: type[Model]) -> Iterator[tuple[int, bytes]]:
    """Each is a list of lists of rows, with its count of rows. JSON columns stay text, which keeps null from NULL."""
    fields = archive.fields_of(model).values()
    columns = [Cast(f.attname, TextField()) if f.get_internal_type() == "JSONField" else f.attname for f in fields]
    kinds = {field.get_internal_type() for field in fields}
    step = 2 if "BinaryField" in kinds else 100 if kinds & {"TextField", "JSONField"} else db.CHUNK
    encode = msgspec.msgpack.Encoder().encode
    held, count, size = [], 0, 0
    for rows in db.chunks(model._base_manager.order_by().values_list(*columns).iterator(step), step):
        held.append(msgspec.Raw(encoded := encode(rows)))
        count, size = count + len(rows), size + len(encoded)
        if size >= _PIECE:
            yield count, encode(held)
            held, count, size = [], 0, 0
    if held:
        yield count, encode(held)
