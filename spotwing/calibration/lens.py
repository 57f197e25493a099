"""The focal length, centre and distortion, from views of the chessboard."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from edge.camera.photos import read_photo
from edge.camera.sources import open_camera
from edge.errors import InputError
from edge.ground.optics import Lens
from edge.rig.schema import Rig
from edge.vision.evidence import Region
from spotwing.calibration.chessboard import find_board

FEWEST_VIEWS = 8
MOST_VIEWS = 60
LIVE_VIEWS = 25
LIVE_PATIENCE_S = 60.0
HAND_HELD_MS = 10.0
STEADY_SHARE, NEW_SHARE = 0.005, 0.06  # of the picture's width, that the board moved
WORST_ERROR_SHARE = 1 / 1000  # of the picture's width
WORST_FOCAL_SHARE = 0.01
CORNER_REACH = 0.7  # of the way from the middle to each corner of the picture
TILTED_SHARE = 0.04  # of a board's distance, between its nearest and farthest corners
FEWEST_TILTED = 3
K3_GAIN = 0.9

Corners = NDArray[np.float32]
Say = Callable[[str], None]


class BoardViews(NamedTuple):
    source: str
    size: tuple[int, int]
    corners: list[Corners]


class LensFit(NamedTuple):
    lens: Lens
    error_px: float  # root mean square
    focal_error_px: float
    views: int


def views_in_photos(paths: Iterable[Path], board: tuple[int, int], source: str, say: Say) -> BoardViews:
    size, first, views = (0, 0), None, []
    for path in paths:
        try:
            rgb = read_photo(path)
        except InputError as error:
            say(str(error))
            continue
        if (corners := find_board(rgb, board)) is None:
            say(f"{path}: shows no whole chessboard of {board[0]}x{board[1]} inner corners.")
            continue
        if first is None:
            size, first = (rgb.shape[1], rgb.shape[0]), path
        if rgb.shape[1::-1] != size:
            raise InputError(
                f"{path}: is {rgb.shape[1]}x{rgb.shape[0]}, but {first.name} is {size[0]}x{size[1]}. "
                "Take all photos in the mode that flies, with the camera the same way up."
            )
        views.append(corners)
    return BoardViews(source, size, views)


def views_from_camera(rig: Rig, board: tuple[int, int], say: Say) -> BoardViews:
    """Keep a view whenever the board is held still in a new place."""
    size = (rig.lens.width_px, rig.lens.height_px)
    views: list[Corners] = []
    last, kept_s = None, time.monotonic()

    def moved(corners: Corners, other: Corners) -> float:
        return float(np.linalg.norm(corners - other, axis=1).mean()) / size[0]

    with closing(open_camera(replace(rig.camera, exposure_ms=HAND_HELD_MS), rig.lens, 0.01, 1.0)) as source:
        while len(views) < LIVE_VIEWS and (waited_s := time.monotonic() - kept_s) < LIVE_PATIENCE_S:
            if (frame := source.newest(time.monotonic())) is None:
                if source.failing and waited_s > 3:
                    break
                source.wait(0.1)
                continue
            corners = find_board(frame.pixels([Region(0, 0, *size)]), board)
            steady = corners is not None and last is not None and moved(corners, last) < STEADY_SHARE
            if corners is not None and steady and all(moved(corners, view) > NEW_SHARE for view in views):
                views.append(corners)
                kept_s = time.monotonic()
                say(f"View {len(views)} of {LIVE_VIEWS}. Move and tilt the board, and hold it still.")
            last = corners
        if source.problem and not views:
            raise InputError(source.problem)
    return BoardViews("camera", size, views)


def fit_lens(views: BoardViews, board: tuple[int, int], readout_ms: float) -> LensFit:
    """Refuse views that would fit well and still give a wrong lens."""
    source, size, corners = views.source, views.size, views.corners[:: -(-len(views.corners) // MOST_VIEWS) or 1]
    if len(corners) < FEWEST_VIEWS:
        raise InputError(
            f"{source}: the chessboard shows in {len(corners)} views, and at least {FEWEST_VIEWS} are needed. "
            "Show all of it, sharply. For a board of your own, give its inner corners with --board."
        )
    shares = np.concatenate(corners) / size * 2 - 1
    for name, sign in {
        "top left": (-1, -1),
        "top right": (1, -1),
        "bottom left": (-1, 1),
        "bottom right": (1, 1),
    }.items():
        if (shares * sign).min(axis=1).max() < CORNER_REACH:
            raise InputError(f"{source}: the board never reaches the picture's {name} corner. Add views that do.")
    simple, full = (_fit(corners, size, board, flags, readout_ms) for flags in (cv2.CALIB_FIX_K3, 0))
    fit = full if full.error_px < K3_GAIN * simple.error_px else simple  # an unneeded k3 runs wild at the corners
    if not fit.error_px <= max(WORST_ERROR_SHARE * size[0], 1.0):
        raise InputError(f"{source}: the fit is off by {fit.error_px:.1f} pixels. Keep the board flat and still.")
    if not fit.focal_error_px <= WORST_FOCAL_SHARE * fit.lens.focal_px:
        raise InputError(f"{source}: the views do not settle the focal length. Tilt the board by 30° in some.")
    if not fit.lens.corner_error_px() < 2:
        raise InputError(
            f"{source}: the distortion cannot be undone at the picture's corners. Add views right in them. "
            "A fisheye lens cannot be used."
        )
    return fit


def _fit(
    corners: Sequence[Corners], size: tuple[int, int], board: tuple[int, int], flags: int, readout_ms: float
) -> LensFit:
    flat = np.zeros((board[0] * board[1], 3), np.float32)
    flat[:, :2] = np.mgrid[: board[0], : board[1]].T.reshape(-1, 2)
    error_px, matrix, terms, turns, shifts, deviations, _, _ = cv2.calibrateCameraExtended(
        [flat] * len(corners), corners, size, np.eye(3), None, flags=flags | cv2.CALIB_FIX_ASPECT_RATIO
    )
    k1, k2, p1, p2, k3 = (round(term, 6) for term in terms.ravel()[:5].tolist())
    focal_px, column, row = (round(float(value), 2) for value in (matrix[0, 0], *matrix[:2, 2]))
    lens = Lens(*size, focal_px, (column, row), (k1, k2, p1, p2, k3), readout_ms)
    depths = [flat @ cv2.Rodrigues(turn)[0][2] + shift.ravel()[2] for turn, shift in zip(turns, shifts, strict=True)]
    # Boards that all face the camera fit any focal length, and OpenCV's own estimate of the error misses that.
    tilted = sum(np.ptp(depth) > TILTED_SHARE * depth.mean() for depth in depths) >= FEWEST_TILTED
    return LensFit(lens, error_px, float(deviations.ravel()[:2].max()) if tilted else np.inf, len(corners))
