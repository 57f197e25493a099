import io
import shutil

import pytest
from PIL import Image

from edge.camera.check import check_camera
from edge.camera.frames import Camera
from edge.camera.sources import open_camera
from edge.ground.optics import Lens
from tests.edge.camera.cameras import next_frame, number_of, numbered, wait_for, whole


def jpeg(number, width=128):
    stream = io.BytesIO()
    Image.fromarray(numbered(number, width)).save(stream, "JPEG")
    return stream.getvalue()


def until_seen(source, path):
    """Write a photo until the source has one, since it watches only from a moment after it is opened."""
    wait_for(lambda: path.write_bytes(jpeg(1)) and source.newest(0))
    path.with_name("last.jpg").write_bytes(jpeg(2))
    wait_for(lambda: number_of(whole(next_frame(source))) == 2)


@pytest.fixture
def source(tmp_path):
    (tmp_path / "yesterday.jpg").write_bytes(jpeg(99))
    source = open_camera(Camera(str(tmp_path)), Lens(128, 96), 5, 4)
    until_seen(source, tmp_path / "first.jpg")
    yield source
    source.close()


def test_a_photo_is_a_frame_only_once_it_is_finished(tmp_path, source):
    with (tmp_path / "slow.JPG").open("wb", buffering=0) as slow:
        slow.write(jpeg(7)[:700])
        (tmp_path / "quick.tmp").write_bytes(jpeg(5))
        (tmp_path / "quick.tmp").rename(tmp_path / "quick.jpg")
        first = next_frame(source)
        assert number_of(whole(first)) == 5
        slow.write(jpeg(7)[700:])
    second = next_frame(source)
    assert (number_of(whole(second)), second.number) == (7, first.number + 1)


@pytest.mark.parametrize(
    ("data", "cause"), [(jpeg(3)[:700], "bad.jpg: the picture is damaged"), (jpeg(3, 256), "256x96")]
)
def test_a_cut_or_wrongly_sized_photo_is_a_problem_and_the_next_is_a_frame(tmp_path, source, data, cause):
    (tmp_path / "bad.jpg").write_bytes(data)
    wait_for(lambda: source.newest(0) is not None or source.failing)
    assert cause in source.problem
    (tmp_path / "good.jpg").write_bytes(jpeg(4))
    assert number_of(whole(next_frame(source))) == 4
    assert not source.failing


def test_new_subfolders_and_a_folder_that_comes_back_are_watched(tmp_path, source):
    shutil.rmtree(tmp_path)
    wait_for(lambda: source.failing)
    (tmp_path / "100MEDIA").mkdir(parents=True)
    until_seen(source, tmp_path / "100MEDIA" / "a.jpg")
    (tmp_path / "101MEDIA").mkdir()
    until_seen(source, tmp_path / "101MEDIA" / "a.jpg")


@pytest.mark.parametrize(("source", "cause"), [("", "names no camera"), ("/no/such", "there is no /no/such")])
def test_a_source_that_cannot_be_one_is_refused(source, cause):
    assert cause in check_camera(Camera(source), Lens(), 5, 4).problem
