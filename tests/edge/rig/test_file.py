import pytest
from msgspec.structs import replace

from edge.errors import InputError
from edge.flight.startup import reason_not_to_spray
from edge.log.records import ModelNote
from edge.rig.file import read_rig
from edge.rig.schema import Field
from edge.spray.targets import product_targets

RIG = """
model = "maize.spotwing"
[boom]
sections = [{output = 9, left_m = -0.5, right_m = 0}, {output = 10, left_m = 0, right_m = 0.5}]
[[products]]
name = "herbicide"
classes = ["weed"]
outputs = [9, 10]
"""
MAIZE = ModelNote("mine", "", ("soil", "maize", "weed"), "maize", {}, "")


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "rig.toml").write_bytes(text.encode(encoding))
    return read_rig(tmp_path / "rig.toml")


def test_paths_count_from_the_rig_file_and_defaults_are_the_safe_ones(tmp_path):
    rig = read(tmp_path, RIG)
    assert rig.model == str(tmp_path / "maize.spotwing")
    assert not rig.products[0].crop_safe and rig.limits.rc_channel and rig.limits.modes == ("AUTO",)


def test_choices_and_modes_may_be_in_any_letter_case(tmp_path):
    rig = read(tmp_path, RIG + "[vehicle]\nkind = 'Rover'\n[limits]\nmodes = ['Auto']")
    assert rig.steered and rig.limits.modes == ("AUTO",)


def test_a_file_saved_on_windows_is_the_same_rig(tmp_path):
    assert read(tmp_path, RIG.replace("\n", "\r\n"), "utf-8-sig") == read(tmp_path, RIG)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (RIG + "[valves]\ndelay_s = 0.03", r"valves\.delay_s: unknown key\. Did you mean delay_ms\?"),
        (RIG.replace("right_m = 0.5", "rigth_m = 0.5"), r"boom\.sections\[1\]\.rigth_m: .* right_m\?"),
        (RIG + "[valves]\ndelay_ms = nan", r"valves\.delay_ms"),
        (RIG + "[valves]\ndelay_ms = '30'", r"valves\.delay_ms: Expected `float`, got `str`"),
        (RIG + "[valves\n", "not valid TOML.*line 9"),
        ("format_version = 2" + RIG, "format_version is 2"),
        ("", "lacks the required field `boom`"),
        (RIG.replace("output = 10", "output = 9"), "output 9 is used twice"),
        (RIG.replace("[9, 10]", "[9]"), "output 10 0 times"),
        (RIG.replace("[9, 10]", "[9, 10, 11]"), "no section of the boom has output 11"),
        (RIG.replace("left_m = 0,", "left_m = -0.2,"), "would dose ground twice"),
        (RIG + "compatible_with = ['other']", "no product is called other"),
        (RIG + "[valves]\ndriver = 'repeat-servo'", "at most 1 output"),
        (RIG.replace("9", "1").replace("10", "2") + "[valves]\ndriver = 'px4-actuator'", "maximum on-time"),
        (RIG + "[limits]\nmodes = ['AUTOO']", "no mode called 'AUTOO'"),
        (RIG + "[vehicle]\nheight_from = 'fixed'", "only a rover"),
        (RIG + "[vehicle]\nkind = 'plane'", r"vehicle\.kind: 'plane' is not one of copter, rover"),
        ("format_version = '1'" + RIG, "format_version: Expected `int`"),
        (RIG + "[vehicle]\nheight_m = 10", "would never open"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_place(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"rig\.toml: .*{message}"):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("field", "note", "reason"),
    [
        (Field("Maize", "field.kml"), MAIZE, None),
        (Field("maize"), MAIZE, "field.boundary"),
        (Field("", "field.kml"), MAIZE, "field.crop: missing"),
        (Field("soybean", "field.kml"), MAIZE, "made for maize"),
        (Field("maize", "field.kml"), replace(MAIZE, crop=None), "made for fallow"),
        (Field("fallow", "field.kml"), replace(MAIZE, crop=None), None),
    ],
)
def test_a_wet_flight_needs_a_boundary_and_the_models_own_crop(tmp_path, field, note, reason):
    found = reason_not_to_spray(replace(read(tmp_path, RIG), field=field), note)
    assert found is None if reason is None else reason in found


@pytest.mark.parametrize(("name", "message"), [("thistle", "no class thistle"), ("Maize", "is the crop")])
def test_a_product_must_treat_a_weed_that_the_model_knows(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        product_targets(read(tmp_path, RIG.replace('"weed"', f'"{name}"')).products, MAIZE.classes, {}, "maize")
