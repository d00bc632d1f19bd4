"""The public data sets as replay cases, loaded through the real importer."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from io import StringIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

import django
from django.core.management import call_command

if TYPE_CHECKING:
    from calibrate.routing.replay import Case

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@contextmanager
def scratch_install() -> Iterator[None]:
    """Django, on a new data folder and SQLite."""
    with tempfile.TemporaryDirectory(prefix="calibrate-benchmark-") as home:
        for name in ("DATABASE_URL", "REDIS_URL"):
            os.environ.pop(name, None)
        os.environ.update(CALIBRATE_HOME=home, DJANGO_SETTINGS_MODULE="calibrate.settings")
        django.setup()
        call_command("migrate", verbosity=0)
        yield


@contextmanager
def imported(folder: Path) -> Iterator[dict[str, Any]]:
    """Each set in the folder as a project of its name. Gives the folder's expected.json."""
    if not (folder / "expected.json").exists():
        raise SystemExit(f"{folder} has no expected.json. Name the folder of public data sets with --data.")
    with scratch_install():
        with redirect_stdout(StringIO()):
            for items in sorted(folder.glob("*/items.jsonl")):
                call_command("import", items.parent.name, items.parent)
        yield json.loads((folder / "expected.json").read_text())


def case(name: str, judges: list[str], criterion: str = "overall") -> "Case":
    from annotations import projects
    from calibrate.reports.frames import Frame
    from calibrate.routing import gathering
    from judges import roster

    frame = Frame(projects.find(name))
    chosen = next(found for found in frame.criteria if found.name == criterion)
    return gathering.case(frame, chosen, roster.named(frame.project, judges))


def title(name: str, judges: list[str], criterion: str = "overall") -> str:
    who = judges[0] if len(judges) == 1 else f"panel of {len(judges)}"
    return f"{name}, {who}" + ("" if criterion == "overall" else f", {criterion}")


def row(*cells: object) -> None:
    """Of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")
