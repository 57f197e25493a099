"""The pipeline of every model that classes pixels. An engine only scores one tile."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge.bundle.archive import Bundle
from edge.vision.evidence import Evidence, Region
from edge.vision.exposure import BLACK, exposed, is_blank
from edge.vision.findings import NOT_SEEN, UNKNOWN, Findings
from edge.vision.model import Picture, Resources
from edge.vision.outlines import enlarge, trace_classes
from edge.vision.scaling import Scaled
from edge.vision.tiled import TiledModel
from edge.vision.tiles import Tile, Tiling, plan_tiles

LARGEST_CELL_PX = 64  # beyond this, outlines are traced coarser and repeated
PAINTING_BYTES_PER_PIXEL = 6  # a padded copy of the tile, and its part of the mask


class TileScores(NamedTuple):
    scores: NDArray[np.uint8]  # (classes, height / stride, width / stride); 255 is certain
    familiar: NDArray[np.bool_] | None = None  # one for each cell; False where unlike the training


class _Cells(NamedTuple):
    region: Region  # in working pixels
    scores: NDArray[np.uint8]
    seen: NDArray[np.bool_]


class PixelModel(TiledModel):
    def __init__(self, bundle: Bundle, resources: Resources, tiling: Tiling, stride: int) -> None:
        """`stride` is the side of a cell of scores, in working pixels."""
        super().__init__(bundle, resources)
        bundle.require(self.manifest.task == "mask", f"its engine gives masks, not {self.manifest.task}")
        bundle.require(tiling.fault() is None, f"{tiling.fault()}")
        on_grid = stride >= 1 and tiling.align % stride == 0 and tiling.margin % stride == 0
        bundle.require(on_grid, f"the tile alignment and margin are not multiples of the stride, {stride}")
        self.tiling, self.stride, self.cell_px = tiling, stride, stride
        self._require = bundle.require

    @abstractmethod
    def score_tile(self, tile: Picture) -> TileScores:
        """Score one tile, whose rows may not be contiguous. Several threads call this at once."""

    def scan(self, rgb: Picture, *, gsd_mm: float | None = None, whole: bool = False, guess: bool = False) -> Findings:
        if whole:
            return self.scan_whole(rgb, gsd_mm, guess)
        scaled = self.scaled(rgb, gsd_mm)
        return self._scan(scaled, np.empty(scaled.rgb.shape[:2], np.uint8), scaled.zoom, guess)

    def reduction(self, size: tuple[int, int], gsd_mm: float | None) -> int:
        return next((factor for factor in (8, 4, 2) if self.zoom(gsd_mm) * factor <= 1), 1)

    def scan_reduced(self, rgb: Picture, size: tuple[int, int], gsd_mm: float | None, guess: bool) -> Findings:
        zoom = self.zoom(gsd_mm)
        return self._scan(Scaled(rgb, zoom * self.reduction(size, gsd_mm)), np.empty(size[::-1], np.uint8), zoom, guess)

    def _scan(self, scaled: Scaled, mask: NDArray[np.uint8], zoom: float, guess: bool) -> Findings:
        """Fill in a mask that has `zoom` working pixels to each of its own."""
        if is_blank(scaled.rgb):
            mask.fill(NOT_SEEN)
            counts = np.zeros(len(self.classes), np.int64)
        else:
            tiles = plan_tiles(Region(0, 0, *scaled.size), scaled.size, self.tiling)
            counts = np.sum(self.map_tiles(lambda tile: self._paint(scaled, tile, guess, mask, zoom), tiles), axis=0)
        cover = dict(zip(self.classes, (counts / mask.size).tolist(), strict=True))
        return Findings(cover=cover, not_seen=1 - int(counts.sum()) / mask.size, mask=mask)

    def scan_whole(self, rgb: Picture, gsd_mm: float | None, guess: bool) -> Findings:
        """Class a cut-out by its mean scores. The black around it is no evidence."""
        scaled = self.scaled(rgb, gsd_mm)
        totals, cell_count, seen_count = np.zeros(len(self.classes)), 0, 0
        for tile in plan_tiles(Region(0, 0, *scaled.size), scaled.size, self.tiling):
            cells = self._cells(scaled, tile.window, tile.core, guess)
            centres = scaled.cut(cells.region, fill=0)[self.stride // 2 :: self.stride, self.stride // 2 :: self.stride]
            inside = centres.max(axis=2) > BLACK
            totals += cells.scores[:, inside].sum(axis=1)
            cell_count += int(inside.sum())
            seen_count += int((inside & cells.seen).sum())
        scores = dict(zip(self.classes, (totals / max(totals.sum(), 1)).tolist(), strict=True))
        known = 2 * seen_count > cell_count and not is_blank(scaled.rgb)
        return Findings(class_name=self.classes[int(totals.argmax())] if known else UNKNOWN, scores=scores)

    def look(self, rgb: Picture, regions: Sequence[Region], gsd_mm: float) -> list[Evidence]:
        if not self.manifest.works_at(gsd_mm):
            nothing = np.zeros((1, 1, len(self.classes)), np.uint8), np.zeros((1, 1), np.bool_)
            return [Evidence(region, *nothing) for region in regions]
        scaled = self.scaled(rgb, gsd_mm)

        def look_at(tile: Tile) -> Evidence:
            cells = self._cells(scaled, tile.window, tile.core, guess=False, in_flight=True)
            return Evidence(scaled.to_picture(cells.region), cells.scores.transpose(1, 2, 0), cells.seen)

        return self.map_tiles(look_at, self.look_tiles(scaled, regions))

    def probe(self, rgb: Picture) -> NDArray[np.float32]:
        scaled = Scaled(rgb)
        tile = plan_tiles(Region(0, 0, *scaled.size), scaled.size, self.tiling)[0]
        return self._cells(scaled, tile.window, tile.core, guess=True).scores.astype(np.float32)

    def working_mb(self) -> float:
        return super().working_mb() * (1 + PAINTING_BYTES_PER_PIXEL / self.tiling.bytes_per_pixel)

    def picture_mb(self, size: tuple[int, int], gsd_mm: float | None) -> float:
        """Where a picture is reduced, one tile may span all of it, and is traced at full size before it is copied."""
        return super().picture_mb(size, gsd_mm) * (1 if self.zoom(gsd_mm) >= 1 else 4)

    def _cells(self, scaled: Scaled, window: Region, part: Region, guess: bool, in_flight: bool = False) -> _Cells:
        """Score a window, and return the cells that touch `part` of it."""
        stride, pixels = self.stride, scaled.cut(window)
        rows, columns = pixels.shape[0] // stride, pixels.shape[1] // stride
        scores, familiar = self.score_tile(pixels)
        fits = scores.shape == (len(self.classes), rows, columns)
        self._require(fits, f"its network gives scores of shape {scores.shape}")
        # Off the field, a plain black or white backdrop is a class like any other.
        in_field = in_flight or self.manifest.weeds
        seen = exposed(pixels, rows, columns) if in_field else np.ones((rows, columns), np.bool_)
        if familiar is not None and not guess:
            seen &= familiar
        left, top = max(0, (part.left - window.left) // stride), max(0, (part.top - window.top) // stride)
        right = min(columns, -((window.left - part.right) // stride))
        bottom = min(rows, -((window.top - part.bottom) // stride))
        x, y = window.left, window.top
        region = Region(x + left * stride, y + top * stride, x + right * stride, y + bottom * stride)
        return _Cells(region, scores[:, top:bottom, left:right], seen[top:bottom, left:right])

    def _paint(
        self, scaled: Scaled, tile: Tile, guess: bool, mask: NDArray[np.uint8], zoom: float
    ) -> NDArray[np.int64]:
        """Write a tile's core into the full-size mask, and return how many pixels each class got."""
        window, core = tile
        # One more cell on each side lets outlines run smoothly across the seam.
        around = Region(core.left - 1, core.top - 1, core.right + 1, core.bottom + 1)
        cells = self._cells(scaled, window, around, guess)
        left, top, right, bottom = (round(edge / zoom) for edge in core)
        target = mask[top:bottom, left:right]
        cell_px = self.stride / zoom
        factor = min(max(round(cell_px), 1), LARGEST_CELL_PX)
        classes = trace_classes(cells.scores, factor)
        all_seen = cells.seen.all()
        if not all_seen:
            classes |= enlarge((~cells.seen).view(np.uint8) * np.uint8(NOT_SEEN), factor)
        x, y = left - cells.region.left / zoom, top - cells.region.top / zoom
        if cell_px == factor and x.is_integer() and y.is_integer():
            target[:] = classes[int(y) : int(y) + target.shape[0], int(x) : int(x) + target.shape[1]]
        else:
            rows = ((np.arange(target.shape[0]) + y + 0.5) * (factor / cell_px)).astype(np.intp)
            columns = ((np.arange(target.shape[1]) + x + 0.5) * (factor / cell_px)).astype(np.intp)
            target[:] = classes.take(rows, axis=0, mode="clip").take(columns, axis=1, mode="clip")
        counts = np.array([0, *(np.count_nonzero(target == label) for label in range(1, len(self.classes)))])
        counts[0] = target.size - counts.sum() if all_seen else np.count_nonzero(target == 0)
        return counts
