"""The commands used before and after a flight, on small and large inputs."""

import dataclasses
import shutil
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from msgspec.structs import replace
from PIL import Image

from bench.comparisons.commands import time_commands
from bench.harness import Setup
from bench.maps import write_orthomosaic, write_survey
from edge.rig.file import read_rig
from edge.rig.schema import Log
from edge.rig.site import Site
from edge.vision.loading import load_model
from spotwing.calibration.rig_edits import edit_rig
from spotwing.setup.rigs import new_rig
from spotwing.sim.inputs import data_scenario
from spotwing.sim.runners.flight import fly_virtual
from spotwing.sim.scenario import Scenario
from spotwing.sim.world.conditions import CONDITIONS
from tests.spotwing.calibration.board_photos import write_board_photos


@dataclasses.dataclass
class Unused:
    """An argument that names a new file each time, since commands refuse to replace their outputs."""

    folder: Path
    name: str

    def __str__(self) -> str:
        return str(Path(tempfile.mkdtemp(dir=self.folder), self.name))


def compare(setup: Setup) -> Iterator[tuple[str, str]]:
    with tempfile.TemporaryDirectory() as out:
        yield "Commands on the ground", time_commands(_commands(setup, Path(out)), setup)


def _commands(setup: Setup, out: Path) -> dict[str, list[object]]:
    """Inputs are kept in the scratch folder, since the hour's flight takes minutes to simulate."""
    data, maps = setup.data / "soybean", Unused(out, "maps")

    def kept(name: str, write: Callable[[Path], object]) -> Path:
        if not (path := setup.scratch / name).exists():
            shutil.rmtree(unfinished := setup.scratch / "unfinished", ignore_errors=True)
            unfinished.mkdir()
            write(unfinished)
            unfinished.rename(path)
        return path

    rig, lens_rig = (["--rig", _write_rig(out / name)] for name in ("rig.toml", "lens.toml"))
    mapped = ["--model", "soybean", "--rate", 150, "--out", maps]
    commands: dict[str, list[object]] = {
        "`init`": ["init", "--rig", Unused(out, "rig.toml")],
        "`doctor`, with no vehicle or camera": ["doctor", *rig],
        "`bench --seconds 2`": ["bench", "--seconds", 2],
    }
    for width_px in (640, 4000):
        board = kept(f"board-{width_px}", partial(_write_board, width_px=width_px))
        commands[f"`calibrate lens`, 11 photos {width_px} px wide"] = ["calibrate", "lens", board, *lens_rig]
    flight = kept("turn", partial(_fly_a_turn, data=data)) / "flight-0001"
    commands["`calibrate mount`, a turn and a pass at 1.6 MP"] = ["calibrate", "mount", flight, *rig]
    for count in (1, 100):
        photos = kept(f"survey-{count}", partial(write_survey, data=data, count=count, overlap=0.6))
        commands[f"`map`, 12 MP photos: {count}"] = ["map", photos, *mapped]
    for side_px in (2048, 16_384):
        mosaic = kept(f"mosaic-{side_px}", partial(write_orthomosaic, data=data, side_px=side_px))
        commands[f"`map`, a GeoTIFF of {side_px**2 / 1e6:.0f} MP"] = ["map", mosaic, *mapped]
    for minutes in (1, 60):
        flight = kept(f"flight-{minutes}", partial(_fly_straight, data=data, minutes=minutes)) / "flight-0001"
        for name, *options in (["replay"], ["report", "--out", out], ["map", "--out", maps]):
            commands[f"`{name}`, a {minutes} minute flight"] = [name, flight, *options]
    return commands


def _write_rig(path: Path) -> Path:
    new_rig(path, "reference", "soybean", None, 4.0, selective=lambda crop: True)
    lens = {"lens.width_px": 1456, "lens.height_px": 1088, "lens.focal_px": 750.0}
    edit_rig(path, lens | {"link.url": f"serial:{path.with_name('unplugged')}:115200"})
    return path


def _write_board(folder: Path, width_px: int) -> None:
    for path in list(write_board_photos(folder).iterdir()):
        with Image.open(path) as photo:
            photo.resize((width_px, width_px * 3 // 4)).convert("RGB").save(path.with_suffix(".jpg"), quality=92)
        path.unlink()


def _fly_a_turn(folder: Path, data: Path) -> None:
    rig = read_rig(_write_rig(folder / "rig.toml"))
    scenario = data_scenario(data, "soybean", rig, split="val", conditions=CONDITIONS["rough"], wet=False)
    _fly_for(scenario, folder, scenario.over_field_s[0] + 20)


def _fly_straight(folder: Path, data: Path, minutes: float) -> None:
    """A straight line spreads a map over the most ground."""
    _fly_for(dataclasses.replace(data_scenario(data, "soybean", split="val"), given_site=Site()), folder, 60 * minutes)


def _fly_for(scenario: Scenario, folder: Path, seconds: float) -> None:
    rig, over_field_s = replace(scenario.rig, log=Log(str(folder))), (scenario.over_field_s[0], seconds)
    fly_virtual(dataclasses.replace(scenario, rig=rig, over_field_s=over_field_s), load_model("soybean"))
