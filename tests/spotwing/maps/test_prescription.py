import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.ground.weed_map import LOOKED
from edge.ground.zones.permitted import Zones
from spotwing.maps.ground import CellWindow, add_bits
from spotwing.maps.prescription import NO_SPRAY, NOT_SEEN, ORDERS, prescribe
from spotwing.setup.reference import reference_rig
from tests.spotwing.maps.grounds import ground_with


def boxes(orders, chosen):
    rows, columns = np.nonzero(chosen) + np.array(orders.window[:2])[:, None]
    return shapely.box(*(orders.cell_m * np.array([columns, rows, columns + 1, rows + 1])))


@settings(max_examples=20)
@given(seed=st.integers(0, 999), factor=st.integers(1, 13), buffer_m=st.floats(0, 1.2))
def test_exactly_the_cells_within_the_buffer_of_a_weed_are_sprayed(seed, factor, buffer_m):
    weeds = np.random.default_rng(seed).integers((470, -40), (550, 40), (5, 2))  # across the seams of tiles
    ground = ground_with(CellWindow(420, -90, 180, 180), {tuple(cell): 1 for cell in weeds})
    orders = prescribe(ground, Zones(), 0.05 * factor, buffer_m)
    centres = shapely.multipoints((weeds[:, ::-1] + 0.5) * 0.05)
    assert shapely.distance(boxes(orders, orders.sprayed), centres).max() <= buffer_m + 1e-9
    dry = boxes(orders, ~orders.sprayed)
    assert not shapely.STRtree(dry).query(centres, "dwithin", max(buffer_m - 1e-9, 0)).size


def test_a_cell_with_any_ground_not_seen_is_never_sprayed():
    ground = ground_with(CellWindow(0, 0, 60, 60), {(25, 25): 1, (45, 45): 2})
    ground.sight.write(np.array([21]), np.array([29]), np.array([LOOKED]))
    orders = prescribe(ground, Zones(), 0.5, 0.0)
    assert orders.codes[2, 2] == NOT_SEEN and np.argwhere(orders.sprayed).tolist() == [[4, 4]]
    assert orders.left_out_m2 == pytest.approx(0.05**2)


def test_no_part_of_a_sprayed_cell_is_outside_the_field_or_in_a_zone():
    field, pond = shapely.Point(5, 5).buffer(4.3), shapely.Point(6, 4).buffer(1.1)
    orders = prescribe(ground_with(CellWindow(0, 0, 200, 200), {(100, 100): 1}), Zones(field, pond), 0.5, 10.0)
    sprayed = shapely.union_all(boxes(orders, orders.sprayed))
    assert field.difference(pond).contains(sprayed) and sprayed.area > 0.7 * field.difference(pond).area
    assert orders.outline.contains(field) and NO_SPRAY in orders.codes


def test_ground_that_a_flight_wetted_is_not_prescribed_the_same_product_again():
    ground = ground_with(CellWindow(0, 0, 60, 60), {(5, 5): 1, (25, 25): 1, (45, 45): 2}, reference_rig().products)
    add_bits(ground.wetted, np.array([25, 45]), np.array([25, 45]), 1)  # grass herbicide on both
    orders = prescribe(ground, Zones(), 0.5, 0.0)
    assert np.argwhere(orders.sprayed).tolist() == [[0, 0], [4, 4]]
    assert ORDERS[orders.codes[2, 2]].value == "sprayed"


def test_a_field_too_large_for_the_limit_gets_larger_cells():
    orders = prescribe(ground_with(CellWindow(0, 0, 640, 640), {(9, 9): 1}), Zones(), 0.25, 0.0, most_cells=1100)
    assert orders.codes.size <= 1100 and orders.cell_m == pytest.approx(1.0)
