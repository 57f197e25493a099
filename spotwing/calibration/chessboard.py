"""The printed chessboard, and where it is in a picture. Its printed size does not matter."""

from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from edge.errors import InputError
from edge.files import replacing
from edge.vision.model import Picture

BOARD = (9, 6)  # inner corners
PAGE_PX, PAGE_DPI = (1754, 1240), 150  # A4, with margins wide enough for US Letter
SQUARE_PX = 150
SEARCH_PX = 1280
REFINING = (cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_MAX_ITER, 40, 0.005)


def chessboard(square_px: int = SQUARE_PX) -> NDArray[np.uint8]:
    squares = np.indices((BOARD[1] + 1, BOARD[0] + 1)).sum(axis=0) % 2 * 255
    return squares.astype(np.uint8).repeat(square_px, 0).repeat(square_px, 1)


def write_targets(path: Path) -> None:
    if path.exists() or path.suffix.lower() != ".pdf":
        raise InputError(f"{path}: {'exists' if path.exists() else 'not a .pdf'}. Name a new PDF file with --out.")
    page, drawing = Image.new("1", PAGE_PX, 1), Image.fromarray(chessboard() > 0)
    page.paste(drawing, ((page.width - drawing.width) // 2, (page.height - drawing.height) // 2))
    with replacing(path) as scratch:
        page.save(scratch, "PDF", resolution=PAGE_DPI, title="Spotwing")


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
