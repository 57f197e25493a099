import subprocess
import sys

import numpy as np
import pytest

import spotwing
from edge.bundle.archive import read_bundle
from edge.errors import InputError
from export.green import green_bundle
from models.datasets.masks import read_mask_set
from tests.edge.vision.colours import ground

SOIL, LEAF, PALE_LEAF = (137, 109, 88), (90, 140, 60), (150, 160, 135)


def plant_share(rgb, model="green"):
    return spotwing.load(model).scan(rgb).cover["plant"]


@pytest.mark.parametrize(
    "colour", [SOIL, (210, 190, 120), (128, 128, 128), (70, 90, 120), (14, 22, 14), (230, 200, 60)]
)
def test_soil_straw_stone_and_shade_are_not_plants(colour):
    assert plant_share(ground(64, 64, colour)) == 0


def test_sensitivity_decides_whether_a_pale_leaf_counts():
    pale = ground(64, 64, PALE_LEAF)
    assert plant_share(pale) == 1 and plant_share(pale, "green:sensitivity=0.1") == 0
    assert plant_share(ground(64, 64, LEAF), "green:sensitivity=0") == 1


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
