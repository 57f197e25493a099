"""From a model's evidence to the log's patches, and from those to the map. Flight, replay and maps share this."""

import math
from collections.abc import Iterable, Iterator, Sequence

from edge.ground.placement import PlacedScores, place, pooled
from edge.ground.projection import Rectangle, View
from edge.log.records import Look, ModelNote, Patch
from edge.rig.schema import Rig
from edge.spray.targets import Targets, product_targets
from edge.vision.evidence import Evidence


def patches_of(evidence: Iterable[Evidence], asked: Sequence[Rectangle], cell_px: float) -> Iterator[Patch]:
    """Keep only what was asked for, no finer than the map can use."""
    for piece in evidence:
        left, top, right, bottom = piece.region
        step_x, step_y = (right - left) / piece.seen.shape[1], (bottom - top) / piece.seen.shape[0]
        for wanted in asked:
            within = (max(left, wanted[0]), max(top, wanted[1]), min(right, wanted[2]), min(bottom, wanted[3]))
            if within[0] < within[2] and within[1] < within[3]:
                x0, y0 = int((within[0] - left) / step_x), int((within[1] - top) / step_y)
                x1, y1 = math.ceil((within[2] - left) / step_x - 1e-6), math.ceil((within[3] - top) / step_y - 1e-6)
                spans = (left + x0 * step_x, top + y0 * step_y, left + x1 * step_x, top + y1 * step_y)
                scores, seen, spans = pooled(piece.scores[y0:y1, x0:x1], piece.seen[y0:y1, x0:x1], spans, cell_px)
                yield Patch.of(within, spans, scores, seen)


def sightings_of(patches: Iterable[Patch], view: View, cell_m: float) -> Iterator[PlacedScores]:
    return (place(*patch.unpack(), patch.spans, patch.within, view, cell_m) for patch in patches)


def view_of(look: Look, rig: Rig, shift: complex = 0j) -> View:
    """Return how a logged frame lay on the ground, moved by `shift`. The look must have a pose."""
    assert look.pose is not None
    edges = look.edges and (look.edges[0].moved(shift), look.edges[1].moved(shift))
    return (look.correction.view if look.correction else View)(rig.lens, rig.mount, look.pose.moved(shift), edges)


def look_sightings(look: Look, rig: Rig) -> Iterable[PlacedScores]:
    return () if look.pose is None else sightings_of(look.patches, view_of(look, rig), rig.aim.cell_m)


def targets_of(rig: Rig, model: ModelNote) -> Targets:
    return product_targets(rig.products, model.classes, model.thresholds, model.crop)
