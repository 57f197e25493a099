"""The figures of docs/maps.md: `python -m bench.maps cost|photos|mosaic|accuracy DATA [MODEL...]`.

Pictures are made of the labelled frames of DATA's test split. Times are processor times of the whole command.
"""

import argparse
import dataclasses
import json
import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pymap3d
import rasterio
from msgspec.structs import replace

from edge.flight.site import read_site
from edge.ground.optics import Lens
from models.datasets.masks import read_mask_set
from spotwing.cli.console import print_table
from spotwing.sim.fields import data_scenario
from spotwing.sim.session import simulate
from spotwing.sim.truth import HOME
from tests.spotwing.maps.surveys import dji_tags, fly_survey, save_photo, weed_errors_m

LENS = Lens(4000, 3000, 2900.0, None, (-0.11, 0.01, 0.0, 0.0, -0.02))  # bent about as much as a Mavic 3's
GSD_M = 0.0024
HEIGHT_M = LENS.focal_px * GSD_M
SIDE_PX = 512  # of a GeoTIFF's tile


def run(*arguments: object) -> tuple[float, float, str]:
    """Return a command's processor seconds, peak megabytes and output."""
    # A child inherits its parent's peak, so it is started from a small one.
    relay = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "used = resource.getrusage(resource.RUSAGE_CHILDREN); print(used.ru_utime + used.ru_stime, used.ru_maxrss)"
    )
    command = [sys.executable, "-c", relay, sys.executable, "-m", "spotwing", *map(str, arguments)]
    *lines, usage = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()
    seconds, kilobytes = map(float, usage.split())
    return seconds, kilobytes / 1024, "\n".join(lines)


def run_map(source: Path, model: str, *options: object) -> tuple[float, float, dict]:
    with tempfile.TemporaryDirectory() as out:
        seconds, peak_mb, text = run("map", source, "--model", model, "--out", out, "--rate", 150, "--json", *options)
    return seconds, peak_mb, json.loads(text)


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
    """Map and scan the same photos by turns, and keep each one's best of two."""
    rows = []
    for overlap in (0.0, 0.75):
        photos = write_survey(scratch / f"{overlap}", data, count, overlap)
        for model in models:
            pairs = [(run("scan", photos, "--model", model, "--jsonl")[0], run_map(photos, model)[0]) for _ in range(2)]
            scan_s, map_s = np.min(pairs, axis=0).tolist()
            rows.append((model, f"{overlap:.0%}", count, scan_s, map_s, map_s / scan_s))
    print_table(("model", "overlap", "photos", "scan s", "map s", "ratio"), rows)


def photos(scratch: Path, data: Path, models: list[str]) -> None:
    rows = []
    for count in (100, 1000):
        folder = write_survey(scratch / f"{count}", data, count, 0.0)
        for model in models:
            seconds, peak_mb, summary = run_map(folder, model)
            rows.append((model, count, sum(summary["hectares"].values()), seconds, 1000 * seconds / count, peak_mb))
    print_table(("model", "photos", "ha", "s", "ms a photo", "peak MB"), rows)


def mosaic(scratch: Path, data: Path, models: list[str]) -> None:
    tiles, rows = [rgb[:SIDE_PX, :SIDE_PX].transpose(2, 0, 1).copy() for rgb in frames(data)], []
    for side in (28, 88):
        path, size = scratch / f"{side}.tif", side * SIDE_PX
        transform = rasterio.Affine(GSD_M, 0, 500_000, 0, -GSD_M, 7_200_000)
        options = {
            "tiled": True,
            "blockxsize": SIDE_PX,
            "blockysize": SIDE_PX,
            "compress": "jpeg",
            "photometric": "ycbcr",
        }
        with (
            rasterio.Env(GDAL_CACHEMAX=2**25),
            rasterio.open(
                path, "w", "GTiff", size, size, 3, "EPSG:32722", transform, "uint8", jpeg_quality=90, **options
            ) as file,
        ):
            for number, (_, window) in enumerate(file.block_windows()):
                file.write(tiles[number % len(tiles)], window=window)
        for model in models:
            seconds, peak_mb, _ = run_map(path, model)
            rows.append((model, size**2 / 1e9, seconds, seconds / (size**2 / 1e9), peak_mb))
    print_table(("model", "gigapixels", "s", "s a gigapixel", "peak MB"), rows)


def accuracy(scratch: Path, data: Path, models: list[str]) -> None:
    """Photograph the simulator's field, map it, and fly the prescription with no camera."""
    rows = []
    for model in models:
        figures = []
        for seed in range(3):
            scenario, out = data_scenario(data, model, seed=seed), scratch / f"{Path(model).name}-{seed}"
            photos = fly_survey(
                out / "photos", scenario.field, Lens(2000, 1500, 1666.7), painted=False, overlap=0.2, seed=seed
            )
            run("map", photos, "--model", model, "--out", out / "maps")
            rig = replace(
                scenario.rig, field=replace(scenario.rig.field, prescription=str(out / "maps/prescription.geojson"))
            )
            flown = simulate(dataclasses.replace(scenario, rig=rig, note=None, given_site=read_site(rig))).figures
            near = [
                float((errors_m <= 0.15).mean())
                for errors_m in weed_errors_m(out / "maps/weeds.geojson", scenario.field)
            ]
            figures.append((*near, flown["weed_hit"], flown["area_sprayed"]))
        rows.append((model, *np.mean(figures, axis=0).tolist()))
    print_table(("model", "mapped near a true weed", "true near a mapped weed", "weed_hit", "area_sprayed"), rows)


def main() -> None:
    measures = {measure.__name__: measure for measure in (cost, photos, mosaic, accuracy)}
    parser = argparse.ArgumentParser(prog="python -m bench.maps", description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("data", type=Path, help="labelled frames of 640x640 pixels")
    parser.add_argument("models", nargs="*", default=["soybean"])
    arguments = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as scratch:
        measures[arguments.measure](Path(scratch), arguments.data, arguments.models)


if __name__ == "__main__":
    main()
