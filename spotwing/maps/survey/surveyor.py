"""Runs a model over placed pictures, and marks what it finds on a ground map with the flight's own code."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from edge.errors import InputError
from edge.ground.local_frame import LocalFrame
from edge.ground.placement import pooled
from edge.ground.pose import Points
from edge.ground.projection import Rectangle, View
from edge.ground.weed_map import Marks
from edge.spray.targets import threshold_of
from edge.vision.evidence import Evidence, Region
from edge.vision.memory import fit_budget
from edge.vision.model import Model, Picture
from models.training.progress import Progress, quietly
from spotwing.maps.ground import GroundMap, finer_cell_m
from spotwing.maps.marks import ScoreMarker, pick_classes
from spotwing.maps.survey.interpolated_view import InterpolatedView
from spotwing.pages.mosaic import Mosaic

CELLS_M = (0.05, 0.0625, 0.125, 0.25, 0.5, 1.0, 2.0, 4.0)
MOST_CELLS = 60_000_000  # a larger survey gets coarser cells, which bounds its memory
FEWEST_PX = 10  # along a cell's side; a model's scores are hardly finer
MAP_BYTES = 6  # for each cell, while a grid grows
EXPORT_MB = 90
PREVIEWS_PX, MOSAIC_MB = 6_000_000, 50  # of the ground's picture on the map's page
BEST_CLASS = 0.5  # from this score, no other class can have a higher one

Item = TypeVar("Item")
Result = TypeVar("Result")


class Piece(NamedTuple):
    """The weeds' scores in a part of a picture, not yet placed on the ground."""

    scores: NDArray[np.uint8]
    seen: NDArray[np.bool_]
    spans: Rectangle
    within: Region


class Survey(NamedTuple):
    ground: GroundMap
    error_m: float  # the most that a weed may lie from where it is mapped
    pictures: int
    skipped: list[str]  # a message for each input that was left out
    notes: list[str]
    mosaic: Mosaic  # the ground's own picture
    footprints: Sequence[tuple[str, View]] = ()


