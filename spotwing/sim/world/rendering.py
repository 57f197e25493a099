"""What the true camera sees of the field, from the true track."""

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


class Renderer:
    """With `labels`, red holds the true class in place of its colour, and nothing is blurred."""

    def __init__(self, field: LabelledField, rig: Rig, track: Track, *, labels: bool = False) -> None:
        self._field, self._rig, self._track, self._labels = field, rig, track, labels
        self.size = (rig.lens.width_px, rig.lens.height_px)

    def render(self, exposed_s: float, region: Region, room: NDArray[np.uint8] | None = None) -> NDArray[np.uint8]:
        """Return the region's pixels, in `room` if it is given. `exposed_s` is the middle row's mid-exposure."""
        field, lens = self._field, self._rig.lens
        rows = np.arange(region.top, region.bottom + KNOT_PX, KNOT_PX) + 0.5
        columns = np.arange(region.left, region.right + KNOT_PX, KNOT_PX) + 0.5
        rays = _rays(lens, *np.meshgrid(columns, rows))
        state = self._track(exposed_s)
        if lens.readout_ms:
            times_s = exposed_s + (rows / lens.height_px - 0.5) * lens.readout_ms / 1000
            hits = np.stack([self._hits(row, self._track(time_s)) for row, time_s in zip(rays, times_s, strict=True)])
        else:
            hits = self._hits(rays, state)
        knots = np.stack(field.to_pixels(hits[..., 0], hits[..., 1]), axis=-1)

        exposure_s = 0.0 if self._labels else self._rig.camera.exposure_ms / 1000
        moved = (state.north_m_s * exposure_s, state.east_m_s * exposure_s)
        smear = np.subtract(field.to_pixels(*moved), field.to_pixels(0.0, 0.0))
        count = min(max(round(math.hypot(*smear)), 1), MOST_TAPS)
        taps = ((np.arange(count) + 0.5) / count - 0.5)[:, None] * smear
        pixels = np.ndarray((region.bottom - region.top, region.right - region.left, 3), np.uint8, room)
        _paint(
            np.ascontiguousarray(field.ribbon.view(np.uint32)[..., 0]),
            field.advance_px,
            _fixed(knots),
            _fixed(taps),
            self._labels,
            pixels,
        )
        return pixels

    def _hits(self, rays: Floats, state: TrueState) -> Floats:
        """Return north, east and down of where rays, given as right, down and ahead in the picture, meet the ground."""
        mount, body = self._rig.mount, attitude(state)
        carrier = turned(2, state.yaw_rad) if mount.kind == "gimbal" else body
        aimed = turned(1, math.radians(mount.pitch_deg)) @ turned(0, math.radians(mount.roll_deg))
        directions = rays @ (carrier @ aimed @ turned(2, math.radians(90 + mount.yaw_deg))).T
        eye = np.array([state.north_m, state.east_m, -state.height_m])
        eye += body @ [mount.forward_m, mount.right_m, mount.down_m]
        return eye - directions * (eye[2] / np.maximum(directions[..., 2:], HORIZON))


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
    return np.stack([ray.real, ray.imag, np.ones_like(rows)], axis=-1)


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
    ribbon: NDArray[np.uint32], advance: int, knots: Fixed, taps: Fixed, labels: bool, out: NDArray[np.uint8]
) -> None:
    """Fill out (rows, columns, 3) from the field's rows and columns at knots (·, ·, 2), averaged over taps (·, 2)."""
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
                if labels:
                    value = ribbon[_locate(height, length, advance, row >> FRACTION_BITS, column >> FRACTION_BITS)]
                    out[y, x, 0], out[y, x, 1], out[y, x, 2] = value >> 24, value >> 8 & 0xFF, value >> 16 & 0xFF
                else:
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
