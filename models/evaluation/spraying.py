"""Weed hit against area sprayed, for a boom with perfect aim that passes down each picture.

Each weed class has its own product. `sim` adds what this leaves out: motion, delays and errors of pose.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge.bundle.manifest import Manifest
from edge.spray.targets import DEFAULT_THRESHOLD, score_level, threshold_of
from edge.vision.evidence import Evidence, Region
from edge.vision.model import Model, Picture
from models.evaluation.report import Curves, Report

SECTION_MM = 500
STEP_MM = 40  # along track
REACH_STEPS = 2  # a valve opens this much before a finding, and closes this much after it
REACH_ACROSS_MM = 10
LEVELS = 256
# What a threshold aims at. With few weeds to judge by, the last of them could cost the whole field.
WANTED_HIT = 0.94  # a flight adds one to three points, since it looks at some ground twice and sprays with margins
AREA_COST = 0.5  # the share of weeds that wetting all the ground must gain; a flight wets up to twice this estimate
MOST_EXTRA_AREA = 0.2  # over what a perfect model sprays
MOST_PRODUCT = 1.3  # times the area sprayed
LOWEST_THRESHOLD = 0.02


class Patches(NamedTuple):
    """The ground, in patches of one section by one step."""

    scores: NDArray[np.uint8]  # (patches, weed classes): the highest that would open this patch's valve
    weed_px: NDArray[np.int64]  # (patches, weed classes)
    area_px: NDArray[np.int64]  # (patches,)
    needed: NDArray[np.bool_]  # (patches,): sprayed by a perfect model

    @classmethod
    def joined(cls, parts: Iterable["Patches"]) -> "Patches":
        return cls(*(np.concatenate(column) for column in zip(*parts, strict=True)))

    def shares(self, levels: NDArray[np.integer]) -> dict[str, float]:
        """Return what is sprayed when each class opens its valve from this score on."""
        wet, ground = self.scores >= levels, self.area_px.sum()
        weeds = self.weed_px.sum()
        return {
            "weed_hit": float(self.weed_px[wet].sum() / weeds) if weeds else float("nan"),
            "area_sprayed": float(self.area_px[wet.any(axis=1)].sum() / ground),
            "product_used": float((self.area_px @ wet).sum() / ground),
        }

    def curves(self) -> tuple[NDArray[np.float64], ...]:
        """Return hit, area and product for each score from 0 to 255 as the threshold of every class."""

        def at_least(scores: NDArray[np.uint8], weights: NDArray[np.int64]) -> NDArray[np.float64]:
            return np.bincount(scores.ravel(), weights.ravel(), LEVELS)[::-1].cumsum()[::-1]

        ground = self.area_px.sum()
        return (
            at_least(self.scores, self.weed_px) / max(self.weed_px.sum(), 1),
            at_least(self.scores.max(axis=1), self.area_px) / ground,
            at_least(self.scores, self.area_px.repeat(self.scores.shape[1])) / ground,
        )


def choose_thresholds(manifest: Manifest, patches: Patches) -> dict[str, float]:
    """Return the threshold whose weeds are best worth their spray, within the limits on waste.

    All weed classes share it, since a validation split seldom has enough of the rarer ones.
    """
    hit, area, product = patches.curves()
    most_area = patches.area_px[patches.needed].sum() / patches.area_px.sum() + MOST_EXTRA_AREA
    levels = [score_level(DEFAULT_THRESHOLD)]
    for lower in range(levels[0] - 1, score_level(LOWEST_THRESHOLD) - 1, -1):
        if area[lower] > most_area or product[lower] > max(MOST_PRODUCT * area[lower], product[lower + 1]):
            break
        levels.append(lower)
    worth = np.minimum(hit, WANTED_HIT) - AREA_COST * area
    best = levels[worth[levels].argmax()]
    return dict.fromkeys(manifest.weeds, round(best / (LEVELS - 1), 3))


def spray_report(manifest: Manifest, patches: Patches) -> Report:
    """Return the shares at the bundle's own thresholds, and the curve over all of them."""
    levels = np.array([score_level(threshold_of(name, manifest.thresholds)) for name in manifest.weeds])
    metrics = patches.shares(levels)
    if not patches.weed_px.any():
        return Report({name: share for name, share in metrics.items() if name != "weed_hit"})
    hit, area, _ = patches.curves()
    for wanted in (0.90, 0.95):
        metrics[f"area_for_{100 * wanted:.0f}_hit"] = float(area[hit >= wanted].min())
    curves = Curves("share of area sprayed", "share of weeds hit", {manifest.name: (area, hit)})
    curves.lines["at its thresholds"] = ([metrics["area_sprayed"]], [metrics["weed_hit"]])
    return Report(metrics, plots={"hit-against-area": curves})


