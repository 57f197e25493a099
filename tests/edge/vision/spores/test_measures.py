import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import ellipe
from skimage import feature, measure

from edge.vision.spores.features import binary_patterns, describe
from edge.vision.spores.measures import Measures, measure_spore
from edge.vision.spores.outlines import find_spores
from tests.edge.vision.spores.drawing import ellipse, micrograph

SHAPE = (240, 240)


def grey_picture(grey):
    return np.repeat(grey[..., None], 3, axis=2).astype(np.uint8)


@settings(max_examples=25)
@given(st.floats(70, 170), st.floats(0.5, 1), st.floats(0, 180))
def test_a_drawn_ellipse_measures_what_geometry_says(long_px, ratio, degrees):
    short_px = long_px * ratio
    rgb = micrograph(SHAPE, [ellipse(SHAPE, 120.3, 119.6, long_px, short_px, degrees)])
    (spore,) = find_spores(rgb)
    measures = measure_spore(spore.pixels(rgb), spore.mask)
    assert measures[:3] == pytest.approx((long_px, short_px, short_px), abs=1.5)
    assert measures.area_px2 == pytest.approx(np.pi / 4 * long_px * short_px, rel=0.02)
    assert measures.perimeter_px == pytest.approx(2 * long_px * ellipe(1 - ratio**2), rel=0.025)


def test_the_short_axis_is_a_calliper_s_and_differs_from_the_ellipse_s():
    measures = measure_spore(np.zeros((60, 80, 3), np.uint8), np.ones((60, 80), bool))
    assert measures[:4] == pytest.approx((100, 60, 60 * 2 / np.sqrt(3), 4800), abs=1)


def test_the_sizes_of_an_uneven_shape_agree_with_scikit_image():
    mask = ellipse(SHAPE, 100, 100, 120, 70, 20) | ellipse(SHAPE, 130, 125, 80)
    measures, reference = measure_spore(grey_picture(mask), mask), measure.regionprops(mask.astype(int))[0]
    assert measures.long_axis_px == pytest.approx(reference.feret_diameter_max, rel=0.01)
    assert measures.ellipse_short_axis_px == pytest.approx(reference.axis_minor_length)
    assert measures.area_px2 == reference.area
    assert measures.perimeter_px == pytest.approx(reference.perimeter, rel=0.06)


def test_inertia_is_scikit_image_s_co_occurrence_contrast_of_the_spore_alone():
    grey, mask = np.random.default_rng(0).integers(0, 256, SHAPE), ellipse(SHAPE, 120, 120, 200, 120, 30)
    levels = np.where(mask, grey // 8, 32).astype(np.uint8)  # the slide gets a level of its own, which is cut off
    matrix = feature.graycomatrix(levels, [1], np.arange(4) * np.pi / 4, levels=33)[:32, :32]
    assert measure_spore(grey_picture(grey), mask).inertia == pytest.approx(feature.graycoprops(matrix).mean(), 1e-4)


def test_micrometres_scale_lengths_once_areas_twice_and_inertia_not_at_all():
    assert Measures(100, 80, 78, 6000, 280, 3).named(0.5) == {
        "long_axis_um": 50,
        "short_axis_um": 40,
        "ellipse_short_axis_um": 39,
        "area_um2": 1500,
        "perimeter_um": 140,
        "inertia": 3,
    }


def test_binary_patterns_tell_a_peak_a_pit_and_an_edge():
    centre = np.pad([[True]], 4)
    edge = np.tile(np.arange(9.0), (9, 1))  # three neighbours are brighter and two as bright
    for grey, kind in [(centre * 1.0, 0), (centre * -1.0, 8), (edge, 5)]:
        assert np.flatnonzero(binary_patterns(grey, centre)).tolist() == [kind, 10 + kind]


def test_features_without_colour_ignore_a_change_of_hue_at_equal_brightness():
    grey, mask = np.random.default_rng(0).integers(60, 190, SHAPE), ellipse(SHAPE, 120, 120, 200)
    tinted = (grey_picture(grey) + np.array([30, -25, 50])).astype(np.uint8)  # 0.299, 0.587 and 0.114 of these cancel
    groups = ["six", "shape", "texture", "patterns"]
    features, plain = (describe(rgb, mask, [*groups, "colour"])[0] for rgb in (tinted, grey_picture(grey)))
    assert features[:-6] == pytest.approx(plain[:-6], abs=1e-3)
    assert features[-6:] != pytest.approx(plain[-6:], abs=0.1)
