"""What the flight has covered and sprayed so far: totals for the page, and a journal from which it draws the map."""

import os
from contextlib import suppress
from typing import Any

import msgspec
import shapely

from edge.ground.local_frame import LocalFrame
from edge.ground.pose import Pose
from edge.log.records import Anchor, Tick
from edge.rig.schema import Rig
from edge.spray.boom import carried_by

LONGEST_TICK_S = 0.1
TRACK_STEP_M = 1.0
LARGEST_JOURNAL = 2**24  # bytes; about six hours over a weedy field
ENCODER = msgspec.json.Encoder(enc_hook=float)  # for NumPy's numbers


class Coverage:
    """The journal has a line of JSON for each event. It is in memory, and outlasts the page's process."""

    def __init__(self, rig: Rig) -> None:
        self.journal = os.memfd_create("coverage")
        self._rig, self._product_of = rig, carried_by(rig.boom, rig.products)
        self._widths_m = [section.right_m - section.left_m for section in rig.boom.sections]
        self._open_s, self._open_m = [0.0] * len(self._widths_m), [0.0] * len(self._widths_m)
        self._free_m = self._last_s = 0.0
        self._events: list[list[Any]] = []
        self._written = 0
        self._last_point: tuple[complex, int] = (0j, -1)

    def anchor(self, anchor: Anchor) -> None:
        frame, shapes = LocalFrame(anchor.latitude_deg, anchor.longitude_deg), []
        for wkb in (anchor.field, anchor.no_spray):
            rings = shapely.get_rings(shapely.get_parts(shapely.simplify(shapely.from_wkb(wkb), 0.05)))
            shapes.append([shapely.get_coordinates(ring).round(2).ravel().tolist() for ring in rings])
        widths_m = self._rig.boom.right_m - self._rig.boom.left_m, sum(self._widths_m) / len(self._widths_m)
        self._events.append(["site", [*frame, *frame.metres_per_degree], *shapes, *widths_m])

    def add(self, tick: Tick, pose: Pose | None, open_sections: int) -> None:
        """`pose` is None if the tick's is stale."""
        step_s, self._last_s = min(tick.time_s - self._last_s, LONGEST_TICK_S), tick.time_s
        step_m = abs(pose.velocity) * step_s if pose else 0.0
        self._free_m += step_m * (tick.hold is None) * (1 - tick.unseen_share)  # ground not seen is no saving
        for section in range(min(open_sections.bit_length(), len(self._open_s))):
            if open_sections >> section & 1:
                self._open_s[section] += step_s
                self._open_m[section] += step_m
        if pose is None or not tick.conditions.armed:
            return
        kind = int(tick.unseen_share > 0.5) if tick.hold is None else 1 if tick.hold.interlock.routine else 2
        if abs(pose.place - self._last_point[0]) >= TRACK_STEP_M or kind != self._last_point[1]:
            self._last_point = pose.place, kind
            self._events.append(["track", kind, *xy(pose.place)])
        for spray in tick.finished:
            start = complex(*spray.start_m)
            end = complex(*spray.end_m) if spray.end_m else start + pose.velocity * (spray.close_s - spray.open_s)
            self._events.append(["spray", *xy(start), *xy(end)])

    def flush(self) -> None:
        if self._events and self._written < LARGEST_JOURNAL:
            with suppress(OSError):
                self._written += os.write(self.journal, ENCODER.encode_lines(self._events))
        self._events.clear()

    def totals(self) -> dict[str, Any]:
        """The saving is against the same track with every valve open."""
        wetted_m2 = [open_m * width_m for open_m, width_m in zip(self._open_m, self._widths_m, strict=True)]
        used_l: list[float | None] = []
        for index, product in enumerate(self._rig.products):
            own = [section for section, carried in enumerate(self._product_of) if carried == index]
            if product.flow_l_min:
                used_l.append(product.flow_l_min * sum(self._open_s[section] for section in own) / 60)
            else:
                used_l.append(product.rate_l_ha and product.rate_l_ha * sum(wetted_m2[at] for at in own) / 10_000)
        blanket_m2 = self._free_m * sum(self._widths_m)
        return {
            "covered_m2": self._free_m * (self._rig.boom.right_m - self._rig.boom.left_m),
            "saved_share": max(1 - sum(wetted_m2) / blanket_m2, 0.0) if blanket_m2 else None,
            "used_l": used_l,
            "map_is_full": self._written >= LARGEST_JOURNAL,
        }


def xy(place: complex) -> tuple[float, float]:
    return round(float(place.imag), 2), round(float(place.real), 2)
