"""Masks from another model's findings, for `--from`. The plant model gives the outlines that boxes lack."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage.draw import ellipse

from edge.class_names import GROUND_NAMES, name_key
from edge.errors import InputError
from edge.vision.findings import NOT_SEEN, Box
from edge.vision.model import Model, Picture
from models.datasets.formats.legend import UNLABELLED
from spotwing.teach import points
from spotwing.teach.label_folder import Mask
from spotwing.teach.labeller.classifier import CROP, FIRST_WEED, SOIL
from spotwing.teach.labeller.segments import SURE, TOUCHING

MOSTLY = 0.7  # of a plant in one class's boxes, for all of it to be that class
EMPTY = 0.03  # of a box under plants, below which the plant model has missed what is in it


class Teacher:
    def __init__(self, model: Model, crop: str) -> None:
        manifest, source = model.manifest, model.source
        if manifest.task not in ("mask", "boxes") or not manifest.weeds:
            raise InputError(f"--from {source}: finds no weeds. If you imported it, name its weeds with --weed.")
        if manifest.crop is None and "plant" in map(name_key, manifest.weeds):
            raise InputError(f"--from {source}: calls every plant a weed, {crop} too. Leave out --from.")
        if manifest.crop and name_key(manifest.crop) not in (name_key(crop), "crop"):
            raise InputError(f"--from {source}: its crop is {manifest.crop}, not {crop}. Give that, or another model.")
        self._model = model
        classes = [points.SOIL, crop]
        self._labels = dict.fromkeys(model.classes, UNLABELLED)  # such as a flag or a stone
        for at, name in enumerate(model.classes):
            if name in manifest.weeds and name_key(name) != name_key(crop):
                merged = len(manifest.weeds) > points.MOST_WEEDS
                weed = points.class_named(points.WEED if merged else name, classes, f"--from {source}")
                self._labels[name] = classes.index(weed)
            elif name == manifest.crop or name_key(name) == name_key(crop):
                self._labels[name] = CROP
            elif name_key(name) in GROUND_NAMES or (at == 0 and manifest.task == "mask"):
                self._labels[name] = SOIL
        self.classes = tuple(classes)
        # A model of weeds alone leaves the crop unmarked. To one that knows the crop, the unmarked could be either.
        self._unmarked = UNLABELLED if CROP in self._labels.values() else CROP

    def mask(self, rgb: Picture, plant_scores: NDArray[np.uint8], gsd_mm: float | None) -> Mask:
        findings = self._model.scan(rgb, gsd_mm=gsd_mm)
        plants, count = ndimage.label(plant_scores >= SURE, TOUCHING)
        if findings.mask is None:
            marked, mask = self._from_boxes(findings.boxes or [], plants > 0)
            if self._unmarked == CROP and (findings.not_seen or 0) > 0.5:
                return np.full_like(mask, UNLABELLED)
        else:
            table = np.full(NOT_SEEN + 1, UNLABELLED, np.uint8)
            table[: len(self._labels)] = list(self._labels.values())
            marked = mask = table[findings.mask]
        kinds = len(self.classes) + 1  # the last is for UNLABELLED
        votes = np.bincount((plants * kinds + np.minimum(marked, kinds - 1)).ravel(), minlength=(count + 1) * kinds)
        votes = votes.reshape(-1, kinds)
        clear = votes.max(axis=1) >= MOSTLY * votes.sum(axis=1)
        winners = np.array([self._unmarked, *range(CROP, kinds - 1), UNLABELLED], np.uint8)[votes.argmax(axis=1)]
        if findings.mask is None:
            rest = np.where(clear, winners, self._unmarked).astype(np.uint8)[plants]
            # A weed's box takes in the crop leaves around it, unless the weed stands apart.
            whole = (clear & (winners >= FIRST_WEED) & (winners != UNLABELLED))[plants]
            return np.where(plants > 0, np.where((marked == SOIL) | whole, rest, marked), mask)
        passed_over = clear & (votes.argmax(axis=1) == SOIL)
        passed_over[0] = False
        return np.where(passed_over[plants] & (mask == SOIL), np.uint8(self._unmarked), mask)

    def _from_boxes(self, boxes: list[Box], grown: NDArray[np.bool_]) -> tuple[Mask, Mask]:
        """Return the boxes filled in, the smaller on top, and ovals in those that hold no plant."""
        filled, ovals = np.zeros((2, *grown.shape), np.uint8)
        for box in sorted(boxes, key=lambda box: (box.xyxy[0] - box.xyxy[2]) * (box.xyxy[3] - box.xyxy[1])):
            left, top, right, bottom = (max(round(edge), 0) for edge in box.xyxy)
            inside, label = (slice(top, bottom), slice(left, right)), self._labels[box.class_name]
            filled[inside] = label
            if grown[inside].size and grown[inside].mean() < EMPTY:
                centre, radii = ((top + bottom) / 2, (left + right) / 2), ((bottom - top) / 2, (right - left) / 2)
                ovals[ellipse(*centre, *radii, shape=grown.shape)] = label
        return filled, ovals
