"""The backup file: a ZIP of `manifest.json` and each table's rows, in pieces of MessagePack.

Tables are found from the migrations that the database has applied, never from today's models. So every table is
covered, and a later release can rebuild the schema that a backup was made under.
"""

from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, TypeAlias
from zipfile import BadZipFile, ZipFile

import msgspec
from django.conf import settings
from django.db.migrations.loader import MigrationLoader
from django.db.models import Field, Model

from annotations.errors import InputError

FORMAT = 1
MANIFEST = "manifest.json"
# Sessions and providers' tokens are keys. The rest is a job backend's, or is made anew by each migration.
_UNSAVED_APPS = {"sessions", "django_tasks_database", "django_rq", "django_tasks_rq", "contenttypes", "auth"}
_UNSAVED_MODELS = {"socialaccount.socialtoken", "socialaccount.socialapp", "account.emailconfirmation"}

Migration: TypeAlias = tuple[str, str]


class Stored(msgspec.Struct):
    columns: list[str]
    rows: int = 0
    pieces: int = 0
    last_id: int = 0  # The greatest ever given. Judges' gold examples, for one, can name a row that is gone.


class Manifest(msgspec.Struct):
    calibrate_backup: int
    release: str
    created: datetime
    migrations: list[Migration]
    tables: dict[str, Stored]

    @property
    def contents(self) -> str:
        counts = ((noun, self.tables[f"annotations_{noun}"].rows) for noun in ("project", "item", "label"))
        return ", ".join(f"{count:,} {noun}{'s' * (count != 1)}" for noun, count in counts)


def piece_name(table: str, number: int) -> str:
    return f"{table}/{number:06}.msgpack"


def read_manifest(path: Path) -> Manifest:
    try:
        with ZipFile(path) as archive:
            return msgspec.json.decode(archive.read(MANIFEST), type=Manifest)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except (BadZipFile, KeyError, msgspec.DecodeError):
        raise InputError(f"{path} is not a whole Calibrate backup. `calibrate backup FILE` makes one.") from None


def applied(loader: MigrationLoader) -> list[Migration]:
    return sorted(key for key in loader.applied_migrations if key in loader.graph.nodes)


def saved(migrations: Iterable[Migration]) -> list[Migration]:
    return [(app, name) for app, name in migrations if app not in _UNSAVED_APPS]


def models_at(loader: MigrationLoader, migrations: list[Migration]) -> list[type[Model]]:
    """Every table, as these migrations leave it."""
    models = loader.project_state(migrations).apps.get_models(include_auto_created=True) if migrations else []
    return [model for model in models if model._meta.managed and not model._meta.proxy]


def saved_models(loader: MigrationLoader, migrations: list[Migration]) -> Iterator[type[Model]]:
    for model in models_at(loader, migrations):
        if model._meta.app_label not in _UNSAVED_APPS and model._meta.label_lower not in _UNSAVED_MODELS:
            yield model


def fields_of(model: type[Model]) -> dict[str, "Field[Any, Any]"]:
    return {str(f.column): f for f in model._meta.local_fields if f.concrete and not getattr(f, "generated", False)}


def upgrade_copies() -> Path:
    """The folder of the backups that upgrades make."""
    return settings.HOME / "before-upgrade"
