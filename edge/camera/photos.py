"""Photo files, as upright 8-bit RGB."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import simplejpeg
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from edge.errors import InputError
from edge.files import find_files

SUFFIXES = frozenset({".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".webp"})
FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")  # Pillow would hand some others, such as EPS, to outside programs
MOST_MEGAPIXELS = 160
DEEP_MODES = ("I;16", "I;16L", "I;16B", "I", "F")
BAND_ROWS = 256

# The limit above replaces Pillow's lower warning, and odd maker notes in EXIF are no concern of the user's.
warnings.filterwarnings("ignore", module=r"PIL\.(Image|TiffImagePlugin|JpegImagePlugin)$")


def is_photo(path: Path) -> bool:
    """Hidden files are left out: macOS puts a `._name.jpg` beside every photo on a memory card."""
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".")


def find_photos(folder: Path, recursive: bool = True) -> list[Path]:
    """Return the photos in a folder, in the order they were numbered."""
    return [path for path in find_files(folder, recursive) if is_photo(path)]


@contextmanager
def open_picture(path: Path) -> Iterator[Image.Image]:
    """Open a picture's header. Damage met inside the block also becomes a message that names the file."""
    try:
        with Image.open(path, formats=FORMATS) as picture:
            if picture.width * picture.height > MOST_MEGAPIXELS * 1e6:
                raise Image.DecompressionBombError
            yield picture
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(f"{path}: over the limit of {MOST_MEGAPIXELS} megapixels. Cut it into parts.") from error
    except UnidentifiedImageError as error:
        cause = "not a JPEG, PNG, TIFF, BMP or WebP picture" if path.stat().st_size else "the file is empty"
        raise InputError(f"{path}: {cause}. Copy or export it again.") from error
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"{path}: {error.strerror}.") from error
        raise InputError(f"{path}: the picture is damaged ({error}). Copy it again.") from error


def photo_size(path: Path) -> tuple[int, int]:
    """Return the upright width and height from the header alone."""
    with open_picture(path) as picture:
        # Pillow reports a TIFF's size upright already.
        turned = picture.format != "TIFF" and _orientation(picture) >= 5
        return (picture.height, picture.width) if turned else picture.size


def read_photo(path: Path) -> NDArray[np.uint8]:
    """Return (height, width, 3) RGB, turned as its EXIF says. Transparent parts are black, and so not seen."""
    with open_picture(path) as picture:
        if picture.format in ("JPEG", "MPO") and picture.mode in ("RGB", "L") and _orientation(picture) == 1:
            # Cameras write harmless oddities that the strict decoder refuses; Pillow then tells those from damage.
            with suppress(ValueError):
                return simplejpeg.decode_jpeg(path.read_bytes(), strict=True)
        ImageOps.exif_transpose(picture, in_place=True)
        return _rgb(picture)


def _orientation(picture: Image.Image) -> int:
    if picture.format == "PNG" and "exif" not in picture.info:  # Pillow would decode the whole file to look further
        return 1
    orientation = picture.getexif().get(ExifTags.Base.Orientation)
    return int(orientation) if orientation is not None and orientation in range(1, 9) else 1


def _rgb(picture: Image.Image) -> NDArray[np.uint8]:
    if picture.mode in DEEP_MODES:  # Pillow's own conversion clips these at 255
        values = np.nan_to_num(np.asarray(picture))
        white = 65535 if picture.mode != "F" or values.max() > 255 else 255 if values.max() > 1 else 1
        picture = Image.fromarray((values.clip(0, white) * np.float32(255 / white) + 0.5).astype(np.uint8))
    if picture.has_transparency_data:
        black = Image.new("RGB", picture.size)
        picture = picture.convert("RGBA")
        black.paste(picture, mask=picture)
        picture = black
    rgb = np.empty((picture.height, picture.width, 3), np.uint8)
    for top in range(0, picture.height, BAND_ROWS):  # in bands, since Pillow copies twice on the way to NumPy
        band = picture.crop((0, top, picture.width, min(top + BAND_ROWS, picture.height)))
        rgb[top : top + BAND_ROWS] = np.asarray(band.convert("RGB"))
    return rgb
