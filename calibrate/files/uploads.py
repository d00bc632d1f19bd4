"""Uploaded files wait in the database, through their preview, until a worker has imported them."""

import io
import uuid
from collections.abc import Iterable
from dataclasses import asdict
from functools import partial
from typing import IO, Any

from django.core.files.uploadedfile import UploadedFile
from django.db.models.functions import Length

from annotations.errors import InputError
from annotations.models import Project, User
from calibrate import jobs
from calibrate.files import sources, streams
from calibrate.files.outcome import Options
from calibrate.files.tables import Source
from calibrate.models.jobs import Job
from calibrate.models.uploads import UploadPart

_PART = 4 * 2**20
GONE = "These files are no longer here: they were imported, or erased after a week or by a purge. Choose them again."


def store(project: Project, files: Iterable[UploadedFile]) -> str:
    """Returns the upload's id."""
    upload = uuid.uuid4()
    for file in (files := list(files)):
        streams.check_size(file.name or "", file.size or 0)
    for number, file in enumerate(files):
        # An empty file still leaves one part, so that the import can say that it is empty.
        for data in iter(partial(file.read, _PART), b"") if file.size else [b""]:
            UploadPart.objects.create(project=project, upload=upload, file=number, name=file.name or "", data=data)
    return str(upload)


class _Parts(io.RawIOBase):
    """A file's parts as one seekable stream, so that a preview fetches only those that it reads."""

    def __init__(self, pks: list[int], size: int) -> None:
        self.pks, self.size, self.position = pks, size, 0
        self.held: tuple[int, bytes] = (-1, b"")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        if (position := offset + (0, self.position, self.size)[whence]) < 0:
            raise OSError("negative seek position")
        self.position = position
        return position

    def readinto(self, buffer: Any) -> int:
        if self.position >= self.size:
            return 0
        number, start = divmod(self.position, _PART)
        if self.held[0] != number:
            if (part := UploadPart.objects.filter(pk=self.pks[number]).first()) is None:
                raise InputError(GONE)
            self.held = (number, bytes(part.data))
        piece = self.held[1][start : start + len(buffer)]
        buffer[: len(piece)] = piece
        self.position += len(piece)
        return len(piece)


def _open(parts: list[tuple[int, int]]) -> IO[bytes]:
    return io.BufferedReader(_Parts([pk for pk, _ in parts], sum(size for _, size in parts)), 2**16)


def stored(project: Project, upload: str) -> list[Source]:
    files: dict[tuple[int, str], list[tuple[int, int]]] = {}
    parts = UploadPart.objects.filter(project=project, upload=upload).order_by("pk")
    for file, name, pk, size in parts.annotate(size=Length("data")).values_list("file", "name", "pk", "size"):
        files.setdefault((file, name), []).append((pk, size))
    if not files:
        raise InputError(GONE)
    return [Source(name, partial(_open, parts)) for (_, name), parts in files.items()]


def start(
    project: Project,
    upload: str,
    options: Options,
    user: User,
    chosen: sources.Saved | None = None,
    *,
    asked: bool = False,
) -> Job:
    """`chosen` holds the mappings that the lead has just set, which override those remembered.

    The page fills in remembered names. Leaving one there is a choice only once the lead has been `asked` about it.
    """
    arguments: dict[str, Any] = {"options": asdict(options), "chosen": chosen or {}, "asked": asked}
    return jobs.start(project, import_upload, key=upload, user=user.pk, **arguments)


def import_upload(job: Job) -> dict[str, Any]:
    """After a refusal the files stay, so that the lead can change the mapping without sending them again."""
    from calibrate.files import importer  # NumPy stays out of start-up.

    options, user = Options(**job.arguments["options"]), User.objects.filter(pk=job.arguments["user"]).first()
    saved, chosen = sources.remembered(job.project.slug), job.arguments["chosen"]
    stated = {entry for entries in chosen.values() for entry in entries}
    if not job.arguments.get("asked"):
        offered = {_whose(entry) for signature in chosen for entry in saved.get(signature, ())}
        stated = {entry for entry in stated if _whose(entry) not in offered}
    records = sources.read(stored(job.project, job.key), options, saved | chosen, stated)
    report = importer.run(job.project, records, options, partial(jobs.tell, job), user=user)
    discard(job.project, job.key)
    return asdict(report)


def _whose(entry: str) -> str:
    return entry.partition("=")[0]


def discard(project: Project, upload: str) -> None:
    UploadPart.objects.filter(project=project, upload=upload).delete()


def forget(project: Project) -> None:
    """Erases the files that wait, since they can hold a purged item's texts."""
    UploadPart.objects.filter(project=project).delete()
