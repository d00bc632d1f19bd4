"""From a file's bytes to its text or members, within the limits."""

import gzip
import io
import json
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import IO

from annotations.errors import InputError, quoted
from calibrate.files import limits
from calibrate.files.records import Place

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

Archive = zipfile.ZipFile
_DAMAGE = (zipfile.BadZipFile, zlib.error, ZstdError, EOFError, OSError, ValueError, RuntimeError, OverflowError)


def size(name: str, stream: IO[bytes]) -> int:
    found = stream.seek(0, io.SEEK_END)
    stream.seek(0)
    check_size(name, found)
    return found


def check_size(name: str, found: int) -> None:
    if found > limits.FILE:
        raise InputError(f"{name} is larger than {limits.spelled(limits.FILE)}, which is the limit. Split it.")


def too_packed(name: str, limit: int) -> InputError:
    return InputError(f"{name} unpacks to more than {limits.spelled(limit)}, the limit for it. Unpack or split it.")


def damaged(name: str, kind: str) -> InputError:
    return InputError(f"{name} is damaged, cut short or not {kind}. Save or download it again, without a password.")


@contextmanager
def gunzipped(name: str, stream: IO[bytes]) -> Iterator[IO[bytes]]:
    """Unpacks it all first, so that a damaged or oversized file is refused before any row is stored."""
    limit = limits.unpacked(size(name, stream))
    with TemporaryFile() as plain, gzip.GzipFile(fileobj=stream, mode="rb") as packed:
        while True:
            try:
                piece = packed.read(limits.MB)
            except _DAMAGE:
                raise damaged(name, "a gzip file") from None
            if not piece:
                break
            plain.write(piece)
            if plain.tell() > limit:
                raise too_packed(name, limit)
        plain.seek(0)
        yield plain


def archive(name: str, stream: IO[bytes], kind: str, limit: int = limits.UNPACKED) -> Archive:
    limit = min(limit, limits.unpacked(size(name, stream)))
    try:
        opened = zipfile.ZipFile(stream)
    except _DAMAGE:
        raise damaged(name, kind) from None
    if sum(member.file_size for member in opened.infolist()) > limit:
        raise too_packed(name, limit)
    return opened


def pieces(name: str, opened: Archive, member: str) -> Iterator[bytes]:
    """Never more than the size that the archive declares; a member that holds more fails its checksum."""
    try:
        if opened.getinfo(member).compress_type in (zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
            raise ValueError  # zipfile unpacks these without a bound, and no tool that we read writes them.
        with opened.open(member) as inside:
            yield from iter(lambda: inside.read(limits.MB), b"")
    except _DAMAGE:
        raise damaged(name, "a ZIP archive") from None


@contextmanager
def decoded(name: str, stream: IO[bytes], encoding: str) -> Iterator[IO[str]]:
    chosen = encoding or json.detect_encoding(stream.read(4))
    stream.seek(0)
    try:
        text = io.TextIOWrapper(stream, encoding=chosen, newline="")
    except (LookupError, ValueError):
        raise InputError(f"{quoted(encoding)} is not an encoding. Use one such as utf-8 or cp1252.") from None
    text._CHUNK_SIZE = 2**16  # type: ignore[attr-defined]  # The default, 8 KB, is only a few rows.
    try:
        yield text
    except UnicodeError:
        raise InputError(
            f"{name} is not {chosen.removesuffix('-sig').upper()} text. Name its encoding (--encoding cp1252 for "
            'Excel in Western Europe and the Americas), or save it as "CSV UTF-8".'
        ) from None


def lines(name: str, text: IO[str]) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: text.readline(limits.ROW + 1), ""), 1):
        if len(line) > limits.ROW:
            raise too_long(Place(name, number))
        yield line.removeprefix("\N{BYTE ORDER MARK}") if number == 1 else line


def too_long(place: Place) -> InputError:
    return place.error(None, f"a row may hold {limits.spelled(limits.ROW)}, and this one holds more. Shorten it.")


@contextmanager
def native_reader(name: str, kind: str) -> Iterator[None]:
    """The readers written in Rust report damage with errors of many kinds, and sometimes with a panic."""
    try:
        yield
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException:
        raise damaged(name, kind) from None
