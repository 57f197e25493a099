"""What training yields, before it is compiled."""

from dataclasses import dataclass

import numpy as np

from edge.vision.spn.classifier import to_variables
from edge.vision.spn.features import Layout, Segments
from models.spn.network import Array, Node, log_density


@dataclass(frozen=True, slots=True)
class TrainedSpn:
    layout: Layout
    dictionaries: list[Array]
    projections: list[Array]
    roots: list[Node]  # a network for each class, then one for strangers
    log_priors: Array
    least_familiarity: tuple[float, float] = (0.0, 0.0)

    def variables(self, segments: Segments) -> Array:
        return to_variables(segments, self.layout, self.dictionaries, self.projections)

    def log_joint(self, variables: Array) -> Array:
        """Return (classes + 1, rows)."""
        densities = np.array([log_density(root, variables) for root in self.roots])
        return (densities + self.log_priors[:, None]).astype(np.float32)
