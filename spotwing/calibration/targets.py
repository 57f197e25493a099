"""The printed chessboard and ground markers, and where they are in a picture. Neither's printed size matters."""

from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from edge.errors import InputError
from edge.files import replacing
from edge.vision.model import Picture

BOARD = (9, 6)  # inner corners
MARKERS = 3
PAGE_PX, PAGE_DPI = (1754, 1240), 150  # A4, with margins wide enough for US Letter
SQUARE_PX = 150
MARKER_PX = 960
SEARCH_PX = 1280
DICTIONARY = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
REFINING = (cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_MAX_ITER, 40, 0.005)


def chessboard(square_px: int = SQUARE_PX) -> NDArray[np.uint8]:
    squares = np.indices((BOARD[1] + 1, BOARD[0] + 1)).sum(axis=0) % 2 * 255
    return squares.astype(np.uint8).repeat(square_px, 0).repeat(square_px, 1)


def marker(number: int, side_px: int = MARKER_PX) -> NDArray[np.uint8]:
    return cv2.aruco.generateImageMarker(DICTIONARY, number, side_px)


def write_targets(path: Path) -> None:
    """Write a PDF: the chessboard, then a page for each marker."""
    if path.exists() or path.suffix.lower() != ".pdf":
        raise InputError(f"{path}: {'exists' if path.exists() else 'not a .pdf'}. Name a new PDF file with --out.")
    pages = []
    for drawing in (chessboard(), *map(marker, range(MARKERS))):
        pages.append(Image.new("1", PAGE_PX, 1))
        corner = ((PAGE_PX[0] - drawing.shape[1]) // 2, (PAGE_PX[1] - drawing.shape[0]) // 2)
        pages[-1].paste(Image.fromarray(drawing > 0), corner)
    with replacing(path) as scratch:
        pages[0].save(scratch, "PDF", resolution=PAGE_DPI, save_all=True, append_images=pages[1:], title="Spotwing")


def find_board(rgb: Picture, board: tuple[int, int]) -> NDArray[np.float32] | None:
    """Return the inner corners as (corners, 2), counted from the picture's top left corner, if all of them show."""
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    for factor in sorted({-(-max(grey.shape) // side_px) for side_px in (SEARCH_PX, 2 * SEARCH_PX)}, reverse=True):
        small = np.asarray(Image.fromarray(grey).reduce(factor))
        found, corners = cv2.findChessboardCornersSB(small, board, cv2.CALIB_CB_NORMALIZE_IMAGE)
        if found:
            grid = ((corners + 0.5) * factor - 0.5).reshape(board[1], board[0], 2)
            spacing_px = min(np.linalg.norm(np.diff(grid, axis=axis), axis=2).min() for axis in (0, 1))
            reach = int(np.clip(spacing_px / 3, 2, 20))
            # OpenCV counts from the middle of the first pixel.
            return (
                cv2.cornerSubPix(grey, grid.reshape(-1, 1, 2), (reach, reach), (-1, -1), REFINING).reshape(-1, 2) + 0.5
            )
    return None


def find_markers(rgb: Picture) -> dict[int, NDArray[np.float64]]:
    """Return each marker's four corners as (4, 2). A number that shows twice is left out."""
    settings = cv2.aruco.DetectorParameters()
    settings.errorCorrectionRate = 0.0  # leaves and shadows offer thousands of near misses
    settings.minMarkerPerimeterRate = 72 / max(rgb.shape)  # three pixels to a cell
    settings.adaptiveThreshWinSizeMin, settings.adaptiveThreshWinSizeStep = 13, 20
    settings.adaptiveThreshWinSizeMax = 33
    corners, numbers, _ = cv2.aruco.ArucoDetector(DICTIONARY, settings).detectMarkers(
        cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    )
    found = [] if numbers is None else numbers.ravel().tolist()
    return {
        number: outline.reshape(4, 2).astype(np.float64) + 0.5
        for number, outline in zip(found, corners, strict=True)
        if number < MARKERS and found.count(number) == 1
    }
