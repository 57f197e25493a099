import dataclasses
import json
import os
import re
import time
from pathlib import Path

import pytest
import shapely
from msgspec.structs import replace

from edge.log.reader import FlightLog
from edge.log.writer import framed_record
from edge.rig.site import Site, read_site
from spotwing.pages.report.page import write_report
from spotwing.sim.faults import FAULTS
from spotwing.sim.runners.session import simulate
from spotwing.sim.world.truth import to_degrees
from tests.spotwing.maps.flights.logs import copy_of, edit_ticks
from tests.spotwing.pages.report.pages import Page, report_of
from tests.spotwing.sim.scenes import SMALL_RIG, scene, stripe

VERSION_1 = Path(__file__).parents[3] / "formats/version-1/flight"


def with_products(**changes):
    return replace(SMALL_RIG, products=tuple(replace(product, **changes) for product in SMALL_RIG.products))


@pytest.fixture(scope="module")
def flight(tmp_path_factory):
    """0.81 l/min over half a metre at 5 m/s is 54 l/ha, whatever rate the rig states."""
    rig = with_products(rate_l_ha=150.0, flow_l_min=0.81)
    return simulate(scene(stripe, 10, rig), out=tmp_path_factory.mktemp("flight")).logs[0]


def test_the_record_gives_the_dose_that_its_own_litres_and_area_make(flight):
    page = Page(write_report(flight))
    _, area_m2, litres, dose, *_ = page.tables["products"][1]
    assert float(dose) == pytest.approx(54, abs=1) == pytest.approx(float(litres) / float(area_m2) * 1e4, abs=2)


def test_a_quarter_of_the_ground_sprayed_is_three_quarters_saved(flight):
    page = Page(write_report(flight))
    assert page.number(r"(\d+)% saved against a blanket") == pytest.approx(75, abs=3)
    assert "No hold that mattered" in page.text and "start-up" in page.column("holds", 1)
    assert all(source.startswith("data:") for source in page.sources) and " ha " not in page.text


def test_the_record_has_a_start_and_an_end_in_local_time(flight, monkeypatch):
    def spraying(zone):
        monkeypatch.setenv("TZ", zone)
        time.tzset()
        return re.search(
            r"Spraying \S+ (\d\d):(\S+) to \d\d:(\S+) (.*?) Crop", Page(write_report(flight)).text
        ).groups()

    try:
        (hour, start, end, zone), local = spraying("UTC"), spraying("BRT3")
    finally:
        monkeypatch.undo()
        time.tzset()
    assert start < end and zone == "UTC" and local == (f"{(int(hour) - 3) % 24:02d}", start, end, "BRT (UTC-03:00)")


def test_a_simulated_flight_is_scored_by_the_truth_and_a_real_one_says_what_it_counts(flight, tmp_path):
    log = copy_of(flight, tmp_path)
    assert "counts only the model's own findings" in Page(write_report(log)).text
    (log / "scores.json").write_text(json.dumps({"weed_hit": 0.84, "missed": {"aim": 0.01, "not found": 0.15}}))
    text = Page(write_report(log)).text
    assert "16% of the true weed area was missed" in text and "main cause of misses: not found" in text
    assert "weed_hit 0.840" in text and "counts only" not in text


def test_a_real_flight_that_saw_little_says_so_beside_its_misses(flight, tmp_path):
    log = copy_of(flight, tmp_path)
    assert "were not seen" not in Page(write_report(log)).text
    looks = list(FlightLog(log).looks())
    blind = (replace(look, cells=b"") if look.exposed_s > 2 else look for look in looks)
    (log / "vision-001.log").write_bytes(b"".join(map(framed_record, blind)))
    assert Page(write_report(log)).number(r"([\d.]+) m² were not seen") > 5


def test_too_thin_a_dose_is_in_the_record(flight, tmp_path):
    log = edit_ticks(copy_of(flight, tmp_path), lambda tick: replace(tick, dose=0.6 if tick.time_s < 3 else 1.0))
    page = Page(write_report(log))
    assert 1 < page.number(r"([\d.]+) m² got less than 0.7") < page.column("products", 1)["grass"] - 1


