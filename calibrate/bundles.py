"""The folders that studies have written a project's texts into, so that a purge can reach them."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from annotations.models import Item, Project
from calibrate.models.gold import Bundle

Row = dict[str, Any]


def remember(project: Project, folder: Path) -> None:
    Bundle.objects.update_or_create(folder=str(folder.resolve()), defaults={"project": project})


def erase(project: Project) -> tuple[list[str], list[str]]:
    """Takes the purged items out of each bundle. Returns the folders that were cleaned, and those out of reach."""
    cleaned: list[str] = []
    missed: list[str] = []
    for folder in Bundle.objects.filter(project=project).order_by("folder").values_list("folder", flat=True):
        purged = Item.stored.filter(batch__project=project, batch__name="default", purged__gt=0)
        try:
            cleaned += [folder] * _clean(Path(folder), set(purged.values_list("key", flat=True)))
        except (OSError, KeyError):
            missed.append(folder)
    return cleaned, missed


def _clean(folder: Path, purged: set[str]) -> bool:
    """A question or response that another item also has stays. The items go last, since they say what else must."""
    items = list(_rows(folder / "items.jsonl"))
    gone, kept = ([item for item in items if (item["id"] in purged) == side] for side in (True, False))
    if not gone:
        return False
    responses = _responses(gone) - _responses(kept)
    questions = {item["group"] for item in gone} - {item["group"] for item in kept}
    _keep(folder / "answers.jsonl", lambda row: (row["model"], row["question"]) not in responses)
    _keep(folder / "questions.jsonl", lambda row: row["id"] not in questions)
    _keep(folder / "verdicts.jsonl", lambda row: row["item_id"] not in purged)
    _keep(folder / "items.jsonl", lambda row: row["id"] not in purged)
    return True


def _responses(items: list[Row]) -> set[tuple[str, str]]:
    return {(item[side], item["group"]) for item in items for side in ("model_a", "model_b")}


def _rows(path: Path) -> Iterator[Row]:
    with path.open("rb") as file:
        for line in file:
            with suppress(msgspec.DecodeError):  # A line that a crash cut short.
                yield msgspec.json.decode(line, type=Row)


def _keep(path: Path, wanted: Callable[[Row], bool]) -> None:
    if path.exists():
        draft = path.with_suffix(".purging")
        draft.touch(path.stat().st_mode)
        with draft.open("wb") as file:
            file.writelines(msgspec.json.encode(row) + b"\n" for row in _rows(path) if wanted(row))
        draft.replace(path)
