"""Items' texts that have been copied word for word into a project's guidelines, criteria or judges' prompts."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
from django.db.models import QuerySet

from annotations import db
from annotations.erasing import ERASED
from annotations.models import Content, Criterion, Project, Rubric
from annotations.texts import Texts, turns
from calibrate.models.gold import GoldSet
from judges.models import Version

SHORTEST = 30
"""Anything shorter may be in the wording by chance."""
_PROSE = {"guidelines", "question", "levels", "template", "steps", "description", "reason"}


class Wording(NamedTuple):
    title: str
    row: QuerySet[Any]
    fields: dict[str, Any]


def _wordings(project: Project) -> Iterator[Wording]:
    kinds: list[tuple[str, QuerySet[Any], str, list[str]]] = [
        ("the guidelines", Project.objects.filter(pk=project.pk), "name", ["guidelines"]),
        ("the criterion {}", Criterion.stored.filter(project=project), "name", ["question", "levels"]),
        ("version {} of the rubric", Rubric.objects.filter(project=project), "number", ["guidelines", "criteria"]),
        ("the prompt of {}", Version.objects.filter(judge__project=project), "judge__name", ["pinned"]),
        ("the card of {}", GoldSet.objects.filter(project=project).exclude(card=""), "name", ["card", "reason"]),
    ]
    for title, rows, name, fields in kinds:
        for row in rows.values("pk", name, *fields):
            yield Wording(title.format(row.pop(name)), rows.filter(pk=row.pop("pk")), row)


def _edited(value: Any, edit: Callable[[str], str], key: str = "") -> Any:
    """The value with its prose edited. Names and a scale's values are left alone."""
    if isinstance(value, dict):
        return {name: _edited(inner, edit, key if key in _PROSE else name) for name, inner in value.items()}
    if isinstance(value, list):
        return [_edited(inner, edit, key) for inner in value]
    if key == "card":
        return msgspec.json.encode(_edited(msgspec.json.decode(value), edit)).decode()
    return edit(value) if isinstance(value, str) and key in _PROSE else value


def _own(texts: Texts) -> Iterator[str]:
    """Not the system prompt or retrieved passages: guidelines cite the same policies without quoting any item."""
    for text in (texts.prompt, *texts.responses, texts.reference):
        if isinstance(text, str):
            yield text
        else:
            spoken = (turn for turn in turns(text) if turn.role not in ("system", "developer"))
            yield from (part.text for turn in spoken for part in turn.parts)


def _lines(text: str) -> str:
    return text.replace("\r\n", "\n")


def find(project: Project, item_ids: Sequence[int]) -> list[str]:
    """Those of the items' texts that are quoted and that no other item has, the longest first."""
    prose: set[str] = set()

    def collect(text: str) -> str:
        prose.add(_lines(text))
        return text

    for wording in _wordings(project):
        _edited(wording.fields, collect)
    openings = {text[at : at + SHORTEST] for text in prose for at in range(len(text) - SHORTEST + 1)}
    quoted = set()
    for chunk in db.chunks(item_ids if openings else ()):
        for body in Content.objects.filter(item__in=chunk).values_list("body", flat=True):
            for own in map(str.strip, _own(Texts.load(body))):
                if _lines(own[: 2 * SHORTEST])[:SHORTEST] in openings and any(_lines(own) in text for text in prose):
                    quoted.add(own)
    going, contents = set(item_ids), Content.objects.filter(item__batch__project=project)

    def is_shared(own: str) -> bool:
        alike = contents.filter(body__contains=msgspec.json.encode(own[:200]).decode()[1:-1])
        others = (body for item, body in alike.values_list("item", "body").iterator() if item not in going)
        return any(own in map(str.strip, _own(Texts.load(body))) for body in others)

    return sorted((_lines(own) for own in quoted if not is_shared(own)), key=len, reverse=True)


def _without(value: Any, quotes: Sequence[str]) -> Any:
    def cut(text: str) -> str:
        for quote in quotes:
            text = _lines(text).replace(quote, ERASED) if quote in _lines(text) else text
        return text

    return _edited(value, cut)


def holds(value: dict[str, Any], quotes: Sequence[str]) -> bool:
    return bool(quotes) and _without(value, quotes) != _without(value, ())


def holders(project: Project, quotes: Sequence[str]) -> list[str]:
    return [wording.title for wording in _wordings(project) if holds(wording.fields, quotes)]


def erase(project: Project, quotes: Sequence[str]) -> list[str]:
    """Returns what held them."""
    with db.locked(project.pk):
        changed = [wording for wording in _wordings(project) if holds(wording.fields, quotes)]
        for wording in changed:
            wording.row.update(**_without(wording.fields, quotes))
    return [wording.title for wording in changed]
