"""Photos, videos, orthomosaics and flights, each as photos that can be read a region at a time."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import simplejpeg

from edge.camera.photos import open_picture, photo_size, read_photo
from edge.errors import InputError
from edge.ground.projection import View
from edge.log.frames import frame_path
from edge.log.reader import FlightLog
from edge.log.records import HEADER_NAME
from edge.rig.file import rig_from
from edge.vision.evidence import Region
from edge.vision.model import Picture
from models.datasets.masks import is_mask
from spotwing.maps.survey.geotags import Given, tagged_height_m
from spotwing.maps.survey.lenses import lens_of
from spotwing.maps.survey.tags import read_tags
from spotwing.scanning.sources import find_inputs, is_video
from spotwing.teach.label_folder import INDEX, to_jpeg

FRAME_SPACING_S = 0.5
MOST_FRAMES = 48  # of one video; a longer one is thinned evenly
GEOTIFF_TAGS = (33550, 33922, 34264)
_DIGEST_BLOCKS, _DIGEST_BLOCK = 16, 2**14


class Photo(NamedTuple):
    name: str  # as a points file names it
    digest: str  # tells it from another day's photo of the same name
    size: tuple[int, int]
    gsd_mm: float | None  # as far as the file itself says
    read: Callable[[Region], Picture | None]  # None where an orthomosaic has no data
    height_m: float | None = None


def find_photos(paths: Sequence[Path], stack: ExitStack, skip: Callable[[InputError], None]) -> list[Photo]:
    """Return the photos behind these paths. Orthomosaics stay open for as long as `stack` does."""
    scales: dict[Path, float | None] = {}
    for path in paths:
        scales |= _flight_frames(path) if (path / HEADER_NAME).is_file() else dict.fromkeys(_files(path))
    shared, decode = Counter(file.name.casefold() for file in scales), lru_cache(1)(read_photo)
    photos: list[Photo] = []
    for file, gsd_mm in scales.items():
        name = file.name if shared[file.name.casefold()] == 1 else file.as_posix()
        try:
            if is_video(file):
                photos += _video_frames(file, name)
            elif _has_geotiff_tags(file):
                photos.append(_orthomosaic(file, name, stack))
            else:
                size, read = photo_size(file), partial(_cut, partial(decode, file))
                tagged_mm, height_m = _tagged_scale(file)
                photos.append(Photo(name, _digest(file), size, gsd_mm or tagged_mm, read, height_m))
        except InputError as error:
            if len(scales) == 1:
                raise
            skip(error)
    return photos


def _files(path: Path) -> list[Path]:
    """Leave out the masks of a data set, and the pictures that an earlier run keeps."""
    if not path.is_dir():
        return [path]
    kept = [index.parent for index in path.rglob(INDEX)]
    return [
        file
        for file in find_inputs([path])
        if not is_mask(file.relative_to(path)) and not any(map(file.is_relative_to, kept))
    ]


def _flight_frames(folder: Path) -> dict[Path, float | None]:
    log = FlightLog(folder)
    rig = rig_from(log.header.rig, str(folder))
    whole = Region(0, 0, rig.lens.width_px, rig.lens.height_px)
    frames: dict[Path, float | None] = {
        path: View(rig.lens, rig.mount, look.pose).gsd_mm(whole)
        for look in log.looks()
        if look.pose is not None and (path := frame_path(folder, look)).is_file()
    }
    if not frames:
        raise InputError(f"{folder}: this flight saved no frames. Set log.frames_mb in the rig file, and fly again.")
    return frames


def _video_frames(path: Path, name: str) -> Iterator[Photo]:
    from edge.camera.video import read_timed_video

    kept: list[tuple[float, tuple[int, int], bytes]] = []
    step, digest = 1, _digest(path)
    for number, (time_s, rgb) in enumerate(read_timed_video(path, FRAME_SPACING_S)):
        if number % step == 0:
            kept.append((time_s, (rgb.shape[1], rgb.shape[0]), to_jpeg(rgb)))
        if len(kept) > MOST_FRAMES:
            kept, step = kept[::2], 2 * step
    for time_s, size, jpeg in kept:
        read = partial(_cut, partial(simplejpeg.decode_jpeg, jpeg))
        yield Photo(f"{name}@{time_s:.2f}s", f"{digest}@{time_s:.2f}", size, None, read)


def _orthomosaic(path: Path, name: str, stack: ExitStack) -> Photo:
    """Points are in the file's pixels. Those that are read are square on the ground, as a file's in degrees are not."""
    import rasterio

    from models.datasets.survey.orthomosaic import open_orthomosaic

    mosaic = stack.enter_context(open_orthomosaic(path))
    with rasterio.open(path.absolute(), driver="GTiff") as file:
        size = file.width, file.height

    def read(region: Region) -> Picture | None:
        return mosaic.read(Region(*(edge * mosaic.size[at % 2] // size[at % 2] for at, edge in enumerate(region))))

    return Photo(name, _digest(path), size, mosaic.gsd_mm, read)


def _has_geotiff_tags(path: Path) -> bool:
    """A camera's own TIFF is read without the maps extra."""
    if path.suffix.lower() not in (".tif", ".tiff"):
        return False
    with suppress(InputError), open_picture(path) as picture:
        return any(tag in picture.getexif() for tag in GEOTIFF_TAGS)
    return True  # too large or odd to open as a photo, as an orthomosaic may be


def _tagged_scale(path: Path) -> tuple[float | None, float | None]:
    """Return the ground scale and the height, as far as the photo's tags give them. Most give neither."""
    gsd_mm = height_m = None
    with suppress(InputError):
        tags = read_tags(path)
        if (tagged_m := tagged_height_m(tags, Given()) or 0) >= 1:
            height_m = tagged_m
            gsd_mm = 1000 * height_m / lens_of(tags, None).focal_px
    return gsd_mm, height_m


def _cut(decode: Callable[[], Picture], region: Region) -> Picture:
    return decode()[region.top : region.bottom, region.left : region.right]


def _digest(path: Path) -> str:
    """Hash blocks from all over the file, since an orthomosaic may take minutes to read whole."""
    size = path.stat().st_size
    digest = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for block in range(_DIGEST_BLOCKS):
            file.seek(size * block // _DIGEST_BLOCKS)
            digest.update(file.read(_DIGEST_BLOCK))
    return digest.hexdigest()[:20]
