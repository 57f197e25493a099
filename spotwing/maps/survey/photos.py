"""Maps photos, placed by their own geotags or by a telemetry log."""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from edge.errors import InputError
from edge.ground.fix import RTK_FLOAT_M
from edge.ground.local_frame import LocalFrame
from edge.ground.projection import View
from edge.problems import grouped
from edge.vision.evidence import Region
from spotwing.maps.survey.geotags import Given, shot_of
from spotwing.maps.survey.overlaps.agreement import WRONG_HEIGHT, Fixed
from spotwing.maps.survey.overlaps.scans import Scans, open_scans
from spotwing.maps.survey.overlaps.seamlines import regions_to_scan
from spotwing.maps.survey.overlaps.thumbnails import LONGEST_PX
from spotwing.maps.survey.shots import Shot
from spotwing.maps.survey.surveyor import Survey, Surveyor
from spotwing.maps.survey.tags import Tags, read_tags

MOST_PHOTOS = 50_000
FARTHEST_M = 10_000.0

Result = TypeVar("Result")
Placer = Callable[[int], Shot]  # by a photo's place in the list
Jobs = dict[int, tuple[View, Region | None]]  # likewise


def map_photos(
    paths: Sequence[Path], surveyor: Surveyor, placer: Callable[[Sequence[Tags]], Placer], fixed: Fixed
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
        raise InputError("\n".join(grouped(skipped)) or f"{paths[0]}: holds one band, not colour. Give the RGB photos.")
    middle = sorted(photos, key=lambda photo: photo[1].latitude_deg)[len(photos) // 2][1]
    local_frame = LocalFrame(middle.latitude_deg, middle.longitude_deg)
    photos = _usable((functools.partial(_near, photo, middle, local_frame) for photo in photos), skipped)
    shots = [shot for _, shot in photos]
    views, scales_mm = [shot.view(local_frame) for shot in shots], np.array([shot.gsd_mm for shot in shots])
    regions = regions_to_scan(views, max(shot.error_m for shot in shots))
    pixels = [(region.right - region.left) * (region.bottom - region.top) if region else 0 for region in regions]
    largest_px = max(shot.lens.width_px * shot.lens.height_px for shot in shots)
    ground = surveyor.new_map(local_frame, float(np.median(scales_mm)), float(pixels @ scales_mm**2) / 1e6, largest_px)
    tags, jobs = [photo for photo, _ in photos], dict(enumerate(zip(views, regions, strict=True)))
    with open_scans(surveyor, ground, len(photos)) as scans:
        failures = _scan(surveyor, scans, tags, jobs, thumbnails=len(photos) > 1)
        whole = [index for index in jobs if index not in failures]
        kept, contradicted, found_notes, error_m = scans.reconcile(whole, [shots[index] for index in whole], fixed)
        failures |= _scan(surveyor, scans, tags, _to_scan_again(jobs, kept, error_m))
        kept = {index: view for index, view in kept.items() if index not in failures}
        skipped += [*failures.values(), *contradicted]
        if not kept:
            raise InputError("\n".join(grouped(skipped)))
        mosaic = scans.place(kept)
    if rough := sum(shots[index].fix_error_m >= RTK_FLOAT_M for index in kept):
        notes.append(f"{rough} of {len(kept)} photos are not placed by an RTK fix, so they may all be off alike.")
    placed = [(tags[index].path.name, view) for index, view in kept.items()]
    return Survey(ground, error_m, len(placed), skipped, notes + found_notes, mosaic, placed)


def _to_scan_again(first: Jobs, views: dict[int, View], error_m: float) -> Jobs:
    """Return the photos whose height was corrected, or that must now cover ground which was left to another."""
    if all(views.get(index) is view for index, (view, _) in first.items()):
        return {}
    again: Jobs = {}
    for (index, view), needed in zip(views.items(), regions_to_scan(list(views.values()), 0.0, pad=False), strict=True):
        before, done = first[index]
        rescaled = abs(math.log(view.pose.above_ground_m / before.pose.above_ground_m)) > WRONG_HEIGHT
        if needed and (rescaled or not done or min(np.subtract(needed, done) * (1, 1, -1, -1)) < 0):
            again[index] = view, None
    regions = dict(zip(views, regions_to_scan(list(views.values()), error_m), strict=True)) if again else {}
    return {index: (view, regions[index]) for index, (view, _) in again.items() if regions[index]}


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


def _scan(surveyor: Surveyor, scans: Scans, tags: list[Tags], jobs: Jobs, thumbnails: bool = False) -> dict[int, str]:
    """Scan the regions, and return what was wrong with each photo that could not be decoded."""

    def scan(index: int) -> None:
        (view, region), size = jobs[index], tags[index].size
        smallest = next(factor for factor in (8, 4, 2, 1) if factor == 1 or max(size) / factor > 0.9 * LONGEST_PX)
        reduction = surveyor.reduction(size, view.gsd_mm(region)) if region else smallest
        try:
            rgb = tags[index].read(reduction)
        except InputError as error:
            failures[index] = str(error)
            return
        if thumbnails:
            scans.add_thumbnail(index, rgb, view)
        if region:
            scans.add(index, rgb, region, view, reduction)

    failures: dict[int, str] = {}
    for _ in surveyor.progress(surveyor.each(scan, jobs), "Scanning", len(jobs)) if jobs else ():
        pass
    return dict(sorted(failures.items()))
