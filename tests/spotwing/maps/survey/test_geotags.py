import itertools
import math

import numpy as np
import pyproj
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from PIL.ExifTags import GPS, Base
from scipy.spatial.transform import Rotation

from edge.errors import InputError
from edge.ground.local_frame import LocalFrame
from spotwing.maps.survey.geotags import Given, shot_of
from spotwing.maps.survey.overlaps.agreement import Fixed, reconcile
from spotwing.maps.survey.overlaps.thumbnails import thumbnail_of
from spotwing.maps.survey.shots import footprint
from spotwing.maps.survey.tags import read_tags
from tests.spotwing.maps.surveys import SMALL_LENS, dji_tags, read_layer, save_photo

GEOD = pyproj.Geod(ellps="WGS84")
GREY = np.full((600, 800, 3), 100, np.uint8)
# From the photos' tags: seconds of latitude and longitude past 46° 50' N, 91° 59' W, height and gimbal yaw.
PARK = {
    "DJI_0030.JPG": (32.2138, 38.7030, 40.1, 44.2),
    "DJI_0031.JPG": (32.5373, 38.2328, 40.2, 41.4),
    "DJI_0032.JPG": (32.8504, 37.7855, 40.1, 42.0),
}
PARK_FOCAL_PX = 3.61 / 0.00156  # the lens, over the pixel pitch of Sony's 12 MP 1/2.3" sensor in millimetres


def ground_of(place, height_m, angles_deg, right, down):
    """Return longitude and latitude where the ray (right, down, 1) of a DJI gimbal meets level ground."""
    north, east, below = Rotation.from_euler("ZYX", angles_deg[::-1], degrees=True).apply([1, right, down])
    return GEOD.fwd(*place[::-1], math.degrees(math.atan2(east, north)), height_m * math.hypot(north, east) / below)[:2]


def test_footprints_of_real_photos_agree_with_an_independent_calculation(data):
    frame = LocalFrame(46.842, -91.994)
    views = [shot_of(read_tags(data / "geotagged/dji" / name), Given()).view(frame) for name in PARK]
    shapes = [frame.shape_in_degrees(footprint(view)) for view in views]
    for shape, (north, west, height_m, yaw_deg) in zip(shapes, PARK.values(), strict=True):
        place, outline = (46 + 50 / 60 + north / 3600, -91 - 59 / 60 - west / 3600), shapely.get_coordinates(shape)
        for x, y in itertools.product((-2000, 2000), (-1125, 1125)):
            corner = ground_of(place, height_m, (0, -89.9, yaw_deg), x / PARK_FOCAL_PX, y / PARK_FOCAL_PX)
            assert GEOD.inv(*np.broadcast_to(corner, outline.shape).T, *outline.T)[2].min() < 0.5


def test_the_same_feature_in_overlapping_real_photos_lands_in_one_place(data):
    import cv2

    paths, found = [data / "geotagged/dji" / name for name in PARK], []
    local_frame = LocalFrame(46.842, -91.994)
    shots = [shot_of(read_tags(path), Given()) for path in paths]
    tagged = [shot.view(local_frame) for shot in shots]
    thumbnails = [thumbnail_of(read_tags(path).read(4), view) for path, view in zip(paths, tagged, strict=True)]
    for path, view in zip(paths, reconcile(shots, tagged, thumbnails.__getitem__, Fixed()).views.values(), strict=True):
        grey = np.asarray(Image.open(path).convert("L").reduce(4))
        points, descriptors = cv2.ORB_create(3000).detectAndCompute(grey, None)
        pixels = 4 * (np.array([point.pt for point in points]) + 0.5)
        found.append((view.to_ground(*pixels.T), descriptors))
    for (first, ours), (second, theirs) in itertools.pairwise(found):
        pairs = cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(ours, theirs, 2)
        apart_m = [abs(first[a.queryIdx] - second[a.trainIdx]) for a, b in pairs if a.distance < 0.7 * b.distance]
        assert len(apart_m) > 20 and np.median(apart_m) < 0.25


@given(
    place=st.tuples(st.floats(-70, 70), st.floats(-180, 180)).filter(lambda place: abs(place[0]) > 0.01),
    angles=st.tuples(st.sampled_from([0.0, 2.0, 180.0, -180.0]), st.floats(-100, -70), st.floats(-180, 180)),
)
def test_any_gimbal_angles_anywhere_on_earth_place_a_pixel(tmp_path_factory, place, angles):
    angles = tuple(round(angle, 2) for angle in angles)
    path = save_photo(tmp_path_factory.getbasetemp() / "a.jpg", GREY, place, dji_tags(SMALL_LENS, 30.0, *angles))
    shot = shot_of(read_tags(path), Given())
    local_frame = LocalFrame(*place)
    point = shot.view(local_frame).to_ground(np.array([750.0]), np.array([90.0]))[0]
    expected = ground_of(place, 30.0, angles, 350 / 700, -210 / 700)
    assert GEOD.inv(*local_frame.to_degrees(point.real, point.imag)[::-1], *expected)[2] < 0.01


def shot(folder, given=None, drop=(), place=(10.0, 20.0), xmp=None, **more):
    tags = {name: value for name, value in dji_tags(SMALL_LENS, 30.0, 0, -90, 40).items() if name not in drop}
    return shot_of(read_tags(save_photo(folder / "a.jpg", GREY, place, tags | (xmp or {}), **more)), given or Given())


