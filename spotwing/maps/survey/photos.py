"""Maps photos, placed by their own geotags or by a telemetry log."""

import functools
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from edge.errors import InputError
from edge.ground.fix import RTK_FLOAT_M
from edge.ground.local_frame import LocalFrame
from edge.ground.projection import View
from edge.ground.weed_map import Marks
from edge.vision.evidence import Region
from spotwing.maps.ground import GroundMap
from spotwing.maps.survey.geotags import Given, shot_of
from spotwing.maps.survey.seamlines import regions_to_scan
from spotwing.maps.survey.shots import Shot
from spotwing.maps.survey.surveyor import Survey, Surveyor
from spotwing.maps.survey.tags import Tags, read_tags

MOST_PHOTOS = 50_000
FARTHEST_M = 10_000.0

Result = TypeVar("Result")
Placer = Callable[[int], Shot]  # by a photo's place in the list


def map_photos(
    paths: Sequence[Path], surveyor: Surveyor, placer: Callable[[Sequence[Tags]], Placer], error_m: float | None = None
) -> Survey:
    """A photo that cannot be used is named in `skipped`; if none can be, that is an error."""
    if len(paths) > MOST_PHOTOS:
        raise InputError(f"{paths[0].parent}: holds more than {MOST_PHOTOS} photos. Map one field at a time.")
    skipped: list[str] = []
    found = _usable(
        (functools.partial(read_tags, path) for path in surveyor.progress(paths, "Reading", len(paths))), skipped
    )
    tags = [photo for photo in found if photo.colour]
    notes = [f"Left out {len(found) - len(tags)} files that hold one band, not colour."] * (len(tags) < len(found))
    place = placer(tags)

    def fit(index: int) -> tuple[Tags, Shot]:
        shot = place(index)
        surveyor.check_scale(shot.name, shot.gsd_mm, shot.pose.above_ground_m)
        return tags[index], shot

    photos = _usable((functools.partial(fit, index) for index in range(len(tags))), skipped)
    if not photos:
        raise InputError("\n".join(skipped) or f"{paths[0]}: holds one band, not colour. Give the RGB photos.")
    middle = sorted(photos, key=lambda photo: photo[1].latitude_deg)[len(photos) // 2][1]
    local_frame = LocalFrame(middle.latitude_deg, middle.longitude_deg)
    photos = _usable((functools.partial(_near, photo, middle, local_frame) for photo in photos), skipped)
    shots = [shot for _, shot in photos]
    if error_m is None:
        error_m = max(shot.error_m for shot in shots)
        if rough := sum(shot.fix_error_m >= RTK_FLOAT_M for shot in shots):
            notes.append(f"{rough} of {len(shots)} photos are not placed by an RTK fix, so the buffer is wider.")

    views, scales_mm = [shot.view(local_frame) for shot in shots], np.array([shot.gsd_mm for shot in shots])
    regions = regions_to_scan(views, error_m)
    pixels = [(region.right - region.left) * (region.bottom - region.top) if region else 0 for region in regions]
    largest_px = max(shot.lens.width_px * shot.lens.height_px for shot in shots)
    ground = surveyor.new_map(local_frame, float(np.median(scales_mm)), float(pixels @ scales_mm**2) / 1e6, largest_px)
    failures = _scan(surveyor, ground, [photo for photo, _ in photos], views, regions)
    whole = [index for index in range(len(photos)) if index not in failures]
    if not whole:
        raise InputError("\n".join([*skipped, *failures.values()]))
    if failures:  # their neighbours take over the ground that was left to them
        again: list[Region | None] = [None] * len(photos)
        for index, region in zip(whole, regions_to_scan([views[index] for index in whole], error_m), strict=True):
            again[index] = None if region == regions[index] else region
        failures |= _scan(surveyor, ground, [photo for photo, _ in photos], views, again)
    placed = [(photos[index][0].path.name, views[index]) for index in whole if index not in failures]
    return Survey(ground, error_m, len(placed), [*skipped, *failures.values()], notes, placed)


def by_geotags(given: Given, tags: Sequence[Tags]) -> Placer:
    return lambda index: shot_of(tags[index], given, (tags[max(index - 1, 0)], tags[min(index + 1, len(tags) - 1)]))


def _near(photo: tuple[Tags, Shot], middle: Shot, local_frame: LocalFrame) -> tuple[Tags, Shot]:
    shot = photo[1]
    if (away_m := abs(shot.view(local_frame).pose.place)) > FARTHEST_M:
        raise InputError(f"{shot.name}: lies {away_m / 1000:.0f} km from {middle.name}. Map one farm at a time.")
    return photo


def _usable(jobs: Iterable[Callable[[], Result]], skipped: list[str]) -> list[Result]:
    results = []
    for job in jobs:
        try:
            results.append(job())
        except InputError as error:
            skipped.append(str(error))
    return results


def _scan(
    surveyor: Surveyor, ground: GroundMap, tags: list[Tags], views: list[View], regions: list[Region | None]
) -> dict[int, str]:
    """Mark the regions, and return what was wrong with each photo that could not be decoded."""

    def scan(job: tuple[int, Region]) -> list[Marks]:
        index, region = job
        reduction = surveyor.reduction(tags[index].size, views[index].gsd_mm(region))
        try:
            rgb = tags[index].read(reduction)
        except InputError as error:
            failures[index] = str(error)
            return []
        return surveyor.scan(rgb, region, views[index], ground.cell_m, reduction)

    failures: dict[int, str] = {}
    jobs = [(index, region) for index, region in enumerate(regions) if region]
    for found in surveyor.progress(surveyor.each(scan, jobs), "Mapping", len(jobs)):
        for marks in found:
            ground.mark(marks)
    return dict(sorted(failures.items()))
