"""A folder that a camera writes photos into. Linux says when a file is finished, so none is read half-written."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import numpy as np
from inotify_simple import INotify, flags
from numpy.typing import NDArray

from edge.camera.live import CameraError, CapturedFrame
from edge.camera.photos import is_photo, read_photo
from edge.errors import InputError

WATCHED = flags.CLOSE_WRITE | flags.MOVED_TO | flags.CREATE | flags.MOVE_SELF
POLL_MS = 200


@contextmanager
def watched_folder(folder: Path) -> Iterator[Iterator[CapturedFrame | None]]:
    """Photos that were there before are never frames: nobody knows where the vehicle was."""
    folders: dict[int, Path] = {}

    def watch(path: Path) -> None:
        with suppress(OSError):  # it has gone again already
            folders[events.add_watch(path, WATCHED)] = path

    def shots() -> Iterator[CapturedFrame | None]:
        while True:
            yield None
            for event in events.read(POLL_MS):
                if event.wd == root and event.mask & (flags.MOVE_SELF | flags.IGNORED):
                    raise CameraError("the folder was removed.")
                path = folders.get(event.wd, folder) / event.name
                if event.mask & flags.ISDIR:  # cameras start a new one every thousand photos, or every day
                    watch(path)
                elif event.mask & (flags.CLOSE_WRITE | flags.MOVED_TO) and is_photo(path):
                    yield CapturedFrame(time.monotonic(), partial(_read, path, _version(path)))

    with INotify() as events:
        try:
            root = events.add_watch(folder, WATCHED)
        except OSError as error:
            raise CameraError(f"{error.strerror}. Check camera.source.") from None
        for parent, _, _ in os.walk(folder):
            watch(Path(parent))
        yield shots()


def _version(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


def _read(path: Path, version: tuple[int, int] | None) -> NDArray[np.uint8]:
    rgb = read_photo(path)
    if _version(path) != version:  # its pixels would get the time of the photo before
        raise InputError(f"{path}: changed while it was read. Have the camera give each photo a name of its own.")
    return rgb
