"""Cuts the labelled parts of an orthomosaic into pictures and masks. Pixels outside every polygon stay unlabelled."""

import itertools
from pathlib import Path

import numpy as np
import rasterio.features
import shapely
from numpy.typing import NDArray
from PIL import Image
from shapely.geometry.base import BaseGeometry

from edge.bundle.manifest import MOST_CLASSES
from edge.class_names import name_key
from edge.errors import InputError
from edge.ground.boundaries import read_features
from edge.ground.boundaries.features import Feature, parts_of
from edge.problems import Problems
from edge.vision.evidence import Region
from models.datasets.formats.class_list import note_look_alikes
from models.datasets.formats.legend import UNLABELLED, is_background
from models.datasets.splits import HELD_OUT_SHARE
from models.datasets.survey.orthomosaic import Orthomosaic, open_orthomosaic

SIDE_PX = 640
MOST_CHIPS = 2000
COLUMNS = ("class", "classname", "class_name", "label", "name")


def write_chips(raster: Path, labels: Path, folder: Path) -> float:
    """Write train/, val/ and classes.txt, and return the ground scale in millimetres a pixel."""
    with open_orthomosaic(raster) as mosaic:
        classes, polygons, indexes = _polygons(labels, mosaic)
        tree = shapely.STRtree(polygons)
        cuts_px = np.full(256, np.inf)
        for index in range(len(classes)):
            cuts_px[index] = _cut_px(shapely.union_all(polygons[indexes == index]))
        trained: set[int] = set()
        for region in _regions(labels, polygons, mosaic.size):
            if (rgb := mosaic.read(region)) is None:
                continue
            # Small polygons go on last, so that a weed may be drawn on top of a stretch of soil.
            near = sorted(tree.query(shapely.box(*region)), key=lambda at: -shapely.area(polygons[at]))
            mask = rasterio.features.rasterize(
                [(polygons[at], indexes[at]) for at in near],
                rgb.shape[:2],
                UNLABELLED,
                transform=rasterio.Affine.translation(region.left, region.top),
                dtype=np.uint8,
            )
            mask[~rgb.any(axis=2)] = UNLABELLED
            held_out = np.arange(region.left, region.right) >= cuts_px[mask]
            name = f"{region.top:07}-{region.left:07}.png"
            _write(folder / "val", name, rgb, np.where(held_out, mask, UNLABELLED))
            trained |= _write(folder / "train", name, rgb, np.where(held_out, UNLABELLED, mask))
    for index, name in enumerate(classes):
        if index not in trained:
            raise InputError(f"{labels}: the polygons of {name} cover no pixels of {raster.name}. Draw larger ones.")
    (folder / "classes.txt").write_text("".join(f"{at} {name}\n" for at, name in enumerate(classes)), encoding="utf-8")
    return mosaic.gsd_mm


def _polygons(path: Path, mosaic: Orthomosaic) -> tuple[list[str], NDArray[np.object_], NDArray[np.intp]]:
    """Return the classes, each polygon in pixels, and its class."""
    spellings: dict[str, str] = {}
    polygons, names = [], []
    faults = Problems()
    for feature in read_features(path, repair=True):
        with faults.caught():
            name = _class_of(path, feature)
            polygons.append(_in_pixels(f"{path}: {feature.label}", feature.shape, mosaic))
            names.append(spellings.setdefault(name_key(name), name))
    faults.raise_any()
    note_look_alikes(path, list(spellings.values()))
    classes = sorted(spellings.values(), key=lambda name: (not is_background(name), name_key(name)))
    if not 2 <= len(classes) <= MOST_CLASSES:
        raise InputError(f"{path}: has {len(classes)} classes. Draw the soil, the crop and each kind of weed.")
    return classes, np.array(polygons), np.array([classes.index(name) for name in names])


def _in_pixels(where: str, shape: BaseGeometry, mosaic: Orthomosaic) -> BaseGeometry:
    shape = shapely.transform(shape, lambda xy: np.column_stack(mosaic.to_pixels(xy[:, 1], xy[:, 0])))
    parts, picture = parts_of(shape), shapely.box(0, 0, *mosaic.size)
    if not np.isfinite(shape.bounds).all() or not any(picture.intersects(part) for part in parts):
        raise InputError(f"{where} lies outside {mosaic.path.name}. Check its coordinate system.")
    if not all(part.area for part in parts):
        raise InputError(f"{where} is a point or a line. Draw classes as polygons.")
    return shapely.union_all(shapely.make_valid(parts)).intersection(picture)


def _class_of(path: Path, feature: Feature) -> str:
    values = {column.casefold(): value for column, value in feature.properties.items()}
    value = next((values[column] for column in COLUMNS if column in values), None)
    name = " ".join(str(value).split()) if value is not None and value == value else ""
    if not name:
        raise InputError(f"{path}: {feature.label} has no class. Put its name in a text column named class.")
    return name if any(letter.isalpha() for letter in name) else f"class {name}"


def _cut_px(shape: BaseGeometry) -> float:
    """Return the column beyond which a class is kept for validation: one stretch, so that little adjoins training."""
    left, top, right, bottom = shape.bounds
    low, high = left, right
    while high - low > 0.5:
        middle = (low + high) / 2
        beyond = shapely.clip_by_rect(shape, middle, top, right, bottom).area
        low, high = (middle, high) if beyond > HELD_OUT_SHARE * shape.area else (low, middle)
    return low


def _regions(path: Path, polygons: NDArray[np.object_], size: tuple[int, int]) -> list[Region]:
    """Return the squares of an even grid that some polygon touches."""
    edges = [np.linspace(0, side, max(round(side / SIDE_PX), 1) + 1).astype(int) for side in size]
    regions: set[Region] = set()
    for part in (part for polygon in polygons for part in parts_of(polygon)):
        shapely.prepare(part)
        spans = [
            itertools.pairwise(edge[max(np.searchsorted(edge, low) - 1, 0) : np.searchsorted(edge, high) + 1].tolist())
            for edge, low, high in zip(edges, part.bounds[:2], part.bounds[2:], strict=True)
        ]
        for (left, right), (top, bottom) in itertools.product(*spans):
            if part.intersects(shapely.box(left, top, right, bottom)):
                regions.add(Region(left, top, right, bottom))
            if len(regions) > MOST_CHIPS:
                raise InputError(
                    f"{path}: reaches over {MOST_CHIPS} squares of {SIDE_PX} pixels. Draw smaller polygons."
                )
    return sorted(regions)


def _write(folder: Path, name: str, rgb: NDArray[np.uint8], mask: NDArray[np.integer]) -> set[int]:
    """Write the pair unless it has no labels, and return the classes in it."""
    present = set(np.flatnonzero(np.bincount(mask.ravel())[:UNLABELLED]).tolist())
    for kind, pixels in (("images", rgb), ("masks", mask.astype(np.uint8))) if present else ():
        (folder / kind).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / kind / name, compress_level=1)
    return present
