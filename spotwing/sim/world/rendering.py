"""What the true camera sees of the field, from the true track."""

import functools
import math

import numpy as np
from numpy.typing import NDArray

from edge.ground.optics import Lens
from edge.rig.schema import Rig
from edge.vision.evidence import Region
from edge.vision.kernel import kernel
from spotwing.sim.world.field import LabelledField
from spotwing.sim.world.truth import Track, TrueState, attitude, turned

KNOT_PX = 16  # rays are traced this far apart, and interpolated between
MOST_TAPS = 16
HORIZON = 0.05
FRACTION_BITS = 16
HALF_PIXEL = 15 << FRACTION_BITS - 5  # less half a sixteenth, which rounds to the nearest one

Floats = NDArray[np.float64]
Fixed = NDArray[np.int64]  # pixels, with FRACTION_BITS after the point
Texture = tuple[NDArray[np.uint32], NDArray[np.uint64]]  # (rows, columns) of pixels; each with the next, in one row


class Renderer:
    """With `labels`, the picture has one channel, which is the true class, and nothing is blurred."""

    def __init__(self, field: LabelledField, rig: Rig, track: Track, *, labels: bool = False) -> None:
        self._field, self._rig, self._track, self._labels = field, rig, track, labels
        self._ribbon = _texture(field.ribbon)
        self._surround = None if field.surround is None else _texture(field.surround)
        self.size = (rig.lens.width_px, rig.lens.height_px)
        aimed = turned(1, math.radians(rig.mount.pitch_deg)) @ turned(0, math.radians(rig.mount.roll_deg))
        self._mounted = aimed @ turned(2, math.radians(90 + rig.mount.yaw_deg))
        self._eye = functools.lru_cache(maxsize=256)(self._eye_at)  # a frame's regions share their moments

    def render(
        self, exposed_s: float, region: Region, room: NDArray[np.uint8] | None = None, step_px: int = 1
    ) -> NDArray[np.uint8]:
        """Return every `step_px`th pixel of a region, in `room` if it is given.

        `exposed_s` is the middle row's mid-exposure.
        """
        field, apart_px, state = self._field, KNOT_PX * step_px, self._eye(exposed_s)[0]
        rows = np.arange(region.top, region.bottom + apart_px, apart_px, dtype=np.float64) + 0.5
        columns = np.arange(region.left, region.right + apart_px, apart_px, dtype=np.float64) + 0.5
        knots = self.locate(exposed_s, rows, columns)

        exposure_s = 0.0 if self._labels else self._rig.camera.exposure_ms / 1000
        moved = (state.north_m_s * exposure_s, state.east_m_s * exposure_s)
        smear = np.subtract(field.to_pixels(*moved), field.to_pixels(0.0, 0.0))
        size = (-((region.top - region.bottom) // step_px), -((region.left - region.right) // step_px))
        pixels = np.ndarray((*size, 1 if self._labels else 3), np.uint8, room)
        extent = (0, 0) if field.surround is None else (field.length_px, field.width_px)
        if self._surround is not None:
            lowest, highest = knots.min(axis=(0, 1)), knots.max(axis=(0, 1))
            if (lowest < 1).any() or (highest + 1 > extent).any():
                if self._labels:
                    pixels[:] = 0
                else:
                    _paint(self._surround, 0, (0, 0), _fixed(knots), _taps(smear), pixels)
            if (highest < 0).any() or (lowest > extent).any():
                return pixels
        _paint(self._ribbon, field.advance_px, extent, _fixed(knots), _taps(smear), pixels)
        return pixels

    def locate(self, exposed_s: float, rows: Floats, columns: Floats) -> Floats:
        """Return (rows, columns, 2): the row and the column of the field that each of a frame's pixels shows."""
        lens = self._rig.lens
        rays = _rays(lens, columns, rows[:, None])
        if lens.readout_ms:
            times_s = exposed_s + (rows / lens.height_px - 0.5) * lens.readout_ms / 1000
            return np.stack([self._hits(row, time_s) for row, time_s in zip(rays, times_s, strict=True)])
        return self._hits(rays, exposed_s)

    def _hits(self, rays: Floats, time_s: float) -> Floats:
        """Return where rays, given as right, down and ahead in the picture, meet the field."""
        _, axes, eye = self._eye(time_s)
        directions = rays @ axes
        return eye[:2] - directions[..., :2] * (eye[2] / np.maximum(directions[..., 2:], HORIZON))

    def _eye_at(self, time_s: float) -> tuple[TrueState, Floats, Floats]:
        """Return the state, then the camera's axes and its place as field rows, columns and depth under the ground."""
        state, mount, field = self._track(time_s), self._rig.mount, self._field
        body = attitude(state)
        carrier = turned(2, state.yaw_rad) if mount.kind == "gimbal" else body
        steps = np.subtract(field.to_pixels(*np.eye(3)[:2]), np.array(field.to_pixels(0.0, 0.0))[:, None])
        into_field = np.vstack([steps, state.into_ground])
        eye = into_field @ body @ [mount.forward_m, mount.right_m, mount.down_m]
        eye += (*field.to_pixels(state.north_m, state.east_m), -state.height_m)
        return state, (into_field @ carrier @ self._mounted).T, eye


def _texture(ribbon: NDArray[np.uint8]) -> Texture:
    pixels = np.ascontiguousarray(ribbon).view(np.uint32)[..., 0]
    return pixels, np.ndarray(pixels.size - 1, np.uint64, pixels, strides=(4,))


def _taps(smear: Floats) -> Fixed:
    count = min(max(round(math.hypot(*smear)), 1), MOST_TAPS)
    return _fixed(((np.arange(count) + 0.5) / count - 0.5)[:, None] * smear)


def _fixed(pixels: Floats) -> Fixed:
    return (pixels * (1 << FRACTION_BITS)).astype(np.int64)


def _rays(lens: Lens, columns: Floats, rows: Floats) -> Floats:
    centre = complex(*(lens.centre_px or (lens.width_px / 2, lens.height_px / 2)))
    ray = bent = (columns + 1j * rows - centre) / lens.focal_px
    k1, k2, p1, p2, k3 = lens.distortion
    for _ in range(30 if any(lens.distortion) else 0):
        r2 = np.abs(ray) ** 2
        tangential = complex(p2, p1) * 2 * r2 + complex(p2, -p1) * ray * ray
        ray = (bent - tangential) / (1 + k1 * r2 + k2 * r2**2 + k3 * r2**3)
    return np.stack([ray.real, ray.imag, np.ones(ray.shape)], axis=-1)


@kernel
def _locate(height: int, length: int, advance: int, row: int, column: int) -> tuple[int, int]:
    """Return the ribbon's row and place for a pixel of the field."""
    return row % height, (row // height * advance + column) % length


@kernel
def _paint(
    texture: Texture, advance: int, extent: tuple[int, int], knots: Fixed, taps: Fixed, out: NDArray[np.uint8]
) -> None:
    """Fill out (rows, columns, 3) from the field's rows and columns at knots (·, ·, 2), averaged over taps (·, 2).

    With one channel, `out` gets classes. Pixels beyond the field's rows and columns, unless those are 0, are left.
    """
    ribbon, pairs = texture
    (height, length), pixels, weight = ribbon.shape, ribbon.reshape(-1), (1 << 16) // len(taps)
    reach = 2 + (max(abs(taps[0, 0]), abs(taps[0, 1])) >> FRACTION_BITS)
    channels, flat, totals = out.shape[2], out.reshape(-1), np.zeros(KNOT_PX, np.uint64)
    row_shift = column_shift = 0  # from the field to the ribbon
    for y in range(out.shape[0]):
        last_row, last_column = _between(knots, y, 0)
        for first in range(0, out.shape[1], KNOT_PX):
            row, column = last_row, last_column
            last_row, last_column = _between(knots, y, first // KNOT_PX + 1)
            row_step, column_step = (last_row - row) // KNOT_PX, (last_column - column) // KNOT_PX
            within = _within(extent, row, column) and _within(extent, last_row, last_column)
            if not within and _beyond(extent, row, last_row, column, last_column):
                continue
            # Between two knots, pixels nearly always lie in one band, at a fixed offset in the ribbon.
            at, along = (row >> FRACTION_BITS) + row_shift, (column >> FRACTION_BITS) + column_shift
            if not (0 <= at < height and 0 <= along < length):
                at, along = _locate(height, length, advance, row >> FRACTION_BITS, column >> FRACTION_BITS)
                row_shift, column_shift = at - (row >> FRACTION_BITS), along - (column >> FRACTION_BITS)
            down = reach + (abs(last_row - row) >> FRACTION_BITS) + 1
            across = reach + (abs(last_column - column) >> FRACTION_BITS) + 1
            inland = down <= at < height - down and across <= along < length - across
            offset = row_shift * length + column_shift
            start, count = (y * out.shape[1] + first) * channels, min(KNOT_PX, out.shape[1] - first)
            if channels == 1 and inland and within:
                for x in range(start, start + count):
                    index = (row >> FRACTION_BITS) * length + (column >> FRACTION_BITS) + offset
                    flat[np.uint64(x)] = pixels[np.uint64(index)] >> 24  # unsigned, or numba checks the sign
                    row, column = row + row_step, column + column_step
            elif channels == 1:
                for x in range(start, start + count):
                    if _within(extent, row, column):
                        at, along = _locate(height, length, advance, row >> FRACTION_BITS, column >> FRACTION_BITS)
                        flat[x] = ribbon[at, along] >> 24
                    row, column = row + row_step, column + column_step
            else:
                for tap in range(len(taps)):
                    # In sixteenths of a pixel from the centre of the pixel above and to the left.
                    tap_row, tap_column = row + taps[tap, 0] - HALF_PIXEL, column + taps[tap, 1] - HALF_PIXEL
                    for x in range(KNOT_PX if inland else 0):
                        top = tap_row + x * row_step >> FRACTION_BITS - 4
                        left = tap_column + x * column_step >> FRACTION_BITS - 4
                        index = (top >> 4) * length + (left >> 4) + offset
                        totals[x] += _mixed(pairs[np.uint64(index)], pairs[np.uint64(index + length)], top, left)
                    for x in range(0 if inland else KNOT_PX):
                        top = tap_row + x * row_step >> FRACTION_BITS - 4
                        left = tap_column + x * column_step >> FRACTION_BITS - 4
                        upper = _pair(ribbon, advance, top >> 4, left >> 4)
                        totals[x] += _mixed(upper, _pair(ribbon, advance, (top >> 4) + 1, left >> 4), top, left)
                for x in range(count):
                    total, index = np.int64(totals[x]), start + 3 * x
                    if within or _within(extent, row + x * row_step, column + x * column_step):
                        flat[np.uint64(index)] = (total & 0xFFFF) * weight + (1 << 19) >> 20
                        flat[np.uint64(index + 1)] = (total >> 32) * weight + (1 << 19) >> 20
                        flat[np.uint64(index + 2)] = (total >> 16 & 0xFFFF) * weight + (1 << 19) >> 20
                for x in range(KNOT_PX):
                    totals[x] = 0


@kernel
def _mixed(upper: np.uint64, lower: np.uint64, top: int, left: int) -> np.uint64:
    """Return 16 times the bilinear mean of two pairs of pixels, with red, blue and green 16 bits apart.

    With a gap between the colours, one multiplication weighs them all.
    """
    down, across, apart = np.uint64(top & 15), np.uint64(left & 15), np.uint64(0x00FF00FF00FF00FF)
    up, back, half = np.uint64(16) - down, np.uint64(16) - across, np.uint64(32)
    red_blue = (upper & apart) * up + (lower & apart) * down
    green = (upper >> np.uint64(8) & apart) * up + (lower >> np.uint64(8) & apart) * down
    first = red_blue & np.uint64(0xFFFFFFFF) | green << half
    second = red_blue >> half | green >> half << half
    return first * back + second * across >> np.uint64(4) & np.uint64(0x0FFF0FFF0FFF)


@kernel
def _pair(ribbon: NDArray[np.uint32], advance: int, row: int, column: int) -> np.uint64:
    """Return a pixel of the field and, in the upper half, the next one."""
    at, along = _locate(len(ribbon), ribbon.shape[1], advance, row, column)
    return np.uint64(ribbon[at, along]) | np.uint64(ribbon[at, (along + 1) % ribbon.shape[1]]) << np.uint64(32)


@kernel
def _beyond(extent: tuple[int, int], row: int, last_row: int, column: int, last_column: int) -> bool:
    if max(row, last_row) < 0 or max(column, last_column) < 0:
        return True
    return min(row, last_row) >> FRACTION_BITS >= extent[0] or min(column, last_column) >> FRACTION_BITS >= extent[1]


@kernel
def _within(extent: tuple[int, int], row: int, column: int) -> bool:
    return extent[0] == 0 or (0 <= row >> FRACTION_BITS < extent[0] and 0 <= column >> FRACTION_BITS < extent[1])


@kernel
def _between(knots: Fixed, y: int, knot: int) -> tuple[int, int]:
    above, share = y // KNOT_PX, y % KNOT_PX
    row, column = knots[above, knot, 0], knots[above, knot, 1]
    row += (knots[above + 1, knot, 0] - row) * share // KNOT_PX
    return row, column + (knots[above + 1, knot, 1] - column) * share // KNOT_PX
