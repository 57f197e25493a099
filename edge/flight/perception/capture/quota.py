"""Writes a flight's frames and drafts only while there is room, so that they never crowd out its log."""

import os
import shutil
import sys
from pathlib import Path

from edge.files import MB, find_files, replacing

KEPT_FREE_MB = 500


class Quota:
    def __init__(self, flight: Path, folders: list[Path], quota_mb: int) -> None:
        self._flight, self._quota = flight, quota_mb * MB
        # Vision may have been started again, and a linked file takes its room once.
        sizes = {status.st_ino: status.st_size for folder in folders for status in map(Path.stat, find_files(folder))}
        self._used, self._told = sum(sizes.values()), False

    def write(self, path: Path, data: bytes, share: float = 1.0) -> bool:
        """Return whether the file was written whole. It is not if more than `share` of the quota would be used."""
        try:
            if self._used + len(data) > share * self._quota:
                return self._refuse("log.frames_mb is used up")
            if shutil.disk_usage(self._flight).free - len(data) < KEPT_FREE_MB * MB:
                return self._refuse(f"the last {KEPT_FREE_MB} MB of the disk are kept for the log")
            self._used += len(data)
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
            print(f"{self._flight}: no more frames are saved: {cause}.", file=sys.stderr)
        return False
