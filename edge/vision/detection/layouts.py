"""The ways that YOLO graphs lay out their answer, and decoding each into boxes.

    v5       (1, candidates, 5 + classes)   centre, size, objectness, class scores
    v8       (1, 4 + classes, candidates)   centre, size, class scores; also YOLO11
    end2end  (1, boxes, 6)                  corners, score, class; needs no suppression, as in YOLO26

A segmenting graph appends coefficients to each candidate, which mix the prototype masks of its second output.
"""

from collections.abc import Sequence

import numpy as np

from edge.vision.detection.boxes import Detections, Floats, Indices, Outline, suppress, vote
from edge.vision.detection.settings import DetectorSettings, Layout

MOST_CANDIDATES = 4000  # of one tile: bounds the time that suppression can take
MOST_BOXES = 1000  # of one tile
PROBED_SCORES = 64


def layouts_that_fit(shapes: Sequence[tuple[int, ...]], class_count: int, masks: bool) -> list[Layout]:
    """Return the layouts that outputs of these shapes could have."""
    if not shapes or len(shapes[0]) != 3 or (masks and (len(shapes) < 2 or len(shapes[1]) != 4)):
        return []
    _, rows, columns = shapes[0]
    extra = shapes[1][1] if masks else 0
    fits: dict[Layout, bool] = {
        "v5": columns == 5 + class_count + extra,
        "v8": rows == 4 + class_count + extra,
        "end2end": columns == 6 + extra,
    }
    return [layout for layout, fit in fits.items() if fit]


def decode(
    outputs: Sequence[Floats],
    settings: DetectorSettings,
    class_count: int,
    least_score: float,
    mask_size: tuple[int, int] | None = None,
    most: int = MOST_BOXES,
) -> Detections:
    """Return a tile's objects, best first. `mask_size` is the tile's width and height, if outlines are wanted."""
    table = as_table(outputs[0], settings.layout)
    rows, scores, labels = candidates(table, settings.layout, class_count, least_score)
    xyxy, scores = table[rows, :4].astype(np.float32), scores.astype(np.float32)
    if settings.layout != "end2end":
        xyxy = np.concatenate([xyxy[:, :2] - xyxy[:, 2:] / 2, xyxy[:, :2] + xyxy[:, 2:] / 2], 1)
    sound = np.isfinite(xyxy).all(1) & (xyxy[:, 2:] > xyxy[:, :2]).all(1)
    rows, xyxy, scores, labels = rows[sound], xyxy[sound], scores[sound], labels[sound]
    if settings.layout != "end2end":
        kept = suppress(xyxy, labels, settings.overlap, most)
        xyxy = vote(xyxy, scores, labels, kept, settings.overlap) if settings.voting else xyxy[kept]
        rows, scores, labels = rows[kept], scores[kept], labels[kept]
    outlines = None
    if mask_size:
        prototypes = outputs[1][0]
        mixes = table[rows, -len(prototypes) :]
        outlines = [[_outline(prototypes, mix, box, mask_size)] for mix, box in zip(mixes, xyxy, strict=True)]
    return Detections(xyxy, scores, labels, outlines)


def best_scores(output: Floats, layout: Layout, class_count: int) -> Floats:
    """Return the highest scores of a tile, best first, filled up with zeros."""
    scores = candidates(as_table(output, layout), layout, class_count, 0.0)[1][:PROBED_SCORES]
    return np.pad(scores.astype(np.float32), (0, PROBED_SCORES - len(scores)))


def as_table(output: Floats, layout: Layout) -> Floats:
    """Return a row for each candidate."""
    return output[0].T if layout == "v8" else output[0]


def candidates(table: Floats, layout: Layout, class_count: int, least_score: float) -> tuple[Indices, Floats, Indices]:
    """Return the rows that score enough, best first, with their scores and classes."""
    if layout == "end2end":
        rows = np.flatnonzero((table[:, 4] >= least_score) & (table[:, 5] >= 0) & (table[:, 5] < class_count))
        scores, labels = table[rows, 4], table[rows, 5].astype(np.intp)
    else:
        if layout == "v5":
            rows = np.flatnonzero(table[:, 4] >= least_score)
            by_class: Floats = table[rows, 5 : 5 + class_count] * table[rows, 4:5]
        else:
            rows = np.flatnonzero(table[:, 4 : 4 + class_count].max(1) >= least_score)
            by_class = table[rows, 4 : 4 + class_count]
        scores, labels = by_class.max(1), by_class.argmax(1)
    order = np.argsort(-scores, kind="stable")[:MOST_CANDIDATES]
    order = order[scores[order] >= least_score]
    return rows[order], scores[order], labels[order]


def _outline(prototypes: Floats, mix: Floats, box: Floats, size: tuple[int, int]) -> Outline:
    """Mix the prototypes, (count, rows, columns), only under the box and one cell around it for interpolation."""
    cells = np.array(prototypes.shape[:0:-1])
    cell_px = np.array(size) / cells
    left, top = np.clip(np.floor(box[:2] / cell_px) - 1, 0, cells - 1).astype(int)
    right, bottom = np.clip(np.ceil(box[2:] / cell_px) + 1, 1, cells).astype(int)
    logits = np.einsum("k,kyx->yx", mix, prototypes[:, top:bottom, left:right], dtype=np.float32)
    return Outline(logits, np.array([left, top, right, bottom]) * np.tile(cell_px, 2), box)
