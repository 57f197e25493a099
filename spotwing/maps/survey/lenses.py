"""A photo's lens, from its maker's calibration or else the focal length in its EXIF."""

import functools
import math

import msgspec
from PIL.ExifTags import Base

from edge.errors import InputError
from edge.ground.optics import Lens
from spotwing.maps.survey.tags import Tags, number

MM_PER_UNIT = {2: 25.4, 3: 10.0, 4: 1.0, 5: 0.001}  # by FocalPlaneResolutionUnit
FULL_FRAME_MM = math.hypot(36, 24)
AGREED = 0.2  # between two statements of the focal length
LONGEST = 1.2  # focal length of a usual survey lens, over the picture's width
SMALL_SENSOR_CROP = 3.0  # sensors smaller than one inch are 4:3, and the others nearly all 3:2

_corner_error_px = functools.lru_cache(maxsize=8)(Lens.corner_error_px)


def lens_of(tags: Tags, focal_px: float | None) -> Lens:
    """`focal_px` is the user's, and stands in place of whatever the photo says."""
    width, height = tags.size
    # A resized photo keeps the tags of its first size.
    first_px = max(number(tags.exif.get(tag)) or 0 for tag in (Base.ExifImageWidth, Base.ExifImageHeight))
    first_px = 2 * (tags.xmp_number("drone-dji:CalibratedOpticalCenterX") or 0) or first_px
    scale = max(width, height) / first_px if first_px else 1.0
    equivalent_px, told = _equivalent_px(tags), focal_px is not None
    fields: dict[str, object] = {"width_px": width, "height_px": height}
    terms = [number(term) for term in tags.xmp.get("drone-dji:DewarpData", "").rpartition(";")[2].split(",")]
    if not told and len(terms) == 9 and None not in terms and terms[0]:
        fx, fy, cx, cy, *distortion = (term or 0.0 for term in terms)
        focal_px = scale * (fx + fy) / 2
        if not tags.xmp_number("drone-dji:DewarpFlag"):
            fields |= {"centre_px": (width / 2 + scale * cx, height / 2 + scale * cy), "distortion": distortion}
    focal_px = focal_px or _focal_px(tags, scale) or equivalent_px
    if not focal_px:
        raise InputError(f"{tags.path}: has no focal length. Give --focal-px.")
    # An editor that resizes a photo may rewrite or drop the tags that gave its first size.
    doubted = (
        abs(focal_px / equivalent_px - 1) > AGREED
        if equivalent_px
        else not first_px and focal_px > LONGEST * max(tags.size)
    )
    if doubted and not told:
        raise InputError(
            f"{tags.path}: its focal length does not fit its size, so it may have been resized. Give --focal-px."
        )
    try:
        lens = msgspec.convert(fields | {"focal_px": focal_px}, Lens)
    except msgspec.ValidationError as error:
        raise InputError(f"{tags.path}: has an unusable size or lens: {error}.") from error
    if not _corner_error_px(lens) < width / 500:
        raise InputError(f"{tags.path}: its lens terms do not fit a picture of this size. Give --focal-px.")
    return lens


def _focal_px(tags: Tags, scale: float) -> float | None:
    if calibrated_px := tags.xmp_number("drone-dji:CalibratedFocalLength", "drone-skydio:CalibratedFocalLength/X"):
        return scale * calibrated_px
    focal_mm, per_unit = (number(tags.exif.get(tag)) for tag in (Base.FocalLength, Base.FocalPlaneXResolution))
    unit_mm = MM_PER_UNIT.get(tags.exif.get(Base.FocalPlaneResolutionUnit, 2))
    return scale * focal_mm * per_unit / unit_mm if focal_mm and per_unit and unit_mm else None


def _equivalent_px(tags: Tags) -> float | None:
    focal_mm, equivalent_mm = (number(tags.exif.get(tag)) for tag in (Base.FocalLength, Base.FocalLengthIn35mmFilm))
    if not equivalent_mm:
        return None
    # The equivalent refers to the diagonal of the whole sensor, of which a 16:9 picture is a band.
    aspect = min(tags.size) / max(tags.size)
    if aspect < 0.6:
        aspect = 3 / 4 if focal_mm and equivalent_mm / focal_mm > SMALL_SENSOR_CROP else 2 / 3
    return equivalent_mm / FULL_FRAME_MM * max(tags.size) * math.hypot(1, aspect)
