"""Changes values in a rig file, and leaves the user's comments and layout alone."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit

from edge.files import read_text, replacing
from edge.rig.file import rig_from


def edit_rig(path: Path, changes: Mapping[str, Any]) -> None:
    """Set each `table.key`. The file is left as it was if the result would not be a rig."""
    document = tomlkit.parse(read_text(path, limit_mb=1))
    for name, value in changes.items():
        table, key = name.split(".")
        document.setdefault(table, tomlkit.table())[key] = value
    text = document.as_string()
    rig_from(tomlkit.parse(text).unwrap(), f"{path}: not changed, since the result is out of range")
    target = path.resolve()
    newline = "\r\n" if b"\r\n" in target.read_bytes() else "\n"
    with replacing(target) as scratch, scratch.open("w", encoding="utf-8", newline=newline) as file:
        shutil.copymode(target, scratch)  # it may hold a stream's password
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
