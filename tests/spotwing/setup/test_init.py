import json
import math
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from edge.rig.file import read_rig
from edge.rig.schema import Rig
from spotwing.calibration.rig_edits import edit_rig
from spotwing.cli.vehicle.init import PRESETS_HELP
from spotwing.setup.presets import presets
from spotwing.setup.reference import reference_rig
from tests.spotwing.setup.calling import spotwing

PRESETS = presets(("grass", "broadleaf"))
RIG = Path("rig.toml")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_plain_init_gives_the_reference_rig_and_its_geometry():
    figures, rig = json.loads(spotwing("init", "--json").out), read_rig(RIG)
    reference = reference_rig()
    assert replace(rig, model="", log=reference.log, boom=reference.boom, products=reference.products) == reference
    # 4 m up and pitched down by atan(0.205), with half a field of view of atan(0.9) along the track.
    assert figures["ahead_m"] == pytest.approx(4 * math.tan(math.atan(0.9) - math.atan(0.205)), abs=0.01)
    assert figures["swath_m"] == pytest.approx(9.6 * math.hypot(1, 0.205), abs=0.02)
    assert figures["gsd_mm"] == pytest.approx(2.4, abs=0.1)
    assert 5 < figures["highest_speed_m_s"] < 7


@pytest.mark.parametrize("name", PRESETS)
def test_each_preset_is_written_whole_and_cannot_spray_as_it_comes(name):
    assert spotwing("init", "--preset", name.upper()).status == 0
    rig = read_rig(RIG)
    assert replace(rig, model="", log=PRESETS[name].rig.log) == PRESETS[name].rig
    assert name in PRESETS_HELP
    assert not any(product.crop_safe or product.compatible_with for product in rig.products)
    assert spotwing("run", "--rig", RIG, "--spray").status == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--speed", 9), "ground reaches the nozzles before it is classed"),
        (("--preset", "pi5-gs", "--height-m", 2, "--speed", 1), "leaves out ground under the boom's ends"),
        (("--height-m", 30), "mm a pixel, but the model"),
        (("--preset", "pi5gs"), "Did you mean pi5-gs?"),
        (("--model", "maize"), "neither a bundle file nor a built-in"),
    ],
)
def test_a_rig_that_cannot_work_is_refused_and_left_to_be_mended(arguments, cause):
    result = spotwing("init", *arguments)
    assert result.status == 2 and cause in result.err
    assert list(Path().iterdir()) == ([] if "--model" in arguments or "pi5gs" in arguments else [RIG])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"boom.forward_m": 2.0}, "ground reaches the nozzles"),
        ({"mount.pitch_deg": 180.0}, "does not look at the ground"),
        ({"link.url": "COM3"}, "link.url: COM3: this is not a link"),
        ({"camera.frames_per_s": 1.0}, "would count as silent"),
    ],
)
def test_an_edited_rig_is_checked_again(change, cause):
    spotwing("init")
    edit_rig(RIG, change)
    result = spotwing("init")
    assert result.status == 2 and cause in result.err


def test_the_autopilot_files_follow_an_edited_rig_which_is_never_replaced():
    spotwing("init")
    assert "SERVO12_TRIM,1000" in Path("rig-setup/spotwing.param").read_text()
    edit_rig(RIG, {"valves.closed_us": 1100})
    edited = RIG.read_bytes()
    assert "never replaced" in spotwing("init", "--preset", "rover").err
    assert spotwing("init").status == 0
    assert "SERVO12_TRIM,1100" in Path("rig-setup/spotwing.param").read_text()
    assert "{ 12, 2000, 1100 }" in Path("rig-setup/spotwing_valves.lua").read_text()
    assert RIG.read_bytes() == edited


