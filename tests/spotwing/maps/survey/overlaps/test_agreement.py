import functools
import math

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter, map_coordinates

from edge.ground.local_frame import LocalFrame
from edge.ground.optics import Lens, Mount
from edge.ground.pose import Pose
from edge.ground.projection import View
from spotwing.maps.survey.overlaps.adjustment import AdjustedView
from spotwing.maps.survey.overlaps.agreement import Fixed, reconcile
from spotwing.maps.survey.overlaps.thumbnails import thumbnail_of
from spotwing.maps.survey.shots import Shot
from tests.spotwing.maps.surveys import dji_tags, read_layer, save_photo

LENS, FRAME, HEIGHT_M, PIXEL_M = Lens(400, 300, 400.0), LocalFrame(48.0, 11.0), 4.0, 0.01
WEED = 6.0 + 4.0j
CORNERS = np.array([0.0, 400, 400, 0]), np.array([0.0, 0, 300, 300])
LINE = range(5, 10)


@functools.cache
def ground():
    """Return the red of 12 m square of clods under crop rows, with one weed. Rows run north, as rows of pixels do."""
    noise = np.random.default_rng(0).normal(size=(1200, 1200))
    red = 55 + 35 * gaussian_filter(noise, 1.5) + 120 * gaussian_filter(noise, 6) + 15 * np.sin(np.arange(1200) / 8)
    red[585:615, 385:415] = 255
    return red


def photo(pose, red=None):
    points = View(LENS, Mount(), pose).to_ground(np.arange(400) + 0.5, np.arange(300)[:, None] + 0.5) / PIXEL_M
    rgb = np.full((300, 400, 3), (0, 100, 0), np.uint8)
    rgb[..., 0] = map_coordinates(ground() if red is None else red, [points.real, points.imag], order=1).clip(0, 255)
    return rgb


@functools.cache
def flown():
    """Return the true poses and the photos of three lines of five, there and back."""
    places = [(3.5 + 1.2 * (4 - at if line == 1 else at), 3.5 + 2 * line, line) for line in range(3) for at in range(5)]
    tilts = np.random.default_rng(1).normal(0, 0.015, (15, 2))
    poses = [
        Pose(0, *place[:2], HEIGHT_M, *tilt, math.pi * place[2]) for place, tilt in zip(places, tilts, strict=True)
    ]
    return poses, [photo(pose) for pose in poses]


def tagged(wrong=(), turn_deg=0.0, scale=1.0, fix_m=0.05, aside_m=0.0):
    noise, shots = np.random.default_rng(2).normal(size=(15, 4)), []
    for at, true in enumerate(flown()[0]):
        north_m, east_m = true[1:3] + noise[at, :2] * fix_m / 6 + (0, aside_m * (at in wrong))
        height_m = HEIGHT_M * (1 + 0.01 * noise[at, 2]) * (scale if at in wrong else 1)
        yaw_rad = true.yaw_rad + math.radians(noise[at, 3] + turn_deg * (at in wrong))
        pose = Pose(0, 0, 0, height_m, 0, 0, yaw_rad)
        shots.append(Shot(f"{at}.jpg", *map(float, FRAME.to_degrees(north_m, east_m)), pose, LENS, fix_m))
    return shots


def reconciled(shots, fixed=Fixed(), replaced=()):  # noqa: B008
    views, photos = [shot.view(FRAME) for shot in shots], dict(enumerate(flown()[1])) | dict(replaced)
    thumbnails = [thumbnail_of(photos[at], view) for at, view in enumerate(views)]
    found = reconcile(shots, views, thumbnails.__getitem__, fixed)
    truth = [View(LENS, Mount(), pose).to_ground(*CORNERS) for pose in flown()[0]]
    return found, [np.abs(view.to_ground(*CORNERS) - truth[at]).max() for at, view in found.views.items()]


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ({}, "15 pictures were matched"),
        ({"wrong": LINE, "turn_deg": 180}, "° in 5.jpg, 6.jpg, 7.jpg, 8.jpg, 9.jpg."),
        ({"wrong": range(15), "turn_deg": 90}, "corrected the heading"),
        ({"wrong": [7], "turn_deg": -50}, "in 7.jpg."),
        ({"wrong": range(15), "scale": 0.5}, "height to about 20"),
        ({"wrong": LINE, "scale": 1.4}, "height to about 7"),
        ({"wrong": [2], "aside_m": 0.8}, "moved 2.jpg"),
    ],
)
def test_wrong_tags_are_corrected_by_name_and_the_stated_error_covers_what_is_left(fault, said):
    found, errors_m = reconciled(tagged(**fault))
    assert not found.skipped and said in " ".join(found.notes) and len(found.notes) == 1 + bool(fault)
    assert max(errors_m) < found.error_m < 0.12


