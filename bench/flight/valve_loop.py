"""The valve loop's longest tick at the stated limits: `python -m bench.flight.valve_loop [VERTICES [STROKES]]`."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import shapely
from msgspec.structs import replace

from edge.flight.control.step import Control
from edge.flight.startup import open_log
from edge.ground.origin import Origin
from edge.ground.weed_map import FIRST_PRODUCT, LOOKED, SEEN
from edge.log.treated_ground import TreatedGroundWriter
from edge.log.writer import LogWriter
from edge.rig.schema import Log
from edge.rig.site import Site
from edge.spray.dose import STROKE
from spotwing.setup.reference import reference_rig
from spotwing.sim.autopilot import MockAutopilot, VehicleState, Wire

HERE, UNIX_S, RADIUS_M = Origin(50.0, 8.0), 1_780_000_000.0, 400.0


class AllWeeds:
    def flags_at(self, points: np.ndarray, since_s: float) -> np.ndarray:
        return np.full(points.shape, LOOKED | SEEN | FIRST_PRODUCT)


def write_strokes(folder: Path, count: int) -> None:
    """Scatter them over the field in no order, which is the worst case."""
    chance, strokes, writer = np.random.default_rng(0), np.zeros(count, STROKE), LogWriter()
    strokes["start"] = chance.uniform(-250, 250, (count, 2)) @ [1, 1j]
    strokes["end"], strokes["half"] = strokes["start"] + chance.uniform(0.2, 1.5, count), 0.25j
    TreatedGroundWriter(folder / "earlier", folder, writer, ["grass"], HERE, UNIX_S).add(strokes, UNIX_S)
    writer.close()


def main(vertices: int = 100_000, strokes: int = 1_000_000) -> None:
    angles = np.linspace(0, 2 * np.pi, vertices, endpoint=False)
    ring = (RADIUS_M + np.random.default_rng(0).normal(0, 0.02, vertices)) * np.exp(1j * angles)
    site = Site((HERE.shape_in_degrees(shapely.Polygon(np.c_[ring.real, ring.imag])),), (), lambda _: AllWeeds())
    known_s = np.inf

    def motion(time_s: float) -> VehicleState:
        """Wait for the record to be read, then spray along the boundary and out across it."""
        flown_s = max(time_s - known_s, 0.0)
        place = HERE.to_degrees(5 * flown_s, RADIUS_M - 3)
        return VehicleState(*map(float, place), 4.0, 5.0 * bool(flown_s), slant_m=4.0)

    with tempfile.TemporaryDirectory() as folder:
        rig, wire, writer = replace(reference_rig(weeds=["grass"]), log=Log(folder)), Wire(), LogWriter()
        write_strokes(Path(folder), strokes)
        mock = MockAutopilot(wire, rig.valve_setup(), motion)
        mock.rc_us = [2000] * 16
        mock.set_armed(True)
        mock.set_mode("AUTO")
        started_s = time.process_time()
        control = Control(rig, site, wire.companion, open_log(rig, None, wet=True, simulated=True), writer, wet=True)
        print(f"before the loop: {time.process_time() - started_s:.1f} s")
        now_s, ticks_ms = 0.0, []
        while now_s < known_s + 12:
            mock.step(now_s)
            started_s = time.process_time()
            control.step(now_s, [])
            ticks_ms.append(1000 * (time.process_time() - started_s))
            if control.tick and control.tick.pose and control.tick.conditions.treated_known:
                known_s = min(known_s, now_s)
            writer.step(now_s := now_s + 0.02)
        print(f"treated ground known after {known_s:.1f} s; valve edges: {len(mock.edges)}")
        print(f"ticks: median {np.median(ticks_ms):.1f} ms, longest {max(ticks_ms):.1f} ms")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
