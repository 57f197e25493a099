import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.camera.addresses import anchored_source, is_recording, kind_of, without_password


@pytest.mark.parametrize(
    ("source", "kind"),
    [
        ("pi", "pi"),
        (" Pi:1 ", "pi"),
        ("jetson:0", "jetson"),
        ("RTSP://cam/1", "rtsp"),
        ("/dev/v4l/by-id/usb-cam", "v4l2"),
        ("gst:v4l2src device=/dev/video0", "gst"),
        ("pictures", "path"),
        ("flight 10:30.mp4", "path"),
    ],
)
def test_a_source_is_known_by_its_form(source, kind):
    assert kind_of(source) == kind


def test_only_relative_paths_count_from_the_rig_file():
    sources = ["", "pi", "/dev/video0", "rtsp://cam/1", "/media/card", "photos"]
    assert [anchored_source(source, Path("/rig")) for source in sources] == [*sources[:-1], "/rig/photos"]


def test_a_video_file_is_a_recording_and_a_folder_is_not(tmp_path):
    (tmp_path / "a.mp4").touch()
    assert is_recording(str(tmp_path / "a.mp4"))
    assert not any(map(is_recording, [str(tmp_path), "pi", ""]))


def test_the_server_is_still_named():
    assert without_password("rtsp://admin:p@ss@192.168.144.25:8554/main.264") == "rtsp://192.168.144.25:8554/..."
    assert without_password("/dev/video0") == "/dev/video0"


@given(
    st.sampled_from(
        [
            "rtsp://admin:{}@cam:554/live",
            "rtsp:/admin:{}@cam/live",
            "rtps://admin:{}@cam/live",
            "admin:{}@cam/live",
            "http://cam/video?user=a&pwd={}",
            "rtsp://cam/user=admin_password={}_channel=1",
            "gst:rtspsrc location=rtsp://cam/ user-pw={} ! decodebin",
        ]
    ),
    st.text("QZ@:/?=&# %", max_size=8),
)
def test_no_part_of_any_password_is_shown(form, middle):
    assert not set("QZ") & set(without_password(form.format(f"Q{middle}Z")))


def test_the_control_process_can_import_it_for_nothing():
    code = "import sys, edge.camera.addresses; assert not {'numpy', 'av', 'PIL'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
