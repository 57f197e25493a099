"""Each kernel against a plain reference."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage
from skimage import color, measure, segmentation

from edge.camera.photos import read_photo
from edge.vision.spn.affine import project
from edge.vision.spn.features import SOFTENING, Layout, describe, segment, sum_around
from edge.vision.spn.planes import lit_cells, reduce
from edge.vision.spn.superpixels import cielab, slic
from edge.vision.spn.words import cut_patches

seeds = st.integers(0, 2**16)
LAYOUT = Layout(step_cells=3, compactness=6, rounds=3, colours="planes", patch_sides=(6, 4, 3), context_steps=(1, 2))


def noise(seed, rows, columns, low=0):
    return np.random.default_rng(seed).integers(low, 256, (8 * rows, 8 * columns, 3), dtype=np.uint8)


def plain_patches(planes, side, stride):
    border = (side - stride) // 2
    padded = np.pad(planes / 128 - 1, ((0, 0), (border, border), (border, border)), "edge")
    windows = sliding_window_view(padded, (3, side, side))[0, ::stride, ::stride]
    return windows.reshape(-1, 3 * side * side)


def plain_slic(colours, step, compactness, rounds):
    _, rows, columns = colours.shape
    points = np.dstack([*colours, *np.indices((rows, columns)) * compactness / step]).reshape(-1, 5)
    homes = np.indices((rows, columns)).reshape(2, -1).T // step
    places, labels = np.unique(homes, axis=0, return_inverse=True)
    labels, centres = labels.reshape(-1), np.zeros((len(places), 5))
    for _ in range(rounds):
        for label in np.unique(labels):
            centres[label] = points[labels == label].mean(axis=0)
        distances = np.square(points[:, None] - centres).sum(axis=2)
        labels = np.where(np.abs(homes[:, None] - places).max(axis=2) <= 1, distances, np.inf).argmin(axis=1)
    return labels.reshape(rows, columns)


@given(seeds, st.integers(1, 5), st.integers(1, 20))
def test_planes_are_brightness_and_colour_ratios_of_block_means(seed, rows, columns):
    rgb = noise(seed, rows, columns)
    red, green, blue = measure.block_reduce(rgb.astype(float), (2, 2, 1), np.mean).transpose(2, 0, 1)
    total = red + green + blue
    ratios = 128 + 200 * np.array([2 * green - red - blue, red - blue]) / (total + 30)
    levels = reduce(rgb)
    assert np.abs(levels[0] - np.clip([255 * np.sqrt(total / 765), *ratios], 0, 255)).max() <= 0.501
    for finer, coarser in pairwise(levels):
        assert np.abs(coarser - measure.block_reduce(finer, (1, 2, 2), np.mean)).max() <= 0.5


@pytest.mark.parametrize(
    "view",
    [np.s_[8:32, 16:56], np.s_[::-1], np.s_[:, ::-1], np.s_[..., ::-1], np.s_[::2, ::2]],
    ids=["tile", "upside down", "mirrored", "bgr", "strided"],
)
def test_a_view_reads_as_its_copy(view):
    rgb = noise(0, 6, 8)[view]
    assert np.array_equal(reduce(rgb)[0], reduce(rgb.copy())[0])


def test_cielab_matches_scikit_image():
    rgb = noise(1, 1, 2).repeat(8, axis=0).repeat(8, axis=1)
    assert np.abs(cielab(rgb).transpose(1, 2, 0) - color.rgb2lab(rgb[::8, ::8])).max() < 0.1


@given(seeds, st.integers(1, 14), st.integers(1, 40), st.integers(2, 6))
def test_slic_matches_a_brute_force_search(seed, rows, columns, step):
    colours = np.random.default_rng(seed).normal(0, 8, (3, rows, columns)).astype(np.float32)
    assert np.mean(slic(colours, step, 10, 3) == plain_slic(colours, step, 10, 3)) >= 0.99


def test_superpixels_of_a_field_follow_colour_as_closely_as_scikit_images(data):
    lab = cielab(read_photo(sorted((data / "soybean/val/images").iterdir())[-1]))
    theirs = segmentation.slic(
        lab.transpose(1, 2, 0), 256, 10 / np.ptp(lab), convert2lab=False, enforce_connectivity=False
    )  # it scales colours to the range 0 to 1

    def unexplained(labels):
        return sum(np.square(plane - ndimage.mean(plane, labels, labels)).mean() for plane in lab)

    assert unexplained(slic(lab, 5, 10, 10)) == pytest.approx(unexplained(theirs), rel=0.1)
    assert unexplained(theirs) < 0.7 * unexplained(slic(lab, 5, 10, 0))


@given(seeds, st.integers(1, 9), st.integers(1, 70), st.integers(1, 70))
def test_projection_is_a_matrix_product(seed, count, inputs, outputs):
    rng = np.random.default_rng(seed)
    rows, weights = rng.standard_normal((count, inputs), "f"), rng.standard_normal((inputs + 1, outputs), "f")
    expected = rows @ weights[:-1] + weights[-1]
    assert np.allclose(project(rows, weights), expected, atol=1e-4)
    assert np.allclose(project(rows, weights, np.float32(0)), expected.clip(0), atol=1e-4)


@given(seeds, st.integers(1, 7), st.integers(1, 7), st.integers(0, 8))
def test_neighbourhood_sums_match_scipy(seed, down, across, steps):
    grid = np.random.default_rng(seed).random((down, across, 5), "f")
    box = np.ones((2 * steps + 1, 2 * steps + 1, 1))
    assert np.allclose(sum_around(grid, steps), ndimage.convolve(grid, box, mode="constant"), atol=1e-4)


@given(seeds, st.integers(1, 8), st.integers(1, 11))
def test_features_are_roots_of_mean_codes_inside_and_around_each_superpixel(seed, rows, columns):
    rng, segments = np.random.default_rng(seed), segment(noise(seed, rows, columns, low=30), LAYOUT)
    dictionaries, codes = [], []
    for planes, side, stride, words in zip(segments.levels, LAYOUT.patch_sides, (4, 2, 1), (32, 64, 32), strict=True):
        patches = plain_patches(planes, side, stride)
        assert np.array_equal(cut_patches(planes, side, rows, columns), patches)
        dictionaries.append(rng.standard_normal((3 * side * side + 1, words), "f"))
        codes.append((patches @ dictionaries[-1][:-1] + dictionaries[-1][-1]).clip(0))
    places = np.argwhere(np.ones(segments.sizes.shape[:2]))
    gaps = np.abs(places[:, None] - places[segments.labels.reshape(-1)]).max(axis=2)
    means = [(gaps <= steps) @ np.hstack(codes) / (gaps <= steps).sum(axis=1)[:, None].clip(1) for steps in (0, 1, 2)]
    assert np.allclose(describe(segments, LAYOUT, dictionaries), (np.stack(means, 1) + SOFTENING) ** 0.25, atol=1e-3)


def test_black_outside_a_segment_is_no_evidence():
    flat = np.full((120, 120, 3), (60, 140, 50), np.uint8)
    cut_out = flat * (np.hypot(*np.indices((120, 120)) - 57.0) < 50)[..., None]
    dictionaries = [np.random.default_rng(0).standard_normal((3 * n * n + 1, 32), "f") for n in LAYOUT.patch_sides]
    segments = segment(cut_out, LAYOUT)
    features = describe(segments, LAYOUT, dictionaries)[segments.sizes.reshape(-1) > 0]
    assert len(features) > 4
    assert np.allclose(features, describe(segment(flat, LAYOUT), LAYOUT, dictionaries)[0], atol=1e-4)


def test_a_deep_shadow_still_counts():
    assert lit_cells(reduce(np.full((32, 32, 3), (3, 5, 4), np.uint8))).all()
