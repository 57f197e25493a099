"""The lens, and how it is fixed to the vehicle."""

from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from edge.ground.pose import Floats
from edge.settings import Degrees, Milliseconds, Offset, Table

Pixels = Annotated[int, Meta(ge=64, le=16_384)]
Term = Annotated[float, Meta(ge=-1000, le=1000)]
Coordinate = Annotated[float, Meta(ge=0, le=16_384)]
UNDISTORT_ROUNDS = 20


class Lens(Table, frozen=True):
    """A pinhole with Brown-Conrady distortion. Pixel coordinates count from the picture's top left corner."""

    width_px: Pixels = 4000
    height_px: Pixels = 3000
    focal_px: Annotated[float, Meta(ge=20, le=200_000)] = 1666.667
    centre_px: tuple[Coordinate, Coordinate] | None = None  # None is the middle of the picture
    distortion: tuple[Term, Term, Term, Term, Term] = (0.0, 0.0, 0.0, 0.0, 0.0)  # k1, k2, p1, p2, k3, as in OpenCV
    readout_ms: Milliseconds = 0.0  # top row to bottom row; 0 for a global shutter

    @property
    def centre(self) -> tuple[float, float]:
        return self.centre_px or (self.width_px / 2, self.height_px / 2)

    def to_pixels(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        """Return the column and row of rays through (x, y, 1); x is right and y down."""
        if any(self.distortion):
            x, y = self._distorted(x, y)
        return x * self.focal_px + self.centre[0], y * self.focal_px + self.centre[1]

    def to_rays(self, columns: Floats, rows: Floats) -> tuple[Floats, Floats]:
        """Invert `to_pixels`."""
        seen_x, seen_y = (columns - self.centre[0]) / self.focal_px, (rows - self.centre[1]) / self.focal_px
        x, y = seen_x, seen_y
        for _ in range(UNDISTORT_ROUNDS if any(self.distortion) else 0):
            bent_x, bent_y = self._distorted(x, y)
            x, y = x + seen_x - bent_x, y + seen_y - bent_y
        return x, y

    def widest_ray(self) -> float:
        """Return x² + y² at the farthest corner. Beyond it the polynomial can fold rays back into the picture."""
        x, y = self.to_rays(np.array([0.0, 0, 1, 1]) * self.width_px, np.array([0.0, 1, 0, 1]) * self.height_px)
        return float(np.max(x * x + y * y))

    def corner_error_px(self) -> float:
        """Return how far `to_rays` is from undoing the distortion at the picture's corners, or NaN."""
        corners = np.array([[0.0, 0, 1, 1], [0, 1, 0, 1]]) * [[self.width_px], [self.height_px]]
        with np.errstate(all="ignore"):
            return float(np.abs(np.array(self.to_pixels(*self.to_rays(*corners))) - corners).max())

    def _distorted(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        k1, k2, p1, p2, k3 = self.distortion
        r2 = x * x + y * y
        radial = 1 + r2 * (k1 + r2 * (k2 + r2 * k3))
        return x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x * x), y * radial + p1 * (r2 + 2 * y * y) + 2 * p2 * x * y


class Mount(Table, frozen=True):
    """At zero angles the camera looks straight down, with the top of the picture forward."""

    kind: Literal["fixed", "gimbal"] = "fixed"  # a gimbal cancels roll and pitch, and follows yaw
    roll_deg: Degrees = 0.0  # positive looks left
    pitch_deg: Degrees = 0.0  # positive looks forward
    yaw_deg: Degrees = 0.0  # positive turns the top of the picture to the right
    forward_m: Offset = 0.0  # from the point whose position the autopilot reports
    right_m: Offset = 0.0
    down_m: Offset = 0.0
