"""Structure learning, moment matching, pruning, sampling and the dictionary."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats
from scipy.spatial.distance import cdist

from export.spn.compiler import compile_networks
from models.spn.dictionary import apply, kmeans, triangle_code, whitening
from models.spn.moment_matching import match_moments
from models.spn.network import Leaf, Product, Sum, count_parameters, log_density, prune, sample, walk
from models.spn.structure import Growth, learn_structure

seeds = st.integers(0, 2**16)


def clusters(rng, count, variables):
    means, mixing = rng.normal(0, 2, (3, variables)), rng.normal(0, 0.3, (variables, variables)) + np.eye(variables)
    return means[rng.integers(3, size=count)] + rng.standard_normal((count, variables)) @ mixing


def unit(variable, mean):
    return Leaf((variable,), np.array([mean]), np.eye(1))


def scope(node):
    """Return a node's variables, asserting that sums are complete and products decomposable."""
    if isinstance(node, Leaf):
        assert np.linalg.eigvalsh(node.covariance).min() > 0
        return sorted(node.scope)
    scopes = [scope(child) for child in node.children]
    if isinstance(node, Sum):
        assert all(each == scopes[0] for each in scopes)
        assert node.weights.min() > 0 and node.weights.sum() == pytest.approx(1)
        return scopes[0]
    joined = [variable for each in scopes for variable in each]
    assert len(set(joined)) == len(joined)
    return sorted(joined)


def plain_log_density(node, rows):
    if isinstance(node, Leaf):
        return stats.multivariate_normal(node.mean, node.covariance).logpdf(rows[:, node.scope])
    parts = np.array([plain_log_density(child, rows) for child in node.children])
    return special.logsumexp(parts, 0, node.weights[:, None]) if isinstance(node, Sum) else parts.sum(axis=0)


@settings(max_examples=20)
@given(seeds, st.integers(2, 9), st.integers(1, 5), st.integers(2, 900))
def test_a_learned_network_is_valid_pruned_and_compiles_to_what_scipy_computes(seed, variables, leaf_scope, count):
    rng = np.random.default_rng(seed)
    rows = clusters(rng, count, variables)
    root = learn_structure(rows, Growth(0.2, patience=0.15, leaf_scope=leaf_scope))
    assert scope(root) == list(range(variables))
    for node in walk(root):
        if isinstance(node, Leaf):
            assert len(node.scope) <= leaf_scope
        else:
            assert len(node.children) > 1
            assert not (isinstance(node, Sum) and any(isinstance(child, Sum) for child in node.children))
    rows = rows[:70].astype(np.float32)
    expected = plain_log_density(root, rows)
    assert np.allclose(log_density(root, rows), expected)
    assert np.allclose(compile_networks([root], variables).log_density(rows)[0], expected, atol=1e-3)


def test_the_compiled_network_integrates_to_one():
    root = learn_structure(clusters(np.random.default_rng(2), 2000, 3), Growth(0.2, patience=0.15, leaf_scope=2))
    assert any(isinstance(node, Sum) for node in walk(root))
    grid = np.mgrid[-15:15:0.3, -15:15:0.3, -15:15:0.3].reshape(3, -1).T.astype(np.float32)
    density = np.exp(compile_networks([root], 3).log_density(grid)[0], dtype=np.float64)
    assert density.sum() * 0.3**3 == pytest.approx(1, abs=1e-3)


def test_the_compiled_sum_is_exact_far_from_the_data_and_keeps_nan():
    root = Sum((unit(0, -1.0), unit(0, 1.0)), np.array([0.3, 0.7]))
    rows = np.r_[np.linspace(-12, 12, 999), 300, np.nan].astype(np.float32)[:, None]
    found = compile_networks([root], 1).log_density(rows)[0]
    assert np.allclose(found[:-1], plain_log_density(root, rows[:-1]), atol=3e-5, rtol=1e-6)
    assert np.isnan(found[-1])


