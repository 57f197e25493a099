"""Photo files, as upright 8-bit RGB."""

import itertools
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import simplejpeg
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, JpegImagePlugin, UnidentifiedImageError

from edge.camera.bands import colour_order
from edge.errors import InputError
from edge.files import MB, find_files

SUFFIXES = frozenset({".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".webp"})
FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")  # Pillow would hand some others, such as EPS, to outside programs
MOST_MEGAPIXELS = 160
DEEP_MODES = ("I;16", "I;16L", "I;16B", "I", "F")
BAND_ROWS = 128
# Oddities that cameras write, and that lose no pixels. Many stray bytes mean that decoding went astray.
HARMLESS = re.compile(r": \d{1,3} extraneous bytes|Invalid SOS parameters|unknown JFIF|Unknown Adobe|bad ICC")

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
        width, height = picture.size
        if picture.format == "TIFF":  # only newer versions of Pillow report its size upright
            width, height = (picture.getexif()[tag] for tag in (ExifTags.Base.ImageWidth, ExifTags.Base.ImageLength))
        return (height, width) if _orientation(picture) >= 5 else (width, height)


def read_photo(path: Path, reduction: int = 1) -> NDArray[np.uint8]:
    """Return (height, width, 3) RGB, turned as its EXIF says. Transparent parts are black, and so not seen.

    A `reduction` of 2, 4 or 8 divides each side, rounding up. A JPEG is then never decoded at full size.
    """
    with open_picture(path) as picture:
        order, has_alpha = colour_order(path, picture)
        if _is_usual_jpeg(picture):
            size = (-(-picture.width // reduction), -(-picture.height // reduction))
            if (rgb := _decode_jpeg(path.read_bytes(), size)) is not None:
                return _upright(rgb, _orientation(picture))
        ImageOps.exif_transpose(picture, in_place=True)
        rgb = _rgb(picture if has_alpha else picture.convert("RGB"), reduction)
        return rgb if order == sorted(order) else np.ascontiguousarray(rgb[..., order])


def reading_mb(path: Path, reduction: int = 1) -> float:
    """Return the most memory that `read_photo` takes, its result included, from the header alone."""
    with open_picture(path) as picture:
        pixels = picture.width * picture.height
        result = 3 * pixels / reduction**2
        if _is_usual_jpeg(picture):
            # A progressive file is decoded to two-byte coefficients first.
            extra = 6 * pixels if picture.info.get("progressive") else 0
            turning = result if _orientation(picture) > 1 else 0
            return (result + max(extra + path.stat().st_size, turning)) / MB
        # Pillow holds four bytes a pixel, and again to turn a picture or for a TIFF's strip. WebP takes three more.
        copies = 1 + (_orientation(picture) > 1) + 3 * (picture.format == "WEBP") + (picture.format == "TIFF")
        return (result + 4 * pixels * copies + 24 * BAND_ROWS * max(picture.size)) / MB


def _is_usual_jpeg(picture: Image.Image) -> bool:
    """The fast decoder takes grey and colour, where only the brightness has more samples than the other planes."""
    if not isinstance(picture, JpegImagePlugin.JpegImageFile) or picture.mode not in ("RGB", "L"):
        return False
    first, *rest = (layer[1:3] for layer in picture.layer)
    return first in ((1, 1), (2, 1), (1, 2), (2, 2)) and set(rest) <= {(1, 1)} and min(picture.size) >= 16


def _decode_jpeg(content: bytes, size: tuple[int, int]) -> NDArray[np.uint8] | None:
    """Return None for a header that only Pillow reads. Pillow would fill garbled data in without a word."""
    try:
        return simplejpeg.decode_jpeg(content, min_width=size[0], min_height=size[1])
    except ValueError as error:
        if not HARMLESS.search(str(error)):
            raise
    if b"\xff\xd9" not in content[content.rfind(b"\xff\xda") :]:  # the decoder tells only its first complaint
        raise ValueError("it is cut short")
    try:
        return simplejpeg.decode_jpeg(content, min_width=size[0], min_height=size[1], strict=False)
    except ValueError:
        return None


def _upright(rgb: NDArray[np.uint8], orientation: int) -> NDArray[np.uint8]:
    if orientation == 1:
        return rgb
    stored = rgb.transpose(1, 0, 2) if orientation >= 5 else rgb
    view = stored[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]
    upright = np.empty(view.shape, np.uint8)
    # In blocks that stay in the cache, and by plane, since NumPy is slow to copy three bytes at a time.
    for top, left in itertools.product(*(range(0, side, 2 * BAND_ROWS) for side in view.shape[:2])):
        for plane in range(3):
            block = (slice(top, top + 2 * BAND_ROWS), slice(left, left + 2 * BAND_ROWS), plane)
            upright[block] = view[block]
    return upright


def _orientation(picture: Image.Image) -> int:
    # A PNG's own method would decode the whole file, in case its EXIF comes last.
    orientation = Image.Image.getexif(picture).get(ExifTags.Base.Orientation)
    return int(orientation) if orientation is not None and orientation in range(1, 9) else 1


def _rgb(picture: Image.Image, reduction: int) -> NDArray[np.uint8]:
    """Convert in bands, since Pillow copies a picture twice on the way to NumPy."""
    white = 65535
    if picture.mode == "F":
        brightest = float(np.max(picture.getextrema()))
        white = 1 if brightest <= 1 else 255 if brightest <= 255 else white
    rgb = np.empty((-(-picture.height // reduction), -(-picture.width // reduction), 3), np.uint8)
    for top in range(0, picture.height, BAND_ROWS):
        band = picture.crop((0, top, picture.width, min(top + BAND_ROWS, picture.height)))
        if band.mode in DEEP_MODES:  # Pillow's own conversion clips these at 255
            values = np.nan_to_num(np.asarray(band, np.float32)).clip(0, white)
            band = Image.fromarray((values * np.float32(255 / white) + 0.5).astype(np.uint8))
        elif band.has_transparency_data:
            clear, band = band.convert("RGBA"), Image.new("RGB", band.size)
            band.paste(clear, mask=clear)
        rgb[top // reduction : (top + BAND_ROWS) // reduction] = np.asarray(band.convert("RGB").reduce(reduction))
    return rgb
