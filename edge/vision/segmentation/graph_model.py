"""A pixel model whose tiles go through a graph: in any shape on a processor, and in a few fixed ones on a GPU."""

from dataclasses import replace
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge.bundle.archive import Bundle
from edge.inference.forms import open_graph
from edge.inference.session import Session, on_gpu
from edge.vision.model import Picture, Resources
from edge.vision.segmentation.pixel_model import PixelModel
from edge.vision.tiling.tiles import Tiling

FLOAT_GRAPH = "float.onnx"
INT8_GRAPH = "int8.onnx"
ALIGN_PX = 32  # the sides of a tile are multiples of it


class GraphSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    network: str
    stride: Annotated[int, msgspec.Meta(ge=1, le=ALIGN_PX)]
    margin_px: int
    zoom: float
    tile_px: tuple[int, int]  # the largest height and width
    bytes_per_pixel: Annotated[float, msgspec.Meta(gt=0)]  # of the float graph
    int8_bytes_per_pixel: Annotated[float, msgspec.Meta(gt=0)] | None = None  # if not a third of that


class GraphModel(PixelModel):
    """The graph takes uint8 (1, height, width, 3)."""

    look_margin: int = 128  # pixels further off barely move a score, and would double the cost of a strip
    same_scale = 1.3  # it is trained from 1/1.4 to 1.4, and resampling would cost more than the network

    def __init__(self, bundle: Bundle, resources: Resources, settings: GraphSettings) -> None:
        shapes = settings.tile_px, settings.tile_px[::-1]  # upright too, which overlaps less on many larger pictures
        tiling = Tiling(shapes, settings.margin_px, ALIGN_PX, True, settings.zoom, settings.bytes_per_pixel)
        super().__init__(bundle, resources, tiling, settings.stride)
        self.look_margin, self._bundle = min(self.look_margin, tiling.margin), bundle
        self._alone = replace(resources, threads=1)  # the threads go to whole tiles
        self._sessions: dict[tuple[int, ...], Session] = {}
        if on_gpu(resources.provider):
            for height, width in fixed_shapes(tiling):
                self._sessions[height, width] = self._any_shape = self.open("", {"height": height, "width": width})
            self.tiling = replace(tiling, shapes=fixed_shapes(tiling), free=False)
        if not on_gpu(self._alone.provider):  # which includes a GPU build on a machine with no GPU
            self._sessions, self._any_shape = {}, self.open("")
            if INT8_GRAPH in bundle.members and resources.form != "float":
                tiling = replace(tiling, bytes_per_pixel=settings.int8_bytes_per_pixel or settings.bytes_per_pixel / 3)
            self.tiling = tiling.shared_by(resources.threads)
        self.provider = self._any_shape.provider

    def open(self, prefix: str, fixed: dict[str, int] | None = None) -> Session:
        """Open one of the bundle's graphs. Once one is on a GPU, or has fallen back from it, the others follow."""
        exact, int8 = self._bundle.member(prefix + FLOAT_GRAPH), self._bundle.members.get(prefix + INT8_GRAPH)
        session = open_graph(exact, int8, self._alone, self.source, fixed)
        if fixed:
            self._alone = replace(self._alone, provider=session.provider)
        return session

    def run_graph(self, tile: Picture) -> list[NDArray[Any]]:
        return self._sessions.get(tile.shape[:2], self._any_shape).run(np.ascontiguousarray(tile)[None])

    def probe(self, rgb: Picture) -> NDArray[np.float32]:
        """The stored answer is the CPU's, in int8 and with no padding. So a GPU gives that plus its own error."""
        if not self._sessions:
            return super().probe(rgb)
        kind: Any = type(self)
        floats = {name: self._bundle.member(name) for name in self._bundle.members if name.endswith(FLOAT_GRAPH)}
        exact = kind(replace(self._bundle, members=floats), Resources(provider="cpu"))
        exact.tiling = self.tiling
        return kind(self._bundle, Resources(provider="cpu")).probe(rgb) + (super().probe(rgb) - exact.probe(rgb))


def fixed_shapes(tiling: Tiling) -> tuple[tuple[int, int], ...]:
    """Return a GPU's tiles: the largest, for whole frames, and a small one, for a flight's strips."""
    largest = tiling.shapes[0]
    small = (min(largest[0], tiling.overlap + 2 * ALIGN_PX), min(largest[1], tiling.overlap + 26 * ALIGN_PX))
    return tuple(dict.fromkeys([largest, small]))
