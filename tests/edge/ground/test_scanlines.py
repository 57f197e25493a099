import numpy as np
import shapely
from hypothesis import given
from hypothesis import strategies as st

from edge.ground.zones.scanlines import cells_inside


@given(seed=st.integers(0, 9999))
def test_the_cells_inside_triangles_are_those_that_shapely_finds(seed):
    xy = np.random.default_rng(seed).uniform(-3, 3, (4, 3, 2))
    rows, columns = np.mgrid[-35:35, -35:35].reshape(2, -1)
    inside = shapely.contains_xy(shapely.union_all(shapely.polygons(xy)), (columns + 0.5) / 10, (rows + 0.5) / 10)
    found = cells_inside(xy[..., 1] + 1j * xy[..., 0], 0.1)
    assert np.array_equal(found, (rows[inside], columns[inside]))
