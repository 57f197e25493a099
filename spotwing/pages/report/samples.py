"""Parts of saved frames, with what the flight found in them."""

import heapq
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from edge.camera.photos import read_photo
from edge.errors import InputError
from edge.flight.perception.patches import targets_of
from edge.ground.weed_map import FIRST_PRODUCT
from edge.log.frames import frame_path
from edge.log.reader import FlightLog
from edge.log.records import Look, ModelNote, Patch
from edge.rig.schema import Rig
from edge.spray.targets import Targets

COUNT = 3
WIDEST_PX = 1000
TINTS = ["#0078ff", "#c83cff", "#ffaa00", "#00dcdc", "#ff4f9a", "#f5f500", "#ff6a00", "#7d7dff"]  # by product
UNSEEN = "#808080"


def weediest(looks: Iterable[Look], rig: Rig, note: ModelNote) -> list[Look]:
    targets = targets_of(rig, note)

    def weeds(look: Look) -> int:
        return int(np.count_nonzero(_products(look.patches[0], targets)))

    found = heapq.nlargest(COUNT, (look for look in looks if look.patches), key=weeds)
    return sorted(found, key=lambda look: look.exposed_s)


def sample_overlays(log: FlightLog, rig: Rig) -> Iterator[tuple[Look, Image.Image]]:
    if (note := log.header.model) is None:
        return
    targets = targets_of(rig, note)
    for look in weediest((look for look in log.looks() if frame_path(log.folder, look).exists()), rig, note):
        try:
            frame = Image.fromarray(read_photo(frame_path(log.folder, look)))
        except InputError:  # the frame being written when the power went
            continue
        for patch in look.patches:
            _tint(frame, patch, targets)
        boxes = np.array([patch.within for patch in look.patches])
        part = frame.crop((*boxes[:, :2].min(axis=0), *boxes[:, 2:].max(axis=0)))
        part.thumbnail((WIDEST_PX, WIDEST_PX))
        yield look, part


def _products(patch: Patch, targets: Targets) -> NDArray[np.int64]:
    return targets.flags(*patch.unpack()) // FIRST_PRODUCT


def _tint(frame: Image.Image, patch: Patch, targets: Targets) -> None:
    left, top, right, bottom = (round(edge) for edge in patch.spans)
    products = _products(patch, targets)
    layers = [(products >> index & 1 == 1, tint) for index, tint in enumerate(TINTS)]
    for where, tint in [*layers, (~patch.unpack()[1], UNSEEN)]:
        if where.any():
            cover = Image.fromarray(where * np.uint8(130)).resize(
                (right - left, bottom - top), Image.Resampling.BILINEAR
            )
            frame.paste(tint, (left, top, right, bottom), cover)
