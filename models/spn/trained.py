"""What training yields, before it is compiled."""

from dataclasses import dataclass

import numpy as np

from edge.vision.spn.features import Layout
from edge.vision.spn.head import to_variables
from models.spn.network import Array, Node, log_density


@dataclass(frozen=True, slots=True)
class TrainedHead:
    projections: list[Array]
    roots: list[Node]
    log_priors: Array

    def log_joint(self, features: Array) -> Array:
        """Return (networks, rows)."""
        variables = to_variables(features, self.projections)
        densities = np.array([log_density(root, variables) for root in self.roots])
        return (densities + self.log_priors[:, None]).astype(np.float32)


@dataclass(frozen=True, slots=True)
class TrainedSpn:
    layout: Layout
    dictionaries: list[Array]
    classes: TrainedHead
    guard: TrainedHead
    least_familiarity: tuple[float, float]
