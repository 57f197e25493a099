"""Weed hit against area sprayed, as the reference rig's boom would pass down each picture.

Each weed class has its own product. The margins are those that `sim` flies with, but a flight sees ground more than
once, and so wets more of it.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from edge.bundle.manifest import Manifest
from edge.spray.targets import DEFAULT_THRESHOLD, score_level, threshold_of
from edge.vision.evidence import Evidence, Region
from edge.vision.model import Model, Picture

SECTION_MM = 500
STEP_MM = 25  # along track
# A finding marks whole cells of the map, 50 mm wide and at any angle, and the rig adds 50 mm along and 10 mm across.
REACH_STEPS, REACH_ACROSS_MM = 4, 45
GAP_STEPS = 4  # twice this is the shortest rest of a valve at 5 m/s, and a shorter gap is sprayed through
LEVELS = 256
# A threshold aims at 95% of the weeds' area and 90% of the plants. Photos that it was not chosen on do a little worse.
WANTED_HIT, WANTED_PLANTS = 0.965, 0.92
PLANTS_WORTH, AREA_COST = 0.25, 0.25  # against the same share of the weeds' area
MOST_EXTRA_AREA = 0.3  # over what a perfect model sprays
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
        }

    @property
    def least_area(self) -> float:
        """The share of the ground that a perfect model sprays."""
        return float(self.area_px[self.needed].sum() / self.area_px.sum())

    def curves(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return hit and area for each score from 0 to 255 as the threshold of every class."""
        hit = _at_least(self.scores, self.weed_px.ravel()) / max(self.weed_px.sum(), 1)
        return hit, _at_least(self.scores.max(axis=1), self.area_px) / self.area_px.sum()


class BoomPass(NamedTuple):
    """One picture under the boom."""

    rows: NDArray[np.int64]  # the edges of its steps, in pixels
    columns: NDArray[np.int64]  # and of its sections
    scores: NDArray[np.uint8]  # (steps, sections, weed classes): the highest that would open the valve there
    weeds: list[int]

    def patches(self, truth: NDArray[np.uint8]) -> Patches:
        """`truth` is the picture's mask, in the model's class indexes."""
        rows, columns, by_class = self.rows, self.columns, (-1, len(self.weeds))
        weed_px = np.stack([_totals(truth == weed, rows, columns) for weed in self.weeds], axis=2)
        area_px, needed = np.outer(np.diff(rows), np.diff(columns)), _widened(weed_px.sum(axis=2) > 0)
        return Patches(self.scores.reshape(by_class), weed_px.reshape(by_class), area_px.ravel(), needed.ravel())


class Choice(NamedTuple):
    worth: float  # to compare with other forms of the same model
    thresholds: dict[str, float]


def choose_thresholds(
    manifest: Manifest, patches: Patches, plant_scores: ArrayLike = (), highest: float = DEFAULT_THRESHOLD
) -> Choice:
    """Return the highest threshold that reaches the wanted hit, or as near as is worth the ground that it wets.

    All weed classes share it, since a validation split seldom has enough of the rarer ones.
    """
    hit, area = patches.curves()
    plants = _at_least(np.asarray(plant_scores, np.uint8), None) / max(np.size(plant_scores), 1)
    worth = np.minimum(hit, WANTED_HIT) + PLANTS_WORTH * np.minimum(plants, WANTED_PLANTS) - AREA_COST * area
    levels = np.arange(score_level(highest), score_level(LOWEST_THRESHOLD) - 1, -1)
    levels = levels[area[levels] <= max(patches.least_area + MOST_EXTRA_AREA, area[levels[0]])]
    best = int(levels[worth[levels].argmax()])
    return Choice(float(worth[best]), dict.fromkeys(manifest.weeds, round(best / (LEVELS - 1), 3)))


def levels_of(manifest: Manifest) -> NDArray[np.int64]:
    return np.array([score_level(threshold_of(name, manifest.thresholds)) for name in manifest.weeds])


def pass_over(model: Model, rgb: Picture, gsd_mm: float) -> BoomPass:
    weeds = [model.classes.index(name) for name in model.manifest.weeds]
    height, width, _ = rgb.shape
    rows, columns = _edges(height, STEP_MM / gsd_mm), _edges(width, SECTION_MM / gsd_mm)
    scores = np.zeros((len(rows) - 1, len(columns) - 1, len(weeds)), np.uint8)
    model.forget()
    for evidence in model.look(rgb, [Region(0, 0, width, height)], gsd_mm):
        _gather(evidence, weeds, rows, columns, REACH_ACROSS_MM / gsd_mm, scores)
    return BoomPass(rows, columns, _widened(scores), weeds)


def _at_least(scores: NDArray[np.uint8], weights: NDArray[np.int64] | None) -> NDArray[np.float64]:
    return np.bincount(scores.ravel(), weights, LEVELS)[::-1].cumsum(dtype=np.float64)[::-1]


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
    """Add the margins along track, and close the gaps that a valve cannot rest in."""
    reach = REACH_STEPS + GAP_STEPS
    padded = np.pad(patches, [(reach + GAP_STEPS,) * 2] + [(0, 0)] * (patches.ndim - 1))
    grown = sliding_window_view(padded, 2 * reach + 1, axis=0).max(-1)
    return sliding_window_view(grown, 2 * GAP_STEPS + 1, axis=0).min(-1)
