"""Where spray really landed, from the autopilot's outputs and the true track."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from edge.rig.schema import Rig
from edge.spray.boom import Section
from edge.vision.kernel import kernel
from spotwing.sim.autopilot import Edge
from spotwing.sim.scenario import Scenario
from spotwing.sim.world.field import LabelledField
from spotwing.sim.world.tanks import Tanks
from spotwing.sim.world.truth import Track, TrueState

SAMPLE_S = 0.05
WET_FROM = 0.5  # of the dose, where edges are soft

Floats = NDArray[np.float64]
Points = NDArray[np.complex128]  # north + 1j * east
Doses = NDArray[np.float32]


class Pulse(NamedTuple):
    """A time in which a valve really sprayed."""

    section: int
    open_s: float
    close_s: float


class Sweeps(NamedTuple):
    """Short steps of the line on which a section's spray lands."""

    outputs: NDArray[np.int64]
    times_s: Floats  # (steps, 2): from and until
    ends: Points  # (steps, 2, 2): its left and right end at each of those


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


def fed(pulses: Iterable[Pulse], scenario: Scenario) -> list[Pulse]:
    """Return what is left of the pulses when a valve on an empty tank sprays nothing."""
    rig, refills_s = scenario.true_rig, [from_s for from_s, _ in scenario.refills_s]
    tanks, kept = [Tanks(rig) for _ in range(1 + len(refills_s))], []
    for section, open_s, close_s in sorted(pulses, key=lambda pulse: pulse.open_s):
        sortie = int(np.searchsorted(refills_s, open_s))
        if (fed_s := tanks[sortie].drain(rig.boom.sections[section].output, close_s - open_s)) > 0:
            kept.append(Pulse(section, open_s, open_s + fed_s))
    return kept


def landings(rig: Rig, track: Track, times_s: Iterable[float], rights_m: Floats) -> Points:
    """Return (times, places): where spray lands that leaves places along the boom, (places,) or (times, places)."""
    table = np.array([track(time_s) for time_s in times_s], complex).reshape(-1, len(TrueState._fields))
    state = dict(zip(TrueState._fields, table.T[..., None], strict=True))
    boom, roll, pitch = rig.boom, state["roll_rad"].real, state["pitch_rad"].real
    below_m = np.sin(roll) * rights_m + np.cos(roll) * boom.down_m
    level = np.cos(pitch) * boom.forward_m + np.sin(pitch) * below_m
    offsets = (level + 1j * (np.cos(roll) * rights_m - np.sin(roll) * boom.down_m)) * np.exp(1j * state["yaw_rad"])
    velocities = state["north_m_s"] + 1j * (state["east_m_s"] + state["yaw_rad_s"] * offsets)
    nozzles = state["north_m"] + 1j * state["east_m"] + offsets
    blown = boom.carry_s * velocities + boom.drift_s * state["wind"]
    # Spray that falls towards higher ground meets it sooner.
    fall = 1 - ((offsets + blown) * state["slope"].conj()).real / np.maximum(state["height_m"].real, 0.5)
    return nozzles + fall * blown + complex(boom.drift_north_m, boom.drift_east_m)


def landed(section: Section, rig: Rig, track: Track, time_s: float) -> Floats:
    """Return north and east of the left and right ends of the spray that leaves a section at this time."""
    return landings(rig, track, [time_s], np.array([section.left_m, section.right_m])).view(float).reshape(2, 2)


def sweeps_of(pulses: Sequence[Pulse], rig: Rig, track: Track) -> Sweeps:
    moments_s = [np.linspace(*pulse[1:], 2 + math.floor((pulse.close_s - pulse.open_s) / SAMPLE_S)) for pulse in pulses]
    counts, times_s = np.array([len(each) for each in moments_s], int), np.concatenate([[], *moments_s])
    sections = np.repeat(np.array([pulse.section for pulse in pulses], int), counts)
    rights_m = np.array([(section.left_m, section.right_m) for section in rig.boom.sections])
    ends = landings(rig, track, times_s.tolist(), rights_m[sections])
    steps = np.delete(np.arange(len(times_s)), np.cumsum(counts) - 1)[:, None] + (0, 1)
    return Sweeps(np.array(rig.outputs)[sections[steps[:, 0]]], times_s[steps], ends[steps])


