"""The dry flight of docs/calibration.md in the simulator: there and back over three markers, slowly and fast."""

import bisect
import itertools
import math
import random

import numpy as np
from msgspec.structs import replace

from edge.log.reader import FlightLog
from edge.rig.schema import Log
from spotwing.calibration.targets import marker
from spotwing.sim.runners.flight import fly_virtual
from spotwing.sim.runners.saved_frames import save_frames
from spotwing.sim.scenario import Scenario
from spotwing.sim.world import drawn
from spotwing.sim.world.field import LabelledField
from spotwing.sim.world.oracle import Oracle, oracle_note
from spotwing.sim.world.truth import DRAG_PER_M_S, SWAY_HZ, SWAY_RAD, TrueState

GSD_M = 0.0072
REACH_M = 6.0
TURN_S = 1.5
SPEEDS_M_S = (2, 2, 6, 6) * 2
MARKERS_M = ((0.0, 0.0), (0.6, -1.0), (-0.6, 1.0))  # along and across


def marked_field(marker_px, heading_rad):
    soil = next(drawn.draw_frames(0, 1))[0][::3, ::3]
    ribbon = np.zeros((4200, 2100, 4), np.uint8)
    ribbon[..., :3] = np.tile(soil, (20, 10, 1))[:4200, :2100]
    middle = -2100 * GSD_M * complex(math.cos(heading_rad), math.sin(heading_rad))
    for number, (along_m, across_m) in enumerate(MARKERS_M):
        sheet = np.pad(marker(number, marker_px), marker_px // 6, constant_values=255) // 5 * 4 + 20
        top, left = 2100 - round(along_m / GSD_M), 1050 + round(across_m / GSD_M)
        ribbon[top : top + len(sheet), left : left + len(sheet), :3] = sheet[..., None]
    return LabelledField(ribbon, drawn.CLASSES, GSD_M, 2100, 2100, heading_rad, middle.real, middle.imag)


def shuttle(speeds_m_s, heading_rad, height_m):
    """Return the track and its duration. Each pass is fastest over the markers, and ends in a turn on the spot."""
    starts_s = [0.0, *itertools.accumulate(TURN_S + math.pi * REACH_M / speed for speed in speeds_m_s)]
    way = complex(math.cos(heading_rad), math.sin(heading_rad))

    def track(time_s):
        leg = min(max(bisect.bisect(starts_s, time_s) - 1, 0), len(speeds_m_s) - 1)
        turned = min(max((time_s - starts_s[leg]) / TURN_S, 0), 1)
        phase = min(max((time_s - starts_s[leg] - TURN_S) * speeds_m_s[leg] / REACH_M, 0), math.pi)
        speed, ahead = speeds_m_s[leg] * math.sin(phase), way * (-1) ** leg
        place, velocity = -REACH_M * math.cos(phase) * ahead, speed * ahead
        roll, pitch = SWAY_RAD * math.sin(math.tau * SWAY_HZ * time_s), -math.atan(DRAG_PER_M_S * speed)
        yaw = heading_rad + math.pi * (leg - (1 + math.cos(math.pi * turned)) / 2)
        yaw_rate = math.pi**2 / 2 / TURN_S * math.sin(math.pi * turned)
        return TrueState(place.real, place.imag, height_m, roll, pitch, yaw, velocity.real, velocity.imag, yaw_rate)

    return track, starts_s[-1]


def fly_over_markers(rig, true_rig, out, speeds_m_s, marker_px, seed=0):
    """Return the flight's folder. The flight knows only `rig`; the camera is rendered from `true_rig`."""
    heading_rad = random.Random(seed).uniform(-math.pi, math.pi)
    track, end_s = shuttle(speeds_m_s, heading_rad, rig.vehicle.height_m)
    rig = replace(rig, log=Log(str(out), frames_mb=2000))
    note = oracle_note(drawn.CLASSES, "soybean")
    field = marked_field(marker_px, heading_rad)
    scenario = Scenario(field, track, (0.0, end_s), rig, true_rig, note, seed=seed, wet=False)
    (flight,) = fly_virtual(scenario, Oracle(drawn.CLASSES)).logs
    save_frames(scenario, FlightLog(flight))
    return flight
