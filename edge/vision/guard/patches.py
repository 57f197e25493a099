"""Small patches of a picture, taken where its plants are, and what the guard's network makes of them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge.inference.forms import open_graph
from edge.vision.evidence import Region
from edge.vision.model import Resources
from edge.vision.tiling.scaling import Scaled

PATCH_PX = 96
WEIGHT_PX = 16  # the network describes squares of this side, and those with more plant count for more
GREY = 96  # each band of a patch is scaled to this mean, which takes out the colour and strength of the light
MOST_PATCHES = 8  # from one piece of ground
_APART_PX = 48  # nearer patches show the same plant
_SPREAD = (0.5625, 0.0625, 0.3125, 0.8125, 0.1875, 0.6875, 0.4375, 0.9375)  # any first few are spread over the whole


class PlantMap(NamedTuple):
    """Where a model sees plants, on an even grid over a region of working pixels."""

    region: Region
    cells: NDArray[np.bool_]
    readable: Region  # patches stay inside this


class Patch(NamedTuple):
    rgb: NDArray[np.uint8]
    weights: NDArray[np.float32]  # of its squares


def choose_places(plants: PlantMap) -> list[tuple[int, int]]:
    """Return x and y of up to MOST_PATCHES distinct plants. Each is as likely as it is large."""
    found = np.flatnonzero(plants.cells)
    if not len(found):
        return []
    (left, top, right, bottom), (rows, columns) = plants.region, plants.cells.shape
    places: list[tuple[int, int]] = []
    for share in _SPREAD:
        row, column = divmod(int(found[int(share * len(found))]), columns)
        x, y = int(left + (column + 0.5) * (right - left) / columns), int(top + (row + 0.5) * (bottom - top) / rows)
        if all(max(abs(x - other_x), abs(y - other_y)) >= _APART_PX for other_x, other_y in places):
            places.append((x, y))
    return places


def cut_patch(scaled: Scaled, plants: PlantMap, place: tuple[int, int]) -> Patch:
    inside, (width, height) = plants.readable, scaled.size
    right, bottom = min(inside.right, width), min(inside.bottom, height)
    x, y = (
        max(low, min(at - PATCH_PX // 2, high - PATCH_PX))
        for at, low, high in zip(place, inside, (right, bottom), strict=False)
    )
    rgb = scaled.cut(Region(x, y, min(x + PATCH_PX, right), min(y + PATCH_PX, bottom)))
    if rgb.shape[:2] != (PATCH_PX, PATCH_PX):
        rgb = np.pad(rgb, [*((0, PATCH_PX - side) for side in rgb.shape[:2]), (0, 0)], "symmetric")
    steps, (left, top, right, bottom) = np.arange(WEIGHT_PX // 4, PATCH_PX, WEIGHT_PX // 2), plants.region
    rows, columns = plants.cells.shape
    down, across = (y + steps - top) * rows // (bottom - top), (x + steps - left) * columns // (right - left)
    cells = plants.cells.take(down, axis=0, mode="clip").take(across, axis=1, mode="clip")
    return Patch(rgb, cells.reshape(len(steps) // 2, 2, -1, 2).mean((1, 3), dtype=np.float32) + np.float32(1e-3))


class Describer:
    def __init__(self, graph: bytes, source: str) -> None:
        # A few small patches are done sooner on the processor than they would reach a GPU.
        self._session = open_graph(graph, graph, Resources(provider="cpu"), source)

    def describe(self, patches: list[Patch]) -> NDArray[np.float32]:
        """Return a vector of unit length for each patch."""
        rows = np.stack([patch.rgb for patch in patches]).reshape(len(patches), PATCH_PX, -1).astype(np.float32)
        means = rows.sum(1).reshape(len(patches), -1, 3).sum(1) / PATCH_PX**2
        rows *= np.tile(GREY / np.maximum(means, 1), PATCH_PX)[:, None]
        balanced = np.minimum(rows + 0.5, 255).astype(np.uint8).reshape(-1, PATCH_PX, PATCH_PX, 3)
        squares = self._session.run(balanced)[0]
        vectors = np.einsum("pyxd,pyx->pd", squares, np.stack([patch.weights for patch in patches]))
        return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
