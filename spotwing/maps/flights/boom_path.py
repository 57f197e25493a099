"""Where the boom's spray would have landed at any time of a flight, and the cells that it swept."""

import numpy as np
import shapely

from edge.ground.cell_set import CellSet, Intervals
from edge.ground.pose import Floats, Points, Pose
from edge.ground.zones.scanlines import counted_on
from edge.rig.schema import Rig
from edge.spray.planner import Planner
from spotwing.maps.flights.ticks import milliseconds

STEP_MS = 200
POSE_SPAN_S = 0.5  # further than this from any pose, the place is only an estimate
LONGEST_STEP_M = 8.0  # between two places of a strip; a longer one is a jump of the position estimate
HARDEST_M_S2 = 3.0  # the acceleration that bounds how far the vehicle can stray between two known places
FARTHEST_STRAY_M = 1000.0


class BoomPath:
    """`poses` has a row for each Pose, in order and on the map's chart. Between them the vehicle went straight."""

    def __init__(self, poses: Floats, rig: Rig, cell_m: float) -> None:
        self._boom, self._cell_m = rig.boom, cell_m
        columns = dict(zip(Pose._fields, poses.T, strict=True))
        self.times_s, self.places = columns["time_s"], columns["north_m"] + 1j * columns["east_m"]
        self._velocities, self._yaws = columns["north_m_s"] + 1j * columns["east_m_s"], np.unwrap(columns["yaw_rad"])
        self.placed = milliseconds(self.times_s - POSE_SPAN_S, self.times_s + POSE_SPAN_S)
        # Seen from the vehicle, the spray's landing moves slowly, so the planner is asked a few times a second.
        planner = Planner(rig.boom, rig.valves, rig.products, rig.aim, rig.limits.slowest_m_s, rig.steered)
        asked = np.unique(np.floor(self.times_s * 1000 / STEP_MS), return_index=True)[1]
        rights_m, self._asked_s = np.array([0.0, 1.0]), self.times_s[asked]
        landings = [planner.landing(rights_m, Pose(*row), np.array(row[:1])) for row in poses[asked].tolist()]
        offsets = np.reshape(landings, (-1, 2)) - self.places[asked, None]
        self._offsets = offsets * np.exp(-1j * self._yaws[asked, None])

    def places_at(self, times_s: Floats) -> Points:
        """Before the first pose and after the last, the vehicle kept its velocity."""
        beyond_s = times_s - np.clip(times_s, self.times_s[0], self.times_s[-1])
        velocities = np.where(beyond_s < 0, self._velocities[0], self._velocities[-1])
        return np.interp(times_s, self.times_s, self.places) + velocities * beyond_s

    def travelled_m(self, spans: Intervals) -> float:
        """Go by the speed, since noise and jumps of the position would add to its steps."""
        steps_m = np.abs(self._velocities[1:]) * np.diff(self.times_s)
        return float(steps_m[spans.holds((1000 * self.times_s[1:]).astype(np.int64))].sum())

    def swept(self, spans: Intervals, left_m: float, right_m: float) -> CellSet:
        """Return the cells that a strip of the boom covered in these milliseconds, as far as its path is known."""
        if not (spans and self.times_s.size):
            return CellSet()
        spans &= Intervals(self.placed.starts[:1], self.placed.ends[-1:])
        # All strips break at the same times, so that neighbours leave no slivers between them.
        first = spans.starts // STEP_MS
        counts = (spans.ends - 1) // STEP_MS - first + 1
        steps = counted_on(first, counts) * STEP_MS
        from_ms = np.maximum(steps, np.repeat(spans.starts, counts))
        to_ms = np.minimum(steps + STEP_MS, np.repeat(spans.ends, counts))
        corners = self._corners(from_ms / 1000, to_ms / 1000, left_m, right_m)
        return CellSet.of_polygons(corners[np.abs(corners[:, 0] - corners[:, 3]) < LONGEST_STEP_M], self._cell_m)

    def within_reach(self, spans: Intervals) -> CellSet:
        """Return every cell that spray could have reached in these milliseconds, however the vehicle moved."""
        if not (spans and self.times_s.size):
            return CellSet()
        # The first moments are taken apart, since the vehicle cannot stray far in them.
        edges_ms = np.r_[np.add.outer(spans.starts, STEP_MS * np.arange(10)).ravel(), spans.ends]
        edges_s = np.unique(np.r_[self.times_s, edges_ms / 1000])
        inside = spans.holds((500 * (edges_s[1:] + edges_s[:-1])).astype(np.int64))
        from_s, to_s = edges_s[:-1][inside], edges_s[1:][inside]
        known_s, after = np.r_[-np.inf, self.times_s, np.inf], np.searchsorted(self.times_s, from_s, "right")
        earlier_s, later_s = known_s[after], known_s[after + 1]
        blind_s = np.minimum(np.minimum(to_s - earlier_s, later_s - from_s), (later_s - earlier_s) / 2)
        stray_m = np.minimum(HARDEST_M_S2 * blind_s**2 / 2, FARTHEST_STRAY_M)
        swing_m = max(-self._boom.left_m, self._boom.right_m) * np.minimum(blind_s, 1.0)
        corners = self._corners(from_s, to_s, self._boom.left_m, self._boom.right_m)
        hulls = shapely.convex_hull(shapely.multipoints(np.stack([corners.imag, corners.real], axis=-1)))
        return CellSet.of_shape(shapely.buffer(hulls, stray_m + swing_m + self._cell_m, quad_segs=3), self._cell_m)

    def _corners(self, from_s: Floats, to_s: Floats, left_m: float, right_m: float) -> Points:
        times_s = np.column_stack([from_s, from_s, to_s, to_s])
        middle, metre = (np.interp(times_s, self._asked_s, offsets) for offsets in self._offsets.T)
        offsets = middle + (metre - middle) * (left_m, right_m, right_m, left_m)
        return self.places_at(times_s) + offsets * np.exp(1j * np.interp(times_s, self.times_s, self._yaws))
