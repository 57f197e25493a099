import collections

import numpy as np
import pytest
from msgspec.structs import replace
from PIL import ExifTags, Image

from edge.camera.frames import Frame
from edge.flight.perception.capture import quota
from edge.flight.perception.capture.recorder import Recorder
from edge.flight.startup import header_of
from edge.ground.optics import Lens
from edge.ground.pose import Pose
from edge.log.frames import frame_path
from edge.log.records import CONTROL_NAME, Anchor, Look, Patch
from edge.log.writer import Journal, new_flight_folder
from edge.rig.schema import Log
from spotwing.setup.reference import reference_rig

RIG = replace(reference_rig(), lens=Lens(400, 300, 200.0))  # a frame is 6 m long from 4 m up
RGB = np.random.default_rng(0).integers(0, 256, (300, 400, 3), np.uint8)


@pytest.fixture
def flight(tmp_path):
    folder = new_flight_folder(tmp_path, header_of(RIG, None, wet=False, simulated=True))
    journal = Journal(folder / CONTROL_NAME)
    journal.record(Anchor(-35.5, -60.25, 1_800_000_000.0, None, None, b""))
    journal.close()
    return folder


def fly(flight, log, metres, height_m=4.0):
    """Return the places, a quarter of a metre apart, at which frames were saved."""
    recorder, looks = Recorder(replace(RIG, log=log), flight), []
    for number in range(4 * metres):
        scores = np.full((2, 2, 3), 255, np.uint8)
        patch = Patch.of((0, 0, 8, 8), (0, 0, 8, 8), scores, np.ones((2, 2), np.bool_))
        looks.append(
            Look(number / 10, number, 0.0, 0, Pose(number / 10, number / 4, 0, height_m), None, [patch], None, 0)
        )
        recorder(Frame(number, 0.0, lambda _: RGB), looks[-1])
        recorder.wait()
    return [look.pose.north_m for look in looks if frame_path(flight, look).exists()]


def test_frames_are_saved_as_far_apart_as_the_rig_says(flight):
    assert fly(flight, Log(frames_mb=50, frames_every_m=1.5), 7) == [0, 1.5, 3, 4.5, 6]


def test_nothing_is_saved_on_the_ground(flight):
    assert fly(flight, Log(frames_mb=50), 5, height_m=0.2) == []


def test_a_frame_carries_its_place_and_gps_time(flight):
    fly(flight, Log(frames_mb=50, frames_every_m=11.0), 12)
    exif = Image.open(max((flight / "frames").iterdir())).getexif()
    gps = exif.get_ifd(ExifTags.IFD.GPSInfo)
    latitude, longitude = (float(d) + float(m) / 60 + float(s) / 3600 for d, m, s in (gps[2], gps[4]))
    assert (gps[1], gps[3]) == ("S", "W")
    assert (latitude, longitude) == pytest.approx((35.5 - 11 / 110_950, 60.25), abs=2e-7)
    assert exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] == "2027:01:15 08:00:04"


def test_the_quota_holds_across_a_restart_of_vision(flight, capsys):
    for metres in (1, 20):
        fly(flight, Log(frames_mb=1, frames_every_m=0.0 if metres == 1 else 2.0), metres)
    assert 0.7 * 2**20 < sum(path.stat().st_size for path in (flight / "frames").iterdir()) <= 2**20
    assert capsys.readouterr().err.count("log.frames_mb is used up") == 1


def test_the_end_of_the_disk_is_left_to_the_log(flight, monkeypatch, capsys):
    monkeypatch.setattr(quota.shutil, "disk_usage", lambda _: collections.namedtuple("Usage", "free")(400 << 20))
    assert fly(flight, Log(frames_mb=50), 5) == []
    assert "kept for the log" in capsys.readouterr().err
