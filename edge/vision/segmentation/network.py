"""The segmenter's engine: one tile through a graph, into class scores and a verdict on whether the ground is known."""

from dataclasses import replace
from typing import Annotated

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge.bundle.archive import Bundle
from edge.inference.onnx_runtime import Session, candidate_providers
from edge.vision.model import Picture, Resources
from edge.vision.segmentation.pixel_model import PixelModel, TileScores
from edge.vision.segmentation.upsampling import enlarge
from edge.vision.tiling.tiles import Tiling

FLOAT_GRAPH = "float.onnx"
INT8_GRAPH = "int8.onnx"
CELL_PX = 32  # novelty is judged in cells of this side, and the sides of a tile are multiples of it


class MaskSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    network: str
    stride: Annotated[int, msgspec.Meta(ge=1, le=CELL_PX)]
    margin_px: int
    zoom: float
    tile_px: tuple[int, int]  # the largest height and width
    bytes_per_pixel: Annotated[float, msgspec.Meta(gt=0)]  # of the float graph
    int8_bytes_per_pixel: Annotated[float, msgspec.Meta(gt=0)] | None = None  # if not a third of that
    most_novelty: float | None = msgspec.field(default=None, name="strangest")  # ground above it is not seen


class MaskModel(PixelModel):
    """The graph takes uint8 (1, height, width, 3), and gives uint8 scores and the novelty of each cell."""

    look_margin: int = 128  # pixels further off barely move a score, and would double the cost of a strip
    same_scale = 1.3  # it is trained from 1/1.4 to 1.4, and resampling would cost more than the network

    def __init__(self, bundle: Bundle, resources: Resources) -> None:
        settings = self._settings = bundle.settings(MaskSettings)
        on_cpu = candidate_providers(resources.provider)[0] == "cpu"
        shapes = settings.tile_px, settings.tile_px[::-1]  # upright too, which overlaps less on many larger pictures
        tiling = Tiling(shapes, settings.margin_px, CELL_PX, True, settings.zoom, settings.bytes_per_pixel)
        super().__init__(bundle, resources, tiling, settings.stride)
        self.look_margin = min(self.look_margin, tiling.margin)
        alone = replace(resources, threads=1)  # the threads go to whole tiles
        self._sessions: dict[tuple[int, ...], Session] = {}
        if not on_cpu:
            graph = bundle.member(FLOAT_GRAPH)
            for height, width in fixed_shapes(tiling):
                session = Session(graph, alone, self.source, {"height": height, "width": width})
                self._sessions[height, width] = session
                alone = replace(alone, provider=session.provider)
            self.tiling = replace(tiling, shapes=fixed_shapes(tiling), free=False)
            on_cpu = session.provider == "cpu"  # a GPU build on a machine with no GPU
        if on_cpu:
            is_int8 = INT8_GRAPH in bundle.members
            session = Session(bundle.member(INT8_GRAPH if is_int8 else FLOAT_GRAPH), alone, self.source)
            self._sessions = {}
            int8_bytes = settings.int8_bytes_per_pixel or settings.bytes_per_pixel / 3
            tiling = replace(tiling, bytes_per_pixel=int8_bytes) if is_int8 else tiling
            self.tiling = tiling.shared_by(resources.threads)
        bundle.require(len(session.output_shapes) == 2, "its graph does not give scores and novelty")
        self._any_shape, self.provider, self._bundle = session, session.provider, bundle

    def probe(self, rgb: Picture) -> NDArray[np.float32]:
        """The stored answer is the CPU's, in int8 and with no padding. So a GPU gives that plus its own error."""
        if self.provider == "cpu":
            return super().probe(rgb)
        cpu = Resources(provider="cpu")
        exact = MaskModel(replace(self._bundle, members={FLOAT_GRAPH: self._bundle.member(FLOAT_GRAPH)}), cpu)
        exact.tiling = self.tiling
        return MaskModel(self._bundle, cpu).probe(rgb) + (super().probe(rgb) - exact.probe(rgb))

    def score_tile(self, tile: Picture) -> TileScores:
        scores, novelty = self.run_tile(tile)
        if self._settings.most_novelty is None or (known := novelty <= self._settings.most_novelty).all():
            return TileScores(scores)
        return TileScores(scores, enlarge(known.view(np.uint8), CELL_PX // self.stride).view(np.bool_))

    def run_tile(self, tile: Picture) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
        height, width, _ = tile.shape
        session = self._sessions.get((height, width), self._any_shape)
        scores, novelty = session.run(np.ascontiguousarray(tile)[None])
        fits = scores.dtype == np.uint8 and np.shape(novelty) == (height // CELL_PX, width // CELL_PX)
        self._require(fits, "its graph's outputs have the wrong type or shape")
        return scores, novelty


def fixed_shapes(tiling: Tiling) -> tuple[tuple[int, int], ...]:
    """Return a GPU's tiles: the largest, for whole frames, and a small one, for a flight's strips."""
    largest = tiling.shapes[0]
    small = (min(largest[0], tiling.overlap + 2 * CELL_PX), min(largest[1], tiling.overlap + 26 * CELL_PX))
    return tuple(dict.fromkeys([largest, small]))
