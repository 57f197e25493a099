import dataclasses
import shutil

import numpy as np
import pytest
import shapely
from msgspec.structs import replace
from PIL import Image

from edge.ground.optics import Lens
from edge.rig.site import read_site
from spotwing.sim.runners.session import simulate
from tests.spotwing.maps.simulated import scenario
from tests.spotwing.maps.surveys import (
    COLOURS,
    SMALL_LENS,
    Painted,
    dji_tags,
    fly_survey,
    on_field,
    read_layer,
    save_photo,
    weed_errors_m,
)


def seen_share(path):
    shapes, columns = read_layer(path)
    field = scenario().field
    whole = shapely.box(0, 0, field.length_m, field.width_px * field.gsd_m)
    return (
        shapely.area(shapely.intersection(on_field(shapes[columns["state"] != "not seen"], field), whole)).sum()
        / whole.area
    )


def test_mapped_weeds_lie_within_15_cm_of_the_true_ones(run_map, survey, tmp_path):
    status, summary, _ = run_map(survey, "--model", "painted")
    assert (status, summary["buffer_m"]) == (0, pytest.approx(0.15 + 0.05 + 0.07, abs=0.01))
    from_truth, from_map = weed_errors_m(tmp_path / "maps/weeds.geojson", scenario().field)
    assert len(from_truth) > 100 and from_truth.max() < 0.15 and from_map.max() < 0.15
    assert seen_share(tmp_path / "maps/weeds.geojson") > 0.9999


@pytest.mark.parametrize(
    ("options", "mapped", "sprayed"), [((), 0, 1), (("--threshold", 0.3), 1, 1), (("--threshold", 0.45), 0, 0)]
)
def test_a_doubtful_weed_is_sprayed_but_not_mapped_unless_a_threshold_says_otherwise(
    run_map, tmp_path, monkeypatch, options, mapped, sprayed
):
    monkeypatch.setattr(Painted, "manifest", replace(Painted.manifest, thresholds={"grass": 0.2}))
    rgb = np.full((600, 800, 3), COLOURS[0])
    rgb[200:375, 300:475, 0] = 0.4 * 255  # a square metre
    photo = save_photo(tmp_path / "a.jpg", rgb, (48.0, 11.0), dji_tags(SMALL_LENS, 4.0, 0, -90, 0))
    _, summary, _ = run_map(photo, "--model", "painted", "--buffer-m", 0, "--position-error-m", 0, *options)
    assert summary["weeds_m2"] == {"grass": pytest.approx(mapped, rel=0.25), "broadleaf": 0}
    assert 1e4 * summary["prescriptions"]["prescription"]["hectares"] == pytest.approx(sprayed, rel=0.6)


def test_a_photo_classed_in_strips_is_mapped_like_one_classed_whole(run_map, survey, tmp_path, monkeypatch):
    def in_strips(self, rgb, regions, gsd_mm):
        (whole,) = regions
        strips = [whole._replace(top=top, bottom=min(top + 70, whole.bottom)) for top in range(*whole[1::2], 70)]
        return [piece for strip in strips for piece in look(self, rgb, [strip], gsd_mm)]

    look = Painted.look
    run_map(survey, "--model", "painted", "--out", tmp_path / "whole")
    monkeypatch.setattr(Painted, "look", in_strips)
    run_map(survey, "--model", "painted")
    assert (tmp_path / "maps/weeds.geojson").read_text() == (tmp_path / "whole/weeds.geojson").read_text()


def test_djis_lens_terms_are_applied_to_photos_decoded_at_half_size(run_map, tmp_path):
    lens = Lens(1601, 1201, 1320.0, (840.0, 570.0), (-0.26, 0.11, 0.001, -0.001, -0.03))
    run_map(fly_survey(tmp_path / "photos", scenario().field, lens, overlap=0.1), "--model", "painted")
    from_truth, from_map = weed_errors_m(tmp_path / "maps/weeds.geojson", scenario().field)
    assert from_truth.max() < 0.15 and from_map.max() < 0.15


def test_scouting_then_spraying_with_no_camera_hits_the_weeds(run_map, tmp_path):
    photos = fly_survey(tmp_path / "photos", scenario().field, Lens(1400, 1050, 1666.0), painted=False, overlap=0.2)
    assert run_map(photos, "--model", "demo")[0] == 0
    rig = scenario().rig
    rig = replace(rig, field=replace(rig.field, prescription=str(tmp_path / "maps/prescription.geojson")))
    flown = simulate(
        dataclasses.replace(scenario(), rig=rig, note=None, given_site=read_site(rig)), out=tmp_path / "log"
    )
    assert flown.figures["frames"] == 0
    assert flown.figures["weed_hit"] >= 0.9 and flown.figures["area_sprayed"] < 0.6

    shutil.rmtree(tmp_path / "maps")  # the log has its own copy
    _, summary, _ = run_map(flown.logs[0])
    assert summary["hectares"]["sprayed"] > 4 * summary["hectares"]["missed"] > 0


