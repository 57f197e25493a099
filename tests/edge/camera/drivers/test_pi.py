"""Against a stand-in written from Picamera2's source: its channel order, finite buffers and lagging controls."""

import contextlib
import importlib
import queue
import sys
import types
from collections import deque
from concurrent.futures import TimeoutError

import numpy as np
import pytest

from edge.camera.frames import Camera
from edge.camera.sources import longest_exposure_ms, open_camera
from edge.ground.optics import Lens
from tests.edge.camera.cameras import next_frame, number_of, numbered, wait_for, whole


class Request:
    def __init__(self, camera, number):
        rgb = numbered(number)
        self.array, self.config = rgb if camera.config["main"]["format"] == "BGR888" else rgb[..., ::-1], camera.config
        exposure_us = camera.controls[0] or camera.board.light_us
        gain = max(camera.board.light_us / exposure_us, 1.0) * camera.board.lowest_gain
        metadata = {"SensorTimestamp": number * 10**6, "ExposureTime": exposure_us, "AnalogueGain": gain}
        self.get_metadata, self.release = lambda: metadata, lambda: camera.out.remove(self)
        camera.out.append(self)
        assert len(camera.out) <= camera.config["buffer_count"] - 2


class Picamera2:
    board = None

    def __init__(self, number):
        if self.board.failure:
            raise self.board.failure
        self.out = []

    def create_video_configuration(self, main, **more):
        return {"main": main, **more}

    def configure(self, config):
        self.config, self.wanted_us = config, config["controls"]["ExposureTime"]
        self.camera_controls = {"AnalogueGain": (self.board.lowest_gain, 16.0, None)}
        self.controls = deque([self.wanted_us] * 3, 3)

    def set_controls(self, controls):
        self.wanted_us = controls["ExposureTime"]

    def capture_request(self, wait):
        return None

    def wait(self, job, timeout):
        number = self.board.triggers.get()
        if number is None:
            raise TimeoutError
        self.controls.append(self.wanted_us)
        return Request(self, number)

    def close(self):
        self.board.closed_with.append(len(self.out))

    start = cancel_all_and_flush = lambda self: None


@pytest.fixture
def board(monkeypatch):
    board = types.SimpleNamespace(triggers=queue.Queue(), light_us=4000, failure=None, closed_with=[], sources=[])
    board.lowest_gain = 1.0
    monkeypatch.setattr(Picamera2, "board", board)
    mapped = lambda request, stream, write: contextlib.nullcontext(request)  # noqa: E731
    monkeypatch.setitem(sys.modules, "picamera2", types.SimpleNamespace(Picamera2=Picamera2, MappedArray=mapped))
    importlib.reload(importlib.import_module("edge.camera.drivers.pi"))

    def start():
        board.sources.append(open_camera(Camera("pi"), Lens(128, 96, readout_ms=20), 5, 4))
        return board.sources[-1]

    def shoot(*numbers):
        for number in numbers:
            board.triggers.put(number)
        return wait_for(lambda: (frame := next_frame(board.sources[0])) and number_of(whole(frame)) == number and frame)

    board.start, board.shoot = start, shoot
    yield board
    board.failure = IndexError()
    board.triggers.put(None)
    board.sources[0].close()


def test_the_newest_frame_comes_as_rgb_stamped_at_the_middle_of_its_exposure(board):
    board.start()
    frame = board.shoot(*range(1, 51))
    assert frame.number == 50
    assert np.array_equal(whole(frame), numbered(50))
    assert frame.stamp_s == pytest.approx(0.050 - 0.0005 + 0.010)


@pytest.mark.parametrize("lowest_gain", [1.0, 1.123], ids=["global-shutter", "module-3"])
def test_exposure_is_capped_in_shade_and_shorter_in_the_sun(board, lowest_gain):
    board.lowest_gain = lowest_gain
    source, exposures_ms = board.start(), []
    for board.light_us in (4000, 200, 8000):
        board.shoot(*range(board.light_us, board.light_us + 10))
        exposures_ms.append(source.exposure_ms)
    assert exposures_ms == [1.0, 0.2, 1.0]


def test_a_loose_cable_returns_every_buffer_and_the_camera_is_opened_again(board):
    source = board.start()
    board.shoot(1)
    board.triggers.put(2)
    frame = next_frame(source)
    board.triggers.put(None)
    wait_for(lambda: "ribbon cable" in source.problem)
    assert board.closed_with == [0]
    assert not whole(frame).any()
    assert board.shoot(3).number == 3


@pytest.mark.parametrize(("failure", "cause"), [(IndexError(), "no such camera"), (RuntimeError(), "another program")])
def test_a_missing_or_busy_camera_is_named(board, failure, cause):
    board.failure = failure
    source = board.start()
    wait_for(lambda: source.failing)
    assert source.problem.startswith(f"pi: {cause}")


def test_exposure_shortens_with_speed():
    # 2.5 pixels of 2.4 mm pass in 0.5 ms at 12 m/s.
    assert [longest_exposure_ms(Camera(), Lens(), speed, 4) for speed in (5, 12)] == pytest.approx([1, 0.5], abs=1e-4)
