import subprocess
import sys

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.camera.canvas import Canvas
from edge.camera.decoded import LAYOUTS, Converter
from edge.camera.frames import Camera
from edge.camera.sources import open_camera
from edge.camera.video import read_timed_video, read_video
from edge.errors import InputError
from edge.ground.optics import Lens
from edge.vision.evidence import Region
from tests.edge.camera.cameras import next_frame, number_of, numbered, wait_for, whole, write_video

PICTURES = [numbered(number) for number in range(75)]


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx264"), ("10:30.mkv", "libx264"), ("a.avi", "mjpeg")])
def test_every_frame_comes_in_order_as_rgb(tmp_path, name, codec):
    frames = list(read_video(write_video(tmp_path / name, PICTURES, codec=codec)))
    assert [number_of(rgb) for rgb in frames] == list(range(75))
    assert np.abs(frames[3][80, 60] - np.array([200, 120, 40])).max() <= 5


def test_frames_can_be_spaced_and_carry_their_times(tmp_path):
    frames = read_timed_video(write_video(tmp_path / "a.mp4", PICTURES), every_s=1.0)
    assert [(time_s, number_of(rgb)) for time_s, rgb in frames] == [(0, 0), (1, 25), (2, 50)]


def test_tags_that_are_not_utf8_do_no_harm(tmp_path):
    path = write_video(tmp_path / "a.mp4", PICTURES[:3])
    path.write_bytes(path.read_bytes().replace(b"VideoHandler", b"Vid\xe9oHandler"))
    assert len(list(read_video(path))) == 3


def test_a_phone_video_is_turned_upright(tmp_path):
    path = write_video(tmp_path / "a.mp4", PICTURES[:3])
    data = bytearray(path.read_bytes())
    matrix = data.index(b"tkhd") + 44  # ISO 14496-12; this one turns the picture a quarter clockwise
    data[matrix : matrix + 20] = np.array([0, 65536, 0, -65536, 0], ">i4").tobytes()
    path.write_bytes(data)
    rgb = next(read_video(path))
    assert rgb.shape == (128, 96, 3)
    assert rgb[60, 90].max() < 10 < 150 < rgb[60, 5, 0]


@pytest.mark.parametrize("kept", [0, 0.02, 0.8])
def test_a_video_that_was_cut_off_is_named(tmp_path, kept):
    noise = np.random.default_rng(0).integers(0, 256, (150, 32, 32, 3), np.uint8)
    path = write_video(tmp_path / "a.mp4", noise, movflags="faststart")
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match=r"a\.mp4: .*again"):
        list(read_video(path))


@pytest.mark.parametrize(("name", "codec"), [("a.mkv", "libx264"), ("a.mkv", "mjpeg"), ("a.avi", "mjpeg")])
@pytest.mark.parametrize("count", [20, 150])
def test_half_a_video_is_named_in_any_container_however_short(tmp_path, name, codec, count):
    noise = np.random.default_rng(0).integers(0, 256, (count, 64, 64, 3), np.uint8)
    path = write_video(tmp_path / name, noise, codec=codec)
    assert len(list(read_video(path))) == count
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    with pytest.raises(InputError, match="cut short after frame"):
        list(read_video(path))


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4", "a.ts"])
def test_sound_that_outlasts_the_pictures_is_no_damage(tmp_path, name):
    with av.open(tmp_path / name, "w") as file:
        video, sound = file.add_stream("libx264", 25, width=128, height=96), file.add_stream("aac", 8000, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 24000), np.float32), "fltp", "mono")
        silence.sample_rate, silence.pts = 8000, 0
        frames = [av.VideoFrame.from_ndarray(rgb) for rgb in PICTURES[:10]]
        for stream, frame in [*((video, frame) for frame in [*frames, None]), (sound, silence), (sound, None)]:
            file.mux(stream.encode(frame))
    assert len(list(read_video(tmp_path / name))) == 10


def test_a_video_plays_as_a_camera_at_its_own_pace_and_then_ends(tmp_path):
    source = open_camera(Camera(str(write_video(tmp_path / "a.mp4", PICTURES[:8]))), Lens(128, 96), 5, 4)
    frame = next_frame(source)
    first = frame.stamp_s, number_of(whole(frame))
    wait_for(lambda: "has ended" in source.problem)
    frame = source.newest(0) or frame
    assert (frame.number, number_of(whole(frame))) == (8, 7)
    assert frame.stamp_s - first[0] == pytest.approx((7 - first[1]) / 25)
    assert source.newest(0) is None


@given(
    st.sampled_from([*LAYOUTS, "yuv444p"]),
    st.sampled_from([(1, 1), (5, 1), (1, 2)]),
    st.tuples(st.integers(-50, 1000), st.integers(-50, 700), st.integers(1, 300), st.integers(1, 300)),
)
def test_a_part_converts_as_the_whole_frame_does(layout, colours, box):
    frame = av.VideoFrame(1002, 702, layout)
    frame.colorspace, frame.color_range = colours
    for index, plane in enumerate(frame.planes):
        plane.update(np.random.default_rng(index).bytes(plane.buffer_size))
    left, top, right, bottom = box[0], box[1], box[0] + box[2], box[1] + box[3]
    painted = Canvas(1002, 702).paint(Converter().picture(frame), [Region(left, top, right, bottom)])
    part = np.s_[max(top, 0) : max(bottom, 0), max(left, 0) : max(right, 0)]
    assert np.abs(painted[part] - frame.to_ndarray(format="rgb24")[part].astype(int)).max(initial=0) <= 3


def test_without_pyav_the_extra_is_named():
    code = (
        "import sys; sys.modules['av'] = None\n"
        "from edge.camera.check import *\n"
        "print(check_camera(Camera('rtsp://127.0.0.1/a'), Lens(), 5, 4).problem)"
    )
    assert "spotwing[video]" in subprocess.check_output([sys.executable, "-c", code], text=True)
