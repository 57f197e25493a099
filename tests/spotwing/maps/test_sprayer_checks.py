"""`map --rig` refuses what `run --spray` would."""

import pytest
from msgspec.structs import replace

from edge.rig.schema import Field
from spotwing.setup.reference import reference_rig
from spotwing.sim.runners.session import simulate
from tests.spotwing.maps.surveys import write_rig
from tests.spotwing.sim.scenes import SMALL_RIG, scene


def rig_for(crop, crop_safe, rig=None):
    rig = rig or reference_rig()
    products = tuple(replace(product, crop_safe=crop_safe) for product in rig.products)
    return replace(rig, products=products, field=Field(crop=crop))


@pytest.mark.parametrize(
    ("model", "crop", "crop_safe", "words"),
    [
        ("green", "maize", False, "could take the crop for a weed"),
        ("painted", "maize", True, "could take the crop for a weed"),
        ("painted", "soybean", False, "is not crop_safe"),
        ("painted", "", True, "field.crop: missing"),
    ],
)
def test_no_card_is_written_for_a_rig_that_may_not_spray_the_findings(
    run_map, survey, tmp_path, model, crop, crop_safe, words
):
    options = ["--model", model, "--rig", write_rig(tmp_path / "rig.toml", rig_for(crop, crop_safe)), "--rate", 100]
    status, _, messages = run_map(survey, *options, "--for", "agras")
    assert status == 2 and words in messages and not (tmp_path / "maps").exists()


def test_with_no_card_the_weeds_are_still_mapped_but_not_prescribed(run_map, survey, tmp_path):
    rig = write_rig(tmp_path / "rig.toml", rig_for("soybean", crop_safe=False))
    status, summary, messages = run_map(survey, "--model", "painted", "--rig", rig)
    assert status == 1 and "No prescription or mission was written" in messages
    assert "weeds.shp" in summary["files"] and not [
        name for name in summary["files"] if name.startswith("prescription")
    ]


def test_a_flights_own_rig_is_held_to_the_same_checks(run_map, tmp_path):
    log = simulate(scene(metres=3, rig=rig_for("maize", True, SMALL_RIG), wet=False), out=tmp_path / "log").logs[0]
    assert run_map(log, "--rate", 100, "--for", "shapefile")[0] == 2
    status, summary, messages = run_map(log)
    assert status == 0 and "could take the crop for a weed" in messages and not summary["prescriptions"]
