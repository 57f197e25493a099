"""Model-labelled drafts for saved frames, laid out as Pascal VOC, which CVAT imports and `train` reads."""

import colorsys
import io
import os
import queue
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from edge.camera.photos import read_photo
from edge.errors import InputError
from edge.flight.perception.capture.quota import Quota
from edge.vision.findings import NOT_SEEN, Box
from edge.vision.model import Model

FOLDER = "drafts"
NOTICE = "These labels are model-labelled drafts, made by {}. Correct them before training on them.\n"
UNLABELLED = ("unlabelled", (224, 224, 192))
GOLDEN = 0.381966  # of the colour wheel, from one class to the next


class Drafter:
    """A whole frame takes far longer to label than to save, so the most doubtful frames go first."""

    def __init__(self, model: Model, flight: Path, quota: Quota) -> None:
        self._model, self._folder, self._quota = model, flight / FOLDER, quota
        self._waiting: queue.PriorityQueue[tuple[float, Path, float]] = queue.PriorityQueue()
        self._colours = [
            bytes(round(255 * part) for part in colorsys.hsv_to_rgb(index * GOLDEN % 1, 1.0, float(index > 0)))
            for index in range(len(model.classes))
        ]

    def add(self, frame: Path, gsd_mm: float, doubt: float) -> None:
        if self._model.manifest.works_at(gsd_mm):
            self._waiting.put((-doubt, frame, gsd_mm))

    def work(self) -> None:
        while True:
            _, frame, gsd_mm = self._waiting.get()
            try:
                self.draft(frame, gsd_mm)
            except (InputError, OSError):  # the frame was moved away, or the disk failed, which the log reports
                continue

    def draft(self, frame: Path, gsd_mm: float) -> None:
        """Write the label, then the picture, then its line in the list, so that a power cut leaves a sound set."""
        rgb, folder = read_photo(frame), self._folder
        findings = self._model.scan(rgb, gsd_mm=gsd_mm, guess=True)
        if findings.mask is not None:
            task, path, data = "Segmentation", f"SegmentationClass/{frame.stem}.png", self._png(findings.mask)
        else:
            task, path, data = "Main", f"Annotations/{frame.stem}.xml", _xml(frame, rgb.shape, findings.boxes or [])
        listing = folder / "ImageSets" / task / "default.txt"
        if not listing.exists():
            self._quota.write(folder / "labelmap.txt", self._label_map(findings.mask is not None))
            self._quota.write(folder / "README.txt", NOTICE.format(self._model.manifest.name).encode())
            self._quota.write(listing, b"")
        if self._quota.write(folder / path, data) and self._link(frame, folder / "JPEGImages" / frame.name):
            with listing.open("a") as lines:
                lines.write(f"{frame.stem}\n")

    def _link(self, frame: Path, picture: Path) -> bool:
        picture.parent.mkdir(exist_ok=True)
        try:
            os.link(frame, picture)
        except OSError:  # FAT, as on most USB drives, has no links
            return self._quota.write(picture, frame.read_bytes())
        return True

    def _label_map(self, masks: bool) -> bytes:
        names = [_label(name) for name in self._model.classes]
        if masks:
            # CVAT exports whatever was left unpainted as "background", so the first class must go by that name.
            lines = [*zip(["background", *names[1:]], self._colours, strict=True), UNLABELLED]
        else:
            lines = [(name, b"") for name in names]
        return "".join(f"{name}:{','.join(map(str, colour))}::\n" for name, colour in lines).encode()

    def _png(self, mask: NDArray[np.uint8]) -> bytes:
        picture, stream = Image.fromarray(mask), io.BytesIO()
        picture.putpalette(b"".join(self._colours).ljust(3 * NOT_SEEN, b"\0") + bytes(UNLABELLED[1]))
        picture.save(stream, "PNG", compress_level=1)
        return stream.getvalue()


def _label(name: str) -> str:
    return re.sub(r"[:#\s]+", " ", name).strip()


def _xml(frame: Path, shape: tuple[int, ...], boxes: list[Box]) -> bytes:
    def add(parent: ElementTree.Element, tag: str, **children: object) -> ElementTree.Element:
        element = ElementTree.SubElement(parent, tag)
        for name, value in children.items():
            ElementTree.SubElement(element, name).text = str(value)
        return element

    root = ElementTree.Element("annotation")
    add(root, "filename").text = frame.name
    add(root, "size", width=shape[1], height=shape[0], depth=3)
    for box in boxes:
        corners = zip(("xmin", "ymin", "xmax", "ymax"), (round(edge, 1) for edge in box.xyxy), strict=True)
        add(add(root, "object", name=_label(box.class_name)), "bndbox", **dict(corners))
    return ElementTree.tostring(root, "utf-8")
