"""The classes' networks in a form that gradients can move, and that stays a set of densities wherever they move it."""

from collections.abc import Sequence

import numpy as np

from edge.vision.spn.head import softmax
from models.spn.network import LOG_ROOT_TWO_PI, Array, Leaf, Node, Product, Sum, walk, whitener


class TunableNetworks:
    """A leaf is a triangle with a positive diagonal and a shift; a sum's weights are a softmax."""

    def __init__(self, roots: Sequence[Node], variables: int) -> None:
        nodes = [node for root in roots for node in walk(root)]
        self.roots = roots
        self.leaves = [node for node in nodes if isinstance(node, Leaf)]
        self.inner = [node for node in nodes if not isinstance(node, Leaf)]
        self.number = {node: index for index, node in enumerate([*self.leaves, *self.inner])}
        self.children = {node: np.array([self.number[child] for child in node.children]) for node in self.inner}
        sizes = [len(leaf.scope) for leaf in self.leaves]
        self.starts = np.cumsum([0, *sizes])
        self.leaf_of_row = np.repeat(np.arange(len(sizes)), sizes)
        self.membership = np.eye(len(sizes), dtype=np.float32)[:, self.leaf_of_row]
        self.diagonal = np.arange(self.starts[-1]), np.concatenate([leaf.scope for leaf in self.leaves])
        # The leaves' triangles, stacked, with the logarithm of each diagonal; the last column holds the shifts.
        self.triangles = np.zeros((self.starts[-1], variables + 1), np.float32)
        self.free = np.zeros_like(self.triangles)
        self.free[:, -1] = 1
        for leaf, start, size in zip(self.leaves, self.starts, sizes, strict=False):
            triangle = whitener(leaf.covariance)
            self.triangles[start : start + size, (*leaf.scope, -1)] = np.c_[triangle, -triangle @ leaf.mean]
            self.free[start : start + size, leaf.scope] = np.tri(size)
        self.triangles[self.diagonal] = np.log(self.triangles[self.diagonal])
        self.logits = {node: np.log(node.weights).astype(np.float32) for node in self.inner if isinstance(node, Sum)}

    @property
    def parameters(self) -> list[Array]:
        return [self.triangles, *self.logits.values()]

    def forward(self, rows: Array) -> Array:
        """Return log densities (rows, networks), and remember what `backward` needs."""
        self.matrix = self._matrix()
        self.inputs = np.c_[rows, np.ones(len(rows), np.float32)]
        self.white = self.matrix @ self.inputs.T
        scales = self.triangles[self.diagonal][:, None] - np.float32(LOG_ROOT_TWO_PI)
        self.values = values = np.empty((len(self.number), len(rows)), np.float32)
        values[: len(self.leaves)] = self.membership @ (scales - 0.5 * self.white * self.white)
        self.shares = {}
        for node, children in self.children.items():
            if isinstance(node, Sum):
                self.shares[node], total = softmax(values[children] + np.log(self._weights(node))[:, None])
                values[self.number[node]] = total
            else:
                values[self.number[node]] = values[children].sum(axis=0)
        return values[[self.number[root] for root in self.roots]].T

    def backward(self, slopes: Array) -> tuple[Array, list[Array]]:
        """From a loss's slopes by `forward`'s result, return its slopes by the rows and by `parameters`."""
        flows = np.empty_like(self.values)
        flows[[self.number[root] for root in self.roots]] = slopes.T
        by_logits = {}
        for node in reversed(self.inner):
            flow = flows[self.number[node]]
            if isinstance(node, Sum):
                flow = flow * self.shares[node]
                by_logits[node] = flow.sum(axis=1) - self._weights(node) * flow.sum()
            flows[self.children[node]] = flow
        by_row = flows[self.leaf_of_row]
        by_white = -by_row * self.white
        by_triangles = by_white @ self.inputs * self.free
        by_triangles[self.diagonal] = by_triangles[self.diagonal] * self.matrix[self.diagonal] + by_row.sum(axis=1)
        return by_white.T @ self.matrix[:, :-1], [by_triangles, *(by_logits[node] for node in self.logits)]

    def finished(self) -> list[Node]:
        matrix = self._matrix().astype(np.float64)

        def rebuild(node: Node) -> Node:
            if isinstance(node, Leaf):
                block = matrix[self.starts[self.number[node]] :][: len(node.scope)]
                root = np.linalg.inv(block[:, node.scope])
                return Leaf(node.scope, -root @ block[:, -1], root @ root.T)
            children = tuple(rebuild(child) for child in node.children)
            if isinstance(node, Product):
                return Product(children)
            weights = self._weights(node).astype(np.float64)
            return Sum(children, weights / weights.sum())

        return [rebuild(root) for root in self.roots]

    def _matrix(self) -> Array:
        matrix = self.triangles.copy()
        matrix[self.diagonal] = np.exp(matrix[self.diagonal])
        return matrix

    def _weights(self, node: Sum) -> Array:
        return softmax(self.logits[node])[0]
