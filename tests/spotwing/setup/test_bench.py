import itertools
import json

import pytest
from msgspec.structs import replace
from PIL import Image

from edge.errors import InputError
from edge.flight.perception.timing import time_looks
from edge.ground.optics import Lens
from edge.vision.loading import load_model
from spotwing.calibration.rig_edits import edit_rig
from spotwing.setup.reference import reference_rig
from spotwing.sim.world.drawn import draw_frames
from tests.spotwing.setup.calling import spotwing

RIG = replace(reference_rig(), lens=Lens(1000, 3000))


@pytest.fixture(scope="module")
def model():
    return load_model("demo")


def timing_on_a_device(model, look_s, monkeypatch):
    """Time a model on a clock that only its looks move."""
    spent, look = [0.0], type(model).look

    def slow(rgb, regions, gsd_mm):
        spent[0] += look_s
        return look(model, rgb, regions, gsd_mm)

    monkeypatch.setattr(model, "look", slow)
    return time_looks(RIG, model, next(draw_frames(0, 1))[0], 0.0, lambda: spent[0])


def test_a_slower_device_is_given_a_lower_speed(model, monkeypatch):
    timings = [timing_on_a_device(model, look_s, monkeypatch) for look_s in (0.01, 0.1, 0.6)]
    assert all(timing.stages_s["model"] == pytest.approx(timing.stages_s["look"]) for timing in timings)
    speeds = [timing.highest_speed_m_s for timing in timings]
    assert all(faster > slower for faster, slower in itertools.pairwise(speeds))
    assert speeds[-1] == 0  # vision would count as silent


def test_a_height_that_the_model_cannot_work_at_gives_no_speed(model):
    with pytest.raises(InputError, match="not made for"):
        time_looks(replace(RIG, vehicle=replace(RIG.vehicle, height_m=40.0)), model, None)


def test_bench_reports_each_stage_and_names_the_photo_it_skipped(tmp_path):
    spotwing("init", "--rig", tmp_path / "rig.toml", "--preset", "pi5-gs", "--model", "demo")
    edit_rig(tmp_path / "rig.toml", {"limits.fastest_m_s": 3.5})
    Image.fromarray(next(draw_frames(0, 1))[0]).save(tmp_path / "good.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "good.jpg").read_bytes()[:5000])
    result = spotwing("bench", "demo", tmp_path, "--rig", tmp_path / "rig.toml", "--seconds", 0.05, "--json")
    figures = json.loads(result.out)
    assert result.status == 1 and "cut.jpg" in result.err
    assert {"photo.decode", "photo.scan", "flight.model", "flight.look"} <= set(figures["stages"])
    assert all(0 < stage["median_ms"] <= stage["p99_ms"] for stage in figures["stages"].values())
    assert figures["provider"] == "cpu" and figures["peak_memory_mb"] > 30
    assert figures["highest_speed_m_s"] <= 3.5


def test_a_folder_with_no_photos_is_refused(tmp_path):
    assert "holds no photos" in spotwing("bench", "demo", tmp_path).err