GIMBAL = ("GimbalRollDegree", "GimbalPitchDegree", "GimbalYawDegree")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"place": None}, "has no position.*--tlog"),
        ({"place": (0.0, 0.0)}, "has no position"),
        ({"gps": {GPS.GPSStatus: "V"}}, "has no position"),
        ({"drop": ["RelativeAltitude"], "gps": {GPS.GPSAltitude: 230.0}}, "has no height.*--height-m"),
        ({"drop": GIMBAL}, "has no heading.*--heading"),
        ({"xmp": dict.fromkeys(GIMBAL, 0)}, "has no heading"),
        ({"drop": GIMBAL, "gps": {GPS.GPSImgDirection: 40.0, GPS.GPSImgDirectionRef: "M"}}, "has no heading"),
        ({"drop": ["DewarpData"]}, "--focal-px"),
        ({"xmp": {"GimbalPitchDegree": -30}}, "away from straight down"),
        ({"xmp": {"RelativeAltitude": "-3.0"}}, "-3.0 m above the ground"),
        ({"xmp": {"RelativeAltitude": "nan"}}, "has no height"),
        ({"xmp": {"DewarpData": "2024;70,70,0,0,-5,0,0,0,0"}}, "lens terms"),
        ({"xmp": {"DewarpData": "2024;3650,3650,0,0,0,0,0,0,0"}}, "may have been resized"),
        ({"exif": {Base.ExifImageWidth: 800, Base.FocalLengthIn35mmFilm: 15}}, "may have been resized"),
        ({"orientation": 2}, "mirrored"),
    ],
)
def test_what_a_photo_lacks_is_named_and_never_guessed(tmp_path, changes, message):
    with pytest.raises(InputError, match=f"a.jpg: .*{message}"):
        shot(tmp_path, **changes)


@pytest.mark.parametrize(
    ("changes", "height_m", "heading_deg"),
    [
        ({"given": Given(takeoff_m=-5)}, 25, 40),
        ({"given": Given(height_m=12, heading=99.0)}, 12, 99),
        ({"given": Given(ground_m=-40), "gps": {GPS.GPSAltitude: 5.0, GPS.GPSAltitudeRef: b"\x01"}}, 35, 40),
        ({"given": Given(heading="flight"), "xmp": {"FlightYawDegree": 75}}, 30, 75),
        ({"given": Given(heading="gimbal"), "xmp": {"FlightYawDegree": 75}}, 30, 40),
        ({"xmp": {"GimbalRollDegree": 180, "FlightYawDegree": -138}}, 30, -140),
    ],
)
def test_height_and_heading_come_from_the_right_source(tmp_path, changes, height_m, heading_deg):
    pose = shot(tmp_path, **changes).pose
    assert (pose.above_ground_m, math.degrees(pose.yaw_rad)) == pytest.approx((height_m, heading_deg))


def test_lens_terms_are_left_out_of_a_dewarped_photo_and_shrink_with_a_resized_one(tmp_path):
    terms = {"DewarpData": "2022-06-08;3700,3700,20,-10,-0.1,0.01,0,0,0"}
    exif = {Base.ExifImageWidth: 4000, Base.ExifImageHeight: 3000}
    raw, dewarped = (shot(tmp_path, xmp=terms | {"DewarpFlag": flag}, exif=exif).lens for flag in (0, 1))
    assert (raw.focal_px, raw.centre, raw.distortion[0]) == (740, (404, 298), -0.1)
    assert (dewarped.focal_px, dewarped.centre, dewarped.distortion[0]) == (740, (400, 300), 0)


@pytest.mark.parametrize("orientation", [3, 6, 8])
def test_a_turned_photo_is_read_as_the_sensor_lay(tmp_path, orientation):
    rgb = GREY.copy()
    rgb[:300, :400] = 255
    tags = read_tags(save_photo(tmp_path / "a.jpg", rgb, orientation=orientation))
    assert tags.size == (800, 600) and np.abs(tags.read().astype(int) - rgb).mean() < 1


def test_a_real_photo_with_no_heading_is_mapped_once_the_user_supplies_it(run_map, data, tmp_path):
    status, _, messages = run_map(data / "geotagged/canon", "--model", "painted")
    assert status == 2 and all(word in messages for word in ("IMG_9383.jpg", "--height-m", "--heading"))
    assert run_map(data / "geotagged/canon", "--model", "painted", "--ground-m", 346.5, "--heading", 0)[0] == 0
    west, south, east, _ = read_layer(tmp_path / "maps/photos.geojson")[0][0].bounds
    assert GEOD.inv(west, south, east, south)[2] == pytest.approx(30 * 6.2 / 4.5, abs=0.1)  # its sensor is 6.2 mm wide


def test_the_track_gives_a_heading_along_a_leg_but_not_in_a_turn(tmp_path):
    places = [(10, 20), (10, 20.0001), (10, 20.0002), (10.0001, 20.0002)]
    tags = [read_tags(save_photo(tmp_path / f"{n}.jpg", GREY, place)) for n, place in enumerate(places)]
    told = Given(height_m=20, heading="track", focal_px=700)
    assert math.degrees(shot_of(tags[1], told, tags[0:3:2]).pose.yaw_rad) == pytest.approx(90, abs=0.1)
    with pytest.raises(InputError, match="in a turn"):
        shot_of(tags[2], told, tags[1:4:2])
