"""Joins the boxes that overlapping tiles, and coarser views of the same picture, found for one object.

Two boxes are compared only inside the part of the picture that both views saw. So a piece cut by a tile's edge matches
the whole object or its other piece, while a small fruit in front of a large one matches neither. An R-tree finds the
pairs, which keeps the time near-linear in the boxes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge.vision.detection.boxes import Detections, Floats, Indices, Outline, area, clip, concatenate, iou

SAME_OBJECT_IOU = 0.35  # two views of one loosely bounded fruit often agree no better
COVERED_SHARE = 0.8
STRONG_SHARE = 0.5  # of an object's best score; weaker boxes do not shape it
_INWARD = np.array([1, 1, -1, -1])


class TileDetections(NamedTuple):
    """What one view found, in pixels of the picture."""

    found: Detections
    window: Floats
    slack_px: float  # a box that ends this near a seam may go on beyond it; the same for all views of one scale


def merge(sightings: Sequence[TileDetections], size: tuple[int, int]) -> Detections:
    """Return each object of a picture once, best first."""
    found = concatenate([sighting.found for sighting in sightings])
    views = np.repeat(np.arange(len(sightings)), [len(sighting.found) for sighting in sightings])
    windows = np.array([sighting.window for sighting in sightings], float)
    slacks = np.array([sighting.slack_px for sighting in sightings])
    # The picture's own edges are no seams: nothing goes on beyond them.
    seams = np.where(_INWARD * (windows - (0, 0, *size)) > 0.5, windows, -_INWARD * np.inf)
    is_cut = _clearance(found.xyxy, seams[views]) < slacks[views]
    rows = np.flatnonzero(~(is_cut & _seen_clear_of_seams(found.xyxy, views, windows, seams, slacks)))
    found, views, is_cut = found.take(rows), views[rows], is_cut[rows]
    groups = _groups(found, views, windows)
    objects = _objects(found, groups, seams[views], slacks[views], is_cut)
    only_pieces = np.bincount(groups, ~is_cut, len(objects)) == 0
    rows = np.flatnonzero(~(only_pieces & _covered(objects)))
    return objects.take(rows[np.argsort(-objects.scores[rows], kind="stable")])


def _clearance(xyxy: Floats, seams: Floats) -> Floats:
    """Return how far each box stays inside the nearest seam; negative if it crosses one."""
    return (_INWARD * (xyxy - seams)).min(1)


def _touching(first: Floats, second: Floats) -> tuple[Indices, Indices]:
    """Return the rows of each pair of boxes that meet."""
    import shapely  # here, since neither a small picture nor a flight's vision process has seams to join

    return tuple(shapely.STRtree(shapely.box(*second.T)).query(shapely.box(*first.T)))


def _seen_clear_of_seams(
    xyxy: Floats, views: Indices, windows: Floats, seams: Floats, slacks: Floats
) -> NDArray[np.bool_]:
    """Return which boxes lie well inside a view of the same scale, which is then the better judge of a sliver."""
    box, view = _touching(xyxy, windows)
    inside = (slacks[view] == slacks[views[box]]) & (_clearance(xyxy[box], seams[view]) > 2 * slacks[view])
    return np.bincount(box, inside, len(xyxy)) > 0


def _groups(found: Detections, views: Indices, windows: Floats) -> Indices:
    """Number the objects. Each takes at most one box from a view, so that a heap of fruit cannot chain into one."""
    first, second = _touching(found.xyxy, found.xyxy)
    pairs = (views[first] < views[second]) & (found.labels[first] == found.labels[second])
    first, second = first[pairs], second[pairs]
    both_saw = clip(windows[views[first]], windows[views[second]])
    overlaps = iou(clip(found.xyxy[first], both_saw), clip(found.xyxy[second], both_saw))
    order = np.argsort(-overlaps * np.minimum(found.scores[first], found.scores[second]), kind="stable")
    order = order[overlaps[order] >= SAME_OBJECT_IOU]
    group_of = list(range(len(found)))
    members = [{view: box} for box, view in enumerate(views.tolist())]
    for one, other in zip(first[order].tolist(), second[order].tolist(), strict=True):
        small, large = group_of[one], group_of[other]
        if len(members[small]) > len(members[large]):
            small, large = large, small
        if members[small].keys().isdisjoint(members[large].keys()):
            members[large].update(members[small])
            for box in members[small].values():
                group_of[box] = large
    return np.unique(np.array(group_of, np.intp), return_inverse=True)[1]


def _objects(
    found: Detections, groups: Indices, seams: Floats, slacks: Floats, is_cut: NDArray[np.bool_]
) -> Detections:
    """Give each object the best box of a view that saw all of it, or else the hull of its pieces."""
    best = _first_of_each(groups, -found.scores)
    strong = found.scores >= STRONG_SHARE * found.scores[best][groups]
    hulls = _INWARD * found.xyxy[best]
    np.minimum.at(hulls, groups[strong], _INWARD * found.xyxy[strong])
    hulls *= _INWARD
    saw_all = strong & ~is_cut & (_clearance(hulls[groups], seams) > -slacks)
    output_tap = _first_of_each(groups, np.where(saw_all, -found.scores, 1))
    witnessed = saw_all[output_tap]
    outlines: list[list[Outline]] | None = None
    if found.outlines is not None:
        outlines = [[] for _ in best]
        for box in np.flatnonzero(np.where(witnessed[groups], output_tap[groups] == np.arange(len(found)), strong)):
            outlines[groups[box]] += found.outlines[box]
    xyxy = np.where(witnessed[:, None], found.xyxy[output_tap], hulls)
    return Detections(xyxy, found.scores[best], found.labels[best], outlines)


def _first_of_each(groups: Indices, ranks: Floats) -> Indices:
    order = np.lexsort((ranks, groups))
    return order[np.unique(groups[order], return_index=True)[1]]


def _covered(objects: Detections) -> NDArray[np.bool_]:
    """Return which lie inside a larger, credible object of their class."""
    inner, outer = _touching(objects.xyxy, objects.xyxy)
    areas = area(objects.xyxy)
    covered = (
        (objects.labels[inner] == objects.labels[outer])
        & (areas[outer] > areas[inner])
        & (objects.scores[outer] >= STRONG_SHARE * objects.scores[inner])
        & (area(clip(objects.xyxy[inner], objects.xyxy[outer])) >= COVERED_SHARE * areas[inner])
    )
    return np.bincount(inner, covered, len(objects)) > 0
