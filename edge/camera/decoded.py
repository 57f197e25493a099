"""A decoded video frame as RGB, converted a part at a time."""

from typing import Any

import av
import numpy as np
from av.video.plane import VideoPlane
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

# Cameras write tags that are not UTF-8. PyAV 19 takes them unasked, and no longer has the option.
ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.partition(".")[0]) < 19 else {}

# For each plane: bytes in a row for two pixels, and pixel rows to one of its rows.
LAYOUTS = {
    "yuv420p": ((2, 1), (1, 2), (1, 2)),
    "yuvj420p": ((2, 1), (1, 2), (1, 2)),
    "yuv422p": ((2, 1), (1, 1), (1, 1)),
    "yuvj422p": ((2, 1), (1, 1), (1, 1)),
    "nv12": ((2, 1), (2, 2)),
    "yuyv422": ((4, 1),),
    "uyvy422": ((4, 1),),
}


class Converter:
    """Keeps FFmpeg's conversion tables from one frame to the next. For one thread at a time."""

    def __init__(self) -> None:
        self._reformatter = VideoReformatter()

    def rgb(self, frame: av.VideoFrame) -> NDArray[np.uint8]:
        return np.asarray(self._reformatter.reformat(frame, format="rgb24", threads=1).to_ndarray(), np.uint8)

    def picture(self, frame: av.VideoFrame) -> "NDArray[np.uint8] | Unconverted":
        in_parts = frame.format.name in LAYOUTS and frame.width % 2 == 0 and frame.height % 2 == 0
        return Unconverted(frame, self) if in_parts else self.rgb(frame)


class Unconverted:
    """Takes slices with even bounds, since neighbouring pixels share their colour."""

    def __init__(self, frame: av.VideoFrame, converter: Converter) -> None:
        self.shape = (frame.height, frame.width, 3)
        self._frame, self._converter = frame, converter

    def __getitem__(self, part: tuple[slice, slice]) -> NDArray[np.uint8]:
        frame, (rows, columns) = self._frame, part
        piece = av.VideoFrame(columns.stop - columns.start, rows.stop - rows.start, frame.format.name)
        piece.colorspace, piece.color_range = frame.colorspace, frame.color_range
        for source, target, (pair, step) in zip(frame.planes, piece.planes, LAYOUTS[frame.format.name], strict=True):
            left, right = columns.start // 2 * pair, columns.stop // 2 * pair
            _bytes(target)[:, : right - left] = _bytes(source)[rows.start // step : rows.stop // step, left:right]
        return self._converter.rgb(piece)


def _bytes(plane: VideoPlane) -> NDArray[np.uint8]:
    return np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)  # type: ignore[call-overload]