def spray_on(sweeps: Sweeps, scenario: Scenario, step_px: int) -> tuple[Doses, NDArray[np.bool_]]:
    """Return, for the field's `sampled` pixels, each product's dose and where one product landed twice.

    A dose of 1 is what the working speed gives, and ground that does not count as wetted has 0.
    """
    field, rig = scenario.field, scenario.true_rig
    sigma = scenario.conditions.soft_edge_m / (step_px * field.gsd_m)
    spare = math.ceil(3 * sigma)  # spray that lands just beside the field spreads into it
    rows, columns = (len(centres) for centres in field.centres(step_px))
    doses, twice = np.zeros((len(rig.products), rows, columns), np.float32), np.zeros((rows, columns), np.bool_)
    cells = in_cells(sweeps.ends, field, step_px) + spare * (1 + 1j)
    working = rig.vehicle.speed_m_s * np.diff(sweeps.times_s)[:, 0] / (step_px * field.gsd_m)
    for index, product in enumerate(rig.products):
        own, dose = np.isin(sweeps.outputs, product.outputs), np.pad(doses[index], spare)
        counts = np.zeros(dose.shape, np.uint8)
        paint_sweeps(cells[own], working[own], False, dose, counts)
        twice |= counts[spare : spare + rows, spare : spare + columns] > 1
        if spare:
            weights = np.exp(-0.5 * (np.arange(-spare, spare + 1) / sigma) ** 2).astype(np.float32)
            for _ in range(2):
                dose = np.ascontiguousarray(_blurred_down(dose, weights / weights.sum()).T)
            dose[dose < WET_FROM] = 0
        doses[index] = dose
    return doses, twice


def pass_dose_p99(sweeps: Sweeps, rig: Rig) -> float:
    """Return the dose that a single nozzle gave in a single pass, exceeded on 1% of what it wetted, scored or not."""
    left, right = sweeps.ends[..., :1], sweeps.ends[..., 1:]
    moved = np.diff(left + (right - left) * np.linspace(0.1, 0.9, 5), axis=1)[:, 0]
    areas_m2 = np.abs((moved * (right - left)[:, 0].conj()).imag)
    working_m2 = rig.vehicle.speed_m_s * np.diff(sweeps.times_s) * np.abs(right - left)[:, 0]
    doses = (working_m2 / np.maximum(areas_m2, 1e-12)).ravel()
    order = np.argsort(doses)
    totals_m2 = np.cumsum(areas_m2.ravel()[order])
    return float(doses[order[np.searchsorted(totals_m2, 0.99 * totals_m2[-1])]]) if doses.size else math.nan


def outside_m2(sweeps: Sweeps, scenario: Scenario) -> float:
    """Return the ground that was wetted outside the boundary or inside a no-spray zone, scored or not."""
    boundary, zones = scenario.outlines
    shapes = shapely.convex_hull(shapely.multipoints(sweeps.ends.reshape(-1, 4, 1).view(float)))
    shapely.prepare([boundary, zones])
    in_zones = shapely.union_all(shapes[shapely.intersects(zones, shapes)]).intersection(zones)
    if boundary is None:
        return in_zones.area
    return shapely.union_all(shapes[~shapely.covers(boundary, shapes)]).difference(boundary).union(in_zones).area


def in_cells(points: Points, field: LabelledField, step_px: int) -> Points:
    """Return row + 1j * column among the field's `sampled` pixels, whose middles are whole numbers."""
    rows, columns = field.to_pixels(points.real, points.imag)
    return (rows + 1j * columns - (step_px // 2 + 0.5) * (1 + 1j)) / step_px


@kernel
def paint_sweeps(ends: Points, amounts: Floats, stamp: bool, out: Doses, counts: NDArray[np.uint8]) -> None:
    """Count the cells that lines sweep, given their ends (steps, 2 times, 2 ends) as row + 1j * column.

    Each step's amount is added to `out`, spread over the distance swept there; with `stamp` it is written as it is.
    """
    for step in range(len(ends)):
        left, right, next_left, next_right = ends[step, 0, 0], ends[step, 0, 1], ends[step, 1, 0], ends[step, 1, 1]
        top, first, bottom, last = left.real, left.imag, left.real, left.imag
        for corner in (right, next_left, next_right):
            top, bottom = min(top, corner.real), max(bottom, corner.real)
            first, last = min(first, corner.imag), max(last, corner.imag)
        line, next_line, width = 1 / (right - left), 1 / (next_right - next_left), abs(right - left)
        for row in range(max(math.ceil(top), 0), min(math.floor(bottom) + 1, out.shape[0])):
            for column in range(max(math.ceil(first), 0), min(math.floor(last) + 1, out.shape[1])):
                # From the line's left end: along it, and 1j * off it, in its own lengths.
                before, after = (complex(row, column) - left) * line, (complex(row, column) - next_left) * next_line
                if (before.imag > 0) != (after.imag > 0):
                    swept = before.imag - after.imag
                    if 0 <= before.real + (after.real - before.real) * before.imag / swept < 1:
                        counts[row, column] = min(counts[row, column] + 1, 255)
                        amount = amounts[step]
                        out[row, column] = amount if stamp else out[row, column] + amount / (abs(swept) * width)


@kernel
def _blurred_down(cells: Doses, weights: Doses) -> Doses:
    """Return the weighted means down the columns of cells (rows, columns), less the rows at which they reach out."""
    blurred = np.zeros((len(cells) - len(weights) + 1, cells.shape[1]), np.float32)
    for row in range(len(blurred)):
        for tap in range(len(weights)):
            for column in range(cells.shape[1]):
                blurred[row, column] += weights[tap] * cells[row + tap, column]
    return blurred