def patches_of(model: Model, rgb: Picture, truth: NDArray[np.uint8], gsd_mm: float) -> Patches:
    """`truth` is the picture's mask, in the model's class indexes."""
    weeds = [model.classes.index(name) for name in model.manifest.weeds]
    height, width = truth.shape
    rows, columns = _edges(height, STEP_MM / gsd_mm), _edges(width, SECTION_MM / gsd_mm)
    scores = np.zeros((len(rows) - 1, len(columns) - 1, len(weeds)), np.uint8)
    for evidence in model.look(rgb, [Region(0, 0, width, height)], gsd_mm):
        _gather(evidence, weeds, rows, columns, REACH_ACROSS_MM / gsd_mm, scores)
    weed_px = np.stack([_totals(truth == weed, rows, columns) for weed in weeds], axis=2)
    area_px, needed = np.outer(np.diff(rows), np.diff(columns)), _widened(weed_px.sum(axis=2) > 0)
    by_class = (-1, len(weeds))
    return Patches(_widened(scores).reshape(by_class), weed_px.reshape(by_class), area_px.ravel(), needed.ravel())


def _edges(length_px: int, step_px: float) -> NDArray[np.int64]:
    """Cut a length into even parts of about this size."""
    return np.linspace(0, length_px, min(length_px, max(1, round(length_px / step_px))) + 1).round().astype(np.int64)


def _totals(pixels: NDArray[np.bool_], rows: NDArray[np.int64], columns: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.add.reduceat(np.add.reduceat(pixels, columns[:-1], axis=1, dtype=np.int64), rows[:-1], axis=0)


def _gather(
    evidence: Evidence,
    weeds: list[int],
    rows: NDArray[np.int64],
    columns: NDArray[np.int64],
    reach_px: float,
    scores: NDArray[np.uint8],
) -> None:
    """Raise each patch's scores to the highest in the cells of evidence that touch it."""
    left, top, right, bottom = evidence.region
    found = evidence.scores[..., weeds] * evidence.seen[..., None]
    for section, across in _touching(columns, left, right, found.shape[1], reach_px):
        line = found[:, across].max(axis=1)
        for step, along in _touching(rows, top, bottom, found.shape[0], 0):
            np.maximum(scores[step, section], line[along].max(axis=0), out=scores[step, section])


def _touching(edges: NDArray[np.int64], start: int, stop: int, cells: int, reach_px: float) -> list[tuple[int, slice]]:
    """Return each part between `edges` with the cells that it touches, of those that span start..stop."""
    per_px = cells / (stop - start)
    firsts = np.floor((edges[:-1] - reach_px - start) * per_px).clip(0, cells).astype(int)
    lasts = np.ceil((edges[1:] + reach_px - start) * per_px).clip(0, cells).astype(int)
    return [(int(part), slice(firsts[part], lasts[part])) for part in np.flatnonzero(lasts > firsts)]


def _widened(patches: NDArray[Any]) -> NDArray[Any]:
    padded = np.pad(patches, [(REACH_STEPS, REACH_STEPS)] + [(0, 0)] * (patches.ndim - 1))
    return np.max([padded[shift : shift + len(patches)] for shift in range(2 * REACH_STEPS + 1)], axis=0)
