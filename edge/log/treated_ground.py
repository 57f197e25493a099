"""The lasting record of wetted ground, shared by all flights that log to one folder.

One file for each day of GPS time, of fixed-size rows, so that a restart or a battery swap treats nothing twice.
"""

import math
import os
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edge.ground.origin import Origin
from edge.log.writer import LogWriter
from edge.spray.dose import STROKE, Strokes

FOLDER = "treated-v1"
DAY_S = 86_400
FARTHEST_DEG = 0.2  # from the origin; other farms' strokes are skipped
LONGEST_STROKE_M = 100.0
ROW = np.dtype([("unix_s", "<f8"), ("product", "<u4"), ("degrees", "<f8", 2), ("length", "<c8"), ("half", "<c8")])


class TreatedGround:
    """Products are known by their names, so the rig may change between flights."""

    def __init__(self, log_folder: Path, products: Sequence[str], origin: Origin, unix_s: float) -> None:
        self._folder = log_folder / FOLDER
        self._keys = np.array([zlib.crc32(name.casefold().encode()) for name in products])
        self._origin, self._unix_s = origin, unix_s

    def recent(self, hours: float) -> Strokes:
        since_s = self._unix_s - 3600 * hours
        # A flight writes to the file of the day on which it started, which may be the day before.
        days = [path for path in self._folder.glob("*.bin") if path.stem.isdecimal()]
        paths = [path for path in days if int(path.stem) >= since_s // DAY_S - 1]
        rows = np.concatenate([np.zeros(0, ROW), *(np.fromfile(path, ROW) for path in sorted(paths))])
        off_deg = np.abs((rows["degrees"] - self._origin + 180) % 360 - 180) * (
            1,
            math.cos(math.radians(self._origin[0])),
        )
        sound = np.abs(rows["length"]) + np.abs(rows["half"]) < LONGEST_STROKE_M
        rows = rows[(rows["unix_s"] >= since_s) & (off_deg.max(axis=1) < FARTHEST_DEG) & sound]
        row_at, product = np.nonzero(rows["product"][:, None] == self._keys)
        rows, strokes = rows[row_at], np.zeros(len(row_at), STROKE)
        north_m, east_m = self._origin.to_metres(*rows["degrees"].T)
        strokes["product"], strokes["start"], strokes["half"] = product, north_m + 1j * east_m, rows["half"]
        strokes["end"] = strokes["start"] + rows["length"]
        return strokes

    def open(self, writer: LogWriter) -> None:
        path = self._folder / f"{int(self._unix_s // DAY_S)}.bin"
        if path.exists():
            size = path.stat().st_size
            os.truncate(path, size - size % ROW.itemsize)  # a power cut may have left part of a row
        self._journal = writer.open(path)

    def add(self, strokes: Strokes, unix_s: float) -> None:
        rows = [
            (unix_s, self._keys[product], self._origin.to_degrees(start.real, start.imag), end - start, half)
            for product, start, end, half in strokes.tolist()
        ]
        self._journal.append(np.array(rows, ROW).tobytes())
