"""From paths and uploads to records, through the reader for each file's format."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

from annotations.errors import InputError
from calibrate.files import native, tables
from calibrate.files.records import Record


class Source(NamedTuple):
    name: str
    open: Callable[[], BinaryIO]


def _json_lines(name: str, stream: BinaryIO) -> Iterator[Record]:
    return native.read(tables.json_lines(name, stream), textual=False)


def _delimited(name: str, stream: BinaryIO) -> Iterator[Record]:
    return native.read(tables.delimited(name, stream, native.is_field), textual=True)


READERS = {".jsonl": _json_lines, ".ndjson": _json_lines, ".csv": _delimited, ".tsv": _delimited}


def from_paths(paths: Iterable[Path]) -> list[Source]:
    """Each file, and the readable files inside each folder."""
    files = []
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist. Check the path.")
        if not path.is_dir():
            files.append(path)
        elif inside := sorted(f for f in path.glob("[!.]*") if f.is_file() and f.suffix.lower() in READERS):
            files += inside
        else:
            raise InputError(f"{path} holds no file that ends in {', '.join(READERS)}.")
    return [Source(str(file), partial(_open, file)) for file in files]


def _open(path: Path) -> BinaryIO:
    try:
        return path.open("rb")
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None


def read(sources: Iterable[Source]) -> Iterator[Record]:
    for source in sources:
        reader = READERS.get(Path(source.name).suffix.lower())
        if reader is None:
            raise InputError(f"{source.name} is not in a format that Calibrate reads. Use {', '.join(READERS)}.")
        with source.open() as stream:
            yield from reader(source.name, stream)
