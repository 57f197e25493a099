"""Where spray really landed, from the autopilot's outputs and the true track."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from edge.rig.schema import Rig
from edge.spray.boom import Section
from spotwing.sim.autopilot import Edge
from spotwing.sim.world.field import LabelledField
from spotwing.sim.world.truth import Track, attitude

SAMPLE_S = 0.05


class Pulse(NamedTuple):
    """A time in which a valve really sprayed."""

    section: int
    open_s: float
    close_s: float


def pulses_of(edges: Iterable[Edge], rig: Rig, end_s: float) -> list[Pulse]:
    """A valve follows its output after a delay, and ignores an opening or a closing that is too short for it."""
    delay_s, shortest_s = rig.valves.delay_ms / 1000, rig.valves.shortest_pulse_ms / 1000 - 1e-6
    outputs = rig.valve_setup().outputs[: len(rig.boom.sections)]
    switched: dict[int, list[float]] = {output.number: [] for output in outputs}
    for edge in edges:
        for output in outputs:
            times_s = switched[output.number]
            if edge.output == output.number and output.is_open(edge.pwm_us) != len(times_s) % 2:
                times_s.append(edge.time_s)
    pulses: list[Pulse] = []
    for section, times_s in enumerate(switched.values()):
        for on_s, off_s in zip(times_s[::2], [*times_s[1::2], end_s], strict=False):
            if pulses and pulses[-1].section == section and on_s + delay_s - pulses[-1].close_s < shortest_s:
                pulses[-1] = pulses[-1]._replace(close_s=off_s + delay_s)
            elif off_s - on_s >= shortest_s:
                pulses.append(Pulse(section, on_s + delay_s, off_s + delay_s))
    return pulses


def landed(section: Section, rig: Rig, track: Track, time_s: float) -> NDArray[np.float64]:
    """Return north and east of the left and right ends of the spray that leaves a section at this time."""
    state, boom = track(time_s), rig.boom
    ends = np.array([[boom.forward_m, right_m, boom.down_m] for right_m in (section.left_m, section.right_m)])
    offsets = (ends @ attitude(state).T)[:, :2]
    velocities = np.array([state.north_m_s, state.east_m_s]) + state.yaw_rad_s * offsets[:, ::-1] * (-1, 1)
    centre = (state.north_m + boom.drift_north_m, state.east_m + boom.drift_east_m)
    return centre + offsets + boom.carry_s * velocities


def doses(pulses: Iterable[Pulse], rig: Rig, track: Track, field: LabelledField, step_px: int) -> NDArray[np.uint8]:
    """Return (products, rows, columns): how many pulses wetted each of the field's `sampled` pixels."""
    rows, columns = (np.arange(step_px // 2, size, step_px) + 0.5 for size in (field.length_px, field.width_px))
    counts = np.zeros((len(rig.products), len(rows), len(columns)), np.uint8)
    for pulse in pulses:
        section = rig.boom.sections[pulse.section]
        product = next(index for index, product in enumerate(rig.products) if section.output in product.outputs)
        times_s = np.linspace(pulse.open_s, pulse.close_s, 2 + math.floor((pulse.close_s - pulse.open_s) / SAMPLE_S))
        ends = np.array([landed(section, rig, track, time_s) for time_s in times_s])
        ring = np.concatenate([ends[:, 0], ends[::-1, 1]])
        shape = shapely.make_valid(shapely.Polygon(np.column_stack(field.to_pixels(ring[:, 0], ring[:, 1]))))
        top, left, bottom, right = shape.bounds
        down, across = slice(*np.searchsorted(rows, (top, bottom))), slice(*np.searchsorted(columns, (left, right)))
        shapely.prepare(shape)
        counts[product, down, across] += shapely.contains_xy(shape, rows[down, None], columns[across])
    return counts
