"""Masks and overlays as files."""

import math
import re
from collections.abc import Collection
from pathlib import Path

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont, PngImagePlugin

from edge.bundle.manifest import Manifest
from edge.camera.photos import open_picture
from edge.class_names import name_key
from edge.errors import InputError
from edge.files import replacing
from edge.vision.findings import NOT_SEEN, Findings
from edge.vision.model import Picture
from spotwing.scanning.sources import OUTPUT_FOLDERS

LONGEST_PX = 2000
GREEN = "#20c040"
COLOURS = ("#ff30c8", "#0078ff", "#ffaa00", "#00dcdc", "#ff3030", "#f5f500", "#9060ff")
MOST_LABELS = 100
MARK = "Spotwing scan"


class OverlayWriter:
    def __init__(self, out: Path, manifest: Manifest, stems: Collection[str]) -> None:
        self._out, self._classes = out, manifest.classes
        # A mask's first class is its background, and is left as it is. Green is kept for what is wanted.
        wanted = [name for name in self._classes if name == manifest.crop or name_key(name) == "leaf"]
        others = [name for name in self._classes[manifest.task == "mask" :] if name not in wanted]
        self._colours = [
            COLOURS[others.index(name) % len(COLOURS)] if name in others else GREEN for name in self._classes
        ]
        _refuse_to_replace_labels(out, {stem.casefold() for stem in stems})

    def __call__(self, stem: str, rgb: Picture, reduction: int, findings: Findings) -> None:
        if findings.mask is not None:
            note = PngImagePlugin.PngInfo()
            note.add_text("comment", MARK)
            with replacing(self._out / "masks" / f"{stem}.png") as scratch:
                Image.fromarray(findings.mask).save(scratch, compress_level=1, pnginfo=note)
        with replacing(self._out / "overlays" / f"{stem}.jpg") as scratch:
            self._overlay(rgb, reduction, findings).save(scratch, quality=88, comment=MARK)

    def _overlay(self, rgb: Picture, reduction: int, findings: Findings) -> Image.Image:
        skip = math.ceil(max(rgb.shape) / LONGEST_PX)
        picture = Image.merge("RGB", [Image.fromarray(rgb[::skip, ::skip, band].copy()) for band in range(3)])
        step = skip * reduction  # in the findings' pixels
        if findings.mask is not None:
            palette = np.zeros((256, 4), np.uint8)
            palette[1 : len(self._classes)] = [(*ImageColor.getrgb(colour), 120) for colour in self._colours[1:]]
            palette[NOT_SEEN] = (128, 128, 128, 190)
            classes = Image.fromarray(findings.mask[::step, ::step].copy())
            classes.putpalette(palette.tobytes(), "RGBA")
            tint = classes.convert("RGBA")
            picture.paste(tint, mask=tint)
        pen, size = ImageDraw.Draw(picture), max(12, max(picture.size) // 70)
        font, boxes = ImageFont.load_default(size), findings.boxes or []
        for box in boxes:
            corners, colour = [edge / step for edge in box.xyxy], self._colours[self._classes.index(box.class_name)]
            pen.rectangle(corners, outline=colour, width=max(2, size // 8))
            if len(boxes) <= MOST_LABELS:
                place = (corners[0], max(corners[1] - size - 2, 0))
                pen.text(place, f"{box.class_name} {box.score:.2f}", colour, font, stroke_width=1, stroke_fill="black")
        if findings.class_name is not None:
            pen.text((4, 2), findings.class_name, "white", font, stroke_width=2, stroke_fill="black")
        return picture


def _refuse_to_replace_labels(out: Path, stems: Collection[str]) -> None:
    """A data set has a folder named masks too. Only what an earlier scan wrote may be replaced."""
    for path in (path for folder in OUTPUT_FOLDERS for path in (out / folder).glob("*.*")):
        stem = path.stem.casefold()
        if stem in stems or re.sub(r"-\d{6}$", "", stem) in stems:
            with open_picture(path) as picture:
                if picture.info.get("comment") not in (MARK, MARK.encode()):
                    raise InputError(f"{path}: would be replaced, and no scan wrote it. Choose another --out.")