def test_neighbours_cover_for_a_photo_that_is_cut_short(run_map, survey, tmp_path):
    photos = shutil.copytree(survey, tmp_path / "photos")
    broken = photos / "DJI_00003.JPG"
    broken.write_bytes(broken.read_bytes()[:3000])
    status, summary, messages = run_map(photos, "--model", "painted", "--threads", 2)
    assert status == 1 and len(summary["skipped"]) == 1 and f"{broken}: " in messages
    assert seen_share(tmp_path / "maps/weeds.geojson") > 0.9999


def test_band_files_are_left_out_and_strays_are_named(run_map, survey, tmp_path):
    photos = shutil.copytree(survey, tmp_path / "photos")
    Image.fromarray(np.zeros((64, 64), np.uint16)).save(photos / "DJI_0001_MS_NIR.TIF")
    status, summary, messages = run_map(photos, "--model", "painted", "--out", tmp_path / "first")
    assert status == 0 and "Left out 1 file" in messages
    save_photo(photos / "home.jpg", np.zeros((600, 800, 3), np.uint8), (48.0, 11.0), dji_tags(SMALL_LENS, 4, 0, -90, 0))
    options = ("--model", "painted", "--height-m", 4, "--heading", "gimbal", "--focal-px", 700)
    status, again, messages = run_map(photos, *options)
    assert status == 1 and "home.jpg: lies" in messages and again["pictures"] == summary["pictures"]


def test_the_buffer_is_wider_without_rtk(run_map, survey, tmp_path):
    for path in survey.iterdir():
        (tmp_path / path.name).write_bytes(path.read_bytes().replace(b'RtkFlag="50"', b'RtkFlag="16"'))
    _, rough, messages = run_map(tmp_path, "--model", "painted")
    _, exact, _ = run_map(survey, "--model", "painted", "--out", tmp_path / "exact")
    assert rough["buffer_m"] == pytest.approx(0.15 + 2.5 + 0.07, abs=0.01) and "RTK" in messages
    assert rough["prescriptions"]["prescription"]["hectares"] > 3 * exact["prescriptions"]["prescription"]["hectares"]


def test_photos_too_coarse_for_the_model_are_refused_with_the_height_to_fly(run_map, data, tmp_path):
    status, _, messages = run_map(data / "geotagged/dji", "--model", "demo")
    # 2.4 mm a pixel through a 3.61 mm lens, onto pixels 1.56 micrometres wide.
    assert status == 2 and "DJI_0030.JPG: too coarse" in messages and "Fly at 5.5 m" in messages
    assert not (tmp_path / "maps").exists()


def test_a_model_with_more_weeds_than_a_map_holds_is_refused(run_map, survey, monkeypatch):
    names = tuple(f"weed {number}" for number in range(80))
    monkeypatch.setattr(Painted, "manifest", replace(Painted.manifest, classes=names, weeds=names, crop=None))
    assert "at most 24 weed classes" in run_map(survey, "--model", "painted")[2]


def test_earlier_maps_are_never_replaced(run_map, survey, tmp_path):
    (tmp_path / "maps").mkdir()
    (tmp_path / "maps/prescription.geojson").write_text("edited")
    status, _, messages = run_map(survey, "--model", "painted")
    assert status == 2 and "earlier map" in messages
    assert [path.read_text() for path in (tmp_path / "maps").iterdir()] == ["edited"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "needs --model"),
        (("--model", "painted", "--weeds", "thistle"), "has no class thistle"),
        (("--model", "painted", "--for", "agras"), "Give --rate"),
        (("--model", "painted", "--for", "tractor"), "not one of agras"),
        (("--model", "painted", "--cell-m", "nan"), "not between"),
        (("--model", "painted", "--start", "3"), "Give --tlog"),
        (("--model", "painted", "--start", "2026-05-04 10:15:30"), "with its zone"),
        (("--model", "painted", "--home", "-35"), "latitude,longitude"),
        (("--model", "demo", "--memory-mb", "50"), "too little"),
    ],
)
def test_a_wrong_call_names_the_way_out(run_map, survey, options, message):
    status, _, messages = run_map(survey, *options)
    assert status == 2 and message in messages
