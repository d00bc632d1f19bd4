"""Defining a judge from a draft or a file, with the criteria that it brings. Only a file can describe an endpoint."""

import tomllib
from hashlib import blake2b
from pathlib import Path
from typing import Any

import msgspec

from annotations import activity, db
from annotations.criteria import parse_scale
from annotations.errors import InputError, quoted
from annotations.models import Criterion, Project, User
from annotations.scales import PAIR
from calibrate import criteria
from judges import endpoints, late_prices, versions
from judges.models import Version
from judges.specs import BASELINES
from judges.versions import Draft

MAX_FILE_BYTES = 2**20
_WORDING = ("criterion", "scale", "question", "levels", "steps")


class _Place(msgspec.Struct):
    provider: str
    base_url: str = ""
    api_key_env: str = ""
    region: str = ""
    cloud_project: str = ""
    api_version: str = ""
    concurrency: int = 8
    timeout: float = 120


def define(project: Project, draft: Draft, user: User | None = None) -> tuple[Version, bool]:
    """All or nothing. Returns the version, and whether it is new."""
    with db.locked(project.pk) as project:
        _declare(project, draft, user)
        version, new = versions.save(project, draft)
        if new:
            activity.record(project, user, f"Defined the judge {version.judge.name}.")
    late_prices.apply(version)
    return version, new


def _declare(project: Project, draft: Draft, actor: Any) -> None:
    """A criterion that comes with a scale is added to the project, for annotators too, unless the project has it."""
    existing = {criterion.name.casefold(): criterion for criterion in Criterion.objects.filter(project=project)}
    for wording in draft.criteria:
        name = wording.name.strip()
        criterion = existing.pop(name.casefold(), None)
        if not wording.scale:
            continue
        scale = PAIR if wording.scale.strip().lower() == "pair" else parse_scale(wording.scale)
        if criterion is None or criteria.is_placeholder(criterion):
            declared = criteria.Declaration(name, scale, wording.question.strip(), wording.levels)
            criteria.save(project, criterion or Criterion(), declared, actor)
        elif criterion.scale != scale:
            raise InputError(
                f"The project rates {quoted(name)} on the scale {criterion.scale}, not {scale}. Leave the scale out, "
                "or give this criterion another name."
            )
    for criterion in existing.values() if any(wording.scale for wording in draft.criteria) else ():
        if criteria.is_placeholder(criterion):
            criteria.delete(criterion, actor)


def read(project: Project, path: Path) -> Draft:
    """The file's draft. The endpoint that it describes is defined, for this project alone."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError("This is over 1 MB, too large to be a judge's definition.")
        given = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        if "api_key" in given:
            raise InputError("Keep the key out of the file. Put it in an environment variable, named by api_key_env.")
        place = {key: given.pop(key) for key in endpoints.SETTINGS if key in given}
        _gather_wording(given)
        draft = versions.draft_from(given)
        if draft.endpoint and place:
            raise InputError(f"Give either an endpoint's name or its settings, such as {next(iter(place))}; not both.")
        if not draft.endpoint and draft.mode not in BASELINES:
            draft.endpoint = _endpoint(project, place)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f'{path} is not TOML: {error}. Write each setting as key = "value".') from None
    except (InputError, msgspec.ValidationError) as error:
        raise InputError(f"{path}: {str(error).replace('$.', '')}") from None
    return draft


def _gather_wording(given: dict[str, Any]) -> None:
    """A judge of one criterion can word it at the top of the file."""
    if wording := {"name" if key == "criterion" else key: given.pop(key) for key in _WORDING if key in given}:
        if "criteria" in given:
            raise InputError(f"With [[criteria]] tables, {', '.join(_WORDING[1:])} belong inside each table.")
        given["criteria"] = [wording]


def _endpoint(project: Project, given: dict[str, Any]) -> str:
    if "provider" not in given:
        raise InputError('Name a provider, such as provider = "openai", or one of the project\'s endpoints.')
    settings = msgspec.structs.asdict(msgspec.convert(given, _Place, strict=False))
    address = [project.pk, *(settings[key].strip().rstrip("/").lower() for key in endpoints.ADDRESS)]
    provider = "".join(filter(str.isalnum, settings["provider"].lower()))[:20] or "endpoint"
    name = f"{provider}-{blake2b(msgspec.json.encode(address), digest_size=5).hexdigest()}"
    return endpoints.define(name, [project], **settings).name
