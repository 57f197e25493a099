import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from edge.ground.weed_map import LOOKED
from edge.ground.zones.permitted import Zones
from spotwing.maps.ground import CellWindow, add_bits
from spotwing.maps.prescription import NO_SPRAY, NOT_SEEN, ZONE_STATES, prescribe
from spotwing.setup.reference import reference_rig
from tests.spotwing.maps.grounds import ground_with


def boxes(prescription, chosen):
    rows, columns = np.nonzero(chosen) + np.array(prescription.window[:2])[:, None]
    return shapely.box(*(prescription.cell_m * np.array([columns, rows, columns + 1, rows + 1])))


@settings(max_examples=20)
@given(seed=st.integers(0, 999), factor=st.integers(1, 13), buffer_m=st.floats(0, 1.2))
def test_exactly_the_cells_within_the_buffer_of_a_weed_are_sprayed(seed, factor, buffer_m):
    weeds = np.random.default_rng(seed).integers((470, -40), (550, 40), (5, 2))  # across the seams of tiles
    ground = ground_with(CellWindow(420, -90, 180, 180), {tuple(cell): 1 for cell in weeds})
    prescription = prescribe(ground, Zones(), 0.05 * factor, buffer_m)
    centres = shapely.multipoints((weeds[:, ::-1] + 0.5) * 0.05)
    assert shapely.distance(boxes(prescription, prescription.sprayed), centres).max() <= buffer_m + 1e-9
    dry = boxes(prescription, ~prescription.sprayed)
    assert not shapely.STRtree(dry).query(centres, "dwithin", max(buffer_m - 1e-9, 0)).size


def test_a_cell_with_any_ground_not_seen_is_never_sprayed():
    ground = ground_with(CellWindow(0, 0, 60, 60), {(25, 25): 1, (45, 45): 2})
    ground.sight.write(np.array([21]), np.array([29]), np.array([LOOKED]))
    prescription = prescribe(ground, Zones(), 0.5, 0.0)
    assert prescription.codes[2, 2] == NOT_SEEN and np.argwhere(prescription.sprayed).tolist() == [[4, 4]]
    assert prescription.left_out_m2 == pytest.approx(0.05**2)


def test_no_part_of_a_sprayed_cell_is_outside_the_field_or_in_a_zone():
    field, pond = shapely.Point(5, 5).buffer(4.3), shapely.Point(6, 4).buffer(1.1)
    prescription = prescribe(ground_with(CellWindow(0, 0, 200, 200), {(100, 100): 1}), Zones(field, pond), 0.5, 10.0)
    sprayed = shapely.union_all(boxes(prescription, prescription.sprayed))
    assert field.difference(pond).contains(sprayed) and sprayed.area > 0.7 * field.difference(pond).area
    assert prescription.outline.contains(field) and NO_SPRAY in prescription.codes


def test_ground_that_a_flight_wetted_is_not_prescribed_the_same_product_again():
    ground = ground_with(CellWindow(0, 0, 60, 60), {(5, 5): 1, (25, 25): 1, (45, 45): 2}, reference_rig().products)
    add_bits(ground.wetted, np.array([25, 45]), np.array([25, 45]), 1)  # grass herbicide on both
    prescription = prescribe(ground, Zones(), 0.5, 0.0, sprayer=ground.products)
    assert np.argwhere(prescription.sprayed).tolist() == [[0, 0], [4, 4]]
    assert ZONE_STATES[prescription.codes[2, 2]].value == "sprayed"


@pytest.mark.parametrize(("name", "cells"), [("dicamba", [[0, 0]]), ("Water", [[0, 0], [2, 2], [4, 4]])])
def test_wetted_ground_is_prescribed_only_what_may_join_it_there(name, cells):
    grass, broadleaf = (replace(product, compatible_with=()) for product in reference_rig().products)
    weeds = {(5, 5): 1, (25, 25): 1, (45, 45): 2}
    ground = ground_with(CellWindow(0, 0, 60, 60), weeds, (replace(grass, name=name), broadleaf))
    add_bits(ground.wetted, np.array([25, 45]), np.array([25, 45]), 1)
    assert np.argwhere(prescribe(ground, Zones(), 0.5, 0.0, sprayer=ground.products).sprayed).tolist() == cells


def test_a_field_too_large_for_the_limit_gets_larger_cells():
    prescription = prescribe(ground_with(CellWindow(0, 0, 640, 640), {(9, 9): 1}), Zones(), 0.25, 0.0, most_cells=1100)
    assert prescription.codes.size <= 1100 and prescription.cell_m == pytest.approx(1.0)
