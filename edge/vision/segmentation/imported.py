"""The engine of users' own segmentation graphs, which give each pixel a score for each class, or a class."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from edge.bundle.archive import Bundle
from edge.errors import InputError
from edge.inference.session import Session
from edge.vision.classification.classifier import GRAPH, ClassifierSettings, as_input
from edge.vision.model import Picture, Resources
from edge.vision.segmentation.pixel_model import PixelModel, TileScores
from edge.vision.tiling.tiles import Tiling

MARGIN_SHARE = 1 / 8  # of a tile's side; an imported graph's receptive field is unknown
BYTES_PER_PIXEL = 1024  # four float maps of 64 channels, as in the first stage of a U-Net


class PlainMaskSettings(ClassifierSettings, frozen=True, kw_only=True):
    stride: int = 1  # input pixels along the side of an output cell
    answer: Literal["planes", "interleaved", "indices"] = "planes"  # where the classes lie in the first output


class PlainMaskModel(PixelModel):
    def __init__(self, bundle: Bundle, resources: Resources) -> None:
        settings = self._settings = bundle.settings(PlainMaskSettings)
        stride, shape = max(settings.stride, 1), (settings.height_px, settings.width_px)
        margin = int(MARGIN_SHARE * min(shape)) // stride * stride
        tiling = Tiling((shape,), margin, stride, bytes_per_pixel=BYTES_PER_PIXEL)
        super().__init__(bundle, resources, tiling, settings.stride)
        self._session = Session(bundle.member(GRAPH), replace(resources, threads=1), self.source)
        self.provider = self._session.provider

    def score_tile(self, tile: Picture) -> TileScores:
        settings = self._settings
        answer = self._session.run(as_input(tile, settings, self._session.input_dtype))[0]
        self._require(np.ndim(answer) in (3, 4), f"its graph gives an output of shape {np.shape(answer)}")
        if not np.isfinite(answer).all():  # it would pass for the first class
            raise InputError(f"{self.source}: the graph gave NaN on {self.provider}. Export it again in float32.")
        planes = np.moveaxis(answer, -1, 1) if settings.answer == "interleaved" else answer
        planes = planes.reshape(-1, *planes.shape[-2:])
        if settings.answer == "indices":
            self._require(0 <= planes.min() <= planes.max() < len(self.classes), "its graph gives an unnamed class")
            return TileScores((planes[0] == np.arange(len(self.classes))[:, None, None]) * np.uint8(255))
        return TileScores((255 * _shares(planes, settings.output == "logits") + 0.5).astype(np.uint8))


def _shares(planes: NDArray[Any], are_logits: bool) -> NDArray[np.float32]:
    """Return each class's probability. A single plane scores the second class against the first."""
    planes = np.ascontiguousarray(planes, np.float32)
    if len(planes) == 1:
        planes = np.concatenate([np.zeros_like(planes) if are_logits else 1 - planes, planes])
    if not are_logits:
        return planes.clip(0, 1)
    odds = np.exp(planes - planes.max(0))
    return odds / odds.sum(0)
