import math
import struct
from fractions import Fraction

import av
import numpy as np
import pymap3d
import pytest
from msgspec.structs import replace
from PIL.ExifTags import Base

from edge.errors import InputError
from edge.rig.schema import Vehicle
from firmware_bridge.link.mavlink import Codec
from spotwing.maps.survey.logs.telemetry_log import TelemetryLog
from spotwing.sim.world.truth import HOME
from tests.spotwing.maps.simulated import scenario
from tests.spotwing.maps.surveys import SMALL_LENS, picture, save_photo, weed_errors_m, write_rig

RIG = replace(scenario().rig, lens=SMALL_LENS)
UNIX_S = 1_777_889_700  # 2026-05-04T10:15:00Z
TIMES_S = np.arange(1.2, 4.8, 0.4)


def write_tlog(path, triggers_s=(), fix=6):
    """Write the scenario's track at 10 Hz, among a ground station's messages and a patch of damage."""
    autopilot, station, records = Codec(1, 1), Codec(255, 190), []
    for time_s in sorted({*np.arange(0, 6, 0.1).round(3), *np.round(triggers_s, 3)}):
        state, boot_ms = scenario().track(time_s), round(1000 * time_s) + 60_000
        place = [round(1e7 * value) for value in pymap3d.ned2geodetic(*state[:2], 0.0, *HOME)[:2]]
        speeds, slant_cm = [round(100 * speed) for speed in state[6:8]], round(400 / math.cos(state.pitch_rad))
        frames = [
            autopilot.encode("ATTITUDE", boot_ms, *state[3:6], 0, 0, 0),
            station.encode("GLOBAL_POSITION_INT", boot_ms, 480_000_000, 110_000_000, 0, 0, 0, 0, 0, 0),
            autopilot.encode("GLOBAL_POSITION_INT", boot_ms, *place, 0, 9000, *speeds, 0, 0),
            autopilot.encode("DISTANCE_SENSOR", boot_ms, 5, 4000, slant_cm, 0, 0, 25, 0),
            autopilot.encode("GPS_RAW_INT", boot_ms, fix, *place, 0, 0, 0, 0, 0, 18),
        ]
        if time_s in np.round(triggers_s, 3):
            angles = np.degrees(state[3:6])
            frames += 2 * [autopilot.encode("CAMERA_FEEDBACK", boot_ms, 0, 0, boot_ms, *place, 0, 9, *angles, 0, 0)]
        records += [struct.pack(">Q", round(1e6 * (UNIX_S + time_s))) + frame for frame in frames]
    records.insert(40, bytes(range(200)))
    path.write_bytes(b"".join(records))
    return path


@pytest.fixture(scope="module")
def rig_file(tmp_path_factory):
    return write_rig(tmp_path_factory.mktemp("rig") / "rig.toml", RIG)


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("untagged")
    for number, time_s in enumerate(TIMES_S):
        whole, hundredths = divmod(round(100 * time_s) + 1730, 100)  # the camera's clock is wrong
        exif = {Base.DateTimeOriginal: f"2001:01:01 00:00:{whole}", Base.SubsecTimeOriginal: f"{hundredths:02}"}
        save_photo(folder / f"{number}.jpg", picture(scenario().field, RIG, scenario().track(time_s)), exif=exif)
    return folder


def assert_in_place(tmp_path):
    from_truth, from_map = weed_errors_m(tmp_path / "maps/weeds.geojson", scenario().field)
    assert from_truth.max() < 0.15 and from_map.max() < 0.15


@pytest.mark.parametrize("start", [None, "1.2", "2026-05-04T12:15:01.2+02:00"])
def test_photos_are_placed_by_triggers_or_by_the_moment_of_the_first(run_map, photos, rig_file, tmp_path, start):
    tlog = write_tlog(tmp_path / "a.tlog", () if start else TIMES_S)
    options = ("--start", start) if start else ()
    assert run_map(photos, "--model", "painted", "--tlog", tlog, "--rig", rig_file, *options)[0] == 0
    assert_in_place(tmp_path)


def test_photos_that_do_not_match_the_triggers_are_refused(run_map, photos, rig_file, tmp_path):
    tlog = write_tlog(tmp_path / "a.tlog", TIMES_S[1:])
    status, _, messages = run_map(photos, "--model", "painted", "--tlog", tlog, "--rig", rig_file)
    assert status == 2 and "8 camera triggers for 9 photos" in messages and "--start" in messages


