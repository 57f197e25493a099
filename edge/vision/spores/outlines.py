"""Finding spores: what stands out from the slide, split where two touch, less the debris."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage import measure, morphology, segmentation

from edge.vision.evidence import Region
from edge.vision.model import Picture
from edge.vision.spores.slide import Slide, across, fit_slide

Mask = NDArray[np.bool_]

SMALLEST_PX = 12  # nothing narrower has a texture to measure
SEARCH_PX = 16  # the smallest spore's width in the reduced picture that is searched
SEARCH_SIDE_PX = 768  # that picture's long side, when the spores' size is not known
WAIST = 0.85  # two bodies are two spores if the neck between them is narrower than this share of the smaller
DEBRIS_SHARE = 0.5  # of a spore's width
LONGEST_RATIO = 4.0  # of length to width; beyond it lie fibres and scratches
LEAST_SOLIDITY = 0.85
NOTCHED_SOLIDITY = 0.95
CUT_SHARE = 0.75  # a chord this long, as a share of the diameter, takes a tenth off a disc


@dataclass(frozen=True, slots=True)
class SporeOutline:
    region: Region
    mask: Mask  # spans the region
    cut: bool = False  # by the picture's edge, too deeply to be measured

    @property
    def diameter_px(self) -> float:
        return float(2 * np.sqrt(self.mask.sum() / np.pi))

    def pixels(self, rgb: Picture) -> Picture:
        return rgb[self.region.top : self.region.bottom, self.region.left : self.region.right]


def find_spores(rgb: Picture, smallest_px: float | None = None) -> list[SporeOutline]:
    """Outline each spore. Debris is judged against `smallest_px`, or else against the picture's largest spore."""
    height, width = rgb.shape[:2]
    if min(height, width) < SMALLEST_PX:
        return []
    least_px = max(SMALLEST_PX, DEBRIS_SHARE * (smallest_px or 0))
    shrink = search_shrink((width, height), smallest_px)
    slide = fit_slide(rgb)
    picked = np.s_[shrink // 2 :: shrink]  # averaging instead would erase the ridges that show a clear spore
    contrast = slide.contrast(rgb[picked, picked], across(height)[picked], across(width)[picked])
    bodies = _bodies(contrast, slide, least_px / shrink)
    traced = (_trace(rgb, slide, zone, corner, shrink) for zone, corner in bodies)
    spores = [spore for spore in traced if spore is not None and spore.diameter_px >= least_px]
    if smallest_px is None:
        largest_px = max((spore.diameter_px for spore in spores), default=0.0)
        spores = [spore for spore in spores if spore.diameter_px >= DEBRIS_SHARE * largest_px]
    return spores


def search_shrink(size: tuple[int, int], smallest_px: float | None) -> int:
    """Return by how much a picture is reduced for the search. Each spore is then outlined at full size."""
    shrink = DEBRIS_SHARE * smallest_px // SEARCH_PX if smallest_px else max(size) // SEARCH_SIDE_PX
    return max(1, min(int(shrink), min(size) // SEARCH_PX))


def ellipse_axes_px(mask: Mask) -> NDArray[np.float64]:
    """Return the short and long axes of the ellipse that has the mask's second moments."""
    return 4 * np.sqrt(np.linalg.eigvalsh(np.cov(np.nonzero(mask), bias=True)).clip(0))


def _bodies(contrast: NDArray[np.float32], slide: Slide, least_px: float) -> Iterator[tuple[Mask, tuple[int, int]]]:
    """Yield a rough mask of each compact body, with the row and column of its first pixel."""
    clumps, _ = ndimage.label(_filled(contrast > slide.faintest_levels))
    for clump in measure.regionprops(clumps):
        if clump.equivalent_diameter_area < least_px:
            continue
        bodies = _compact(_split(clump.image, least_px), LONGEST_RATIO)
        gaps = _gaps(clump.image, contrast[clump.slice])
        if gaps.any() and _is_notched(clump.image):
            # A pale patch within one spore also looks like a gap, but leaves no ring of round bodies about it.
            around = _compact(_split(clump.image & ~gaps, least_px), LONGEST_RATIO / 2)
            if len(around) >= max(3, len(bodies)) and sum(body.area for body in around) > 0.8 * clump.area:
                bodies = around
        for body in bodies:
            yield body.image, (clump.bbox[0] + body.bbox[0], clump.bbox[1] + body.bbox[1])


def _is_notched(clump: Mask) -> bool:
    """Spores that lie together leave notches in their common outline, even once clinging specks are off."""
    shaved = _without_specks(clump)
    return bool(shaved.sum() < NOTCHED_SOLIDITY * morphology.convex_hull_image(shaved).sum())


def _compact(labels: NDArray[np.int32], longest_ratio: float) -> list[Any]:
    bodies = [(body, *ellipse_axes_px(body.image)) for body in measure.regionprops(labels)]
    return [body for body, short, long in bodies if long <= longest_ratio * short and body.solidity >= LEAST_SOLIDITY]


def _filled(mask: Mask) -> Mask:
    outside, _ = ndimage.label(~np.pad(mask, 1))  # several times faster than binary_fill_holes
    return outside[1:-1, 1:-1] != outside[0, 0]


def _gaps(clump: Mask, contrast: NDArray[np.float32]) -> Mask:
    """Return the pale patches that a clump encloses, as three touching spores do."""
    dark = clump & (contrast > 0.6 * np.median(contrast[clump]))
    return _filled(dark) & ~dark


def _split(clump: Mask, least_px: float) -> NDArray[np.int32]:
    """Label the round bodies of a clump, by a watershed on the depth below its outline."""
    depth = _depth(clump)
    # On a logarithmic scale one prominence serves spores of any size.
    height = np.log(np.maximum(depth, 0.5))
    domes = morphology.reconstruction(height + np.log(WAIST), height)
    cores, _ = ndimage.label(morphology.local_maxima(domes) & (depth >= least_px / 4), np.ones((3, 3)))
    bodies = segmentation.watershed(-depth, cores, mask=clump)
    for index, box in enumerate(ndimage.find_objects(bodies), 1):
        body = bodies[box] == index
        bodies[box][body & ~_without_specks(body)] = 0
    return bodies


def _depth(mask: Mask) -> NDArray[np.float64]:
    return ndimage.distance_transform_edt(np.pad(mask, 1))[1:-1, 1:-1]


def _without_specks(body: Mask) -> Mask:
    """Shave off whatever clings to a body and is less than 0.4 of its width."""
    depth = _depth(body)
    radius_px = 0.4 * depth.max()
    return body & (ndimage.distance_transform_edt(depth <= radius_px) <= radius_px + 1)


def _trace(rgb: Picture, slide: Slide, body: Mask, corner: tuple[int, int], shrink: int) -> SporeOutline | None:
    """Outline a body at full size, where its contrast falls to half: blur does not move that edge."""
    height, width = rgb.shape[:2]
    top, left = corner[0] * shrink, corner[1] * shrink
    zone = body.repeat(shrink, 0).repeat(shrink, 1)[: height - top, : width - left]
    rows, columns = slice(top, top + zone.shape[0]), slice(left, left + zone.shape[1])
    contrast = slide.contrast(rgb[rows, columns], across(height)[rows], across(width)[columns])
    edge_levels = np.median(contrast[zone & (contrast > slide.faintest_levels)]) / 2
    # Evened out, so that the perimeter follows the spore and not the noise along its rim.
    span_px = 2 * (min(zone.shape) // 40) + 1
    inside = ndimage.uniform_filter((zone & (contrast > edge_levels)).astype(np.float32), span_px) > 0.5
    parts = measure.regionprops(ndimage.label(_without_specks(_filled(inside)))[0])
    if not parts:
        return None
    spore = max(parts, key=lambda part: part.area)
    region = Region(left + spore.bbox[1], top + spore.bbox[0], left + spore.bbox[3], top + spore.bbox[2])
    mask = spore.image
    sides = (mask[:, 0], mask[0], mask[:, -1], mask[-1])
    chords_px = [side.sum() for side, at, edge in zip(sides, region, (0, 0, width, height), strict=True) if at == edge]
    return SporeOutline(region, mask, bool(max(chords_px, default=0) > CUT_SHARE * max(mask.shape)))
