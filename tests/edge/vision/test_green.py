import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import spotwing
from edge.bundle.archive import read_bundle
from edge.errors import InputError
from edge.vision.green import _sum_nearby
from export.green import green_bundle
from models.datasets.masks import read_mask_set
from tests.edge.vision.colours import ground

SOIL, LEAF, PALE_LEAF = (137, 109, 88), (90, 140, 60), (150, 160, 135)


def plant_share(rgb, model="green"):
    return spotwing.load(model).scan(rgb).cover["plant"]


def rough(rgb):
    """Light and shade, as on leaves and clods."""
    return (rgb * np.random.default_rng(0).uniform(0.6, 1.3, (*rgb.shape[:2], 1))).astype(np.uint8)


@pytest.mark.parametrize(
    "colour", [SOIL, (210, 190, 120), (128, 128, 128), (70, 90, 120), (14, 22, 14), (230, 200, 60)]
)
def test_soil_straw_stone_and_shade_are_not_plants(colour):
    assert plant_share(ground(64, 64, colour)) == 0


def test_sensitivity_decides_whether_a_pale_leaf_counts():
    pale = rough(ground(64, 64, PALE_LEAF))
    assert plant_share(pale) == 1 and plant_share(pale, "green:sensitivity=0.1") == 0
    assert plant_share(ground(64, 64, LEAF), "green:sensitivity=0") == 1


@pytest.mark.parametrize("height, width", [(256, 256), (203, 150)])
def test_colour_fringes_on_grey_soil_are_not_plants_but_a_plant_among_them_is(height, width):
    clods = ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 1, (height, width)), 1.2)
    rgb = (ground(height, width, (120, 120, 116)) * (1 + 0.2 * clods / clods.std())[..., None]).astype(np.uint8)
    rgb[40:64, 40:64] = LEAF
    rgb[..., 1] = np.roll(rgb[..., 1], 1, axis=0)
    mask = spotwing.load("green").scan(rgb).mask
    assert mask[46:60, 44:60].all() and mask[80:].mean() < 0.003


def test_a_lake_is_no_plant_though_a_leaf_of_its_colour_is():
    lake = ground(200, 200, (82, 94, 85))
    ripples = np.random.default_rng(0).integers(0, 6, (200, 200, 1), np.uint8)
    assert plant_share(lake + ripples) == 0 and plant_share(rough(lake)) > 0.95


@given(st.integers(1, 40), st.integers(1, 40), st.integers(1, 12))
def test_sums_of_neighbours_agree_with_scipy(rows, columns, reach):
    cells = np.random.default_rng(rows).integers(-50, 50, (2, rows, columns), np.int16)
    expected = ndimage.convolve(cells, np.ones((1, 2 * reach + 1, 2 * reach + 1), np.int16), mode="constant")
    assert np.array_equal(_sum_nearby(cells, reach), expected)


@given(st.integers(1, 40), st.integers(1, 40))
def test_a_vivid_picture_of_any_size_is_all_plant(height, width):
    assert plant_share(ground(height, width, LEAF), "green:smallest_px=0") == 1


def test_specks_are_dropped_but_a_thin_blade_is_kept():
    rgb = ground(200, 200, SOIL)
    rgb[20:24, 20:24] = rgb[60:76, 20:36] = rgb[40:160, 100:104] = LEAF

    def found(model):
        mask = spotwing.load(model).scan(rgb).mask
        return [mask[22, 22], mask[68, 28], mask[100, 102]]

    assert found("green:smallest_px=0") == [1, 1, 1]
    assert found("green") == [0, 1, 1]
    assert found("green:smallest_px=40,sensitivity=0.5") == [0, 0, 0]


@pytest.mark.parametrize("setting", ["sensitivity=2", "sensitivity=nan", "size=3", "smallest_px=1.5", "high"])
def test_a_wrong_setting_is_named_with_the_right_ones(setting):
    with pytest.raises(InputError, match=f"cannot use {setting}. green takes sensitivity=0 to 1"):
        spotwing.load(f"green:{setting}")


def test_the_shipped_bundle_is_what_its_command_writes():
    shipped, rebuilt = read_bundle("green"), green_bundle()
    assert shipped.manifest.settings == rebuilt.manifest.settings and set(shipped.members) == set(rebuilt.members)


def test_it_finds_real_plants_at_full_and_half_size(data):
    model = spotwing.load("green")
    pairs = [sample.read() for sample in read_mask_set(data / "soybean").val[::3]]
    for step in (1, 2):
        found = np.array([model.scan(rgb[::step, ::step]).mask == 1 for rgb, _ in pairs])
        true = np.array([mask[::step, ::step] > 0 for _, mask in pairs])
        assert (found & true).sum() / (found | true).sum() > 0.7


def test_it_runs_without_numba_or_onnx_runtime():
    code = "import spotwing, sys; spotwing.load('green'); sys.exit(len({'numba', 'onnxruntime'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
