import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.camera.photos import find_photos, read_photo
from edge.vision.spores.outlines import find_spores
from tests.edge.vision.spores.drawing import BROWN, SLIDE, ellipse, micrograph

FIELD = (300, 400)


def assert_found(spores, discs, tolerance_px=3):
    """Each drawn (x, y, diameter) has exactly one outline of its place and size, and there are no others."""
    found = [
        ((s.region.left + s.region.right) / 2, (s.region.top + s.region.bottom) / 2, s.diameter_px) for s in spores
    ]
    assert len(found) == len(discs), found
    for disc in discs:
        assert sum(np.abs(np.subtract(spore, disc)).max() <= tolerance_px for spore in found) == 1, (disc, found)


def draw(discs, **options):
    return micrograph(FIELD, [ellipse(FIELD, *disc) for disc in discs], **options)


@pytest.mark.parametrize("typical_px", [None, 70])
@pytest.mark.parametrize(
    "discs",
    [
        [(60, 60, 70), (300, 80, 60), (200, 220, 90)],
        [(150, 150, 80), (222, 150, 80)],
        [(150, 150, 100), (224, 150, 60)],
        [(80, 150, 70), (146, 150, 70), (212, 160, 70), (276, 150, 70)],
        [(160, 120, 80), (238, 120, 80), (199, 187, 80)],
        [(160, 110, 80), (238, 110, 80), (160, 188, 80), (238, 188, 80)],
    ],
    ids=["apart", "pair", "unequal pair", "chain", "three round a gap", "four round a gap"],
)
def test_each_spore_gets_its_own_outline_even_where_they_touch(discs, typical_px):
    assert_found(find_spores(draw(discs), typical_px), discs, tolerance_px=4)


@settings(max_examples=20)
@given(st.floats(0, 360), st.floats(0.85, 1.2), st.integers(50, 90), st.integers(50, 90))
def test_two_spores_are_counted_as_two_at_any_heading_and_overlap(degrees, spacing, first_px, second_px):
    step = spacing * (first_px + second_px) / 4 * np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])
    discs = [(200 - step[0], 150 - step[1], first_px), (200 + step[0], 150 + step[1], second_px)]
    assert_found(find_spores(draw(discs), 70), discs, tolerance_px=6)


def test_a_long_spore_is_not_split():
    assert len(find_spores(micrograph(FIELD, [ellipse(FIELD, 200, 150, 180, 65, 25)]))) == 1


@pytest.mark.parametrize("typical_px", [None, 80])
def test_specks_fibres_and_what_clings_to_a_spore_are_dropped(typical_px):
    debris = [(30, 30, 6), (350, 40, 20), (60, 250, 14), (250, 260, 260, 14, 10), (244, 120, 12)]
    assert_found(find_spores(draw([(200, 120, 80), *debris]), typical_px), [(200, 120, 80)])


@pytest.mark.parametrize("options", [{}, {"falloff": 0.35}, {"noise": 10}, {"slide": (0, 0, 0)}, {"noise": 0}])
def test_an_empty_slide_has_no_spores(options):
    assert find_spores(draw([], **options)) == []


def test_a_slide_of_only_debris_has_no_spores_of_the_trained_size():
    assert find_spores(draw([(50, 50, 20), (200, 200, 25)]), 80) == []


@pytest.mark.parametrize("shape", [(1, 1), (5, 900), (12, 12), (13, 2000)])
def test_a_sliver_of_a_picture_has_no_spores(shape):
    assert find_spores(micrograph(shape, []), 80) == []


def test_pale_and_dark_spores_are_found_together_under_an_uneven_lamp():
    discs = [(55, 55, 70), (200, 150, 70), (340, 240, 70)]
    rgb = draw(discs, colours=[(185, 180, 165), (30, 20, 20), (190, 185, 160)], falloff=0.3)
    assert_found(find_spores(rgb, 70), discs)


def test_bright_spores_are_found_on_a_dark_field():
    discs = [(100, 100, 70), (300, 200, 80)]
    assert_found(find_spores(draw(discs, colours=[SLIDE] * 2, slide=(10, 10, 15))), discs)


def test_a_clear_spore_is_outlined_by_its_wall():
    assert_found(find_spores(draw([(200, 150, 100), (200, 150, 86)], colours=[BROWN, SLIDE]), 100), [(200, 150, 100)])


def test_a_spore_cut_by_the_edge_is_marked_and_one_that_grazes_it_is_not():
    spores = find_spores(draw([(10, 80, 90), (200, 257, 90)]), 80)
    assert [spore.cut for spore in sorted(spores, key=lambda spore: spore.region.left)] == [True, False]


def test_a_spore_that_fills_its_cut_out_is_found():
    assert_found(find_spores(micrograph((120, 120), [ellipse((120, 120), 60, 60, 118)])), [(60, 60, 118)])


@pytest.mark.parametrize("typical_px", [None, 160])
def test_every_real_grain_is_one_whole_spore_that_fills_most_of_its_cut_out(data, typical_px):
    for path in find_photos(data / "pollen" / "train"):
        rgb = read_photo(path)
        (spore,) = find_spores(rgb, typical_px)
        assert not spore.cut
        assert 0.8 < spore.diameter_px / min(rgb.shape[:2]) < 1.1, path
