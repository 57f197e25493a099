"""Keeps two flights off one autopilot and out of one log folder. A lock ends with its process, however that ends."""

import fcntl
import hashlib
import os
import socket
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from edge.errors import InputError
from edge.rig.schema import Rig
from firmware_bridge.link.transport import check_url


@contextmanager
def sole_use(rig: Rig, *, log: bool = False) -> Iterator[None]:
    """Hold the rig's link, and with `log` its log folder. Even a dry run or a check sends closes, which cut a spray."""
    with ExitStack() as stack:
        if sys.platform == "linux":  # an abstract socket needs no writable folder, and is the same for every user
            lock = stack.enter_context(socket.socket(socket.AF_UNIX))
            try:
                lock.bind(f"\0spotwing-{hashlib.sha256(_link_key(rig).encode()).hexdigest()}")
            except OSError:
                raise InputError(_in_use(f"link.url: {rig.link.url}")) from None
        if log:
            folder = Path(rig.log.folder)
            folder.mkdir(parents=True, exist_ok=True)
            stack.callback(os.close, handle := os.open(folder, os.O_RDONLY))
            try:
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(_in_use(f"log.folder: {folder}")) from None
        yield


def _link_key(rig: Rig) -> str:
    """Return what two spellings of one link share."""
    scheme, place, number = check_url(rig.link.url)
    if scheme == "serial":
        return os.path.realpath(place)
    with suppress(OSError, ValueError):
        place = socket.gethostbyname(place or "localhost")
    return f"{place}:{number}:{rig.link.system}"


def _in_use(what: str) -> str:
    return f"{what} is in use by another Spotwing. Stop that one, as with `sudo systemctl stop spotwing`."
