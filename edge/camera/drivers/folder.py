"""A folder that a camera writes photos into. Linux says when a file is finished, so none is read half-written."""

import ctypes
import os
import select
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edge.camera.live import CameraError, CapturedFrame
from edge.camera.photos import is_photo, read_photo
from edge.errors import InputError

# From sys/inotify.h.
CLOSED, MOVED_IN, CREATED, FOLDER_MOVED, WATCH_ENDED, IS_FOLDER = 0x8, 0x80, 0x100, 0x800, 0x8000, 0x40000000
EVENT = struct.Struct("iIII")
POLL_S = 0.2


@contextmanager
def watched_folder(folder: Path) -> Iterator[Iterator[CapturedFrame | None]]:
    """Photos that were there before are never frames: nobody knows where the vehicle was."""
    libc = ctypes.CDLL(None, use_errno=True)
    events = libc.inotify_init1(os.O_CLOEXEC)
    if events < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))

    def watch(path: Path) -> int:
        return libc.inotify_add_watch(events, os.fsencode(path), CLOSED | MOVED_IN | CREATED | FOLDER_MOVED)

    def shots() -> Iterator[CapturedFrame | None]:
        while True:
            yield None
            for number, flags, name in _events(events):
                if number == root and flags & (FOLDER_MOVED | WATCH_ENDED):
                    raise CameraError("the folder was removed.")
                path = folders.get(number, folder) / name
                if flags & IS_FOLDER:  # cameras start a new one every thousand photos, or every day
                    folders[watch(path)] = path
                elif flags & (CLOSED | MOVED_IN) and is_photo(path):
                    yield CapturedFrame(time.monotonic(), partial(_read, path, _version(path)))

    try:
        if (root := watch(folder)) < 0:
            raise CameraError(f"{os.strerror(ctypes.get_errno())}. Check camera.source.")
        folders = {watch(Path(parent)): Path(parent) for parent, _, _ in os.walk(folder)}
        yield shots()
    finally:
        os.close(events)


def _events(descriptor: int) -> Iterator[tuple[int, int, str]]:
    data, at = os.read(descriptor, 65_536) if select.select([descriptor], [], [], POLL_S)[0] else b"", 0
    while at < len(data):
        number, flags, _, length = EVENT.unpack_from(data, at)
        at += EVENT.size + length
        yield number, flags, os.fsdecode(data[at - length : at].rstrip(b"\0"))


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
