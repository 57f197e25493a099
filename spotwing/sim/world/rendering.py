"""What the true camera sees of the field, from the true track."""

import functools
import math

import numpy as np
from numpy.typing import NDArray

from edge.ground.optics import Lens
from edge.rig.schema import Rig
from edge.vision.evidence import Region
from edge.vision.kernel import kernel
from spotwing.sim.world.field import SOIL_GSD_M, LabelledField
from spotwing.sim.world.truth import Track, TrueState, attitude, turned

KNOT_PX = 16  # rays are traced this far apart, and interpolated between
MOST_TAPS = 16
HORIZON = 0.05
FRACTION_BITS = 16
HALF_PIXEL = 15 << FRACTION_BITS - 5  # less half a sixteenth, which rounds to the nearest one

Floats = NDArray[np.float64]
Fixed = NDArray[np.int64]  # pixels, with FRACTION_BITS after the point


class Renderer:
    """With `labels`, the picture has one channel, which is the true class, and nothing is blurred."""

    def __init__(self, field: LabelledField, rig: Rig, track: Track, *, labels: bool = False) -> None:
        self._field, self._rig, self._track, self._labels = field, rig, track, labels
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
        rows = np.arange(region.top, region.bottom + apart_px, apart_px) + 0.5
        columns = np.arange(region.left, region.right + apart_px, apart_px) + 0.5
        knots = self.locate(exposed_s, rows, columns)

        exposure_s = 0.0 if self._labels else self._rig.camera.exposure_ms / 1000
        moved = (state.north_m_s * exposure_s, state.east_m_s * exposure_s)
        smear = np.subtract(field.to_pixels(*moved), field.to_pixels(0.0, 0.0))
        size = (-((region.top - region.bottom) // step_px), -((region.left - region.right) // step_px))
        pixels = np.ndarray((*size, 1 if self._labels else 3), np.uint8, room)
        extent = (0, 0) if field.soil is None else (field.length_px, field.width_px)
        if field.soil is not None:
            lowest, highest = knots.min(axis=(0, 1)), knots.max(axis=(0, 1))
            if (lowest < 1).any() or (highest + 1 > extent).any():
                scale = field.gsd_m / SOIL_GSD_M
                _paint(_packed(field.soil), 0, (0, 0), _fixed(knots * scale), _taps(smear * scale), pixels)
            if (highest < 0).any() or (lowest > extent).any():
                return pixels
        _paint(_packed(field.ribbon), field.advance_px, extent, _fixed(knots), _taps(smear), pixels)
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


def _packed(ribbon: NDArray[np.uint8]) -> NDArray[np.uint32]:
    return np.ascontiguousarray(ribbon).view(np.uint32)[..., 0]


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
def _texel(pixels: NDArray[np.uint32], index: int) -> np.uint64:
    """Return a pixel with its three colours 20 bits apart, so that one multiplication weighs them all."""
    value = np.uint64(pixels[np.uint64(index)])  # unsigned, or numba checks for a negative index
    red, green, blue = value & np.uint64(0xFF), value & np.uint64(0xFF00), value & np.uint64(0xFF0000)
    return red | green << np.uint64(12) | blue << np.uint64(24)


@kernel
def _locate(height: int, length: int, advance: int, row: int, column: int) -> tuple[int, int]:
    """Return the ribbon's row and place for a pixel of the field."""
    return row % height, (row // height * advance + column) % length


@kernel
def _paint(
    ribbon: NDArray[np.uint32], advance: int, extent: tuple[int, int], knots: Fixed, taps: Fixed, out: NDArray[np.uint8]
) -> None:
    """Fill out (rows, columns, 3) from the field's rows and columns at knots (·, ·, 2), averaged over taps (·, 2).

    With one channel, `out` gets classes. Pixels beyond the field's rows and columns, unless those are 0, are left.
    """
    (height, length), pixels, weight = ribbon.shape, ribbon.reshape(-1), (1 << 16) // len(taps)
    reach = 2 + (max(abs(taps[0, 0]), abs(taps[0, 1])) >> FRACTION_BITS)
    for y in range(out.shape[0]):
        above, below, share = knots[y // KNOT_PX], knots[y // KNOT_PX + 1], y % KNOT_PX
        for first in range(0, out.shape[1], KNOT_PX):
            knot = first // KNOT_PX
            row, column = _between(above, below, knot, share)
            last_row, last_column = _between(above, below, knot + 1, share)
            row_step, column_step = (last_row - row) // KNOT_PX, (last_column - column) // KNOT_PX
            # Between two knots, pixels nearly always lie in one band, at a fixed offset in the ribbon.
            at, along = _locate(height, length, advance, row >> FRACTION_BITS, column >> FRACTION_BITS)
            down = reach + (abs(last_row - row) >> FRACTION_BITS) + 1
            across = reach + (abs(last_column - column) >> FRACTION_BITS) + 1
            inland = down <= at < height - down and across <= along < length - across
            offset = (at - (row >> FRACTION_BITS)) * length + along - (column >> FRACTION_BITS)
            for x in range(first, min(first + KNOT_PX, out.shape[1])):
                top, left = row >> FRACTION_BITS, column >> FRACTION_BITS
                shown = extent[0] == 0 or (0 <= top < extent[0] and 0 <= left < extent[1])
                if shown and out.shape[2] == 1:
                    index = top * length + left + offset
                    if not inland:
                        at, along = _locate(height, length, advance, top, left)
                        index = at * length + along
                    out[y, x, 0] = pixels[np.uint64(index)] >> 24
                elif shown:
                    total = np.uint64(0)
                    for tap in range(len(taps)):
                        # Bilinear, in sixteenths of a pixel from the centre of the pixel above and to the left.
                        top = (row + taps[tap, 0] - HALF_PIXEL) >> FRACTION_BITS - 4
                        left = (column + taps[tap, 1] - HALF_PIXEL) >> FRACTION_BITS - 4
                        for lower in range(2):
                            index = ((top >> 4) + lower) * length + (left >> 4) + offset
                            after = index + 1
                            if not inland:
                                at, along = _locate(height, length, advance, (top >> 4) + lower, left >> 4)
                                index, after = at * length + along, at * length + (along + 1) % length
                            pair = _texel(pixels, index) * np.uint64(16 - (left & 15))
                            pair += _texel(pixels, after) * np.uint64(left & 15)
                            total += pair * np.uint64(top & 15 if lower else 16 - (top & 15))
                    for channel in range(3):
                        summed = np.int64(total >> np.uint64(20 * channel) & np.uint64(0xFFFFF))
                        out[y, x, channel] = (summed * weight + (1 << 23)) >> 24
                row, column = row + row_step, column + column_step


@kernel
def _between(above: Fixed, below: Fixed, knot: int, share: int) -> tuple[int, int]:
    row = above[knot, 0] + (below[knot, 0] - above[knot, 0]) * share // KNOT_PX
    return row, above[knot, 1] + (below[knot, 1] - above[knot, 1]) * share // KNOT_PX
