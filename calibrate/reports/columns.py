"""Reading rows as arrays, and keeping those of a large project, which change far less often than its labels."""

import sys
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from io import BytesIO
from typing import Any

import numpy as np
from django.core.cache import cache
from django.db.models import Count, Max, QuerySet

from annotations import db
from calibrate.reports import snapshots

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

Columns = dict[str, np.ndarray]


def read(rows: QuerySet[Any], kinds: Mapping[str, Callable[[Any], float]]) -> Columns:
    """Each field as `int` or `float`, where null is NaN, or as the whole numbers that a function codes it by."""

    def arrays(chunk: list[tuple[Any, ...]]) -> Iterator[np.ndarray]:
        for kind, values in zip(kinds.values(), zip(*chunk, strict=True), strict=True):
            yield np.array(values, kind) if isinstance(kind, type) else np.fromiter(map(kind, values), int, len(values))

    parts = [[np.empty(0, float if kind is float else int) for kind in kinds.values()]]
    parts += (list(arrays(chunk)) for chunk in db.chunks(rows.values_list(*kinds).iterator()))
    return dict(zip(kinds, map(np.concatenate, zip(*parts, strict=True)), strict=True))


def kept(name: object, rows: QuerySet[Any], build: Callable[[], Columns]) -> Columns:
    """What `build` makes of `rows`, which may be added or deleted but never rewritten.

    Ids are never used twice, so the rows' count and greatest id tell whether they are still the same ones.
    """
    now = partial(rows.aggregate, count=Count("*"), last=Max("pk"))
    state, key = now(), snapshots.cache_key("columns", name)
    earlier, body = cache.get(key) or (None, b"")
    if earlier == state:
        return dict(np.load(BytesIO(zstd.decompress(body))))
    columns, file = build(), BytesIO()
    if now() == state:
        np.savez(file, allow_pickle=False, **columns)
        cache.set(key, (state, zstd.compress(file.getbuffer(), 1)), snapshots.KEEP)
    return columns
