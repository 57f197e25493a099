"""The figures of docs/map/: `python -m bench.maps cost|overlaps|photos|mosaic|accuracy|mission DATA [MODEL...]`.

Pictures are made of the labelled frames of DATA's test split. Times are those of the whole command.
"""

import argparse
import dataclasses
import math
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pymap3d
import rasterio
import shapely
from msgspec.structs import replace
from scipy.interpolate import CubicSpline

from bench.comparisons.commands import run_command
from edge.ground.optics import Lens
from edge.rig.site import read_site
from edge.vision.loading import load_model
from models.datasets.masks import read_mask_set
from spotwing.cli.console import print_table
from spotwing.maps import sources
from spotwing.maps.pipeline import make_maps
from spotwing.maps.request import MapRequest
from spotwing.maps.survey.overlaps import agreement
from spotwing.maps.survey.overlaps.ties import neighbours
from spotwing.sim.inputs import data_scenario
from spotwing.sim.runners.session import simulate
from spotwing.sim.scenario import Scenario
from spotwing.sim.world.truth import HOME, Track, TrueState
from tests.spotwing.maps.flown import fly_in_sitl
from tests.spotwing.maps.surveys import Painted, dji_tags, fly_survey, save_photo, weed_errors_m

LENS = Lens(4000, 3000, 2900.0, None, (-0.11, 0.01, 0.0, 0.0, -0.02))  # bent about as much as a Mavic 3's
GSD_M = 0.0024
HEIGHT_M = LENS.focal_px * GSD_M
ORACLE = "oracle"  # in place of a model: the photos show the true masks
TILE_PX = 512  # of a GeoTIFF


def run_map(source: Path, model: str) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as out:
        return run_command(["map", source, "--model", model, "--out", out, "--rate", 150])


def frames(data: Path) -> list[np.ndarray]:
    return [sample.read()[0] for sample in read_mask_set(data).test]


def write_survey(folder: Path, data: Path, count: int, overlap: float) -> Path:
    """Write a square survey of 12 MP photos. Three pictures take turns, under tags of their own."""
    tiles = frames(data)
    bodies = []
    for start in range(3):
        rows = [
            np.hstack([tiles[(35 * start + 7 * row + column) % len(tiles)] for column in range(7)]) for row in range(5)
        ]
        whole = save_photo(folder / "a.jpg", np.vstack(rows)[: LENS.height_px, : LENS.width_px]).read_bytes()
        bodies.append(whole[whole.index(b"\xff\xdb\x00\x43") :])
    for number in range(count):
        leg, place = divmod(number, math.ceil(math.sqrt(count)))
        ahead_m, right_m = (1 - overlap) * GSD_M * np.array([place * LENS.height_px, leg * LENS.width_px])
        point = complex(ahead_m, right_m) * np.exp(0.5j)
        degrees = pymap3d.ned2geodetic(point.real, point.imag, 0.0, *HOME)[:2]
        tags = dji_tags(LENS, HEIGHT_M, 0.0, -89.0, math.degrees(0.5) + 180 * leg)
        head = save_photo(folder / "a.jpg", np.zeros((8, 8, 3), np.uint8), degrees, tags).read_bytes()
        (folder / f"DJI_{number:04}.JPG").write_bytes(head[: head.index(b"\xff\xdb\x00\x43")] + bodies[number % 3])
    (folder / "a.jpg").unlink()
    return folder


def cost(scratch: Path, data: Path, models: list[str], count: int = 49) -> None:
    """Map and scan the same photos by turns, and keep each one's best of three."""
    rows = []
    for overlap in (0.0, 0.75):
        photos = write_survey(scratch / f"{overlap}", data, count, overlap)
        for model in models:
            scan = ["scan", photos, "--model", model, "--jsonl"]
            pairs = [(run_command(scan)[0], run_map(photos, model)[0]) for _ in range(3)]
            scan_s, map_s = np.min(pairs, axis=0).tolist()
            rows.append((model, f"{overlap:.0%}", count, scan_s, map_s, map_s / scan_s))
    print_table(("model", "overlap", "photos", "scan s", "map s", "ratio"), rows)


