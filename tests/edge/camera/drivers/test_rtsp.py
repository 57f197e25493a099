import os
import types

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.camera.drivers import rtsp
from edge.camera.drivers.rtsp import StreamClock
from edge.camera.frames import Camera
from edge.camera.live import CameraError
from edge.camera.sources import open_camera
from edge.ground.optics import Lens
from tests.edge.camera.cameras import PASSWORD, RtspCamera, mediamtx, next_frame, number_of, wait_for, whole


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    if not mediamtx() and not os.environ.get("CI"):
        pytest.skip("install MediaMTX, or name it in SPOTWING_MEDIAMTX")
    server = RtspCamera(tmp_path_factory.mktemp("rtsp"))
    yield server
    server.close()


@pytest.fixture
def watch():
    sources = []
    yield lambda url, size=(128, 96): sources.append(open_camera(Camera(url, 20), Lens(*size), 5, 4)) or sources[-1]
    for source in sources:
        source.close()


def test_frames_resume_after_the_server_restarts_and_no_message_holds_the_password(server, watch, capfd):
    source = watch(server.url)
    frame = next_frame(source)
    before = frame.number, number_of(whole(frame))
    assert frame.stamp_s >= server.taken_s(before[1])
    server.stop()
    problem = wait_for(lambda: "refused" in source.problem and source.problem)
    source.newest(0)
    server.start()
    frame = next_frame(source)
    assert frame.number > before[0] and number_of(whole(frame)) > before[1]
    assert problem.startswith(f"rtsp://127.0.0.1:{server.port}/...: ")
    assert PASSWORD not in problem + "".join(capfd.readouterr())


def test_a_wrong_password_path_or_size_is_named(server, watch):
    sources = {
        "refused the login": watch(server.url.replace(PASSWORD, "wrong")),
        "no such stream": watch(server.url + "2"),
        "frames are 128x96, but the rig's lens is 640x480": watch(server.url, (640, 480)),
    }
    for cause, source in sources.items():
        wait_for(lambda: source.newest(0) is not None or cause in source.problem)  # noqa: B023
        assert source.newest(0) is None


@given(st.integers(0, 999), st.floats(-1e-3, 1e-3), st.floats(0, 2))
def test_jitter_drift_and_an_opening_burst_do_not_move_the_stamps(seed, drift, burst_s):
    taken_s = 50 + np.arange(900) / 30
    jitter_s = np.random.default_rng(seed).exponential(0.02, 900) * (np.arange(900) % 5 > 0)
    arrivals_s = np.maximum.accumulate(np.maximum(taken_s + 0.1 + jitter_s, 50 + burst_s))
    clock = StreamClock()
    stamps = [clock.stamp(*pair) for pair in zip(7 + taken_s * (1 + drift), arrivals_s, strict=True)]
    errors_s = [stamp - true_s - 0.1 for stamp, true_s in zip(stamps, taken_s, strict=True) if stamp is not None]
    assert len(errors_s) > 800
    assert np.abs(errors_s[:30]).max() < 0.02  # a quick delivery may take a few frames to come
    assert np.abs(errors_s[30:]).max() < 0.005


def test_a_backlog_shows_as_age_and_is_not_taken_for_the_present():
    clock = StreamClock()
    stamps = [clock.stamp(number / 30, max(number / 30, number / 20 - 0.5)) for number in range(100)]
    assert stamps[-1] == pytest.approx(99 / 30, abs=0.01)


def test_a_stall_is_ridden_out_with_true_stamps_but_a_lasting_lag_ends_the_connection(monkeypatch):
    arrivals_s = [max(number / 10, 5.0) if number >= 20 else number / 10 for number in range(100)]
    arrivals_s += [number / 10 + 2 for number in range(100, 200)]
    monkeypatch.setattr(rtsp, "time", types.SimpleNamespace(monotonic=iter(arrivals_s).__next__))
    shots = rtsp._shots(types.SimpleNamespace(pts=1, time=number / 10, is_corrupt=False) for number in range(200))
    stamps_s = [shot and shot.stamp_s for _, shot in zip(range(140), shots, strict=False)]
    assert stamps_s[10:] == pytest.approx(np.arange(10, 140) / 10, abs=0.01)
    with pytest.raises(CameraError, match="come late"):
        list(shots)


@pytest.mark.parametrize("rate", [10, 30, 120])
def test_a_backlog_that_clears_in_bursts_gives_no_stamp_until_it_is_gone(rate):
    taken_s = np.arange(12 * rate) / rate
    arrivals_s = np.maximum(3 + 0.5 * (taken_s // 0.8), taken_s)  # 0.8 s of video every 0.5 s, from 3 s behind
    clock = StreamClock()
    stamps = [clock.stamp(*pair) for pair in zip(taken_s, arrivals_s, strict=True)]
    assert stamps[-1] is not None
    assert all(stamp is None or abs(stamp - true_s) < 0.02 for stamp, true_s in zip(stamps, taken_s, strict=True))
