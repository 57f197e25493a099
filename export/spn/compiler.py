"""Trees of sums, products and Gaussian leaves into the flat arrays that the runtime's kernel runs."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from edge.vision.spn.head import Head
from edge.vision.spn.network import PRODUCT, SQUARE, SUM, FlatNetworks
from models.spn.network import LOG_ROOT_TWO_PI, Leaf, Node, Product, TrainedHead, whitener


def compile_head(head: TrainedHead) -> Head:
    return Head(head.projections, compile_networks(head.roots, head.projections[-1].shape[1]), head.log_priors)


def compile_networks(roots: Sequence[Node], variables: int) -> FlatNetworks:
    kinds: list[int] = []
    biases: list[float] = []
    children: list[Sequence[int]] = []
    weights: list[ArrayLike] = []

    def emit(kind: int, inputs: Sequence[int], factors: ArrayLike, bias: float = 0) -> int:
        kinds.append(kind)
        biases.append(bias)
        children.append(inputs)
        weights.append(factors)
        return variables + len(kinds) - 1

    def visit(node: Node) -> int:
        if isinstance(node, Leaf):  # by the chain rule, a product of each variable given those before it
            triangle = whitener(node.covariance)
            squares = [
                emit(SQUARE, node.scope[: index + 1], row[: index + 1], -row @ node.mean)
                for index, row in enumerate(triangle)
            ]
            return emit(PRODUCT, squares, np.ones(len(squares)), (np.log(triangle.diagonal()) - LOG_ROOT_TWO_PI).sum())
        below = [visit(child) for child in node.children]
        if isinstance(node, Product):
            return emit(PRODUCT, below, np.ones(len(below)))
        return emit(SUM, below, np.log(node.weights))

    tops = [visit(root) for root in roots]
    return FlatNetworks(
        kinds=np.array(kinds, np.int32),
        biases=np.array(biases, np.float32),
        starts=np.cumsum([0, *map(len, children)], dtype=np.int32),
        children=np.concatenate(children, dtype=np.int32),
        weights=np.concatenate(weights, dtype=np.float32),
        roots=np.array(tops, np.int32),
    )
