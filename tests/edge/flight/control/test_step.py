"""The whole control step against the mock autopilot, over a prescription of weeds everywhere."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import shapely
from msgspec.structs import replace

from edge.errors import InputError
from edge.flight.control.step import Control
from edge.flight.lock import sole_use
from edge.flight.perception.process import checked_bundle
from edge.flight.startup import model_note, open_log
from edge.flight.supervisor import VisionJob
from edge.ground.origin import Origin
from edge.log.treated_ground import TreatedGround, TreatedGroundWriter
from edge.log.writer import LogWriter
from edge.rig.schema import Link, Log
from edge.rig.site import Site
from edge.spray.dose import STROKE
from edge.spray.interlocks import Hold
from spotwing.setup.reference import reference_rig
from spotwing.sim.autopilot import MockAutopilot, VehicleState, Wire
from tests.edge.spray.field import Patches
from tests.formats.test_version_1 import STORED

HERE, UNIX_S = Origin(50.0, 8.0), 1_780_000_000.0
FIELD = HERE.shape_in_degrees(shapely.box(-20, -20, 20, 20))


@pytest.fixture
def rig(tmp_path):
    return replace(reference_rig(weeds=["grass"]), log=Log(str(tmp_path)))


def fly(rig, seconds=2.0, *, north_m_s=5.0, east_m_s=0.0, start_m=-10.0, meddle=lambda mock, now_s: None):
    """Return the mock and the ticks of a flight that faces north."""

    def motion(time_s):
        place = HERE.to_degrees(start_m + north_m_s * time_s, east_m_s * time_s)
        return VehicleState(*map(float, place), 4.0, north_m_s, east_m_s, slant_m=4.0)

    wire, writer, ticks = Wire(), LogWriter(), []
    mock = MockAutopilot(wire, rig.valve_setup(), motion)
    mock.rc_us = [2000] * 16
    mock.set_armed(True)
    mock.set_mode("AUTO")
    site = Site((FIELD,), prescription=lambda _: Patches(grass=[(-99, 99, -99, 99)]))
    control = Control(rig, site, wire.companion, open_log(rig, None, wet=True, simulated=True), writer, wet=True)
    for now_s in np.arange(0, seconds, 0.02).tolist():
        meddle(mock, now_s)
        mock.step(now_s)
        control.step(now_s, [])
        ticks.append(control.tick)
    writer.close()
    return mock, ticks


def treated_m(rig):
    strokes, _ = TreatedGround(Path(rig.log.folder), 24).dated(HERE, UNIX_S + 9)
    return np.abs(strokes["end"] - strokes["start"]).sum() / 4


def test_valves_that_never_open_raise_a_hold_and_their_ground_stays_free(rig):
    def stuck(mock, now_s):
        for output in rig.outputs:
            mock.stick(output, 1000)

    _, ticks = fly(rig, 5.5, meddle=stuck)
    assert any(any(tick.windows) for tick in ticks) and ticks[-1].hold is Hold.OUTPUTS
    assert treated_m(rig) == 0
    assert fly(rig)[1][-1].hold is None and treated_m(rig) > 5


def test_a_valve_that_opens_unasked_raises_a_hold(rig):
    _, ticks = fly(rig, start_m=-40.0, meddle=lambda mock, now_s: mock.stick(10, 2000 if now_s > 1 else None))
    assert (ticks[45].hold, ticks[-1].hold) == (Hold.OUTSIDE, Hold.OUTPUTS)


def test_another_product_is_not_sprayed_on_treated_ground_and_water_is(rig):
    fly(rig, 3.0)
    for name, sprays in (("glyphosate", False), ("water", True)):
        _, ticks = fly(replace(rig, products=(replace(rig.products[0], name=name),)), start_m=-7.0)
        assert ticks[-1].hold is None and any(any(tick.windows) for tick in ticks) == sprays


def test_a_folder_in_the_place_of_the_record_holds_the_valves(rig, tmp_path):
    (tmp_path / f"treated-v1/{int(UNIX_S // 86_400)}.bin").mkdir(parents=True)
    mock, ticks = fly(rig)
    assert ticks[-1].hold is Hold.RECORD and not any(edge.pwm_us == 2000 for edge in mock.edges)


def test_a_long_record_is_read_over_many_ticks_and_nothing_is_sprayed_meanwhile(rig, tmp_path):
    writer, strokes = LogWriter(), np.zeros(25_000, STROKE)
    strokes["start"], strokes["half"] = 100 + np.arange(25_000) / 50, 0.25j
    strokes["end"] = strokes["start"] + 1
    TreatedGroundWriter(tmp_path / "earlier", tmp_path, writer, ["grass"], HERE, UNIX_S).add(strokes, UNIX_S)
    writer.close()
    ticks = fly(rig)[1]
    assert 5 < sum(not tick.conditions.treated_known for tick in ticks) < 40 and all(ticks[-1].windows)
    assert not any(any(tick.windows) for tick in ticks if not tick.conditions.treated_known)


@pytest.mark.parametrize(("fix", "accuracy_m", "last_m"), [(6, 0.02, (19.4, 19.7)), (3, 0.8, (16, 17.4))])
def test_spray_ends_as_far_inside_the_boundary_as_the_fix_needs(rig, fix, accuracy_m, last_m):
    def with_fix(mock, now_s):
        mock.gps_fix, mock.gps_accuracy_m = fix, accuracy_m

    mock, _ = fly(rig, 2.5, start_m=10.0, meddle=with_fix)
    assert last_m[0] < 10 + 5 * (mock.edges[-1].time_s + 0.09) < last_m[1]


@pytest.mark.parametrize(
    ("north_m_s", "east_m_s", "text"),
    [(0, 5, "hold: not facing the way it flies"), (8, 0, "doses only 62%: slow to 5.0")],
)
def test_the_pilot_is_told_of_a_wrong_heading_and_of_a_light_dose(rig, north_m_s, east_m_s, text):
    assert any(text in said for said in fly(rig, north_m_s=north_m_s, east_m_s=east_m_s)[0].texts)


def test_a_lost_link_is_named_as_such_from_the_first_hold_on(rig):
    _, ticks = fly(rig, 4.0, meddle=lambda mock, now_s: now_s > 1 and mock._wire.cut())
    assert {tick.hold for tick in ticks[45:]} == {None, Hold.NO_LINK}


def test_a_second_flight_cannot_share_the_link_or_the_log_folder(rig):
    rig = replace(rig, link=Link(f"udpout:127.0.0.1:{20_000 + os.getpid() % 40_000}"))
    same_link = replace(rig, link=Link(rig.link.url.replace("127.0.0.1", "localhost")), log=Log(f"{rig.log.folder}/b"))
    same_folder = replace(rig, link=replace(rig.link, system=2))
    with sole_use(rig, log=True):
        for other, cause in ((same_link, "link.url"), (same_folder, "log.folder")):
            with pytest.raises(InputError, match=f"{cause}.* is in use by another Spotwing"), sole_use(other, log=True):
                pass
    with sole_use(same_link, log=True), sole_use(same_folder, log=True):
        pass


def test_a_restarted_vision_process_refuses_a_bundle_that_has_changed(rig, tmp_path):
    rig = replace(reference_rig(), model=shutil.copy(STORED / "demo.spotwing", f"{tmp_path}/model.spotwing"))
    job = VisionJob(rig, model_note(rig, "rig"), tmp_path)
    assert checked_bundle(job).manifest.name == "demo"
    shutil.copy(STORED / "green.spotwing", rig.model)
    with pytest.raises(InputError, match="has changed since this flight began"):
        checked_bundle(job)
