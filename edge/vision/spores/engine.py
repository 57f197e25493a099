"""A trained spore network at work on micrographs."""

from typing import Annotated

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge.bundle.archive import Bundle
from edge.errors import InputError
from edge.files import MB
from edge.inference.session import Session
from edge.vision.findings import UNKNOWN, Box, Findings
from edge.vision.model import Model, Picture, Resources, check_picture

try:
    from edge.vision.spores.features import Group, describe
    from edge.vision.spores.outlines import SMALLEST_PX, SporeOutline, find_spores, search_shrink
except ModuleNotFoundError as error:
    raise InputError(f"spore models need {error.name}. Run: pip install 'spotwing[spores]'") from error

GRAPH = "net.onnx"
CLUMP_RATIO = 2.0  # a body this many times as wide as the widest training spore is not one spore
FARTHEST_ZOOM = 8.0
# Measured peaks for the worst picture, one that a single clump fills.
SEARCH_BYTES_PER_PX = 120
OUTLINE_BYTES_PER_PX = 60


class SporeSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    groups: Annotated[tuple[Group, ...], msgspec.Meta(min_length=1, max_length=5)]
    typical_px: Annotated[float, msgspec.Meta(ge=SMALLEST_PX, le=1e5)]  # the median width of the smallest class
    widest_px: Annotated[float, msgspec.Meta(ge=SMALLEST_PX, le=1e5)]


class SporeNetwork(Model):
    def __init__(self, bundle: Bundle, resources: Resources) -> None:
        super().__init__(bundle, resources)
        self.settings = bundle.settings(SporeSettings)
        # A few hundred weights: a GPU or a second thread would only add its start-up.
        self._session = Session(bundle.member(GRAPH), Resources(provider="cpu"), bundle.source)
        bundle.require(self._session.output_shapes[0][1:] == (len(self.classes),), "it does not score each class")

    def scan(self, rgb: Picture, *, gsd_mm: float | None = None, whole: bool = False, guess: bool = False) -> Findings:
        rgb, zoom = check_picture(rgb), self._zoom(gsd_mm)
        spores = find_spores(rgb, self.settings.typical_px / zoom)
        if not whole:
            return Findings(boxes=[self._examine(rgb, spore, gsd_mm, guess)[0] for spore in spores])
        if not (spores := spores or find_spores(rgb)):
            return Findings(boxes=[], class_name=UNKNOWN, scores=dict.fromkeys(self.classes, 1 / len(self.classes)))
        box, scores = self._examine(rgb, max(spores, key=lambda spore: spore.diameter_px), gsd_mm, guess=True)
        return Findings(boxes=[box], class_name=box.class_name, scores=scores)

    def probe(self, rgb: Picture) -> NDArray[np.float32]:
        return self._scores(describe(rgb, np.ones(rgb.shape[:2], bool), self.settings.groups)[0])

    def picture_mb(self, size: tuple[int, int], gsd_mm: float | None) -> float:
        shrink = min(search_shrink(size, self.settings.typical_px / self._zoom(gsd_mm)), search_shrink(size, None))
        return size[0] * size[1] * max(SEARCH_BYTES_PER_PX / shrink**2, OUTLINE_BYTES_PER_PX) / MB

    def _zoom(self, gsd_mm: float | None) -> float:
        trained_mm = self.manifest.gsd_mm
        if gsd_mm is None or trained_mm is None:
            return 1.0
        if not 1 / FARTHEST_ZOOM <= gsd_mm / trained_mm <= FARTHEST_ZOOM:
            raise InputError(
                f"{self.source}: trained at {1000 * trained_mm:g} µm a pixel, too far from {1000 * gsd_mm:g}. "
                "Check the scale's unit, or train on pictures through this objective."
            )
        return gsd_mm / trained_mm

    def _scores(self, features: NDArray[np.float32]) -> NDArray[np.float32]:
        return self._session.run(features[None])[0][0]

    def _examine(
        self, rgb: Picture, spore: SporeOutline, gsd_mm: float | None, guess: bool
    ) -> tuple[Box, dict[str, float]]:
        zoom, pixels = self._zoom(gsd_mm), spore.pixels(rgb)
        if not guess and (spore.cut or spore.diameter_px * zoom > CLUMP_RATIO * self.settings.widest_px):
            return Box(UNKNOWN, 0.0, spore.region), {}
        features, measures = describe(pixels, spore.mask, self.settings.groups, zoom)
        scores = dict(zip(self.classes, self._scores(features).tolist(), strict=True))
        best = max(scores, key=scores.__getitem__)
        return Box(best, scores[best], spore.region, measures.named(1000 * gsd_mm if gsd_mm else None)), scores
