"""Importing."""

from collections.abc import Iterable
from functools import partial
from typing import Any, BinaryIO, cast

from django.http import HttpRequest
from ninja import File, Form, Router, Schema, UploadedFile

from annotations.models import Project
from calibrate.api import auth
from calibrate.files import native, outcome, sources
from calibrate.files.records import Place, Record

router = Router(tags=["Data"])


class Options(Schema):
    batch: str = ""
    scale: str = ""
    labels_random: bool = False


class Rows(Options):
    items: list[dict[str, Any]] = []
    verdicts: list[dict[str, Any]] = []
    labels: list[dict[str, Any]] = []


def _run(project: Project, records: Iterable[Record], options: Options) -> outcome.Report:
    from calibrate.files import importer  # NumPy stays out of start-up.

    return importer.run(project, records, outcome.Options(options.batch, options.scale, options.labels_random))


@router.post("/projects/{project}/import", response=outcome.Report)
def import_files(
    request: HttpRequest, project: str, files: File[list[UploadedFile]], options: Form[Options]
) -> outcome.Report:
    """Files, as for `calibrate import`. All or nothing, and safe to repeat."""
    opened = (sources.Source(file.name or "", partial(cast, BinaryIO, file.file)) for file in files)
    return _run(auth.led_project(request, project), sources.read(opened), options)


@router.post("/projects/{project}/records", response=outcome.Report)
def import_rows(request: HttpRequest, project: str, body: Rows) -> outcome.Report:
    """The same import, from rows in the request's body."""
    lists = {"items": body.items, "verdicts": body.verdicts, "labels": body.labels}
    rows = ((Place(name, number), row) for name, given in lists.items() for number, row in enumerate(given, 1))
    return _run(auth.led_project(request, project), native.read(rows, textual=False), body)
