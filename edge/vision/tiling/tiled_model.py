"""What every model that works in tiles shares: the ground scale, threads and the memory that tiles take."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from edge.bundle.archive import Bundle
from edge.errors import InputError
from edge.vision.evidence import Evidence, Region
from edge.vision.guard.field import OWN
from edge.vision.guard.judge import Guard
from edge.vision.model import Model, Picture, Resources, check_picture
from edge.vision.tiling.scaling import Scaled
from edge.vision.tiling.tiles import Tile, Tiling, plan_tiles

Item = TypeVar("Item")
Result = TypeVar("Result")


class TiledModel(Model):
    tiling: Tiling
    cell_px = 1  # a look is widened to whole cells of this many working pixels
    look_margin: int | None = None  # if less context will do in flight, where a strip is mostly margin
    same_scale = 1.15  # pictures within this ratio of the model's scale are not resampled; it is trained over more

    def __init__(self, bundle: Bundle, resources: Resources) -> None:
        super().__init__(bundle, resources)
        self.guard = Guard(bundle) if OWN in bundle.members else None

    def zoom(self, gsd_mm: float | None) -> float:
        """Return the working pixels to one pixel of a picture at this ground scale; None is the bundle's own."""
        trained_mm = self.manifest.gsd_mm
        if gsd_mm is None or trained_mm is None:
            return self.tiling.zoom
        if not self.manifest.works_at(gsd_mm):
            finest, coarsest = self.manifest.gsd_range_mm
            raise InputError(
                f"{self.source}: works from {finest:.3g} to {coarsest:.3g} mm a pixel, and these pictures are at "
                f"{gsd_mm:.3g}. Fly at another height, or train a model at this scale."
            )
        ratio = gsd_mm / trained_mm
        zoom = self.tiling.zoom * ratio
        if 1 / self.same_scale <= zoom <= self.same_scale:
            return 1.0
        return self.tiling.zoom if 1 / self.same_scale <= ratio <= self.same_scale else zoom

    def scaled(self, rgb: Picture, gsd_mm: float | None) -> Scaled:
        return Scaled(check_picture(rgb), self.zoom(gsd_mm))

    def look_tiles(self, scaled: Scaled, regions: Sequence[Region]) -> list[Tile]:
        wanted = [scaled.to_working(region, self.cell_px) for region in regions]
        tiling = self.tiling if self.look_margin is None else replace(self.tiling, margin=self.look_margin)
        return [tile for part in wanted for tile in plan_tiles(part, scaled.size, tiling)]

    def reads(self, size: tuple[int, int], regions: Sequence[Region], gsd_mm: float) -> list[Region]:
        if not self.works_at(gsd_mm):
            return []
        scaled = Scaled(np.broadcast_to(np.uint8(0), (size[1], size[0], 3)), self.zoom(gsd_mm))
        return [scaled.source_of(tile.window) for tile in self.look_tiles(scaled, regions)]

    def look(self, rgb: Picture, regions: Sequence[Region], gsd_mm: float) -> list[Evidence]:
        if not self.works_at(gsd_mm):
            nothing = np.zeros((1, 1, len(self.classes)), np.uint8), np.zeros((1, 1), np.bool_)
            return [Evidence(region, *nothing) for region in regions]
        scaled = self.scaled(rgb, gsd_mm)
        tiles = self.look_tiles(scaled, regions)
        pieces = self.map_tiles(partial(self.look_at, scaled), tiles)
        return list(self.guard.screen(scaled, pieces, [tile.window for tile in tiles])) if self.guard else pieces

    def forget(self) -> None:
        if self.guard:
            self.guard.forget()

    @abstractmethod
    def look_at(self, scaled: Scaled, tile: Tile) -> Evidence:
        """Score one tile's core for a flight."""

    def map_tiles(self, work: Callable[[Item], Result], tiles: Sequence[Item]) -> list[Result]:
        if self.resources.threads == 1 or len(tiles) == 1:
            return [work(tile) for tile in tiles]
        return list(self._pool.map(work, tiles))

    def working_mb(self) -> float:
        return self.resources.threads * self.tiling.working_mb

    def economise(self) -> bool:
        smaller = self.tiling.smaller()
        self.tiling = smaller or self.tiling
        return smaller is not None

    @cached_property
    def _pool(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self.resources.threads, "tiles")
