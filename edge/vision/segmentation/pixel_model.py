"""The pipeline of every model that classes pixels. An engine only scores one tile."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge.bundle.archive import Bundle
from edge.files import MB
from edge.vision.evidence import Evidence, Region
from edge.vision.exposure import BLACK, exposed, is_blank
from edge.vision.findings import NOT_SEEN, UNKNOWN, Findings
from edge.vision.guard.judge import GUARD_STEP_PX
from edge.vision.model import Picture, Resources
from edge.vision.segmentation.painting import BAND_PIXELS, Cells, count_classes, hide_zones, paint
from edge.vision.tiling.scaling import Scaled
from edge.vision.tiling.tiled_model import TiledModel
from edge.vision.tiling.tiles import Tile, Tiling, plan_tiles

COPY_BYTES = 3  # for each pixel of a padded tile, and of a band of the mask while it is traced


class TileScores(NamedTuple):
    scores: NDArray[np.uint8]  # (classes, height / stride, width / stride); 255 is certain
    known: NDArray[np.bool_] | None = None  # one for each cell; False where unlike the training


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
            counts = np.sum(
                self.map_tiles(lambda tile: self.paint_tile(scaled, tile, mask, zoom, guess), tiles), axis=0
            )
            if not guess and (unknown := self._unknown_zones(scaled, mask, zoom)).any():
                hide_zones(mask, unknown)
                counts = count_classes(mask, len(self.classes), all_seen=False)
        cover = dict(zip(self.classes, (counts / mask.size).tolist(), strict=True))
        return Findings(cover=cover, not_seen=1 - int(counts.sum()) / mask.size, mask=mask)

    def _unknown_zones(self, scaled: Scaled, mask: NDArray[np.uint8], zoom: float) -> NDArray[np.bool_]:
        if not self.guard:
            return np.zeros((1, 1), np.bool_)
        step = max(1, round(GUARD_STEP_PX / zoom))
        is_plant = np.pad(self.guard.is_plant, (0, 256 - len(self.classes)))
        return self.guard.unknown_zones(scaled, is_plant.take(mask[::step, ::step]))

    def paint_tile(self, scaled: Scaled, tile: Tile, mask: Picture, zoom: float, guess: bool) -> NDArray[np.int64]:
        """Write a tile's core into the mask, and count each class's pixels."""
        return paint(self._cells(scaled, tile.window, guess), tile.core, mask, zoom)

    def scan_whole(self, rgb: Picture, gsd_mm: float | None, guess: bool) -> Findings:
        """Class a cut-out by its mean scores. The black around it is no evidence."""
        scaled = self.scaled(rgb, gsd_mm)
        totals, cell_count, seen_count = np.zeros(len(self.classes)), 0, 0
        for tile in plan_tiles(Region(0, 0, *scaled.size), scaled.size, self.tiling):
            cells = self._cells(scaled, tile.window, guess).touching(tile.core)
            centres = scaled.cut(cells.region, fill=0)[self.stride // 2 :: self.stride, self.stride // 2 :: self.stride]
            inside = centres.max(axis=2) > BLACK
            totals += cells.scores[:, inside].sum(axis=1)
            cell_count += int(inside.sum())
            seen_count += int((inside & cells.seen).sum())
        scores = dict(zip(self.classes, (totals / max(totals.sum(), 1)).tolist(), strict=True))
        mostly_seen = 2 * seen_count > cell_count and not is_blank(scaled.rgb)
        if self.guard and not guess and self.guard.is_plant[totals.argmax()]:
            mostly_seen &= not self.guard.unknown_zones(scaled, scaled.rgb[::8, ::8].max(2) > BLACK).any()
        return Findings(class_name=self.classes[int(totals.argmax())] if mostly_seen else UNKNOWN, scores=scores)

    def look_at(self, scaled: Scaled, tile: Tile) -> Evidence:
        cells = self._cells(scaled, tile.window, guess=False, in_flight=True).touching(tile.core)
        return Evidence(scaled.to_picture(cells.region), cells.scores.transpose(1, 2, 0), cells.seen)

    def probe(self, rgb: Picture) -> NDArray[np.float32]:
        scaled = Scaled(rgb)
        tile = plan_tiles(Region(0, 0, *scaled.size), scaled.size, self.tiling)[0]
        return self._cells(scaled, tile.window, guess=True).touching(tile.core).scores.astype(np.float32)

    def working_mb(self) -> float:
        tile_px = self.tiling.largest_pixels
        return super().working_mb() + self.resources.threads * COPY_BYTES * (tile_px + min(tile_px, BAND_PIXELS)) / MB

    def picture_mb(self, size: tuple[int, int], gsd_mm: float | None) -> float:
        """Where a picture is reduced, even a small tile may fill a whole band of the mask."""
        band_mb = 0 if self.zoom(gsd_mm) >= 1 else self.resources.threads * COPY_BYTES * BAND_PIXELS / MB
        return super().picture_mb(size, gsd_mm) + band_mb

    def exposed_cells(self, pixels: Picture, in_flight: bool = False) -> NDArray[np.bool_]:
        """Off the field, a plain black or white backdrop is a class like any other."""
        shape = pixels.shape[0] // self.stride, pixels.shape[1] // self.stride
        return exposed(pixels, *shape) if in_flight or self.manifest.weeds else np.ones(shape, np.bool_)

    def _cells(self, scaled: Scaled, window: Region, guess: bool, in_flight: bool = False) -> Cells:
        stride, pixels = self.stride, scaled.cut(window)
        rows, columns = pixels.shape[0] // stride, pixels.shape[1] // stride
        scores, known = self.score_tile(pixels)
        fits = scores.shape == (len(self.classes), rows, columns)
        self._require(fits, f"its network gives scores of shape {scores.shape}")
        seen = self.exposed_cells(pixels, in_flight)
        if known is not None and not guess:
            seen &= known
        return Cells(window, stride, scores, seen)