def write_overlapping(folder: Path, data: Path) -> Path:
    """Cut 12 MP photos with 75% overlap out of the one picture of a field, and tag them with a plain fix."""
    field, chance = read_mask_set(data).split("all")[0].read()[0], np.random.default_rng(0)
    lens = Lens(LENS.width_px, LENS.height_px, LENS.focal_px)
    for leg, left in enumerate(range(0, field.shape[1] - lens.width_px, lens.width_px // 4)):
        for number, top in enumerate(range(0, field.shape[0] - lens.height_px, lens.height_px // 4)[:: (-1) ** leg]):
            rgb = np.rot90(field[top : top + lens.height_px, left : left + lens.width_px], 2 * leg)
            north_m, east_m = chance.normal((-top * GSD_M, left * GSD_M), 0.3)
            tags = dji_tags(lens, HEIGHT_M, 0.0, -90.0, chance.normal(180 * leg, 2)) | {"RtkFlag": 16}
            save_photo(
                folder / f"DJI_{leg}{number:03}.JPG", rgb, pymap3d.ned2geodetic(north_m, east_m, 0, *HOME)[:2], tags
            )
    return folder


def overlaps(scratch: Path, data: Path, models: list[str]) -> None:
    """DATA is one picture of a whole field. Time the same photos with and without the matching of their overlaps."""
    photos, rows = write_overlapping(scratch / "photos", data), []
    for model in models:
        seconds: dict[bool, list[float]] = {True: [], False: []}
        for attempt, matched in enumerate([False, True] * 3):
            with mock.patch.object(agreement, "neighbours", neighbours if matched else lambda views: []):
                started_s = time.process_time()
                make_maps(MapRequest(photos, scratch / f"{len(rows)}-{attempt}", model))
                seconds[matched].append(time.process_time() - started_s)
        rows.append((model, len(list(photos.iterdir())), min(seconds[False]), min(seconds[True])))
    print_table(("model", "photos", "by tags s", "matched s"), rows)


def photos(scratch: Path, data: Path, models: list[str]) -> None:
    rows = []
    for count in (100, 1000):
        folder = write_survey(scratch / f"{count}", data, count, 0.0)
        for model in models:
            seconds, peak_mb = run_map(folder, model)
            rows.append((model, count, seconds, 1000 * seconds / count, peak_mb))
    print_table(("model", "photos", "s", "ms a photo", "peak MB"), rows)


def write_orthomosaic(folder: Path, data: Path, side_px: int) -> Path:
    tiles = [rgb[:TILE_PX, :TILE_PX].transpose(2, 0, 1).copy() for rgb in frames(data)]
    place = "EPSG:32722", rasterio.Affine(GSD_M, 0, 500_000, 0, -GSD_M, 7_200_000)
    layout = {"tiled": True, "blockxsize": TILE_PX, "blockysize": TILE_PX}
    packing = {"compress": "jpeg", "photometric": "ycbcr", "jpeg_quality": 90}
    with (
        rasterio.Env(GDAL_CACHEMAX=2**25),
        rasterio.open(
            folder / "field.tif", "w", "GTiff", side_px, side_px, 3, *place, "uint8", **layout, **packing
        ) as file,
    ):
        for number, (_, window) in enumerate(file.block_windows()):
            file.write(tiles[number % len(tiles)], window=window)
    return folder / "field.tif"


def mosaic(scratch: Path, data: Path, models: list[str]) -> None:
    rows = []
    for side_px in (28 * TILE_PX, 88 * TILE_PX):
        path, gigapixels = write_orthomosaic(scratch, data, side_px), side_px**2 / 1e9
        for model in models:
            seconds, peak_mb = run_map(path, model)
            rows.append((model, gigapixels, seconds, seconds / gigapixels, peak_mb))
    print_table(("model", "gigapixels", "s", "s a gigapixel", "peak MB"), rows)


def scout(scenario: Scenario, model: str, out: Path, **options: Any) -> Scenario:
    """Photograph and map the simulator's field, and return the scenario that sprays the map with no camera."""
    lens = Lens(2000, 1500, 1666.7)
    photos = fly_survey(out / "photos", scenario.field, lens, painted=model == ORACLE, overlap=0.2, seed=scenario.seed)
    with mock.patch.object(
        sources, "load_model", lambda name, allowed: Painted() if name == ORACLE else load_model(name, allowed)
    ):
        make_maps(MapRequest(photos, out, model, **options))
    rig = replace(scenario.rig, field=replace(scenario.rig.field, prescription=str(out / "prescription.geojson")))
    site = scenario.site._replace(prescription=read_site(rig).prescription)
    return dataclasses.replace(scenario, rig=rig, note=None, given_site=site)


def accuracy(scratch: Path, data: Path, models: list[str]) -> None:
    """One pass with the reference rig, for seeds 0 to 2."""
    rows = []
    for number, model in enumerate(models):
        figures = []
        for seed in range(3):
            scenario = scout(data_scenario(data, "demo", seed=seed), model, out := scratch / f"{number}-{seed}")
            flown = simulate(scenario).figures
            near = [(errors_m <= 0.15).mean() for errors_m in weed_errors_m(out / "weeds.geojson", scenario.field)]
            figures.append((*near, flown["weed_hit"], flown["area_sprayed"]))
        rows.append((model, *np.mean(figures, axis=0).tolist()))
    print_table(("model", "mapped near a true weed", "true near a mapped weed", "weed_hit", "area_sprayed"), rows)


def mission(scratch: Path, data: Path, models: list[str]) -> None:
    """A field four booms wide. SITL flies the mission, and the simulator then sprays along the track that it flew."""
    rows = []
    for number, model in enumerate(models):
        scenario, out = data_scenario(data, "demo"), scratch / str(number)
        width_px = 4 * scenario.field.width_px
        scenario = dataclasses.replace(
            scenario, field=dataclasses.replace(scenario.field, width_px=width_px, advance_px=width_px)
        )
        (scratch / "field.geojson").write_text(shapely.to_geojson(scenario.site.fields[0]))
        scenario = scout(scenario, model, out, rig=scenario.rig, boundary=scratch / "field.geojson", home=HOME[:2])
        track, seconds = _track(fly_in_sitl(out / "mission.waypoints", out / "sitl", rate_hz=25))
        flown = simulate(dataclasses.replace(scenario, track=track, over_field_s=(0.0, seconds))).figures
        rows.append((model, seconds, *(flown[name] for name in ("weed_hit", "area_sprayed", "dosed_twice"))))
    print_table(("model", "flight s", "weed_hit", "area_sprayed", "dosed_twice"), rows)


def _track(heard: dict[str, list]) -> tuple[Track, float]:
    """Return the track from take-off to the mission's last waypoint, and its duration."""
    fields = {"GLOBAL_POSITION_INT": ("lat", "lon", "relative_alt", "vx", "vy"), "ATTITUDE": ("roll", "pitch", "yaw")}
    places, angles = (
        np.array([[getattr(message, name) for name in ("time_boot_ms", *names)] for message in heard[kind]], float).T
        for kind, names in fields.items()
    )
    north_m, east_m, _ = pymap3d.geodetic2ned(*places[1:3] / 1e7, 0 * places[0], *HOME)
    flying_ms = places[0, np.hypot(*places[4:]) > 20]
    attitude = [np.interp(places[0], angles[0], np.unwrap(angle)) for angle in angles[1:]]
    columns = [
        north_m,
        east_m,
        places[3] / 1000,
        *attitude,
        *places[4:] / 100,
        np.gradient(attitude[2], places[0] / 1000),
    ]
    times_s = (places[0] - flying_ms[0]) / 1000 + 2.0
    smooth = CubicSpline(times_s, np.transpose(columns))
    return lambda time_s: TrueState(*smooth(time_s).tolist()), (flying_ms[-1] - flying_ms[0]) / 1000 + 2.0


def main() -> None:
    measures = {measure.__name__: measure for measure in (cost, overlaps, photos, mosaic, accuracy, mission)}
    parser = argparse.ArgumentParser(prog="python -m bench.maps", description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("data", type=Path, help="labelled frames of 640x640 pixels")
    parser.add_argument("models", nargs="*", default=["soybean"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measures[arguments.measure](Path(scratch), arguments.data, arguments.models)


if __name__ == "__main__":
    main()