def test_the_record_names_the_field_that_was_sprayed_and_its_zone_is_no_miss(tmp_path):
    scenario = scene(stripe, 20)
    field = scenario.field

    def degrees(along_m):
        north_m, east_m = field.to_metres(field.length_px - 100 * along_m, 125)
        return shapely.Point(to_degrees(scenario.origin, north_m + 1j * east_m)[::-1])

    yard, far = degrees(-9).buffer(1e-5), degrees(40).buffer(3.4e-4)
    site = Site((yard, far - yard.buffer(1e-4)), (degrees(17),))
    page = report_of(dataclasses.replace(scenario, given_site=site), tmp_path)
    ((latitude, longitude),) = re.findall(r"Field (\S+), (\S+) \(WGS 84\)", page.text)
    assert (
        far.contains(place := shapely.Point(float(longitude), float(latitude))) and place.distance(degrees(15)) < 1e-4
    )
    weeds = page.column("weeds", 1)
    assert "No hold that mattered" in page.text and "misses: edge margin" in page.text
    assert weeds["Left alone: no-spray zone"] > 0.5 and not any("Missed: no-spray" in row for row in weeds)


@pytest.mark.parametrize(
    ("fault", "hold"), [("camera-loss", "camera silent"), ("link-loss", "no link to the autopilot")]
)
def test_ground_skipped_in_a_fault_is_in_totals_that_add_up(tmp_path, fault, hold):
    page = report_of(scene(stripe, 25), tmp_path, fault=FAULTS[fault])
    assert page.number(f"Hold: {hold}, for [\\d.]+ s, which skipped ([\\d.]+) m²") == pytest.approx(20, abs=8)
    assert "1 hold that mattered" in page.text and f"Hold: {hold}" in page.layers
    for table in ("ground", "weeds"):
        *parts, whole = page.column(table, 1).values()
        assert sum(parts) == pytest.approx(whole)
    assert sum(page.column("holds", 3).values()) == pytest.approx(
        page.column("ground", 1)["Skipped in a hold"], abs=0.2
    )


def test_a_dry_run_uses_nothing(tmp_path):
    page = report_of(scene(stripe, 4, with_products(rate_l_ha=150.0), wet=False), tmp_path)
    assert "Spray record: " in page.text and page.text.count("Dry run: nothing was sprayed") == 2
    assert "Spraying none" in page.text and "Used" not in page.text and page.column("ground", 1)["Would be sprayed"] > 1


def test_a_prescriptions_buffers_are_not_called_weeds(run_map, tmp_path):
    run_map(simulate(scene(metres=6, wet=False), out=tmp_path / "scout").logs[0], "--position-error-m", 0.05)
    rig = replace(SMALL_RIG, field=replace(SMALL_RIG.field, prescription=str(tmp_path / "maps/prescription.geojson")))
    scenario = scene(metres=6, rig=rig)
    site = scenario.site._replace(prescription=read_site(rig).prescription)
    log = simulate(dataclasses.replace(scenario, note=None, given_site=site), out=tmp_path / "sprayer").logs[0]
    page = Page(write_report(copy_of(log, tmp_path)))
    assert "of the prescribed ground was missed" in page.text and "found" not in page.text
    assert page.column("weeds", 1)["Sprayed"] > 0.5


@pytest.mark.parametrize("share", [0, 0.01, 0.06, 0.5])
def test_a_log_that_was_cut_still_gives_a_report(flight, tmp_path, share):
    for path in copy_of(flight, tmp_path).glob("*.log"):
        os.truncate(path, int(share * path.stat().st_size))
    assert re.search("Holds|ends before|incomplete", Page(write_report(tmp_path / "copy")).text)


def test_the_first_releases_log_gives_the_area_that_its_own_report_did(tmp_path):
    page = Page(write_report(VERSION_1, tmp_path / "report.html"))
    assert page.column("ground", 1)["Sprayed"] == pytest.approx(2.1, abs=0.25)
