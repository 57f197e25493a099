"""Each weed left dry has its true cause."""

import dataclasses

import numpy as np
import pytest
import shapely
from msgspec.structs import replace

from edge.log.reader import FlightLog
from edge.spray.causes import REASONS, Cause
from edge.spray.interlocks import Hold
from spotwing.maps.flights import map_flight
from spotwing.sim.faults import FAULTS
from spotwing.sim.runners.flight import fly_virtual
from spotwing.sim.runners.session import simulate
from spotwing.sim.world.oracle import Oracle
from spotwing.sim.world.truth import to_degrees
from tests.spotwing.maps.flights.logs import edit_ticks
from tests.spotwing.maps.surveys import read_layer
from tests.spotwing.sim.scenes import SMALL_RIG, scene, stripe


def mapped(scenario, folder, **options):
    return map_flight(*map(FlightLog, simulate(scenario, out=folder, **options).logs))


def causes_m2(flight):
    return {reason: flight.area_m2(cells) for reason, cells in flight.dry_weeds["grass"].items()}


def main_cause(flight):
    areas = causes_m2(flight)
    areas.pop(Cause.BESIDE_BOOM, None)
    return max(areas, key=areas.get)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("link-loss", Hold.NO_LINK),
        ("link-stall", Hold.NO_LINK),
        ("gps-loss", Hold.POOR_FIX),
        ("camera-loss", Hold.CAMERA),
        ("companion-restart", Cause.NOT_RUNNING),
    ],
)
def test_ground_skipped_in_a_fault_is_counted_under_that_fault_alone(tmp_path, fault, reason):
    flight = mapped(scene(stripe, 30), tmp_path, fault=FAULTS[fault])
    later = [stretch for stretch in flight.stretches if stretch.reason and not stretch.start_up]
    seconds = sum(stretch.to_s - stretch.from_s for stretch in later if stretch.reason is reason)
    assert seconds > 1.4 and seconds > 0.85 * sum(stretch.to_s - stretch.from_s for stretch in later)
    assert flight.area_m2(flight.dry_ground.held[reason] & flight.passed) >= 0.9 * seconds * 5 * 2
    assert flight.area_m2(flight.passed) > 30 * 2


def test_a_weed_beside_the_crop_is_dry_for_its_buffer(tmp_path):
    def paint(mask):
        stripe(mask)
        mask[:, 135:145] = 1

    products = tuple(replace(product, crop_safe=False) for product in SMALL_RIG.products)
    flight = mapped(scene(paint, 6, replace(SMALL_RIG, products=products)), tmp_path)
    assert main_cause(flight) is Cause.CROP_BUFFER


def test_a_burst_that_the_autopilot_reported_closed_is_named(tmp_path):
    def shut(tick):
        return replace(tick, confirmed=[(time_s, 0) for time_s, _ in tick.confirmed])

    log = edit_ticks(simulate(scene(stripe, 6), out=tmp_path).logs[0], shut)
    assert main_cause(map_flight(FlightLog(log))) is Cause.VALVE_SHUT


def test_weeds_that_an_earlier_flight_sprayed_are_left_alone_and_not_prescribed(run_map, tmp_path):
    scenario = scene(stripe, 8, replace(SMALL_RIG, log=replace(SMALL_RIG.log, folder=str(tmp_path / "flights"))))
    second = [fly_virtual(scenario, Oracle(scenario.note.classes)).logs[0] for _ in range(2)][1]
    assert main_cause(map_flight(FlightLog(second))) is Cause.ALREADY_TREATED
    _, summary, _ = run_map(second)
    assert summary["hectares"]["left alone"] > 5 * summary["hectares"]["missed"]
    assert "already treated" in set(read_layer(tmp_path / "maps/as-applied.geojson")[1]["cause"])


def test_places_are_told_apart_as_not_found_in_a_zone_or_never_passed(tmp_path):
    scenario = scene(stripe, 20)
    field = scenario.field

    def degrees(along_m, right_m):
        north_m, east_m = field.to_metres(field.length_px - 100 * along_m, field.width_px / 2 + 100 * right_m)
        return to_degrees(scenario.origin, north_m + 1j * east_m)

    well = shapely.Point(degrees(10, 0.25)[::-1])
    flight = mapped(dataclasses.replace(scenario, given_site=scenario.site._replace(no_spray=(well,))), tmp_path)
    north_m, east_m = flight.local_frame.to_metres(*degrees(np.array([2, 10, 2, 2]), np.array([-0.6, 0.25, 5, 90])))
    reasons = [REASONS[code] for code in flight.why_dry(north_m + 1j * east_m, 1)]
    assert reasons == [Cause.NOT_FOUND, Hold.NO_SPRAY_ZONE, Cause.BETWEEN_PASSES, Hold.OUTSIDE]
    areas = causes_m2(flight)
    assert areas[Hold.NO_SPRAY_ZONE] > 5 * areas[Cause.EDGE_MARGIN] > 0