def test_only_correlated_variables_are_joined():
    rows = np.random.default_rng(0).standard_normal((3000, 4))
    rows[:, 3] += rows[:, 1]
    root = learn_structure(rows, Growth())
    leaves = {leaf.scope: leaf for leaf in root.children}
    assert set(leaves) == {(0,), (2,), (1, 3)}
    assert np.allclose(leaves[1, 3].covariance, [[1, 1], [1, 2]], atol=0.12)
    assert count_parameters(root) == 2 + 2 + 5


def test_sums_model_clusters_that_one_gaussian_cannot():
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((4000, 2)) + 8 * (rng.random((4000, 1)) < 0.3)
    root = learn_structure(rows[:3000], Growth(0.2, patience=0.15, leaf_scope=1))
    one_gaussian = stats.multivariate_normal(rows.mean(axis=0), np.cov(rows.T)).logpdf(rows[3000:]).mean()
    assert log_density(root, rows[3000:]).mean() > one_gaussian + 0.5
    assert np.mean(sample(root, 4000, rng).sum(axis=1) > 8) == pytest.approx(0.3, abs=0.05)


def test_a_constant_variable_gives_a_finite_density():
    rows = np.c_[np.random.default_rng(0).standard_normal(200), np.ones(200)]
    assert np.isfinite(log_density(learn_structure(rows, Growth()), rows + 0.1)).all()


@settings(max_examples=20)
@given(seeds, st.integers(1, 62), st.floats(1, 200), st.floats(1, 200))
def test_moment_matching_has_the_moments_of_the_integrated_posterior(seed, count, first, second):
    likelihoods = np.random.default_rng(seed).lognormal(0, 2, (2, count))
    weight = np.linspace(1e-9, 1 - 1e-9, 20_001)
    logs = stats.beta(first, second).logpdf(weight) + np.log(np.c_[weight, 1 - weight] @ likelihoods).sum(axis=1)
    mass, mean, square = (integrate.simpson(special.softmax(logs) * weight**power) for power in (0, 1, 2))
    matched = stats.beta(*match_moments(np.array([first, second]), np.log(likelihoods) - 5000))
    assert matched.mean() == pytest.approx(mean / mass, rel=2e-3)
    assert matched.var() == pytest.approx(square / mass - (mean / mass) ** 2, rel=1e-2)


def test_pruning_lifts_a_lone_child_and_merges_a_sum_into_a_sum():
    a, b, c = unit(0, 0.0), unit(0, 1.0), unit(0, 2.0)
    pruned = prune(Sum((Product((Sum((a, b), np.array([0.5, 0.5])),)), c), np.array([0.4, 0.6])))
    assert pruned.children == (a, b, c)
    assert pruned.weights == pytest.approx([0.2, 0.2, 0.6])


def test_top_down_samples_have_the_networks_moments():
    pair = Leaf((2, 0), np.array([5.0, 1.0]), np.array([[2.0, 1.0], [1.0, 1.0]]))
    root = Product((pair, Sum((unit(1, -2.0), unit(1, 2.0)), np.array([0.25, 0.75]))))
    rows = sample(root, 40_000, np.random.default_rng(0))
    assert np.allclose(rows.mean(axis=0), [1, 1, 5], atol=0.05)
    assert np.allclose(np.cov(rows.T), [[1, 0, 1], [0, 4, 0], [1, 0, 2]], atol=0.1)


def test_whitening_leaves_fewer_uncorrelated_unit_variables():
    rows = 50 + clusters(np.random.default_rng(0), 2000, 6)
    white = apply(rows, whitening(rows, 4, softening=0))
    assert np.allclose(white.mean(axis=0), 0, atol=1e-3)
    assert np.allclose(np.cov(white.T), np.eye(4), atol=2e-3)


def test_each_kmeans_centre_is_the_mean_of_the_rows_nearest_to_it():
    rng = np.random.default_rng(0)
    rows = clusters(rng, 300, 8)
    centres = kmeans(rows, 3, rng)
    squares = cdist(rows, centres, "sqeuclidean")
    assert np.allclose(centres, [rows[squares.argmin(axis=1) == index].mean(axis=0) for index in range(3)])
    assert np.allclose(apply(rows, triangle_code(centres)), squares.mean(axis=1, keepdims=True) - squares)
