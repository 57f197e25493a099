"""Reading users' text files, and writing outputs so that an interruption loses nothing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edge.errors import InputError

MB = 2**20


def read_text(path: Path, limit_mb: int = 16) -> str:
    """Return the UTF-8 text of a user's file, without its byte-order mark."""
    try:
        if path.stat().st_size > limit_mb * MB:
            raise InputError(f"{path}: larger than the limit of {limit_mb} MB for this kind of file.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text (byte {error.start}). Save it as UTF-8.") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which takes `path`'s place only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{os.getpid()}-{path.name}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
