"""Which bands of a GeoTIFF hold red, green, blue and the mask, and which value is white."""

import itertools
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from rasterio.windows import Window

from edge.camera.bands import ALPHA, OTHER, RGB, false_colour, role_of
from edge.errors import InputError
from edge.problems import note

SAMPLES, SAMPLE_PX = 5, 64  # squares along each side of the file, and their side
WHITES = (255, 1023, 4095, 16383, 65535)  # cameras put 8 to 14 bits into 16
UNSAID = ("undefined", "gray", "grey")


class Bands(NamedTuple):
    rgb: list[int]  # counted from 1, as GDAL does
    alpha: int | None
    opaque_from: float  # in the alpha band
    white: float


def bands_of(path: Path, source: Any) -> Bands:
    """A band's name counts before its colour interpretation, which GDAL fills in unasked as RGB and alpha."""
    said = [kind.name if kind.name not in UNSAID else "" for kind in source.colorinterp]
    names = [
        name if role_of(name) else _wavelength(source.tags(band)) for band, name in enumerate(source.descriptions, 1)
    ]
    roles = [role_of(name or kind) or (OTHER if kind else None) for name, kind in zip(names, said, strict=True)]
    shown = [name or kind or "unnamed" for name, kind in zip(names, said, strict=True)]
    if np.dtype(source.dtypes[0].replace("complex_int16", "complex64")).kind not in "uif":
        raise InputError(f"{path}: has bands of {source.dtypes[0]}. Export it as 8-bit or 16-bit RGB.")
    plain = source.dtypes[0] == "uint8" and (source.count == 3 or all(names))
    sample = np.full((source.count, 1), 255) if plain and ALPHA not in roles else _sample(source)
    # A band that is flagged alpha, or has no role, is the mask only if it looks like one.
    masks = [at for at, role in enumerate(roles) if role == ALPHA and (names[at] or _is_mask(sample[at]))]
    masks += [3] * (roles[3:] == [None] and _is_mask(sample[3]))
    colours = [at for at in range(source.count) if at not in masks]
    if set(roles) >= set(RGB):
        by_name = sorted(colours, key=lambda at: not names[at])
        colours = [next(at for at in by_name if roles[at] == colour) for colour in RGB]
    elif not any(roles[at] for at in colours) and len(colours) != 3:
        raise InputError(
            f"{path}: has {source.count} bands of {source.dtypes[0]}, and nothing says which are red, green and blue. "
            "Export it as RGB, or name its bands."
        )
    elif len(colours) != 3 or any(roles[at] not in (None, colour) for at, colour in zip(colours, RGB, strict=True)):
        raise false_colour(path, shown)
    for at in (at for at, kind in enumerate(said) if kind == ALPHA and at not in masks + colours):
        note(f"{path}: band {at + 1} is flagged as alpha, but holds {names[at] or 'a picture'}, so it is not used.")
    opaque = sample[masks[0]].max() if masks else 0
    values = sample[colours][:, sample[masks[0]] > opaque / 2] if masks else sample[colours]
    white = _white(source, values[values != source.nodata])
    return Bands([at + 1 for at in colours], masks[0] + 1 if masks else None, float(opaque) / 2, white)


def _wavelength(tags: dict[str, str]) -> str:
    named = {key.lower(): value for key, value in tags.items()}
    text = named.get("bandname") or named.get("wavelength", "")
    return text if role_of(text) else ""


def _sample(source: Any) -> NDArray[Any]:
    """Return (bands, pixels) from all over the file. Only if those are blank is all of it read."""
    lefts, tops = ((np.arange(SAMPLES) + 0.5) / SAMPLES * max(side - SAMPLE_PX, 0) for side in source.shape[::-1])
    windows = (Window(int(left), int(top), SAMPLE_PX, SAMPLE_PX) for top, left in itertools.product(tops, lefts))
    sample = np.nan_to_num(np.hstack([source.read(window=window).reshape(source.count, -1) for window in windows]))
    if (sample == sample[:, :1]).all():
        sample = np.nan_to_num(source.read(out_shape=(source.count, 512, 512)).reshape(source.count, -1))
    return sample


def _is_mask(values: NDArray[Any]) -> bool:
    """A mask is nearly all clear or fully opaque, and opaque is the top of its range."""
    opaque = values.max()
    return bool(opaque in (0, 1, 100, 255, 32767, 65535) and np.isin(values, (0, opaque)).mean() > 0.8)


def _white(source: Any, values: NDArray[Any]) -> float:
    if source.dtypes[0] == "uint8":
        return 255
    bright = float(np.percentile(values, 99.5)) if values.size else 0.0
    if values.dtype.kind == "f" and bright <= 2:  # reflectance, which passes 1 in glints
        return 1
    return next((white for white in WHITES if bright <= white), bright)
