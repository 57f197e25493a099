"""No Video4Linux device is to be had in a test, so files stand in for its packets and a function for its controls."""

import errno
import struct

import av
import pytest

from edge.camera.drivers import v4l2
from edge.camera.frames import Camera
from edge.camera.live import CameraError
from edge.camera.sources import open_camera
from edge.ground.optics import Lens
from tests.edge.camera.cameras import number_of, numbered, wait_for, write_video


@pytest.fixture
def controls(monkeypatch):
    values = {}

    def ioctl(device, request, argument):
        assert request == 3 << 30 | 8 << 16 | ord("V") << 8 | 28  # _IOWR('V', 28, struct v4l2_control)
        values.update([struct.unpack("Ii", argument)])
        return argument

    monkeypatch.setattr(v4l2.fcntl, "ioctl", ioctl)
    return values


@pytest.mark.parametrize("codec", ["mjpeg", "rawvideo"])
def test_compressed_and_raw_packets_become_frames_with_a_capped_exposure(tmp_path, monkeypatch, controls, codec):
    path, real_open = write_video(tmp_path / "a.avi", [numbered(n) // 2 * 2 for n in (5, 6)], codec=codec), av.open

    def open_device(name, format, options):
        if "input_format" in options and codec != "mjpeg":
            raise av.ArgumentError(errno.EINVAL, "Invalid argument")
        return real_open(name)

    monkeypatch.setattr(av, "open", open_device)
    monkeypatch.setattr(v4l2, "METER_S", 0.0)
    with v4l2.v4l2(str(path), Lens(128, 96), 10, 0.75) as shots:
        kept = [next(shots), next(shots)]
    assert [number_of(shot.develop()[0:96, 0:128]) for shot in kept] == [5, 6]
    assert controls == {0x009A0901: 1, 0x009A0902: 7}


def test_the_shutter_shortens_in_the_sun_and_never_passes_its_cap(controls):
    shutter = v4l2.Shutter(0, 2.0)
    for mid_grey_ms, expected_ms in ((0.4, 0.4), (30, 2.0)):
        for _ in range(12):
            shutter.meter(min(110 * (shutter.exposure_ms / mid_grey_ms) ** (1 / 2.2), 255))
        assert shutter.exposure_ms == pytest.approx(expected_ms, abs=0.11)


def test_a_missing_camera_is_named():
    source = open_camera(Camera("/dev/v4l/by-id/spotwing-test-absent"), Lens(), 5, 4)
    wait_for(lambda: source.failing)
    assert "spotwing-test-absent: no such camera" in source.problem
    source.close()


def test_a_busy_camera_is_named(tmp_path, monkeypatch):
    def busy(*_, **__):
        raise OSError(errno.EBUSY, "Device or resource busy")

    monkeypatch.setattr(av, "open", busy)
    (tmp_path / "video0").touch()
    with pytest.raises(CameraError, match="another program"), v4l2.v4l2(str(tmp_path / "video0"), Lens(), 10, 1):
        pass
