"""Importing, and undoing an import."""

import json
from collections.abc import Iterable
from dataclasses import fields
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import IO, Any

from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import File, Form, Router, Schema, Status, UploadedFile

from annotations.errors import InputError
from calibrate.api import auth
from calibrate.api.schemas import Strict
from calibrate.files import history, json_rows, mapping, native, outcome, pairing, preview, sources, uploads
from calibrate.files.records import Place, Record
from calibrate.files.tables import Source

router = Router(tags=["Data"])


class _Options(Schema):
    batch: str = ""
    scale: str = ""
    labels_random: bool = False
    map: list[str] = []
    pairs: bool = False


class FileOptions(_Options):
    encoding: str = ""
    sheet: str = ""


class Rows(_Options, Strict):
    items: list[dict[str, Any]] = []
    verdicts: list[dict[str, Any]] = []
    labels: list[dict[str, Any]] = []


class PastImport(Schema):
    when: datetime
    report: outcome.Report


class ImportJob(Schema):
    id: int
    state: str
    progress: str
    result: outcome.Report | None
    error: str


def _options(given: _Options) -> outcome.Options:
    return outcome.Options(**given.model_dump(include={field.name for field in fields(outcome.Options)}))


def _sources(files: list[UploadedFile]) -> list[Source]:
    return [Source(file.name or "", partial(_open, file)) for file in files]


def _open(file: Any) -> IO[bytes]:
    """A large upload is opened by its path, since reading through its wrapper is slow."""
    return Path(file.temporary_file_path()).open("rb") if hasattr(file, "temporary_file_path") else file.file


def _run(request: HttpRequest, slug: str, records: Iterable[Record], options: _Options) -> outcome.Report:
    from calibrate.files import importer  # NumPy stays out of start-up.

    return importer.run(auth.led_project(request, slug), records, _options(options), user=auth.token_of(request).user)


@router.post("/projects/{project}/import", response=outcome.Report)
def import_files(
    request: HttpRequest, project: str, files: File[list[UploadedFile]], options: Form[FileOptions]
) -> outcome.Report:
    """Files, as for `calibrate import`. All or nothing, and safe to repeat."""
    saved = sources.remembered(auth.led_project(request, project).slug)
    return _run(request, project, sources.read(_sources(files), _options(options), saved), options)


@router.post("/projects/{project}/import/preview", response=list[preview.Preview])
def preview_files(
    request: HttpRequest, project: str, files: File[list[UploadedFile]], options: Form[FileOptions]
) -> list[preview.Preview]:
    """How the files would be read. Nothing is stored."""
    saved = sources.remembered(auth.led_project(request, project).slug)
    return preview.of(_sources(files), _options(options), saved)


@router.post("/projects/{project}/import/jobs", response={202: ImportJob})
def import_in_background(
    request: HttpRequest, project: str, files: File[list[UploadedFile]], options: Form[FileOptions]
) -> Any:
    """For large files. Ask for the job until its state is done or failed."""
    led = auth.led_project(request, project)
    for entry in options.map:
        mapping.parse(entry)
    return Status(202, uploads.start(led, uploads.store(led, files), _options(options), auth.token_of(request).user))


@router.get("/projects/{project}/import/jobs/{int:job}", response=ImportJob)
def import_job(request: HttpRequest, project: str, job: int) -> Any:
    """Its state and progress and, once an import is done, the report."""
    return get_object_or_404(history.jobs_of(auth.led_project(request, project)), pk=job)


@router.post("/projects/{project}/records", response=outcome.Report)
def import_rows(request: HttpRequest, project: str, body: Rows) -> outcome.Report:
    """The same import, from rows in the request's body."""
    auth.led_project(request, project)
    lists = {"items": body.items, "verdicts": body.verdicts, "labels": body.labels}
    if not any(lists.values()):
        raise InputError('Send rows, as in {"items": [{"id": "1", "prompt": "...", "response": "..."}]}.')
    rows = (
        (place := Place(name, number), json_rows.parse(place, json.dumps(row)))
        for name, given in lists.items()
        for number, row in enumerate(given, 1)
    )
    records = native.read(rows, textual=False, entries=[mapping.parse(entry) for entry in body.map])
    return _run(request, project, pairing.expand(records) if body.pairs else records, body)


@router.get("/projects/{project}/imports", response=list[PastImport])
def past_imports(request: HttpRequest, project: str) -> list[dict[str, Any]]:
    """The latest 50, newest first."""
    return [past._asdict() for past in history.recent(auth.led_project(request, project))]


@router.delete("/projects/{project}/imports/{int:number}", response={202: ImportJob})
def undo_import(request: HttpRequest, project: str, number: int, discard: bool = False) -> Any:
    """Removes what the import added, in a job that `/import/jobs` reports on.

    Refused once one of its items has a new label. Paid verdicts and annotators' notes on them go only with `discard`.
    """
    led, user = auth.led_project(request, project), auth.token_of(request).user
    return Status(202, history.start_undoing(led, number, user, discard=discard))
