import threading

import cv2
import numpy as np
import pytest

from edge.errors import InputError
from edge.rig.file import read_rig
from spotwing.calibration import lens as lens_module
from spotwing.calibration.chessboard import BOARD
from spotwing.calibration.lens import BoardViews, fit_lens
from spotwing.calibration.rig_edits import edit_rig
from tests.spotwing.calibration.board_photos import MATRIX, SIZE, TERMS, placings, write_board_photos
from tests.spotwing.setup.calling import spotwing


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return write_board_photos(tmp_path_factory.mktemp("board"))


@pytest.fixture
def rig(tmp_path):
    spotwing("init", "--rig", tmp_path / "rig.toml", "--preset", "pi5-hq")
    return tmp_path / "rig.toml"


def worst_error_px(lens):
    rays = np.mgrid[-0.6:0.6:9j, -0.44:0.44:9j].reshape(2, -1)
    expected = cv2.projectPoints(np.vstack([rays, np.ones(81)]).T.copy(), np.zeros(3), np.zeros(3), MATRIX, TERMS)[0]
    return np.abs(np.column_stack(lens.to_pixels(*rays)) - 0.5 - expected.reshape(-1, 2)).max()


def test_photos_of_the_chessboard_give_the_lens_and_the_comments_stay(photos, rig):
    comments = [line.partition("#")[2] for line in rig.read_text().splitlines() if "#" in line]
    assert spotwing("calibrate", "lens", photos, "--rig", rig).status == 0
    lens = read_rig(rig).lens
    assert (lens.width_px, lens.height_px, lens.readout_ms) == (640, 480, 23.0)
    assert worst_error_px(lens) < 1.5
    assert [line.partition("#")[2] for line in rig.read_text().splitlines() if "#" in line] == comments


def test_the_rigs_own_camera_can_take_the_views(photos, rig, monkeypatch):
    (rig.parent / "card").mkdir()
    edit_rig(rig, {"camera.source": "card", "lens.width_px": 640, "lens.height_px": 480})
    monkeypatch.setattr(lens_module, "LIVE_VIEWS", 2)
    said, stop = [], threading.Event()

    def hold_up_the_board():
        for number in range(10**6):
            (rig.parent / f"card/{number % 50}.png").write_bytes((photos / f"{len(said)}.png").read_bytes())
            if stop.wait(0.05):
                return

    holder = threading.Thread(target=hold_up_the_board)
    holder.start()
    try:
        views = lens_module.views_from_camera(read_rig(rig), BOARD, said.append)
    finally:
        stop.set()
        holder.join()
    assert len(views.corners) == 2
    assert views.corners[0][:, 1].mean() < 160 < views.corners[1][:, 1].mean()


@pytest.mark.parametrize(
    ("settings", "count", "cause"),
    [({}, 5, "at least 8"), ({"reach": 0.3}, 11, "never reaches"), ({"tilt_rad": 0.0}, 11, "Tilt the board")],
)
def test_views_that_would_give_a_wrong_lens_are_refused(settings, count, cause):
    inner = np.array([(x + 1, y + 1, 0) for y in range(6) for x in range(9)], np.float64)
    noise = np.random.default_rng(0).normal(0, 0.2, (11, 54, 2))
    corners = [cv2.projectPoints(inner, *placing, MATRIX, TERMS)[0][:, 0] for placing in placings(**settings)] + noise
    with pytest.raises(InputError, match=cause):
        fit_lens(BoardViews("photos", SIZE, list(corners.astype(np.float32)[:count])), BOARD, 0.0)


def test_a_folder_with_no_board_leaves_the_rig_alone(rig):
    before = rig.read_bytes()
    result = spotwing("calibrate", "lens", rig.parent, "--rig", rig)
    assert result.status == 2 and "shows in 0 views" in result.err
    assert rig.read_bytes() == before


def test_the_chessboard_is_one_page_and_replaces_nothing(tmp_path):
    assert spotwing("calibrate", "targets", "--out", tmp_path / "t.pdf").status == 0
    assert b"/Count 1" in (tmp_path / "t.pdf").read_bytes()
    assert "exists" in spotwing("calibrate", "targets", "--out", tmp_path / "t.pdf").err
