import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from edge.ground.grid import Grid
from edge.ground.optics import Lens, Mount
from edge.ground.placement import place, pooled
from edge.ground.pose import Pose
from edge.ground.projection import View
from edge.ground.weed_map import FIRST_PRODUCT, LOOKED, SEEN, Marks, WeedMap

CLEAN, WEED = LOOKED | SEEN, LOOKED | SEEN | FIRST_PRODUCT
cells = st.tuples(st.integers(-100, 100), st.integers(-100, 100))


def mark(weeds, flags, seen_s, row=0):
    weeds.mark(Marks(np.array([row]), np.array([0]), np.array([flags])), seen_s)


def flags(weeds, since_s):
    return weeds.flags_at(np.array([0.01 + 0.01j]), since_s)[0]


@given(st.lists(st.dictionaries(cells, st.integers(1, 255), min_size=1), max_size=5), st.lists(cells, min_size=1))
def test_a_grid_behaves_like_a_dictionary(batches, asked):
    grid, expected = Grid(np.uint8), {}
    for batch in batches:
        grid.write(*np.array(list(batch)).T, np.array(list(batch.values())))
        expected |= batch
    asked = asked + list(expected)
    assert grid.read(*np.array(asked).T).tolist() == [expected.get(cell, 0) for cell in asked]


def test_a_weed_survives_a_prompt_second_look_but_not_a_later_one():
    weeds = WeedMap(0.05, 10)
    mark(weeds, WEED, 100.0)
    mark(weeds, CLEAN, 100.1)
    assert flags(weeds, 99) == WEED
    mark(weeds, CLEAN, 103.0)
    assert flags(weeds, 99) == CLEAN


def test_an_old_sighting_is_not_seen():
    weeds = WeedMap(0.05, 10)
    mark(weeds, WEED, 100.0)
    assert flags(weeds, 100.01) == 0


def test_the_map_does_not_grow_with_the_distance_flown():
    weeds = WeedMap(0.05, 6)
    for second in range(600):
        mark(weeds, WEED, second, row=100 * second)
    assert len(list(weeds._grid.blocks())) <= 9


@given(st.integers(30, 569), st.integers(30, 369), st.floats(-3.2, 3.2))
def test_one_weed_pixel_is_never_lost_and_lands_where_it_grows(column, row, yaw):
    view = View(Lens(600, 400, 2000.0), Mount(), Pose(0, 7, -3, 4, yaw_rad=yaw))
    scores = np.zeros((400, 600, 1), np.uint8)
    scores[row, column] = 255
    whole = (0, 0, 600, 400)
    sighting = place(*pooled(scores, np.ones((400, 600), bool), whole, 25), whole, view, 0.05)
    found = sighting.scores[:, 0] == 255
    centres = (sighting.rows[found] + 0.5 + 1j * (sighting.columns[found] + 0.5)) * 0.05
    truth = 7 - 3j + 0.002 * complex(199.5 - row, column - 299.5) * np.exp(1j * yaw)
    assert found.any()
    assert np.abs(centres - truth).max() < 0.06
