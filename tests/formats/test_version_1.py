"""Files as Spotwing 0.1.0 wrote them. Never write them again: users' copies must go on opening."""

import shutil
from dataclasses import replace
from pathlib import Path

import msgspec
import pytest

from edge.bundle.archive import read_bundle
from edge.log.reader import FlightLog
from edge.rig.file import read_rig
from edge.vision.loading import load_model
from spotwing.sim.world.drawn import draw_frames
from tests.spotwing.setup.calling import printed_by

STORED = Path(__file__).with_name("version-1")


def test_a_rig_file_opens():
    rig = read_rig(STORED / "rig.toml")
    assert (rig.model, rig.lens.width_px, rig.vehicle.speed_m_s) == ("demo", 1456, 3.0)


@pytest.mark.parametrize("name", ["green", "demo"])
def test_a_bundle_finds_the_plants(name):
    rgb, truth = next(draw_frames(0, 1))
    mask = load_model(STORED / f"{name}.spotwing").scan(rgb).mask
    assert ((mask > 0) == (truth > 0)).mean() > 0.9


def test_a_segmenter_that_does_not_state_its_int8_memory_loads():
    bundle = read_bundle(STORED / "soybean.spotwing")
    settings = {"bytes_per_pixel": 48, "tile_px": [1792, 4032]}
    settings |= {key: bundle.manifest.settings[key] for key in ("network", "stride", "margin_px", "zoom", "strangest")}
    model = load_model(replace(bundle, manifest=msgspec.structs.replace(bundle.manifest, settings=settings)))
    assert model.working_mb() > 102  # what such a graph was measured to take


def test_a_flight_opens_whole_and_gives_its_report(tmp_path):
    flight = shutil.copytree(STORED / "flight", tmp_path / "flight")
    log = FlightLog(flight)
    assert [len(list(log.ticks())), len(list(log.looks()))] == [131, 25]
    assert sum(len(tick.finished) for tick in log.ticks()) == 16
    printed_by("report", flight)
    assert "broadleaf" in (flight / "report.html").read_text()
