"""Whether a folder will still hold the log after the power is pulled."""

import os
import re
import shutil
from pathlib import Path
from typing import NamedTuple

from edge.files import MB

MOUNTS = Path("/proc/self/mountinfo")
IN_RAM = ("tmpfs", "ramfs", "rootfs")
HIDDEN_RAM_LAYER = "/upper/data"  # where older Raspberry Pi OS keeps its overlay, out of sight after booting
LEAST_FREE_MB = 100


class FileSystem(NamedTuple):
    point: Path
    kind: str
    device: str
    options: str


def reason_log_would_be_lost(folder: Path) -> str | None:
    """Return why a wet flight must not log here, or None. Without its log, ground could be treated twice."""
    existing = next(path for path in (folder.resolve(), *folder.resolve().parents) if path.exists())
    way_out = "Set log.folder to a folder on a writable partition or USB drive."
    if MOUNTS.exists() and _in_ram(existing, _mounts(MOUNTS.read_text(errors="surrogateescape"))):
        return f"log.folder: {folder} is in RAM, so a power cut would lose the record of sprayed ground. {way_out}"
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        return f"log.folder: {folder} cannot be written. {way_out}"
    if (free_mb := shutil.disk_usage(existing).free // MB) < LEAST_FREE_MB:
        return f"log.folder: {folder} has {free_mb} MB free. Move old flights away, and keep the treated-* folders."
    return None


def _mounts(table: str) -> list[FileSystem]:
    mounts = []
    for line in table.splitlines():
        before, _, after = line.partition(" - ")
        point = re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), before.split(" ")[4])
        mounts.append(FileSystem(Path(point), *after.split(" ", 2)))
    return mounts


def _in_ram(path: Path, mounts: list[FileSystem]) -> bool:
    # The deepest mount holds the path, and of two on one point the later.
    holders = [mount for mount in reversed(mounts) if path.is_relative_to(mount.point)]
    if not holders:
        return False
    mount = max(holders, key=lambda mount: len(mount.point.parts))
    if mount.kind == "overlay" and (upper := re.search(r"upperdir=([^,]+)", mount.options)):
        others = [other for other in mounts if other.point != mount.point]
        return upper[1] == HIDDEN_RAM_LAYER or _in_ram(Path(upper[1]), others)
    return mount.kind in IN_RAM or mount.device.startswith(("/dev/zram", "/dev/ram"))
