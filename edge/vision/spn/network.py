"""Sum-product networks as flat arrays, run in log space."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge.bundle.archive import Bundle, pack_array
from edge.vision.kernel import kernel
from edge.vision.spn.affine import Floats, aligned, padded
from edge.vision.spn.lanes import LANES, WIDEST, load, spread, store
from edge.vision.tiling.tiles import round_up

Indices = NDArray[np.int32]

# With c its children's values and w their weights, a node's value is:
SQUARE = 0  # -(bias + sum(w * c))**2 / 2, over variables; a Gaussian leaf is a product of these
PRODUCT = 1  # bias + sum(w * c)
SUM = 2  # log(sum(exp(w + c)))

MOST_EDGES = 2_000_000


@dataclass(frozen=True, slots=True)
class FlatNetworks:
    """Values are numbered with the variables first, then the nodes, each after its children."""

    kinds: Indices  # (nodes,)
    biases: Floats  # (nodes,)
    starts: Indices  # (nodes + 1,): a node's edges run from its start to the next node's
    children: Indices  # (edges,)
    weights: Floats  # (edges,)
    roots: Indices  # (networks,)

    def log_density(self, rows: Floats) -> Floats:
        """Return (networks, rows) for rows of variables."""
        variables = padded(rows.T, rows.shape[1], round_up(len(rows), WIDEST))
        values = aligned(len(variables) + len(self.kinds), LANES)
        out = np.empty((len(self.roots), variables.shape[1]), np.float32)
        _run(variables, self.kinds, self.biases, self.starts, self.children, self.weights, self.roots, values, out)
        return out[:, : len(rows)]

    def pack(self, folder: str) -> dict[str, bytes]:
        return {f"{folder}/{part.name}.npy": pack_array(getattr(self, part.name)) for part in fields(self)}

    @classmethod
    def unpack(cls, bundle: Bundle, folder: str, variables: int, networks: int) -> "FlatNetworks":
        """Read networks from a bundle, checking every index that the kernel will follow."""

        def part(field: str, kind: type, length: int | None) -> NDArray[Any]:
            return bundle.array(f"{folder}/{field}.npy", kind, shape=(length,))

        kinds, children = part("kinds", np.int32, None), part("children", np.int32, None)
        starts, roots = part("starts", np.int32, len(kinds) + 1), part("roots", np.int32, networks)
        degrees = starts[1:].astype(np.int64) - starts[:-1]
        bundle.require(len(children) <= MOST_EDGES, f"the network has over {MOST_EDGES:,} edges")
        bundle.require(
            bool(starts[0] == 0 and starts[-1] == len(children) and (degrees > 0).all()),
            "the network's edges are out of order",
        )
        parents = variables + np.repeat(np.arange(len(kinds)), degrees)
        bundle.require(
            bool(
                np.isin(kinds, (SQUARE, PRODUCT, SUM)).all()
                and ((children >= 0) & (children < parents)).all()
                and ((roots >= variables) & (roots < variables + len(kinds))).all()
            ),
            "the network refers to a node that it does not have",
        )
        biases, weights = part("biases", np.float32, len(kinds)), part("weights", np.float32, len(children))
        return cls(kinds, biases, starts, children, weights, roots)


@kernel
def _run(
    variables: Floats,
    kinds: Indices,
    biases: Floats,
    starts: Indices,
    children: Indices,
    weights: Floats,
    roots: Indices,
    values: Floats,
    out: Floats,
) -> None:
    """variables (count, rows); values (count + nodes, LANES): scratch; out (networks, rows). A lane is a row."""
    count, rows = variables.shape
    for row in range(0, rows, LANES):
        for variable in range(count):
            store(values, variable * LANES, load(variables, variable * rows + row))
        for node in range(len(kinds)):
            first, end = starts[node], starts[node + 1]
            if kinds[node] == SUM:
                value = spread(weights, first) + load(values, children[first] * LANES)
                for edge in range(first + 1, end):
                    other = spread(weights, edge) + load(values, children[edge] * LANES)
                    # log(e^a + e^b) = max + log(1 + e^-gap), by series that vectorise; good to 1e-5.
                    x = max(0 - max(value - other, other - value), -16) * (1 / 16)
                    x = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120)))))
                    for _ in range(4):
                        x = x * x
                    x = x / (x + 2)
                    square = x * x
                    series = 2 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7 + square * (2 / 9))))
                    value = max(value, other) + x * series
            else:
                value = spread(biases, node)
                for edge in range(first, end):
                    value = value + spread(weights, edge) * load(values, children[edge] * LANES)
                if kinds[node] == SQUARE:
                    value = value * value * -0.5
            store(values, (count + node) * LANES, value)
        for network in range(len(roots)):
            store(out, network * rows + row, load(values, roots[network] * LANES))
