"""Lets a flight save pictures only while there is room, so that they never crowd out its log."""

import os
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from edge.files import MB, replacing

KEPT_FREE_MB = 500


class Quota:
    """`files` are those that it already covers, since vision may have been started again."""

    def __init__(self, flight: Path, files: Iterable[Path], quota_mb: int, setting: str) -> None:
        self._flight, self._quota, self._setting = flight, quota_mb * MB, setting
        self._used, self._told = sum(path.stat().st_size for path in files), False
        self._room_until = 0  # the disk is asked once a megabyte

    def reserve(self, size: int, share: float = 1.0) -> bool:
        """Return whether these bytes may be written. They may not if more than `share` of the quota would be used."""
        if self._used + size > share * self._quota:
            return self._refuse(f"{self._setting} is used up")
        if self._used + size > self._room_until:
            try:
                if shutil.disk_usage(self._flight).free - size < KEPT_FREE_MB * MB:
                    return self._refuse(f"the last {KEPT_FREE_MB} MB of the disk are kept for the log")
            except OSError as error:
                return self._refuse(str(error.strerror))
            self._room_until = self._used + size + MB
        self._used += size
        return True

    def write(self, path: Path, data: bytes) -> bool:
        """Return whether the file was written whole."""
        if not self.reserve(len(data)):
            return False
        try:
            with replacing(path) as scratch, scratch.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())  # unsynced pictures would pile up ahead of the log's own sync
        except OSError as error:
            return self._refuse(str(error.strerror))
        return True

    def _refuse(self, cause: str) -> bool:
        if not self._told:
            self._told = True
            print(f"{self._flight}: no more pictures are saved: {cause}.", file=sys.stderr)
        return False
