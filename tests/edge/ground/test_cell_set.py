import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from edge.ground.cell_set import CellSet, keys_of
from edge.ground.grid import Grid

SOUTH, WEST = -20, -45  # so that the cells straddle zero and several blocks
ROWS, COLUMNS = np.mgrid[SOUTH : SOUTH + 40, WEST : WEST + 80]
KEYS = keys_of(ROWS, COLUMNS)
masks = st.builds(
    lambda seed, share: np.random.default_rng(seed).random(KEYS.shape) < share,
    st.integers(0, 1000),
    st.sampled_from([0, 0.05, 0.4, 0.97, 1]),
)


def of(mask):
    return CellSet.of_cells(KEYS[mask])


@given(masks, masks)
def test_sets_combine_as_their_masks_do(first, second):
    for cells, mask in [
        (of(first) | of(second), first | second),
        (of(first) & of(second), first & second),
        (of(first) - of(second), first & ~second),
    ]:
        assert np.array_equal(cells.holds(KEYS), mask) and cells.count == mask.sum()
        assert np.array_equal(cells.starts, of(mask).starts)
    assert np.array_equal(of(first).grown().holds(KEYS), ndimage.binary_dilation(first, np.ones((3, 3))))


@given(masks)
def test_patches_are_scipys_components(mask):
    labels, count = ndimage.label(mask, np.ones((3, 3)))
    counts, middles = of(mask).patch_middles(of(mask).patches())
    assert counts.tolist() == np.bincount(labels.ravel())[1:].tolist()
    centres = np.reshape(ndimage.center_of_mass(mask, labels, range(1, count + 1)), (-1, 2)) @ (1, 1j)
    assert middles == pytest.approx(centres + complex(SOUTH + 0.5, WEST + 0.5))


@given(masks, masks)
def test_painting_adds_bits_to_a_grid(first, second):
    grid = Grid(np.uint16)
    of(first).paint(grid, 1)
    of(second).paint(grid, 512)
    assert np.array_equal(grid.read(ROWS, COLUMNS), first + 512 * second)


def test_a_shape_with_a_hole_and_an_island_holds_the_cells_that_shapely_says():
    ring = shapely.Point(0.13, 0.21).buffer(1.7) - shapely.Point(0.3, 0).buffer(0.9)
    shape = ring | shapely.box(0.02, -0.33, 0.61, 0.27)
    inside = shapely.contains_xy(shape, (COLUMNS + 0.5) * 0.1, (ROWS + 0.5) * 0.1)
    assert np.array_equal(CellSet.of_shape(shape, 0.1).holds(KEYS), inside)
    assert not CellSet.of_shape(None, 0.1)
