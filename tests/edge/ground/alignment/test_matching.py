import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from edge.ground.alignment.matching import match

GROUND = 128 + 60 * ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(400, 400)), 1.0)


@given(st.floats(-14, 14), st.floats(-14, 14))
def test_a_shift_is_found_to_a_fraction_of_a_pixel_in_other_light(down, across):
    moved = ndimage.shift(GROUND[:120, :120], (down, across))
    found = match(GROUND[None, 36:84, 36:84], 0.6 * moved[None, 36:84, 36:84] + 10)
    assert found.sure[0]
    assert found.shifts[0] == pytest.approx(complex(down, across), abs=0.4)


def test_other_ground_and_blank_ground_do_not_match():
    patches = GROUND[:384, :384].reshape(8, 48, 8, 48).swapaxes(1, 2).reshape(-1, 48, 48)
    assert not match(patches, np.roll(patches, 1, axis=0)).sure.any()
    assert not match(np.full((1, 48, 48), 9), np.full((1, 48, 48), 9)).sure.any()
