"""One network that gives a whole picture one class: the distilled student, or a user's imported graph."""

from abc import abstractmethod
from typing import Annotated, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge.bundle.archive import Bundle
from edge.errors import InputError
from edge.inference.session import Session
from edge.vision.classification.resizing import crop_centre, stretch
from edge.vision.findings import UNKNOWN, Findings
from edge.vision.model import Model, Picture, Resources, check_picture

GRAPH = "net.onnx"
SPARE_DETAIL = 1.5  # a photo is decoded at no less than this many times the size that the network takes

SidePx = Annotated[int, msgspec.Meta(ge=1, le=4096)]
Positive = Annotated[float, msgspec.Meta(gt=0)]


class ClassifierSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    width_px: SidePx
    height_px: SidePx
    # A float input is (rgb / 255 - mean) / std; a uint8 input takes the pixels as they are.
    mean: tuple[float, float, float] = (0.0, 0.0, 0.0)
    std: tuple[Positive, Positive, Positive] = (1.0, 1.0, 1.0)
    channels_last: bool = False
    bgr: bool = False
    fit: Literal["stretch", "crop"] = "stretch"
    output: Literal["logits", "probabilities"] = "logits"
    # A second output is above 0 for a picture unlike the training.
    guarded: bool = msgspec.field(default=False, name="strangeness")


class WholePictureModel(Model):
    side_px: int  # the longest that any of its networks takes

    @abstractmethod
    def judge(self, rgb: Picture) -> tuple[NDArray[np.floating], bool]:
        """Return each class's probability, and whether the picture is like the training."""

    def reduction(self, size: tuple[int, int], gsd_mm: float | None) -> int:
        return reduction_for(size, self.side_px)

    def picture_mb(self, size: tuple[int, int], gsd_mm: float | None) -> float:
        return 0.0  # only a few times the network's own pixels are ever copied

    def scan(self, rgb: Picture, *, gsd_mm: float | None = None, whole: bool = False, guess: bool = False) -> Findings:
        scores, familiar = self.judge(check_picture(rgb))
        if scores.shape != (len(self.classes),) or not np.isfinite(scores).all():
            raise InputError(
                f"{self.source}: the graph does not give a number for each of its {len(self.classes)} classes. "
                "Check the class names, or export it again."
            )
        name = self.classes[int(scores.argmax())] if familiar or guess else UNKNOWN
        return Findings(class_name=name, scores=dict(zip(self.classes, scores.tolist(), strict=True)))


class Classifier(WholePictureModel):
    def __init__(self, bundle: Bundle, resources: Resources) -> None:
        super().__init__(bundle, resources)
        self.settings = bundle.settings(ClassifierSettings)
        self.side_px = max(self.settings.width_px, self.settings.height_px)
        self._session = Session(bundle.member(GRAPH), resources, bundle.source)
        self.provider = self._session.provider
        bundle.require(len(self._session.output_shapes) > self.settings.guarded, "the graph lacks an output")

    def judge(self, rgb: Picture) -> tuple[NDArray[np.floating], bool]:
        outputs = self._run(rgb)
        scores = outputs[0].ravel().astype(np.float64)
        if self.settings.output == "logits":
            scores = np.exp(scores - scores.max())
            scores /= scores.sum()
        return scores, not self.settings.guarded or bool((outputs[1] <= 0).all())  # so that NaN is unknown

    def probe(self, rgb: Picture) -> NDArray[np.float32]:
        return self._run(rgb)[0].ravel().astype(np.float32)

    def _run(self, rgb: Picture) -> list[NDArray[np.floating]]:
        resize = stretch if self.settings.fit == "stretch" else crop_centre
        pixels = resize(rgb, self.settings.width_px, self.settings.height_px)
        return self._session.run(as_input(pixels, self.settings, self._session.input_dtype))


def reduction_for(size: tuple[int, int], side_px: int) -> int:
    """Return by how much a photo is reduced as it is read, for a network that takes pictures of this side."""
    return next((factor for factor in (8, 4, 2) if min(size) / factor >= SPARE_DETAIL * side_px), 1)


def as_input(pixels: Picture, settings: ClassifierSettings, dtype: np.dtype) -> NDArray[np.generic]:
    """Return a picture as a batch of one, in the range, order and layout that a graph takes."""
    planes = (pixels[..., ::-1] if settings.bgr else pixels).transpose(2, 0, 1)
    if dtype != np.uint8:
        mean, std = np.array([settings.mean, settings.std], np.float32)[..., None, None]
        planes = np.ascontiguousarray(planes) * (1 / (255 * std)) - mean / std
    laid_out = planes.transpose(1, 2, 0) if settings.channels_last else planes
    return np.ascontiguousarray(laid_out[None], dtype)
