import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.ops import batched_nms

from edge.vision.detection.boxes import Detections, suppress, vote
from edge.vision.detection.seams import TileDetections, merge

LEFT, RIGHT, WHOLE = (0, 0, 100, 100), (80, 0, 180, 100), (0, 0, 180, 100)


def sighting(window, *rows):
    """Each row is left, top, right, bottom, score, class."""
    table = np.array(rows, float).reshape(-1, 6)
    found = Detections(table[:, :4], table[:, 4], table[:, 5].astype(np.intp))
    return TileDetections(found, np.array(window, float), 0.02 * (window[2] - window[0]))


def merged(*sightings):
    return merge(sightings, (180, 100)).xyxy.tolist()


def test_two_pieces_of_a_fruit_wider_than_the_overlap_become_their_hull():
    left, right = sighting(LEFT, (60, 20, 100, 70, 0.9, 0)), sighting(RIGHT, (80, 22, 130, 71, 0.8, 0))
    assert merged(left, right) == [[60, 20, 130, 71]]


def test_a_view_of_the_whole_fruit_beats_a_piece_that_scores_higher():
    left, right = sighting(LEFT, (50, 20, 92, 70, 0.7, 0)), sighting(RIGHT, (80, 25, 93, 65, 0.9, 0))
    assert merged(left, right) == [[50, 20, 92, 70]]


def test_a_sliver_that_the_next_tile_saw_in_full_and_rejected_is_dropped():
    assert merged(sighting(LEFT, (92, 40, 100, 60, 0.6, 0)), sighting(RIGHT)) == []


def test_a_fruit_at_the_edge_of_the_picture_is_no_sliver():
    assert merged(sighting(LEFT, (0, 0, 6, 20, 0.6, 0)), sighting(RIGHT)) == [[0, 0, 6, 20]]


def test_a_small_fruit_in_front_of_a_large_one_stays_its_own():
    small, large = (30, 40, 45, 55), (10, 10, 150, 90)
    views = sighting(LEFT, (*small, 0.8, 0)), sighting(RIGHT), sighting(WHOLE, (*large, 0.9, 0))
    assert merged(*views) == [list(large), list(small)]


def test_a_piece_that_matches_badly_is_swallowed_by_the_large_fruit_around_it():
    views = sighting(LEFT, (70, 40, 100, 60, 0.8, 0)), sighting(RIGHT), sighting(WHOLE, (10, 10, 150, 90, 0.9, 0))
    assert merged(*views) == [[10, 10, 150, 90]]


def test_a_faint_box_does_not_stretch_a_sure_one():
    left, right = sighting(LEFT, (60, 20, 100, 70, 0.9, 0)), sighting(RIGHT, (80, 20, 170, 70, 0.05, 0))
    assert merged(left, right) == [[60, 20, 100, 70]]


def test_a_crop_and_a_weed_in_the_same_place_stay_apart():
    assert len(merged(sighting(LEFT, (85, 20, 95, 30, 0.9, 0)), sighting(RIGHT, (85, 20, 95, 30, 0.9, 1)))) == 2


def test_two_overlapping_fruit_seen_by_both_tiles_stay_two():
    both = (85, 20, 95, 40, 0.9, 0), (85, 26, 95, 46, 0.8, 0)
    assert merged(sighting(LEFT, *both), sighting(RIGHT, *both)) == [[85, 20, 95, 40], [85, 26, 95, 46]]


@given(st.integers(0, 2**32 - 1), st.sampled_from([15, 40, 130]))
def test_an_orchard_seen_in_tiles_gives_back_each_fruit_once(seed, pitch):
    random = np.random.default_rng(seed)
    cells = np.array(list(itertools.product(range(0, 420 - pitch, pitch), repeat=2)))
    fruit = np.tile(cells, 2) + pitch * random.uniform((0, 0, 0.6, 0.6), (0.3, 0.3, 0.98, 0.98), (len(cells), 4))
    sightings = []
    for left, top in itertools.product(range(0, 321, 80), repeat=2):
        pieces = np.clip(fruit, (left, top) * 2, (left + 100, top + 100) * 2)
        pieces = pieces[(pieces[:, 2:] > pieces[:, :2]).all(1)]
        rows = [(*piece, random.uniform(0.6, 1), 0) for piece in pieces]
        sightings.append(sighting((left, top, left + 100, top + 100), *rows))
    found = merge(sightings, (420, 420)).xyxy
    assert len(found) == len(fruit)
    assert np.abs(found[:, None] - fruit).max(2).min(0) == pytest.approx(0, abs=1e-9)


@given(st.integers(0, 2**32 - 1), st.floats(0.1, 0.9))
def test_suppression_keeps_what_torchvision_keeps(seed, overlap):
    random = np.random.default_rng(seed)
    starts, labels = random.uniform(0, 40, (60, 2)), random.integers(0, 2, 60)
    xyxy = np.concatenate([starts, starts + random.uniform(10, 40, (60, 2))], 1)
    expected = batched_nms(torch.tensor(xyxy), torch.linspace(1, 0.1, 60).double(), torch.tensor(labels), overlap)
    assert suppress(xyxy, labels, overlap, 100).tolist() == expected.tolist()


def test_only_overlapping_boxes_of_the_same_class_vote_on_a_kept_one():
    xyxy = np.array([(0, 0, 10, 10), (0, 0, 14, 10), (0, 0, 10, 12), (8, 0, 18, 10)], float)
    voted = vote(xyxy, np.array([0.9, 0.3, 0.3, 0.3]), np.array([0, 0, 1, 0]), np.array([0]), 0.6)
    assert voted[0] == pytest.approx((0, 0, 11, 10))
