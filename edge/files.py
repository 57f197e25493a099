"""Reading users' text files, and writing outputs so that an interruption loses nothing."""

import os
import re
import shutil
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from edge.errors import InputError

MB = 2**20
LONGEST_NAME = 255  # bytes, on every common file system
_UNFINISHED = ".spotwing-unfinished-"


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


def natural_order(path: Path) -> list[str]:
    """A sort key that puts frame 9 before frame 10."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), part.casefold()) for part in path.parts] + [path.name]


def find_files(folder: Path, recursive: bool = True) -> list[Path]:
    """Return a folder's files in natural order, without hidden ones or the `__MACOSX` that a Mac adds to a zip."""
    found: list[Path] = []
    visited = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        real = Path(parent).resolve()
        if real in visited:  # a link that loops
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if recursive and not name.startswith((".", "__MACOSX")))
        found += [Path(parent, name) for name in files if not name.startswith(".")]
    return sorted(found, key=natural_order)


def shortened(stem: str, spare: int) -> str:
    """Return a stem that leaves `spare` bytes of a file name free. One that is cut ends in a checksum."""
    encoded, room = os.fsencode(stem), LONGEST_NAME - spare
    return stem if len(encoded) <= room else f"{encoded[: room - 9].decode(errors='ignore')}-{zlib.crc32(encoded):08x}"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which takes `path`'s place only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(shortened(f".{os.getpid()}-{path.stem}", len(os.fsencode(path.suffix))) + path.suffix)
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def staging(out: Path, patterns: Sequence[str], kind: str) -> Iterator[Path]:
    """Yield a hidden folder whose contents appear in `out` once all are written. Earlier files are never replaced."""
    if taken := next((path for pattern in patterns for path in out.glob(pattern)), None):
        raise InputError(
            f"{taken}: is from an earlier {kind}. Name a new folder with --out, or delete the old {kind}s."
        )
    parent = out if out.exists() else out.absolute().parent
    for left in parent.glob(f"{_UNFINISHED}*"):
        if not _is_running(left.name.removeprefix(_UNFINISHED)):
            shutil.rmtree(left, ignore_errors=True)
    scratch = parent / f"{_UNFINISHED}{os.getpid()}"
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(parents=True)
    try:
        yield scratch
        if not out.exists():
            scratch.rename(out)
            return
        # A Shapefile is several files, and programs take it to be there once its .shp is.
        for path in sorted(scratch.iterdir(), key=lambda path: path.suffix == ".shp"):
            path.rename(out / path.name)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _is_running(process: str) -> bool:
    """Windows would end the process that is asked about, so there every one is taken to run."""
    try:
        if os.name == "posix":
            os.kill(int(process), 0)
    except (OSError, ValueError, OverflowError) as error:
        return not isinstance(error, ProcessLookupError)
    return True


def cache_folder(name: str) -> Path:
    """Return a folder of the user's for what can be made again."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "spotwing" / name