def test_the_gps_delay_is_set_only_when_the_rig_gives_one():
    spotwing("init")
    spotwing("init", "--preset", "sitl", "--rig", "sitl.toml")
    assert "GPS1" not in Path("rig-setup/spotwing.param").read_text()
    assert "GPS1_DELAY_MS,125" in Path("sitl-setup/spotwing.param").read_text().splitlines()


def test_a_file_that_the_user_edited_is_kept():
    spotwing("init")
    unit = Path("rig-setup/spotwing.service")
    unit.write_text(mine := unit.read_text().replace("WatchdogSec=3", "WatchdogSec=9"))
    result = spotwing("init")
    assert result.status == 2 and "spotwing.service: was edited" in result.err
    assert unit.read_text() == mine


def test_a_script_that_holds_a_signing_key_is_private():
    spotwing("init")
    Path("key.txt").write_text("open sesame")
    edit_rig(RIG, {"link.signing_key_file": "key.txt"})
    spotwing("init")
    assert Path("rig-setup/spotwing_valves.lua").stat().st_mode & 0o077 == 0


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_systemd_accepts_the_unit_whatever_the_folder_is_called(tmp_path):
    rig = tmp_path / '100% "my" $farm' / "rig.toml"
    spotwing("init", "--rig", rig)
    shutil.copy(rig.parent / "rig-setup/spotwing.service", tmp_path)
    verdict = subprocess.run(["systemd-analyze", "verify", "./spotwing.service"], capture_output=True, text=True)
    assert "spotwing.service" not in verdict.stderr
    assert rf'--rig "{tmp_path}/100%% \"my\" $$farm/rig.toml" $SPOTWING_OPTIONS' in Path("spotwing.service").read_text()


def keys_of(kind, table):
    for field in kind.fields:
        inner = getattr(field.type, "item_type", field.type)
        if isinstance(inner, msgspec.inspect.StructType):
            yield from keys_of(inner, table or field.name)
        else:
            yield table, field.name


def test_the_manual_names_every_key_under_its_table():
    manual = (Path(__file__).parents[3] / "docs/reference/rig.md").read_text()
    sections = dict(re.findall(r"^## `\[+(\w+)\]+`\n(.*?)(?=^## |\Z)", manual, re.MULTILINE | re.DOTALL)) | {"": manual}
    keys = list(keys_of(msgspec.inspect.type_info(Rig), ""))
    assert [(table, key) for table, key in keys if f"`{key}`" not in sections[table]] == []


def test_a_product_is_crop_safe_only_if_the_user_says_so_and_init_says_what_follows():
    assert "leaves nearly all weeds dry" in spotwing("init").err
    assert "wetted too" in spotwing("init", "--selective", "--rig", "selective.toml").err
    ours, terminal = os.openpty()
    os.write(ours, b"y\n")
    command = [sys.executable, "-m", "spotwing", "init", "--rig", "asked.toml"]
    assert "on soybean?" in subprocess.run(command, stdin=terminal, capture_output=True, text=True, check=True).stderr
    rigs = [read_rig(Path(f"{name}.toml")) for name in ("rig", "selective", "asked")]
    assert [rig.products[0].crop_safe for rig in rigs] == [False, True, True]


@pytest.mark.parametrize(("rate", "status"), [(60, 0), (64, 0), (150, 2)])
def test_a_rate_must_follow_from_the_flow_the_width_and_the_speed(rate, status):
    spotwing("init", "--preset", "pi5-gs")  # 0.5 m at 3 m/s is 90 square metres a minute
    RIG.write_text(RIG.read_text().replace("# rate_l_ha = 60.0", f"rate_l_ha = {rate}").replace("# flow", "flow"))
    result = spotwing("init")
    assert result.status == status and ("gives 60 l/ha" in result.err) == bool(status)


def test_a_product_name_of_two_lines_is_refused():
    spotwing("init")
    RIG.write_text(RIG.read_text().replace('"herbicide"', '"herbi\\ncide"'))
    assert "products[0].name: must be one line of text" in spotwing("init").err
