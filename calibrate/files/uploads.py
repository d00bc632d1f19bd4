"""Uploaded files wait in the database until a worker imports them."""

import uuid
from collections.abc import Iterable
from dataclasses import asdict
from functools import partial
from tempfile import TemporaryFile
from typing import Any, BinaryIO, cast

from django.core.files.uploadedfile import UploadedFile

from annotations.errors import InputError
from annotations.models import Project
from calibrate import jobs
from calibrate.files import sources
from calibrate.files.outcome import Options
from calibrate.models.jobs import Job
from calibrate.models.uploads import UploadPart

_PART = 4 * 2**20


def submit(project: Project, files: Iterable[UploadedFile], options: Options) -> Job:
    upload = uuid.uuid4()
    for number, file in enumerate(files):
        # An empty file still leaves one part, so that the import can say that it is empty.
        for data in file.chunks(_PART) if file.size else [b""]:
            UploadPart.objects.create(project=project, upload=upload, file=number, name=file.name or "", data=data)
    return jobs.start(project, import_upload, key=str(upload), **asdict(options))


def import_upload(job: Job) -> dict[str, Any]:
    from calibrate.files import importer  # NumPy stays out of start-up.

    parts = UploadPart.objects.filter(upload=job.key)
    files = parts.values_list("file", "name").order_by("file").distinct()
    records = sources.read(sources.Source(name, partial(_joined, job.key, file)) for file, name in list(files))
    try:
        report = importer.run(job.project, records, Options(**job.arguments), partial(jobs.tell, job))
    except InputError:
        parts.delete()
        raise
    parts.delete()
    return asdict(report)


def _joined(upload: str, file: int) -> BinaryIO:
    joined = TemporaryFile()  # noqa: SIM115
    for pk in UploadPart.objects.filter(upload=upload, file=file).order_by("pk").values_list("pk", flat=True):
        joined.write(UploadPart.objects.get(pk=pk).data)
    joined.seek(0)
    return cast(BinaryIO, joined)


def forget(project: Project) -> None:
    """Erases what uploads can hold of an item's texts: the files that wait, and errors, which may quote a cell."""
    UploadPart.objects.filter(project=project).delete()
    failed = Job.objects.filter(project=project, handler=jobs.path_of(import_upload)).exclude(error="")
    failed.update(error="The cause was erased by a purge. Upload the files again to see it.")
