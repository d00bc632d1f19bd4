"""Writing a file so that a failure leaves the one before it whole."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from annotations.errors import InputError


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    try:
        if path.exists() and not path.is_file():  # A pipe or a device is written to, never replaced.
            with path.open("wb") as file:
                yield file
            return
        target = path.resolve()
        draft = target.with_name(f".calibrate-{secrets.token_hex(6)}.part")
        if target.exists():
            mode &= target.stat().st_mode
        try:
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None
