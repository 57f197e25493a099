"""A second graph for an imported YOLO, which finds the same objects sooner on a CPU."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from onnx.shape_inference import InferenceError

from edge.errors import InputError
from edge.files import MB
from edge.inference.session import Session
from edge.vision.detection.boxes import Floats
from edge.vision.detection.inputs import as_batch, whole_view
from edge.vision.detection.layouts import as_table, candidates
from edge.vision.detection.settings import DetectorSettings
from edge.vision.model import Resources
from export.imports import conv_rewrites
from export.imports.editor import Editor
from export.imports.graph import Graph
from export.imports.lazy_boxes import skip_empty_cells
from export.sealing import draw_check_picture

LEAST_OPSET = 11  # the first with GatherND and ScatterND
LARGEST_MB = 512  # a bundle then holds both graphs
COMPARED_ROWS = 32
TOLERANCE = 0.01  # in pixels, and as a share of a score


def for_cpu(graph: Graph, settings: DetectorSettings, class_count: int) -> bytes | None:
    """Return the rewritten graph, or None if it cannot be rewritten or would then answer differently."""
    if graph.session.input_dtype != np.float32 or len(graph.content) > LARGEST_MB * MB:
        return None
    with suppress(InputError, InferenceError):
        editor = Editor(graph.content, (1, 3, settings.height_px, settings.width_px))
        if editor.opset < LEAST_OPSET or not editor.nodes("Conv"):
            return None
        conv_rewrites.take_raw_pixels(editor)
        conv_rewrites.convolve_instead_of_splitting(editor)
        conv_rewrites.add_instead_of_joining(editor)
        skip_empty_cells(editor)
        conv_rewrites.pair_narrow_rows(editor)
        rewritten = editor.finished()
        pixels = whole_view(draw_check_picture(), settings.width_px, settings.height_px).pixels
        sessions = graph.session, Session(rewritten, Resources(provider="cpu"), str(graph.path))
        all_boxes = np.array(0, np.float32)
        expected, found = (one.run(as_batch(pixels, one.input_dtype), least_score=all_boxes) for one in sessions)
        if _agree(expected, found, settings, class_count):
            return rewritten
    return None


def _agree(expected: Sequence[Floats], found: Sequence[Floats], settings: DetectorSettings, class_count: int) -> bool:
    """Compare the best candidates. Rounding may reorder them, so each is sought among all the rows."""
    tables = [as_table(outputs[0], settings.layout) for outputs in (expected, found)]
    (rows, scores, _), (_, new_scores, _) = (candidates(table, settings.layout, class_count, 0) for table in tables)
    return (
        tables[0].shape == tables[1].shape
        and np.allclose(new_scores[:COMPARED_ROWS], scores[:COMPARED_ROWS], TOLERANCE, 1e-6)
        and all(np.abs(tables[1] - row).max(1).min() <= TOLERANCE for row in tables[0][rows[:COMPARED_ROWS]])
        and all(np.allclose(new, old, atol=TOLERANCE) for new, old in zip(found[1:], expected[1:], strict=True))
    )
