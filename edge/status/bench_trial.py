"""Tries the model on whole frames, with no pose, and saves frames for `teach`: on the bench or on foot."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import simplejpeg

from edge.flight.perception.capture.quota import Quota
from edge.ground.pose import Floats
from edge.ground.weed_map import Flags
from edge.rig.schema import Rig
from edge.spray.targets import Targets
from edge.vision.evidence import Region
from edge.vision.model import Model, Picture

FOLDER = "photos"
LEAST_QUOTA_MB = 1000
MOST_PIXELS = 3_000_000  # at the model's scale; the middle of a larger frame is classed


class BenchTrial:
    def __init__(self, rig: Rig, targets: Targets, model: Model, flight: Path) -> None:
        self._rig, self._targets, self._model, self._folder = rig, targets, model, flight / FOLDER
        earlier = list(self._folder.glob("*.jpg"))  # vision may have been started again
        self._quota = Quota(flight, earlier, max(rig.log.frames_mb, LEAST_QUOTA_MB), "log.frames_mb")
        self._saved, self._gsd_mm, self._full = len(earlier), 0.0, False

    def flags(self, rgb: Picture, rows: Floats, columns: Floats, height_m: float) -> Flags:
        """Return the map's flags at these pixels, for a camera that looks straight down from this height."""
        flags, (height, width) = np.zeros(rows.shape, np.int64), rgb.shape[:2]
        self._gsd_mm = gsd_mm = 1000 * height_m / self._rig.lens.focal_px
        if not self._model.works_at(gsd_mm):
            return flags
        zoom = gsd_mm / (self._model.manifest.gsd_mm or gsd_mm)
        edge = max(1 - math.sqrt(MOST_PIXELS / (width * height)) / zoom, 0.0) / 2
        middle = Region(*(round(share * side) for share in (edge, 1 - edge) for side in (width, height)))
        for piece in self._model.look(rgb, [middle], gsd_mm):
            (left, top, right, bottom), scores, seen = piece.region, piece.scores, piece.seen
            own = (rows >= top) & (rows < bottom) & (columns >= left) & (columns < right)
            down, across = (rows[own] - top) / (bottom - top), (columns[own] - left) / (right - left)
            at = (down * seen.shape[0]).astype(int), (across * seen.shape[1]).astype(int)
            flags[own] = self._targets.flags(scores[at], seen[at])
        return flags

    def save(self, rgb: Picture) -> None:
        jpeg = simplejpeg.encode_jpeg(np.ascontiguousarray(rgb), quality=92, colorsubsampling="420")
        while (path := self._folder / f"photo-{self._saved + 1:04}.jpg").exists():
            self._saved += 1
        self._full = not self._quota.write(path, jpeg)
        self._saved += not self._full

    def facts(self) -> dict[str, Any]:
        return {
            "gsd_mm": self._gsd_mm,
            "suits_model": self._model.works_at(self._gsd_mm),
            "saved": self._saved,
            "full": self._full,
            "folder": str(self._folder),
        }
