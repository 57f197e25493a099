"""The paper's structure learning: one pass over mini-batches, from a fully factorised start."""

from dataclasses import dataclass, field

import numpy as np

from models.spn.moment_matching import match_moments
from models.spn.network import Array, Leaf, Node, Product, Sum, gaussian_log_density, prune

BATCH_ROWS = 62
MOST_ROWS = 3000  # for each class
FRESH_ROWS = 4  # the weight, in rows, of a fresh product's first guess
NOISE_SIGMAS = 3  # a correlation must also stand this far above what chance gives


@dataclass(frozen=True, slots=True)
class Growth:
    """When children are joined. The paper gives no values."""

    correlation: float = 0.4
    leaf_scope: int = 4  # the most variables in one leaf
    patience: float = 0.3  # the share of all rows that a product must see before each sum it makes
    ridge: float = 0.01  # added to variances, as a share of each variable's own


def learn_networks(variables: Array, truth: Array, growth: Growth, rng: np.random.Generator) -> list[Node]:
    """Learn each class's network from the superpixels that it covers most, each seen once."""
    shares = truth / np.maximum(truth.sum(axis=1, keepdims=True), 1)
    roots = []
    for share in shares.T:
        pool = np.flatnonzero(share > 0.5)
        if len(pool) < BATCH_ROWS:  # a rare class makes do with the superpixels that hold most of it
            pool = np.argsort(-share, kind="stable")[: np.clip(np.count_nonzero(share), 2, BATCH_ROWS)]
        roots.append(learn_structure(variables[rng.permutation(pool)[:MOST_ROWS]], growth))
    return roots


def learn_structure(rows: Array, growth: Growth) -> Node:
    """Learn a network from rows (count, variables), which must come in random order."""
    rows = np.asarray(rows, np.float64)
    start = rows[:BATCH_ROWS]
    variances = start.var(axis=0) + 1e-6
    rules = _Rules(growth, max(BATCH_ROWS, growth.patience * len(rows)), growth.ridge * variances)
    root = _GrowingProduct.factorised(np.arange(rows.shape[1]), start.mean(axis=0), variances, rules)
    for first in range(0, len(rows), BATCH_ROWS):
        root.learn(rows[first : first + BATCH_ROWS])
    return prune(root.finished())


@dataclass(frozen=True, slots=True)
class _Rules:
    growth: Growth
    patience_rows: float
    ridges: Array  # by variable


@dataclass(slots=True)
class _GrowingSum:
    children: tuple["_GrowingProduct", "_GrowingProduct"]
    alphas: Array  # of the Dirichlet over its weights

    def log_density(self, rows: Array) -> Array:
        first, second = (child.log_density(rows) for child in self.children)
        weights = np.log(self.alphas / self.alphas.sum())
        return np.logaddexp(first + weights[0], second + weights[1])

    def learn(self, rows: Array) -> None:
        log_likelihoods = np.array([child.log_density(rows) for child in self.children])
        self.alphas = match_moments(self.alphas, log_likelihoods)
        to_first = log_likelihoods[0] >= log_likelihoods[1]
        for child, chosen in zip(self.children, (rows[to_first], rows[~to_first]), strict=True):
            if len(chosen):
                child.learn(chosen)

    def finished(self) -> Sum:
        return Sum(tuple(child.finished() for child in self.children), self.alphas / self.alphas.sum())


@dataclass(slots=True)
class _GrowingProduct:
    """A product and its leaves. They see the same rows, so a leaf is just a block of the product's own moments."""

    scope: Array
    mean: Array
    covariance: Array
    count: float
    owners: Array  # for each variable, the number of the child that holds it
    rules: _Rules
    sums: dict[int, _GrowingSum] = field(default_factory=dict)  # by child number; the other children are leaves
    waited_rows: int = 0

    @classmethod
    def factorised(cls, scope: Array, mean: Array, variances: Array, rules: _Rules) -> "_GrowingProduct":
        return cls(scope, mean, np.diag(variances), FRESH_ROWS, np.arange(len(scope)), rules)

    def log_density(self, rows: Array) -> Array:
        total = sum((child.log_density(rows) for child in self.sums.values()), np.zeros(len(rows)))
        free = np.flatnonzero(self._in_leaves())
        if len(free):
            blocks = np.where(self.owners[:, None] == self.owners, self._ridged(), 0)
            total += gaussian_log_density(rows[:, self.scope[free]] - self.mean[free], blocks[free][:, free])
        return total

    def learn(self, rows: Array) -> None:
        deviations = rows[:, self.scope] - self.mean
        count = self.count + len(rows)
        shift = deviations.sum(axis=0) / count
        self.covariance = (self.count * self.covariance + deviations.T @ deviations) / count - shift[:, None] * shift
        self.mean, self.count = self.mean + shift, count
        self.waited_rows += len(rows)
        while pair := self._most_correlated_children():
            self._join(*pair, rows)
        for child in self.sums.values():
            child.learn(rows)

    def finished(self) -> Product:
        covariance = self._ridged()
        children: list[Node] = [child.finished() for child in self.sums.values()]
        for owner in np.unique(self.owners[self._in_leaves()]):
            held = np.flatnonzero(self.owners == owner)
            children.append(Leaf(tuple(self.scope[held].tolist()), self.mean[held], covariance[np.ix_(held, held)]))
        return Product(tuple(children))

    def _ridged(self) -> Array:
        return self.covariance + np.diag(self.rules.ridges[self.scope])

    def _in_leaves(self) -> Array:
        free = np.ones(len(self.scope), bool)
        for owner in self.sums:
            free &= self.owners != owner
        return free

    def _fits_a_leaf(self) -> Array:
        """For each pair of variables, whether joining their children would give a leaf."""
        largest = self.rules.growth.leaf_scope
        sizes = np.where(self._in_leaves(), np.bincount(self.owners)[self.owners], largest)
        return sizes[:, None] + sizes <= largest

    def _most_correlated_children(self) -> tuple[int, int] | None:
        """Return a variable of each of the two children to join next, if any."""
        allowed = self.owners[:, None] != self.owners
        if self.waited_rows < self.rules.patience_rows:
            allowed &= self._fits_a_leaf()
        if not allowed.any():
            return None
        spreads = np.sqrt(self.covariance.diagonal() + self.rules.ridges[self.scope])
        correlations = allowed * np.abs(self.covariance) / (spreads[:, None] * spreads)
        first, second = divmod(int(correlations.argmax()), len(spreads))
        threshold = max(self.rules.growth.correlation, NOISE_SIGMAS / self.count**0.5)
        return (first, second) if correlations[first, second] > threshold else None

    def _join(self, first: int, second: int, rows: Array) -> None:
        pair = int(self.owners[first]), int(self.owners[second])
        held = np.flatnonzero((self.owners == pair[0]) | (self.owners == pair[1]))
        if not self._fits_a_leaf()[first, second]:
            scope, covariance = self.scope[held], self.covariance[np.ix_(held, held)]
            sums = {owner: self.sums.pop(owner) for owner in pair if owner in self.sums}
            # Its moments count as one batch only, so that they soon describe the rows that it keeps.
            old = _GrowingProduct(scope, self.mean[held], covariance, BATCH_ROWS, self.owners[held], self.rules, sums)
            # The fresh product starts between the mean and the row that the old one explains worst.
            start = (rows[old.log_density(rows).argmin(), scope] + old.mean) / 2
            fresh = _GrowingProduct.factorised(scope, start, covariance.diagonal(), self.rules)
            self.sums[pair[0]] = _GrowingSum((old, fresh), np.ones(2))
            self.waited_rows = 0
        self.owners[held] = pair[0]
