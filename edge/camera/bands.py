"""What the names of a picture's bands mean. A weed model would take false colour for plants, or for none."""

import re
from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from edge.errors import InputError

RGB = ("red", "green", "blue")
ALPHA, OTHER = "alpha", "other"
XMP_TAG, GDAL_TAG = 700, 42112  # of a TIFF

_ROLES = {  # the first that fits counts
    OTHER: r"red ?edge|infra|thermal|coastal|panchro|yellow|cyan|magenta|violet|^(re|pan|n)$|\b(n|sw|mw|lw|t)?ir\b"
    r"|\b(g?ndvi|ndre|savi|evi|d[set]m|uv)\b",
    ALPHA: r"alpha|mask|transparen|^a$",
    "red": r"\bred\b|^r$|\brot\b|\brouge\b",
    "green": r"\bgreen\b|^g$|\bgrün\b|\bvert\b",
    "blue": r"\bblue?\b|^b$|\bblau\b|\bbleu\b",
}
_NANOMETRES = {"blue": range(430, 500), "green": range(500, 590), "red": range(600, 695)}
_XMP_NAMES = re.compile(r":BandName(?:=[\"']([^\"']{0,500})|>(.{0,2000}?)</[\w-]+:BandName)", re.DOTALL)
_GDAL_ITEM = re.compile(r'<Item [^>]{0,80}sample="(\d{1,3})"[^>]{0,80}role="description"[^>]{0,80}>([^<]{0,200})<')


def role_of(name: str | None) -> str | None:
    """Return red, green, blue, ALPHA or OTHER; or None for a name that does not say, such as `Band 2`."""
    text = (name or "").casefold()
    words = " ".join(re.findall(r"[^\W\d_]+", text))
    if sum(colour in words for colour in RGB) > 1:
        return None
    if role := next((role for role, pattern in _ROLES.items() if re.search(pattern, words)), None):
        return role
    if wavelength := re.search(r"(?<![\d.])(\d{3,4})(\.\d+)? ?(nm|nano)", re.sub(r"^[\d.]+$", r"\g<0>nm", text)):
        return next((role for role, span in _NANOMETRES.items() if int(wavelength[1]) in span), OTHER)
    return None


def false_colour(path: Path, names: Sequence[str]) -> InputError:
    return InputError(
        f"{path}: its bands are {', '.join(name[:30] for name in names[:12])}, not red, green and blue. "
        "Give a picture in true colour."
    )


def xmp_packets(picture: Image.Image) -> list[bytes]:
    segments = (data for _, data in getattr(picture, "applist", ()))
    found = [picture.info.get("xmp"), getattr(picture, "tag_v2", {}).get(XMP_TAG), *segments]
    return [packet for packet in found if isinstance(packet, bytes) and b"<rdf:RDF" in packet]


def band_names(picture: Image.Image) -> list[str]:
    """Return the names that GDAL or a multispectral camera gave the bands, if any. One with no name is ""."""
    named = {int(at): name for at, name in _GDAL_ITEM.findall(str(getattr(picture, "tag_v2", {}).get(GDAL_TAG, "")))}
    if named:
        return [named.get(at, "") for at in range(max(max(named) + 1, len(picture.getbands())))]
    for packet in xmp_packets(picture):
        if found := _XMP_NAMES.search(packet.decode(errors="replace")):
            return [name.strip() for name in re.split(r"<[^>]*>|,", found[1] or found[2] or "") if name.strip()]
    # MAPIR names its filter only in the model, as in Survey3W_RGN.
    model = str(Image.Image.getexif(picture).get(0x0110, ""))
    if filtered := re.match(r"Survey\d\w?_(RGN|NGB|OCN|NIR|RE)\b", model):
        letters = {"R": "Red", "G": "Green", "B": "Blue", "N": "NIR", "O": "Orange", "C": "Cyan"}
        return [filtered[1]] if filtered[1] in ("NIR", "RE") else [letters[letter] for letter in filtered[1]]
    return []


def colour_order(path: Path, picture: Image.Image) -> tuple[list[int], bool]:
    """Return which bands are red, green and blue, and whether a fourth may be alpha. False colour is refused."""
    names = band_names(picture)
    roles = [role_of(name) for name in names]
    if OTHER in roles[:3] or (len(roles) == 1 and roles[0] in RGB):
        raise false_colour(path, names)
    # A JPEG's planes are red, green and blue by definition, in whatever order a tag lists them.
    stacked = picture.format == "TIFF" and set(roles[:3]) == set(RGB)
    return [roles.index(colour) for colour in RGB] if stacked else [0, 1, 2], OTHER not in roles[3:4]