def test_a_plain_fix_is_averaged_but_its_bound_stays_since_all_may_be_off_alike():
    found, errors_m = reconciled(tagged(LINE, 180, fix_m=2.5))
    assert len(errors_m) == 15 and max(errors_m) < 0.5 and 2.5 < found.error_m < 2.6


@pytest.mark.parametrize(
    ("fault", "fixed", "said"),
    [
        ({"turn_deg": 180}, Fixed(heading=True), "--heading gives it"),
        ({"turn_deg": 180}, Fixed(heading_source=True), "--heading gives it"),
        ({"scale": 1.4}, Fixed(height=True), "its overlaps show 4.0 m"),
    ],
)
def test_what_the_user_gave_is_kept_or_the_photo_is_left_out(fault, fixed, said):
    shots = tagged(LINE, **fault)
    found, _ = reconciled(shots, fixed)
    assert set(found.views).isdisjoint(LINE) and [said in line for line in found.skipped] == [True] * 5
    pose, told = found.views[0].pose, shots[0].pose
    assert (pose.yaw_rad == told.yaw_rad, pose.above_ground_m == told.above_ground_m) == (fixed.heading, fixed.height)


def test_where_the_fixes_are_too_close_to_tell_the_majority_decides_and_a_tie_is_left_out():
    found, errors_m = reconciled(tagged([1], 180, fix_m=2.5)[:3])
    assert len(errors_m) == 3 and max(errors_m) < 1 and found.notes[0].endswith("in 1.jpg.")
    assert len(reconciled(tagged([1], 180, fix_m=2.5)[:2])[0].skipped) == 2


def test_a_photo_of_other_ground_is_left_out_but_one_of_bare_ground_is_only_named():
    found, _ = reconciled(tagged(), replaced={7: photo(flown()[0][7], ground().T), 2: flown()[1][2] * 0 + 90})
    assert [line.split(":")[0] for line in found.skipped] == ["7.jpg"] and found.notes[-1].endswith("alone: 2.jpg.")


def test_a_pattern_that_stays_put_in_every_picture_is_not_taken_for_the_ground():
    found, errors_m = reconciled(tagged(fix_m=0.5), replaced=dict.fromkeys(range(15), flown()[1][0]))
    assert len(errors_m) == 15 and max(errors_m) < 0.5 and found.notes[0].startswith("15 pictures match no neighbour")


@given(st.lists(st.complex_numbers(max_magnitude=0.15), min_size=4, max_size=4))
def test_an_adjusted_view_leads_from_the_ground_back_to_the_same_pixels(correction):
    view = AdjustedView(View(LENS, Mount(pitch_deg=9), flown()[0][0]), np.array(correction) * (20, 10, 1, 1))
    assert np.allclose(view.to_pixels(view.to_ground(*CORNERS)), CORNERS, atol=1e-6)


@pytest.mark.parametrize("aircraft_too", [True, False])
def test_a_line_with_its_yaw_turned_round_maps_its_weed_once_and_in_place(run_map, tmp_path, aircraft_too):
    for at, (shot, rgb) in enumerate(zip(tagged(LINE, 180), flown()[1], strict=True)):
        yaw_deg = math.degrees(shot.pose.yaw_rad)
        xmp = dji_tags(LENS, shot.pose.above_ground_m, 0, -90, yaw_deg)
        xmp["FlightYawDegree"] = yaw_deg if aircraft_too else math.degrees(flown()[0][at].yaw_rad)
        save_photo(tmp_path / f"photos/{at}.jpg", rgb, (shot.latitude_deg, shot.longitude_deg), xmp)
    status, summary, messages = run_map(tmp_path / "photos", "--model", "painted")
    assert (status, summary["pictures"]) == (0, 15) and "corrected the heading" in messages
    shapes, columns = read_layer(tmp_path / "maps/weeds.geojson")
    longitudes, latitudes = shapely.get_coordinates(shapes[columns["state"] == "weed"]).T
    assert np.abs(np.dot((1, 1j), FRAME.to_metres(latitudes, longitudes)) - WEED).max() < 0.45
    status, _, messages = run_map(tmp_path / "photos/7.jpg", "--model", "painted", "--out", tmp_path / "lone")
    assert (status, "and its aircraft" in messages) == ((0, False) if aircraft_too else (2, True))
