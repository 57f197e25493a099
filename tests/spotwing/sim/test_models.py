"""Whole flights with real bundles."""

import dataclasses
import json
import subprocess
import sys

import numpy as np
import pytest
from msgspec.structs import replace

from edge.log.reader import FlightLog
from edge.rig.schema import Log
from edge.spray.interlocks import Hold
from spotwing.replay.replay import replay
from spotwing.sim.inputs import data_scenario
from spotwing.sim.runners.session import simulate
from spotwing.sim.world import drawn
from tests.spotwing.setup.calling import printed_by, spotwing

FIELDS = {"weed_hit", "area_sprayed", "product_used", "crop_sprayed", "placement_p95_m", "latency_p99_ms", "frames",
          "frames_dropped", "valve_commands"}  # fmt: skip


@pytest.fixture(scope="module")
def short():
    scenario = data_scenario(None, "demo", seed=3)
    return dataclasses.replace(scenario, over_field_s=(scenario.over_field_s[0], 2.0))


def test_the_demo_sprays_the_weeds_and_leaves_a_report_a_picture_and_a_log_that_replays(tmp_path):
    figures = json.loads(printed_by("demo", "--out", tmp_path, "--json"))
    assert set(figures) >= FIELDS
    assert figures["weed_hit"] > 0.9 and figures["area_sprayed"] < 0.25
    assert all((tmp_path / name).stat().st_size > 10_000 for name in ("report.html", "field.jpg", "flight.tlog"))
    assert " 0 decided otherwise" in printed_by("replay", tmp_path)
    stricter = replay(FlightLog(tmp_path), threshold=0.999).products["grass"]
    assert stricter.removed_m2 > 0.2 > stricter.added_m2


@pytest.mark.parametrize("level", [0, 255])
def test_a_black_or_blown_out_camera_sprays_nothing(short, level, tmp_path):
    noise = np.random.default_rng(0).integers(0, 6, short.field.ribbon.shape, np.uint8)  # or it would count as frozen
    field = dataclasses.replace(short.field, ribbon=noise ^ np.uint8(level))
    assert simulate(dataclasses.replace(short, field=field), out=tmp_path).pulses == []
    assert min(tick.unseen_share for tick in FlightLog(tmp_path).ticks() if tick.hold is None) == 1


def test_a_height_that_the_model_was_not_made_for_holds(short, tmp_path):
    rig = replace(short.rig, lens=replace(short.rig.lens, width_px=800, height_px=600, focal_px=333.0))
    assert simulate(dataclasses.replace(short, rig=rig, true_rig=rig), out=tmp_path).pulses == []
    assert Hold.SCALE in {tick.hold for tick in FlightLog(tmp_path).ticks()}


def test_replaying_saved_frames_with_the_same_model_changes_little(short, tmp_path):
    simulate(dataclasses.replace(short, rig=replace(short.rig, log=Log(frames_mb=100))), out=tmp_path)
    result = replay(FlightLog(tmp_path), model="demo")
    flown, added, removed = (
        sum(getattr(change, name) for change in result.products.values())
        for name in ("flown_m2", "added_m2", "removed_m2")
    )
    assert flown > 0.3
    assert added + removed < 0.5 * flown


def test_every_pixel_of_a_data_set_with_no_test_split_is_in_the_field_once(tmp_path):
    drawn.write_data_set(tmp_path, {"train": (1, 2), "val": (2, 1)})
    labels = data_scenario(tmp_path, "demo", seed=4).field.sampled(1)[..., 3]
    masks = [mask for seed, count in ((1, 2), (2, 1)) for _, mask in drawn.draw_frames(seed, count)]
    assert np.bincount(labels.ravel())[:4].tolist() == np.bincount(np.ravel(masks), minlength=4).tolist()


def test_a_field_is_scouted_mapped_and_then_sprayed_with_no_camera(tmp_path):
    drawn.write_data_set(tmp_path / "field", {"test": (5, 4)})
    flight, rig = ("sim", "--field", tmp_path / "field", "--model", "demo", "--json"), tmp_path / "rig.toml"
    assert json.loads(printed_by(*flight, "--dry", "--out", tmp_path / "scout"))["area_sprayed"] == 0
    printed_by("map", tmp_path / "scout", "--position-error-m", 0.05, "--out", tmp_path / "maps")
    printed_by("init", "--selective", "--rig", rig)
    rig.write_text(rig.read_text().replace('# boundary = "field.kml"', 'prescription = "maps/prescription.geojson"'))
    figures = json.loads(printed_by(*flight, "--rig", rig))
    assert figures["frames"] == 0 and figures["weed_hit"] > 0.9 and figures["area_sprayed"] < 0.8


def test_a_mistyped_fault_is_refused_with_the_list(tmp_path):
    status, _, said = spotwing("sim", "--field", tmp_path, "--fault", "gps")
    assert status == 2 and "gps-loss" in said


@pytest.mark.parametrize(
    ("model", "oracle", "least_hit"),
    [("soybean-spn", True, 0.99), ("soybean-spn", False, 0.8), ("soybean", False, 0.8)],
)
def test_real_soybean_frames_are_sprayed_where_their_weeds_are(data, model, oracle, least_hit):
    figures = simulate(data_scenario(data / "soybean", model, split="val", oracle=oracle)).figures
    assert figures["weed_hit"] > least_hit
    assert figures["area_sprayed"] < 0.4


def test_a_detectors_boxes_drive_the_boom_over_a_field_labelled_with_boxes(data):
    figures = simulate(data_scenario(data / "citrus", "citrus", split="val")).figures
    assert figures["weed_hit"] > 0.8 and figures["weed_hit"] > figures["area_sprayed"] + 0.1


def test_a_budget_too_small_for_the_flight_is_refused_without_a_traceback(tmp_path, capfd):
    drawn.write_data_set(tmp_path, {"test": (1, 1)})
    status, _, said = spotwing("sim", "--field", tmp_path, "--model", "green", "--memory-mb", 50)
    said += capfd.readouterr().err  # the flight is a process of its own
    assert status == 2 and "smallest budget" in said and "Traceback" not in said


def test_control_imports_no_model_library():
    heavy = "{'numba', 'onnxruntime', 'torch', 'skimage', 'sklearn'}"
    modules = "edge.flight.control.loop, edge.flight.startup, spotwing.cli.vehicle.run"
    code = f"import sys, {modules}; print({heavy} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"
