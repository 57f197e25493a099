"""What a bundle remembers of its field's plants, and how far other plants lie from that."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge.bundle.archive import Bundle, pack_array
from edge.vision.guard.patches import MOST_PATCHES

Floats = NDArray[np.float32]

GRAPH = "guard/int8.onnx"
OWN = "guard/own.npy"
NEIGHBOURS = 3


@dataclass(frozen=True, slots=True)
class KnownField:
    whitening: Floats  # (width, width); it shrinks the ways in which the field's own patches differ
    own: Floats  # (any, width): the whitened mean of a piece of ground's patches, for many pieces
    others: Floats  # the same for other fields
    limits: Floats  # (MOST_PATCHES, 2): of both distances, for each number of patches

    def novelty(self, vectors: Floats) -> float:
        """Return how unlike the field these patches are. Its own ground stays under 1."""
        found = distances(vectors.mean(0, keepdims=True) @ self.whitening, self.own, self.others)[0]
        return float((found / self.limits[len(vectors) - 1]).max())

    def pack(self) -> dict[str, bytes]:
        return {f"guard/{name}.npy": pack_array(getattr(self, name).astype(np.float32)) for name in self.__slots__}

    @classmethod
    def unpack(cls, bundle: Bundle) -> "KnownField":
        own = bundle.array(OWN, np.float32, (None, None))
        width = own.shape[1]
        field = cls(
            bundle.array("guard/whitening.npy", np.float32, (width, width)),
            own,
            bundle.array("guard/others.npy", np.float32, (None, width)),
            bundle.array("guard/limits.npy", np.float32, (MOST_PATCHES, 2)),
        )
        bundle.require(len(own) and (field.limits > 0).all(), "its guard knows no ground")
        return field


def distances(points: Floats, own: Floats, others: Floats, barred: NDArray[np.bool_] | None = None) -> Floats:
    """Return (points, 2): the distance to the field's nearest ground, and that over the distance to other fields'.

    The first notices what is like nothing known. The second notices sooner what leans towards some other field.
    """
    near = _nearest(points, own, barred)
    return np.column_stack([near, near / _nearest(points, others, None) if len(others) else 0 * near])


def _nearest(points: Floats, known: Floats, barred: NDArray[np.bool_] | None) -> Floats:
    squares = (points**2).sum(1)[:, None] - 2 * points @ known.T + np.einsum("ij,ij->i", known, known)
    if barred is not None:
        squares[barred] = np.inf
    count = min(NEIGHBOURS, len(known))
    return np.maximum(np.partition(squares, count - 1, axis=1)[:, :count].mean(1), np.float32(1e-6))
