import collections
import types

import numpy as np
import pytest
from msgspec.structs import replace
from PIL import ExifTags, Image

from edge.camera.frames import Frame
from edge.flight.perception.capture import quota
from edge.flight.perception.capture.drafts import Drafter
from edge.flight.perception.capture.quota import Quota
from edge.flight.perception.capture.recorder import Recorder
from edge.flight.startup import header_of
from edge.ground.optics import Lens
from edge.ground.pose import Pose
from edge.log.frames import frame_path
from edge.log.records import CONTROL_NAME, Anchor, Look, Patch
from edge.log.writer import Journal, new_flight_folder
from edge.rig.schema import Log
from edge.vision.findings import NOT_SEEN, Box, Findings
from models.datasets.masks import read_mask_set
from models.datasets.shapes import read_shape_set
from spotwing.setup.reference import reference_rig

RIG = replace(reference_rig(), lens=Lens(400, 300, 200.0))  # a frame is 6 m long from 4 m up
RGB = np.random.default_rng(0).integers(0, 256, (300, 400, 3), np.uint8)
CLASSES = ("soil", "soybean", "grass: tall")


def labeller(task, findings):
    manifest = types.SimpleNamespace(task=task, name="model", works_at=lambda _: True)
    return types.SimpleNamespace(classes=CLASSES, manifest=manifest, scan=lambda *_, **__: findings)


@pytest.fixture
def flight(tmp_path):
    folder = new_flight_folder(tmp_path, header_of(RIG, None, wet=False, simulated=True))
    journal = Journal(folder / CONTROL_NAME)
    journal.record(Anchor(-35.5, -60.25, 1_800_000_000.0, None, None, b""))
    journal.close()
    return folder


def fly(flight, log, metres, model=None, score=lambda north_m: 255, height_m=4.0):
    """Return the places, a quarter of a metre apart, at which frames were saved."""
    recorder, looks = Recorder(replace(RIG, log=log), flight, model), []
    for number in range(4 * metres):
        scores = np.full((2, 2, 3), score(number / 4), np.uint8)
        patch = Patch.of((0, 0, 8, 8), (0, 0, 8, 8), scores, np.ones((2, 2), np.bool_))
        looks.append(
            Look(number / 10, number, 0.0, 0, Pose(number / 10, number / 4, 0, height_m), None, [patch], None, 0)
        )
        recorder(Frame(number, 0.0, lambda _: RGB), looks[-1])
        recorder.wait()
    return [look.pose.north_m for look in looks if frame_path(flight, look).exists()]


def test_drafts_overlap_by_half_and_frames_come_closer_where_the_model_is_in_doubt(flight, monkeypatch):
    drafted_m = []
    monkeypatch.setattr(Drafter, "work", lambda _: None)
    monkeypatch.setattr(Drafter, "add", lambda _, path, *__: drafted_m.append(int(path.stem[-6:]) / 4))
    log, doubt_at_6_m = Log(frames_mb=50, frames_every_m=1.0), lambda north_m: 120 if 6 <= north_m <= 7 else 255
    assert fly(flight, log, 11, labeller("mask", None), doubt_at_6_m, 3.9) == [0, 1, 2, 3, 4, 5, 6, 6.5, 7, 8, 9, 10]
    assert drafted_m == [0, 3, 6, 6.5, 7, 10]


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


def drafted(flight, model):
    fly(flight, Log(frames_mb=50), 10)
    drafter = Drafter(model, flight, Quota(flight, [], 50))
    for frame in sorted((flight / "frames").iterdir())[:6]:  # the flight ends before the rest
        drafter.draft(frame, 20.0)
    return flight / "drafts"


def test_draft_masks_read_back_as_a_data_set(flight):
    mask = np.random.default_rng(0).choice(np.array([0, 1, 2, NOT_SEEN], np.uint8), (300, 400))
    folder = drafted(flight, labeller("mask", Findings(mask=mask)))
    data = read_mask_set(folder)
    samples = [*data.train, *data.val, *data.test]
    assert tuple(data.classes) == ("background", "soybean", "grass tall")
    assert len(samples) == len((folder / "ImageSets/Segmentation/default.txt").read_text().split()) == 6
    assert np.array_equal(samples[0].read()[1], mask)
    assert "model-labelled" in (folder / "README.txt").read_text()


def test_draft_boxes_read_back_as_a_data_set(flight):
    data = read_shape_set(drafted(flight, labeller("boxes", Findings(boxes=[Box("soybean", 0.9, (10, 20, 110, 70))]))))
    (shape,) = data.train[0].shapes(400, 300)
    assert data.classes[shape.label] == "soybean"
    assert tuple(shape.xyxy) == pytest.approx((10, 20, 110, 70), abs=1)
