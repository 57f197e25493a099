"""Photos of the chessboard through a known lens."""

import cv2
import numpy as np
from PIL import Image

from spotwing.calibration.chessboard import chessboard

SIZE = (640, 480)
# In OpenCV's convention, which counts from the middle of the first pixel.
MATRIX = np.array([[560.0, 0, 325.0], [0, 560.0, 232.0], [0, 0, 1]])
TERMS = np.array([-0.18, 0.06, 0.002, -0.001, 0.0])
SQUARE_PX = 40


def placings(tilt_rad=0.45, reach=1.0):
    """Yield turns and shifts, in squares, of a board held in nine parts of the picture and then again in its middle."""
    for index, (across, down) in enumerate([(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1)] + [(0, 0)] * 2):
        turn = np.array([np.cos(2.4 * index), np.sin(2.4 * index), 0.1]) * tilt_rad
        middle = np.array([7.4 * across * reach, 5.7 * down * reach, 23.0 if across or down else 14.0])
        yield turn, middle - cv2.Rodrigues(turn)[0] @ (5.0, 3.5, 0.0)


def write_board_photos(folder):
    """Each pixel's ray, from OpenCV's own model of the lens, is followed to the board."""
    pixels = np.mgrid[: SIZE[0], : SIZE[1]].T.astype(np.float64)
    rays = np.dstack(
        [cv2.undistortPoints(pixels.reshape(-1, 1, 2), MATRIX, TERMS).reshape(480, 640, 2), np.ones((480, 640))]
    )
    sheet = cv2.GaussianBlur(np.pad(chessboard(SQUARE_PX), SQUARE_PX, constant_values=255), (0, 0), 1.2)
    for index, (turn, shift) in enumerate(placings()):
        on_board = rays @ np.linalg.inv(np.column_stack([cv2.Rodrigues(turn)[0][:, :2], shift])).T
        places = ((on_board[..., :2] / on_board[..., 2:] + 1) * SQUARE_PX - 0.5).astype(np.float32)
        Image.fromarray(cv2.remap(sheet, places, None, cv2.INTER_LINEAR, borderValue=140)).save(folder / f"{index}.png")
    return folder
