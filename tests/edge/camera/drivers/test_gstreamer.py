"""Real GStreamer, with its test source in a camera's place."""

import sys
import time
from pathlib import Path

import pytest

from edge.camera.check import check_camera
from edge.camera.frames import Camera
from edge.camera.sources import open_camera
from edge.ground.optics import Lens
from edge.vision.evidence import Region
from tests.edge.camera.cameras import next_frame, wait_for

ORANGE = "gst:videotestsrc is-live=true pattern=solid-color foreground-color=0xffc87828 ! video/x-raw,format=BGRx,{}"


@pytest.fixture(scope="module", autouse=True)
def system_gi(tmp_path_factory):
    """Borrow Debian's binding alone, as --system-site-packages would give it."""
    folder = tmp_path_factory.mktemp("gi")
    (folder / "gi").symlink_to(Path("/usr/lib/python3/dist-packages/gi"))
    sys.path.append(str(folder))
    try:
        import edge.camera.drivers.gstreamer  # noqa: F401
    except (ImportError, ValueError):
        pytest.skip("needs python3-gi for this Python, gir1.2-gstreamer-1.0 and gstreamer1.0-plugins-base")
    finally:
        sys.path.remove(str(folder))


def test_a_pipeline_gives_rgb_for_the_part_asked_stamped_on_the_monotonic_clock():
    opened_s = time.monotonic()
    source = open_camera(Camera(ORANGE.format("width=1282,height=720,framerate=10/1")), Lens(1282, 720), 5, 4)
    frame = next_frame(source)
    rgb = frame.pixels([Region(1200, 600, 1282, 720)])
    source.close()
    assert (rgb[600:, 1200:] == (200, 120, 40)).all()
    assert not rgb[:300].any()
    assert opened_s < frame.stamp_s <= time.monotonic()


def test_a_camera_slower_than_the_rig_says_fails_its_check():
    camera = Camera(ORANGE.format("width=64,height=64,framerate=10/1"), 30)
    # A busy machine may first be told that no frames came.
    check = wait_for(
        lambda: "frames_per_s is 30" in (check := check_camera(camera, Lens(64, 64), 5, 4)).problem and check
    )
    assert check.frames_per_s <= 11
    assert check.rgb.shape == (64, 64, 3)


@pytest.mark.parametrize(
    ("name", "cause"), [("jetson", "nvarguscamerasrc"), ("gst:videotestsrc pattern=hunter2 pw=1", "pipeline failed")]
)
def test_a_pipeline_that_cannot_start_is_named_without_its_secrets(name, cause):
    source = open_camera(Camera(name), Lens(), 5, 4)
    wait_for(lambda: source.failing)
    source.close()
    assert cause in source.problem and "hunter2" not in source.problem


def test_the_jetson_pipeline_caps_the_exposure_in_nanoseconds():
    from edge.camera.drivers.gstreamer import jetson_pipeline

    pipeline = jetson_pipeline(1, Lens(1920, 1080), 7.5, 0.5)
    assert 'sensor-id=1 exposuretimerange="34000 500000"' in pipeline
    assert "width=1920,height=1080,framerate=15/2" in pipeline
