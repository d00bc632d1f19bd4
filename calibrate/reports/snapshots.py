"""Reports kept until their project changes. A large project shows the last one while a worker builds anew."""

import functools
import hashlib
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from typing import Any, Generic, Literal, NamedTuple, TypeVar, get_type_hints

import msgspec
from django.core.cache import cache
from django.db.models import Sum
from django.utils.module_loading import import_string

from annotations.models import Project
from calibrate import jobs
from calibrate.models.jobs import Job

T = TypeVar("T")

INLINE_ITEMS = 25_000
KEEP = 7 * 24 * 3600
_release = functools.cache(lambda: version("calibrate-judges"))


class Snapshot(NamedTuple, Generic[T]):
    report: T | None
    stale: bool


def is_large(project: Project) -> bool:
    return (project.batches.aggregate(items=Sum("size"))["items"] or 0) > INLINE_ITEMS


def cache_key(*parts: object) -> str:
    """It differs between releases, whose figures may have the same names and other meanings."""
    return hashlib.sha256(msgspec.json.encode([_release(), *parts], order="sorted")).hexdigest()


def get(
    build: Callable[..., T], project: Project, *, wait: bool | Literal["never"] = False, **arguments: Any
) -> Snapshot[T]:
    """`build(project, **arguments)`, whose return annotation msgspec must be able to decode.

    It is built at once if the project is small, or if the caller will `wait`.
    """
    path = jobs.path_of(build)
    key = cache_key(project.pk, project.seed, path, arguments)
    revision, body = cache.get(key) or (None, b"")
    kept = None
    with suppress(msgspec.DecodeError):  # Nothing is kept, or other code wrote it.
        kept = msgspec.json.decode(body, type=get_type_hints(build)["return"])
    if kept is not None and revision == project.revision:
        return Snapshot(kept, False)
    if wait != "never" and (wait or not is_large(project)):
        return Snapshot(_store(key, build, project, arguments), False)
    jobs.start(project, rebuild, key=key, build=path, arguments=arguments)
    return Snapshot(kept, True)


def _store(key: str, build: Callable[..., T], project: Project, arguments: dict[str, Any]) -> T:
    report = build(project, **arguments)
    cache.set(key, (project.revision, msgspec.json.encode(report)), KEEP)
    return report


def rebuild(job: Job) -> None:
    _store(job.key, import_string(job.arguments["build"]), job.project, job.arguments["arguments"])