def test_a_video_is_placed_by_its_telemetry_log(run_map, rig_file, tmp_path):
    with av.open(tmp_path / "a.mp4", "w") as container:
        stream = container.add_stream("mpeg4", Fraction(5), width=800, height=600, bit_rate=20_000_000)
        for time_s in np.arange(1.2, 4.8, 0.2):
            rgb = picture(scenario().field, RIG, scenario().track(time_s))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(rgb)))
        container.mux(stream.encode())
    options = (
        tmp_path / "a.mp4",
        "--model",
        "painted",
        "--tlog",
        write_tlog(tmp_path / "a.tlog", fix=3),
        "--rig",
        rig_file,
    )
    assert "Give --start" in run_map(*options)[2]
    assert "Check --start" in run_map(*options, "--start", 100)[2]
    status, summary, _ = run_map(*options, "--start", 1.2)
    assert (status, summary["pictures"]) == (0, 9) and summary["buffer_m"] > 2.65
    assert_in_place(tmp_path)


def test_a_log_cut_at_any_byte_keeps_the_poses_before_the_cut(tmp_path):
    data = write_tlog(path := tmp_path / "a.tlog").read_bytes()
    early = TelemetryLog(path, RIG).shot_at("early", UNIX_S + 0.25)
    for size in range(1100, 1400):
        path.write_bytes(data[:size])
        assert TelemetryLog(path, RIG).shot_at("early", UNIX_S + 0.25) == early
    path.write_bytes(data[:20])
    with pytest.raises(InputError, match="holds no position"):
        TelemetryLog(path, RIG)


def test_a_log_from_ardupilot_gives_its_missions_height_and_legs(data):
    logs = [
        TelemetryLog(data / "flight/flight.tlog", replace(RIG, vehicle=Vehicle(height_from=kind)))
        for kind in ("rangefinder", "home")
    ]
    for log in logs:
        poses = [log.shot_at("photo", log.time_of(float(seconds))).pose for seconds in range(60, 115, 5)]
        assert [pose.above_ground_m for pose in poses] == pytest.approx([4.0] * len(poses), abs=0.2)
        assert 4 * 50 < log.travelled_m < 4 * 50 + 60


def write_dataflash(path, triggers_s):
    """Write the scenario's track with the names, types and units that ArduPilot 4.5 logs."""
    layouts = {
        "GPS": ("QBBIHffB", "TimeUS,I,Status,GMS,GWk,Spd,GCrs,U"),
        "ATT": ("QccC", "TimeUS,Roll,Pitch,Yaw"),
        "POS": ("QLLf", "TimeUS,Lat,Lng,RelHomeAlt"),
        "RFND": ("QBCBB", "TimeUS,Instance,Dist,Stat,Orient"),
        "CAM": ("QBLLccC", "TimeUS,I,Lat,Lng,R,P,Y"),
    }
    forms = {name: "<" + types.translate(str.maketrans("cCL", "hHi")) for name, (types, _) in layouts.items()}
    records = []
    for number, (name, texts) in enumerate(layouts.items()):
        described = (number, 3 + struct.calcsize(forms[name]), *(text.encode() for text in (name, *texts)))
        records.append(b"\xa3\x95\x80" + struct.pack("<BB4s16s64s", *described))
    for time_s in np.arange(0, 6, 0.1).round(3):
        state, week_ms = scenario().track(time_s), round(1000 * time_s)
        place = [round(1e7 * value) for value in pymap3d.ned2geodetic(*state[:2], 0.0, *HOME)[:2]]
        roll, pitch, yaw = (round(100 * math.degrees(angle)) for angle in state[3:6])
        rows = [
            ("GPS", 0, 6, week_ms, 2400, math.hypot(*state[6:8]), math.degrees(math.atan2(state[7], state[6])), 1),
            ("GPS", 1, 1, week_ms, 2400, 0, 0, 0),
            ("ATT", roll, pitch, yaw % 36000),
            ("POS", *place, 9.0),
            ("RFND", 0, round(400 / math.cos(state.pitch_rad)), 4, 25),
            ("RFND", 1, 50, 4, 0),
            *[("CAM", 0, *place, roll, pitch, yaw % 36000)] * int(time_s in np.round(triggers_s, 3)),
        ]
        for name, *values in rows:
            head = bytes([0xA3, 0x95, list(layouts).index(name)])
            records.append(head + struct.pack(forms[name], 1000 * week_ms + 60_000_000, *values))
    path.write_bytes(b"".join(records))
    return path


@pytest.mark.parametrize("options", [(), ("--start", 1.2)])
def test_photos_are_placed_by_a_dataflash_log(run_map, photos, rig_file, tmp_path, options):
    log = write_dataflash(tmp_path / "00000007.BIN", TIMES_S)
    status, summary, _ = run_map(photos, "--model", "painted", "--tlog", log, "--rig", rig_file, *options)
    assert status == 0 and summary["buffer_m"] < 0.5
    assert_in_place(tmp_path)


def test_a_dataflash_log_of_no_flight_is_called_what_it_is(tmp_path):
    path = write_dataflash(tmp_path / "a.BIN", ())
    path.write_bytes(path.read_bytes()[:89])
    with pytest.raises(InputError, match="DataFlash log"):
        TelemetryLog(path, RIG)