@dataclass(frozen=True)
class Surveyor:
    model: Model
    marker: ScoreMarker
    threads: int = 1
    coarse_cell_m: float | None = None  # the prescription's, which the map's cells must divide
    progress: Progress = quietly
    check_place: Callable[[LocalFrame], None] = lambda local_frame: None  # called before the long work begins

    def new_map(
        self, local_frame: LocalFrame, gsd_mm: float, area_m2: float, picture_px: int, held_mb: float = 0.0
    ) -> GroundMap:
        """Return an empty map, once it is known to fit the memory allowed along with the pictures and `held_mb`."""
        self.check_place(local_frame)
        finest_m = max(FEWEST_PX * gsd_mm / 1000, math.sqrt(area_m2 / MOST_CELLS))
        cell_m = next((cell_m for cell_m in CELLS_M if cell_m >= finest_m), CELLS_M[-1])
        cell_m = finer_cell_m(cell_m, self.coarse_cell_m)
        pictures_mb = (self.threads + (self.threads > 1)) * 5 * picture_px / 2**20  # one more is being read
        map_mb = MAP_BYTES * area_m2 / cell_m**2 / 2**20
        fit_budget(self.model, held_mb + map_mb + MOSAIC_MB + max(pictures_mb, EXPORT_MB), self.threads)
        return GroundMap(local_frame, cell_m, self.marker.weeds)

    def check_scale(self, name: str, gsd_mm: float, height_m: float | None = None) -> None:
        manifest = self.model.manifest
        if manifest.works_at(gsd_mm):
            return
        finest_mm, coarsest_mm = manifest.gsd_range_mm
        own_mm, coarse = manifest.gsd_mm or gsd_mm, gsd_mm > coarsest_mm
        limit_mm, cause = (coarsest_mm, "coarse") if coarse else (finest_mm, "fine")
        best, limit = (
            f"{height_m * mm / gsd_mm:.1f} m" if height_m else f"{mm / gsd_mm:.0%} of this survey's height"
            for mm in (own_mm, limit_mm)
        )
        raise InputError(
            f"{name}: too {cause} for {manifest.name}: {gsd_mm:.3g} mm a pixel, and the model was trained at "
            f"{own_mm:.3g}. Fly at {best}, and no {'higher' if coarse else 'lower'} than {limit}."
        )

    def reduction(self, size: tuple[int, int], gsd_mm: float) -> int:
        """Return how much smaller a photo may be decoded, because the model would shrink it anyway."""
        factor = self.model.reduction(size, gsd_mm)
        return factor if self.model.works_at(factor * gsd_mm) else 1

    def scan(self, rgb: Picture, region: Region, view: View, cell_m: float, reduction: int = 1) -> list[Piece]:
        """`region` and `view` are in the pixels of the picture before its reduction."""
        if not self.model.works_at(reduction * (gsd_mm := view.gsd_mm(region))):
            return []
        asked = Region(
            region.left // reduction,
            region.top // reduction,
            -(-region.right // reduction),
            -(-region.bottom // reduction),
        )
        found = []
        for piece in _stacked(self.model.look(rgb, [asked], reduction * gsd_mm), self.marker):
            spans = Region(*(reduction * edge for edge in piece.region))
            within = Region(*map(max, spans[:2], region[:2]), *map(min, spans[2:], region[2:]))
            if within.left < within.right and within.top < within.bottom:
                found.append(Piece(*pooled(piece.scores, piece.seen, spans, 1000 * cell_m / gsd_mm), within))
        return found

    def marks(self, pieces: Iterable[Piece], region: Region, view: View, cell_m: float) -> list[Marks]:
        view = InterpolatedView(view, region)
        return [self.marker.marks(*piece, view, cell_m) for piece in pieces]

    def each(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Like `map`, on threads, holding no more items than there are threads."""
        if self.threads == 1:
            yield from map(work, items)
            return
        with ThreadPoolExecutor(self.threads, "survey") as pool:
            waiting: deque[Future[Result]] = deque()
            for item in items:
                waiting.append(pool.submit(work, item))
                if len(waiting) >= self.threads:
                    yield waiting.popleft().result()
            yield from (future.result() for future in waiting)


def corners_of(region: Region, view: View) -> Points:
    """Return the ground at its corners, clockwise from the top left."""
    left, top, right, bottom = region
    return view.to_ground(np.array([left, right, right, left], float), np.array([top, top, bottom, bottom], float))


def weed_marker(model: Model, weeds: Sequence[str], threshold: float | None) -> ScoreMarker:
    """Mark these classes, by default the model's own weeds.

    A mask's own thresholds are set low to win hits, which suits the prescription. The weed map takes the best class.
    """
    manifest = model.manifest
    if manifest.task not in ("mask", "boxes"):
        raise InputError(f"{model.source}: gives no masks or boxes, so it cannot place weeds on a map.")
    names = pick_classes(weeds, manifest.classes, model.source) or manifest.weeds
    if not names:
        raise InputError(f"{model.source}: names no weeds. Give --weeds with some of: {', '.join(manifest.classes)}.")
    sprayed = {name: threshold_of(name, manifest.thresholds, threshold) for name in names}
    least = BEST_CLASS if manifest.task == "mask" and threshold is None else 0.0
    return ScoreMarker(manifest.classes, {name: max(score, least) for name, score in sprayed.items()}, sprayed)


def _stacked(evidence: Iterable[Evidence], marker: ScoreMarker) -> Iterator[Evidence]:
    """Yield the weeds' scores. A slanting strip costs as much to place as the box around it, so strips are joined."""
    stacks: list[list[Evidence]] = []
    for piece in evidence:
        if not (stacks and _continues(stacks[-1][-1], piece)):
            stacks.append([])
        stacks[-1].append(piece)
    for stack in stacks:
        planes = np.hstack([marker.weed_scores(piece.scores).transpose(2, 0, 1) for piece in stack])
        region = stack[0].region._replace(bottom=stack[-1].region.bottom)
        yield Evidence(region, planes.transpose(1, 2, 0), np.vstack([piece.seen for piece in stack]))


def _continues(upper: Evidence, lower: Evidence) -> bool:
    def grid(piece: Evidence) -> tuple[float, ...]:
        left, top, right, bottom = piece.region
        return left, right, piece.seen.shape[1], (bottom - top) / len(piece.seen)

    return upper.region.bottom == lower.region.top and grid(upper) == grid(lower)
