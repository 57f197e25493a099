"""From features to a choice: projections, then one sum-product network for each answer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge.bundle.archive import Bundle, pack_array
from edge.vision.spn.affine import Floats, padded, project
from edge.vision.spn.network import FlatNetworks

MOST_COLUMNS = 512  # of a dictionary or a projection


@dataclass(frozen=True, slots=True)
class Head:
    projections: Sequence[Floats]
    networks: FlatNetworks
    log_priors: Floats

    def log_joint(self, features: Floats) -> Floats:
        """Return (answers, rows): each network's log density plus its log prior."""
        return self.networks.log_density(to_variables(features, self.projections)) + self.log_priors[:, None]

    def pack(self, folder: str) -> dict[str, bytes]:
        arrays = {f"projection-{index}": weights for index, weights in enumerate(self.projections)}
        arrays["log_priors"] = self.log_priors
        return {f"{folder}/{name}.npy": pack_array(each) for name, each in arrays.items()} | self.networks.pack(folder)

    @classmethod
    def unpack(cls, bundle: Bundle, folder: str, width: int, depth: int, answers: int) -> "Head":
        """Read a head that takes `width` features through `depth` projections."""
        projections = []
        for index in range(depth):
            projections.append(read_affine(bundle, f"{folder}/projection-{index}.npy", width))
            width = projections[-1].shape[1]
        log_priors = bundle.array(f"{folder}/log_priors.npy", np.float32, shape=(answers,))
        return cls(projections, FlatNetworks.unpack(bundle, folder, width, answers), log_priors)


def read_affine(bundle: Bundle, name: str, inputs: int, multiple: int = 1) -> Floats:
    weights = bundle.array(name, np.float32, shape=(inputs + 1, None))
    columns = weights.shape[1]
    bundle.require(0 < columns <= MOST_COLUMNS and not columns % multiple, f"{name} has {columns} columns")
    return padded(weights, *weights.shape)  # for its alignment


def to_variables(features: Floats, projections: Sequence[Floats]) -> Floats:
    """Return (rows, variables). Every projection but the last is cut off at zero."""
    rows = features.reshape(len(features), -1)
    for weights in projections[:-1]:
        rows = project(rows, weights, np.float32(0))
    return project(rows, projections[-1])


def softmax(logs: Floats) -> tuple[Floats, Floats]:
    """Return the shares along the first axis, and the logarithm of their total before sharing."""
    top = logs.max(axis=0)
    # The floor keeps out denormal numbers, which make arithmetic many times slower.
    powers = np.exp(np.maximum(logs - top, -25))
    total = powers.sum(axis=0)
    return powers / total, top + np.log(total)
