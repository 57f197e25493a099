"""What the true camera sees of the field, from the true track."""

import math

import numpy as np
from numpy.typing import NDArray

from edge.flight.rig import Rig
from edge.ground.optics import Lens
from edge.vision.evidence import Region
from edge.vision.kernel import kernel
from spotwing.sim.field import Field
from spotwing.sim.truth import State, Track, attitude, turned

KNOT_PX = 16  # rays are traced this far apart, and interpolated between
MOST_TAPS = 16
HORIZON = 0.05

Floats = NDArray[np.float64]


class Renderer:
    """With `labels`, red holds the true class in place of its colour, and nothing is blurred."""

    def __init__(self, field: Field, rig: Rig, track: Track, *, labels: bool = False) -> None:
        self._field, self._rig, self._track, self._labels = field, rig, track, labels
        self.size = (rig.lens.width_px, rig.lens.height_px)

    def render(self, exposed_s: float, region: Region) -> NDArray[np.uint8]:
        """Return the region's pixels. `exposed_s` is the middle of the middle row's exposure."""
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
        pixels = np.empty((region.bottom - region.top, region.right - region.left, 3), np.uint8)
        _paint(field.ribbon.view(np.uint32)[..., 0], field.advance_px, knots, taps, self._labels, pixels)
        return pixels

    def _hits(self, rays: Floats, state: State) -> Floats:
        """Return north, east and down of where rays, given as right, down and ahead in the picture, meet the ground."""
        mount, body = self._rig.mount, attitude(state)
        carrier = turned(2, state.yaw_rad) if mount.kind == "gimbal" else body
        aimed = turned(1, math.radians(mount.pitch_deg)) @ turned(0, math.radians(mount.roll_deg))
        directions = rays @ (carrier @ aimed @ turned(2, math.radians(90 + mount.yaw_deg))).T
        eye = np.array([state.north_m, state.east_m, -state.height_m])
        eye += body @ [mount.forward_m, mount.right_m, mount.down_m]
        return eye - directions * (eye[2] / np.maximum(directions[..., 2:], HORIZON))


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
def _texel(ribbon: NDArray[np.uint32], row: int, along: int) -> np.uint64:
    """Return a pixel with its three colours 20 bits apart, so that one multiplication weighs them all."""
    value = np.uint64(ribbon[row, along])
    red, green, blue = value & np.uint64(0xFF), value & np.uint64(0xFF00), value & np.uint64(0xFF0000)
    return red | green << np.uint64(12) | blue << np.uint64(24)


@kernel
def _locate(ribbon: NDArray[np.uint32], advance: int, row: int, column: int) -> tuple[int, int]:
    """Return the ribbon's row and place for a pixel of the field."""
    height, length = ribbon.shape
    band = math.floor(row / height + 1e-9)
    along = band * advance + column
    return row - band * height, along if 0 <= along < length else along % length


@kernel
def _paint(
    ribbon: NDArray[np.uint32], advance: int, knots: Floats, taps: Floats, labels: bool, out: NDArray[np.uint8]
) -> None:
    """Fill out (rows, columns, 3) from the field's rows and columns at knots (·, ·, 2), averaged over taps (·, 2)."""
    line = np.empty(knots.shape[1:])
    for y in range(out.shape[0]):
        above, share = y // KNOT_PX, y % KNOT_PX / KNOT_PX
        for knot in range(len(line)):
            for axis in range(2):
                line[knot, axis] = (1 - share) * knots[above, knot, axis] + share * knots[above + 1, knot, axis]
        for x in range(out.shape[1]):
            knot, part = x // KNOT_PX, x % KNOT_PX / KNOT_PX
            row = (1 - part) * line[knot, 0] + part * line[knot + 1, 0]
            column = (1 - part) * line[knot, 1] + part * line[knot + 1, 1]
            if labels:
                value = ribbon[_locate(ribbon, advance, math.floor(row), math.floor(column))]
                out[y, x, 0], out[y, x, 1], out[y, x, 2] = value >> 24, value >> 8 & 0xFF, value >> 16 & 0xFF
                continue
            total = np.uint64(0)
            for tap in range(len(taps)):
                # Bilinear, in sixteenths of a pixel.
                down, right = (
                    math.floor(16 * (row + taps[tap, 0]) - 7.5),
                    math.floor(16 * (column + taps[tap, 1]) - 7.5),
                )
                for step in range(2):
                    at, along = _locate(ribbon, advance, (down >> 4) + step, right >> 4)
                    after = along + 1 if along + 1 < ribbon.shape[1] else 0
                    pair = _texel(ribbon, at, along) * np.uint64(16 - (right & 15))
                    pair += _texel(ribbon, at, after) * np.uint64(right & 15)
                    total += pair * np.uint64(down & 15 if step else 16 - (down & 15))
            for channel in range(3):
                out[y, x, channel] = (
                    np.int64(total >> np.uint64(20 * channel) & np.uint64(0xFFFFF)) / (256 * len(taps)) + 0.5
                )
