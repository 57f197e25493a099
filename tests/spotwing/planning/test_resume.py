import time
from contextlib import closing

import numpy as np
import pytest
import shapely
from msgspec.structs import replace

from edge.ground.origin import Origin
from edge.log.treated_ground import TreatedGroundWriter
from edge.log.writer import LogWriter
from edge.rig.schema import Log
from edge.spray.dose import STROKE
from tests.firmware_bridge.sitl import HOME
from tests.spotwing.planning.fields import legs, planned, rig_with, swept

BOX = shapely.box(-5, -5, 145, 35)


def fly(plan, folder, stops_at_m, hours_ago=1.0, held_m=(0, 0), seed=0):
    """Record a weed every 4 m or so along the first metres of a plan, and return the ground that was flown at speed."""
    random, unix_s, flown_m, strips = np.random.default_rng(seed), time.time() - 3600 * hours_ago, 0.0, []
    with closing(LogWriter()) as writer:
        writer.start()
        record = TreatedGroundWriter(folder / "flight", folder, writer, ["weed"], Origin(*HOME[:2]), unix_s)
        for start, end in (leg @ (1j, 1) for leg in legs(plan)):
            length_m, heading = abs(end - start), (end - start) / abs(end - start)
            for along_m in np.arange(6.5, length_m - 6.5, 0.5):
                if flown_m + along_m < stops_at_m and not held_m[0] < flown_m + along_m < held_m[1]:
                    here = start + heading * along_m
                    strips.append([here, here + 0.51 * heading])
                    if random.random() < 0.12:
                        here += 1j * heading * (random.choice([-0.75, -0.25, 0.25, 0.75]) + random.normal(0, 0.05))
                        stroke = np.array([(0, here, here + 0.3 * heading, 0.25j * heading)], STROKE)
                        record.add(stroke, unix_s + along_m / 5)
            flown_m, unix_s = flown_m + length_m, unix_s + length_m / 5 + 4
    strips = np.array(strips)
    return shapely.union_all(shapely.buffer(shapely.linestrings(strips.imag, strips.real), 1.0, cap_style="flat"))


def resumed(folder, fix_type=6, **options):
    return planned(replace(rig_with(fix_type, endurance_min=600), log=Log(str(folder))), [BOX], (), **options)


@pytest.mark.parametrize("fix_type", [6, 3])
def test_a_plan_goes_on_where_the_tank_ran_dry_and_flies_a_long_hold_again(tmp_path, fix_type):
    whole = resumed(tmp_path, fix_type, resume=True)
    flown = fly(whole, tmp_path, stops_at_m=1500, held_m=(320, 430))
    rest = resumed(tmp_path, fix_type, resume=True)
    assert whole.length_m - 1500 < rest.length_m < whole.length_m - 900
    assert BOX.buffer(-11).difference(swept(rest).union(flown).buffer(0.02)).area < 2
    assert "--no-resume" in rest.notes[0] and resumed(tmp_path, fix_type).length_m == whole.length_m


def test_a_field_that_was_flown_to_the_end_has_little_left(tmp_path):
    fly(resumed(tmp_path), tmp_path, stops_at_m=1e9)
    assert resumed(tmp_path, resume=True).flown_share > 0.93


def test_spray_that_no_longer_bars_the_ground_is_not_counted(tmp_path):
    fly(resumed(tmp_path), tmp_path, stops_at_m=500, hours_ago=30)
    assert resumed(tmp_path, resume=True).flown_share == 0
