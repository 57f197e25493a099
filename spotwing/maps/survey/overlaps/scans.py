"""Holds what was found in each picture until the overlaps have settled its place, so that it is decoded only once."""

import math
import pickle
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple

import numpy as np

from edge.errors import InputError
from edge.ground.projection import View
from edge.ground.weed_map import Marks
from edge.vision.evidence import Region
from edge.vision.model import Picture
from spotwing.maps.ground import GroundMap
from spotwing.maps.survey.overlaps.agreement import Agreement, Fixed, reconcile
from spotwing.maps.survey.overlaps.thumbnails import thumbnail_of
from spotwing.maps.survey.shots import Shot
from spotwing.maps.survey.surveyor import PREVIEWS_PX, Piece, Surveyor, corners_of
from spotwing.pages.mosaic import Mosaic

LARGEST_PREVIEW_PX = 500_000


class _Scan(NamedTuple):
    region: Region
    pieces: list[Piece]
    preview: Picture


class Scans:
    """It is all kept in a nameless scratch file, since a large survey's would not fit in memory."""

    def __init__(self, file: IO[bytes], surveyor: Surveyor, ground: GroundMap, count: int) -> None:
        self._file, self._surveyor, self._ground = file, surveyor, ground
        self._preview_px = min(PREVIEWS_PX / max(count, 1), LARGEST_PREVIEW_PX)
        self._offsets: dict[tuple[str, int], int] = {}
        self._lock = threading.Lock()

    def add_thumbnail(self, number: int, rgb: Picture, view: View) -> None:
        self._put("thumbnail", number, thumbnail_of(rgb, view))

    def add(self, number: int, rgb: Picture, region: Region, view: View, reduction: int = 1) -> None:
        """`region` and `view` are in the pixels of the picture before its reduction."""
        part = rgb[
            region.top // reduction : region.bottom // reduction, region.left // reduction : region.right // reduction
        ]
        step = math.ceil(math.sqrt(part[..., 0].size / self._preview_px)) or 1
        pieces = self._surveyor.scan(rgb, region, view, self._ground.cell_m, reduction)
        self._put("scan", number, _Scan(region, pieces, np.ascontiguousarray(part[::step, ::step])))

    def reconcile(self, numbers: Sequence[int], shots: Sequence[Shot], fixed: Fixed) -> Agreement:
        """Return the views by these numbers, without those whose corrected height does not suit the model."""
        views = [shot.view(self._ground.local_frame) for shot in shots]
        agreement = reconcile(shots, views, lambda at: self._get("thumbnail", numbers[at]), fixed)
        kept = {}
        for at, view in agreement.views.items():
            height_m, shot = view.pose.above_ground_m, shots[at]
            try:
                self._surveyor.check_scale(shot.name, shot.gsd_mm * height_m / shot.pose.above_ground_m, height_m)
                kept[numbers[at]] = view
            except InputError as error:
                agreement.skipped.append(str(error))
        return agreement._replace(views=kept)

    def place(self, views: dict[int, View]) -> Mosaic:
        """Mark the map with what was found in these pictures, and return the ground's own picture."""

        def marks(number: int) -> list[Marks]:
            region, pieces, preview = self._get("scan", number)
            mosaic.add(preview, corners_of(region, views[number]))
            return self._surveyor.marks(pieces, region, views[number], self._ground.cell_m)

        mosaic, numbers = Mosaic(0.0), [number for number in views if ("scan", number) in self._offsets]
        for found in self._surveyor.progress(self._surveyor.each(marks, numbers), "Mapping", len(numbers)):
            for one in found:
                self._ground.mark(one)
        return mosaic

    def _put(self, kind: str, number: int, value: object) -> None:
        with self._lock:
            self._offsets[kind, number] = self._file.seek(0, 2)
            pickle.dump(value, self._file, pickle.HIGHEST_PROTOCOL)

    def _get(self, kind: str, number: int) -> Any:
        with self._lock:
            self._file.seek(self._offsets[kind, number])
            return pickle.load(self._file)


@contextmanager
def open_scans(surveyor: Surveyor, ground: GroundMap, count: int) -> Iterator[Scans]:
    """`count` is about how many pictures there will be."""
    with TemporaryFile(prefix="spotwing-") as file:
        yield Scans(file, surveyor, ground, count)
