"""A sum-product network as a tree: its density, its samples and its pruning."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge.vision.spn.head import to_variables

Array = NDArray[Any]

LOG_ROOT_TWO_PI = 0.5 * float(np.log(2 * np.pi))


@dataclass(frozen=True, slots=True, eq=False)
class Leaf:
    """A Gaussian over the variables in `scope`."""

    scope: tuple[int, ...]
    mean: Array
    covariance: Array


@dataclass(frozen=True, slots=True, eq=False)
class Product:
    children: tuple["Node", ...]  # over separate variables


@dataclass(frozen=True, slots=True, eq=False)
class Sum:
    children: tuple["Node", ...]  # over the same variables
    weights: Array


Node = Leaf | Product | Sum


def walk(node: Node) -> Iterator[Node]:
    """Yield every node, each after its children."""
    if not isinstance(node, Leaf):
        for child in node.children:
            yield from walk(child)
    yield node


def whitener(covariance: Array) -> Array:
    """Return the lower triangle that turns deviations with this covariance into independent unit ones."""
    return np.tril(np.linalg.inv(np.linalg.cholesky(covariance)))


def gaussian_log_density(deviations: Array, covariance: Array) -> Array:
    triangle = whitener(covariance)
    white = deviations @ triangle.T
    return np.log(triangle.diagonal()).sum() - len(triangle) * LOG_ROOT_TWO_PI - 0.5 * (white * white).sum(axis=1)


def log_density(node: Node, rows: Array) -> Array:
    if isinstance(node, Leaf):
        return gaussian_log_density(rows[:, node.scope] - node.mean, node.covariance)
    parts = np.array([log_density(child, rows) for child in node.children])
    if isinstance(node, Product):
        return parts.sum(axis=0)
    return np.logaddexp.reduce(parts + np.log(node.weights)[:, None], axis=0)


def sample(root: Node, count: int, rng: np.random.Generator) -> Array:
    """Draw rows top-down: a sum hands each row to one child, a product to all, and a leaf fills in its variables."""
    rows = np.empty((count, 1 + max(max(node.scope) for node in walk(root) if isinstance(node, Leaf))))
    waiting: list[tuple[Node, Array]] = [(root, np.arange(count))]
    while waiting:
        node, chosen = waiting.pop()
        if isinstance(node, Leaf):
            drawn = rng.multivariate_normal(node.mean, node.covariance, len(chosen), method="cholesky")
            rows[chosen[:, None], node.scope] = drawn
        elif isinstance(node, Product):
            waiting += [(child, chosen) for child in node.children]
        else:
            branches = rng.choice(len(node.children), len(chosen), p=node.weights)
            waiting += [(child, chosen[branches == index]) for index, child in enumerate(node.children)]
    return rows


def prune(node: Node) -> Node:
    """Return the same density, with each lone child in its product's place and each sum merged into a sum above."""
    if isinstance(node, Leaf):
        return node
    children = tuple(prune(child) for child in node.children)
    if isinstance(node, Product):
        return children[0] if len(children) == 1 else Product(children)
    merged = [child if isinstance(child, Sum) else Sum((child,), np.ones(1)) for child in children]
    return Sum(
        tuple(grandchild for child in merged for grandchild in child.children),
        np.concatenate([weight * child.weights for weight, child in zip(node.weights, merged, strict=True)]),
    )


def count_parameters(root: Node) -> int:
    """Count the means, the distinct covariances and the sum weights."""
    nodes = list(walk(root))
    sizes = [len(node.scope) for node in nodes if isinstance(node, Leaf)]
    return sum(size * (size + 3) // 2 for size in sizes) + sum(len(n.weights) for n in nodes if isinstance(n, Sum))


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
