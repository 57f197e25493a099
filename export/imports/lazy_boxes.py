"""Works out an Ultralytics head's boxes only in the cells whose class score reaches `least_score`, which are few."""

import re

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from edge.vision.detection.model import USUAL_THRESHOLD
from export.imports.editor import Editor, Layer, integers

# The last layer of a branch at one stride: cv2 gives boxes, cv3 class logits and cv4 the coefficients of masks.
_LAST_LAYER = re.compile(r"(.*)cv([234])(\.\d+)\.2\.weight")
_LAYERS = 3


def skip_empty_cells(graph: Editor) -> None:
    named = ((_LAST_LAYER.fullmatch(node.input[1]), node.output[0]) for node in graph.nodes("Conv"))
    ends = {match.groups(): name for match, name in named if match}
    for (head, branch, level), name in ends.items():
        logits = ends.get((head, "3", level), "")
        if branch != "3" and logits in graph.shapes and (layers := _branch(graph, name)):
            _only_where_wanted(graph, layers, logits, name)


def _branch(graph: Editor, name: str) -> list[Layer] | None:
    """Return the layers, first to last, if they are convolutions that keep the grid, with SiLU between them."""
    layers: list[Layer] = []
    while len(layers) < _LAYERS and (layer := graph.grid_convolution(name)):
        layers.insert(0, layer)
        name = graph.before_silu(layer.source)
    return layers if len(layers) == _LAYERS else None


def _only_where_wanted(graph: Editor, layers: list[Layer], logits: str, out: str) -> None:
    """Hold each layer as a row for every cell and a last row of zeros, and fill in the rows that the next one reads."""
    _, _, height, width = graph.shapes[logits]
    count, channels = height * width, layers[0].weights.shape[1]
    rows = graph.make("Transpose", layers[0].source, perm=[0, 2, 3, 1])
    rows = graph.make("Reshape", rows, integers(count, channels))
    rows = graph.make("Concat", rows, np.zeros((1, channels), np.float32), axis=0)
    if graph.opset >= 18:
        best = graph.make("ReduceMax", logits, integers(1))
    else:
        best = graph.make("ReduceMax", logits, axes=[1])
    for index, (_, weights, bias, _) in enumerate(layers):
        reach = sum(later.weights.shape[2] // 2 for later in layers[index + 1 :])
        cells = _wanted_cells(graph, best, reach)
        around = graph.make("GatherND", _neighbours(height, width, weights.shape[2]), cells)
        patches = graph.make("Reshape", graph.make("Gather", rows, around), integers(-1, weights[0].size))
        values = graph.make("Gemm", patches, weights.transpose(2, 3, 1, 0).reshape(-1, len(weights)), bias)
        empty = graph.make("ConstantOfShape", integers(count + 1, len(weights)))
        rows = graph.make("ScatterND", empty, cells, values if index == _LAYERS - 1 else graph.silu(values))
    planes = graph.make("Transpose", graph.make("Slice", rows, integers(0), integers(count)))
    graph.make("Reshape", planes, integers(1, -1, height, width), out=out)


def _wanted_cells(graph: Editor, logits: str, reach: int) -> str:
    """Return a column of the cells within `reach` of one that scores enough."""
    if reach:
        logits = graph.make("MaxPool", logits, kernel_shape=[2 * reach + 1] * 2, pads=[reach] * 4)
    # A score's logarithm is a little under its logit, which allows for rounding.
    least = graph.make("Log", graph.default("least_score", USUAL_THRESHOLD))
    wanted = graph.make("Reshape", graph.make("Greater", logits, least), integers(-1))
    return graph.make("Transpose", graph.make("NonZero", wanted))


def _neighbours(height: int, width: int, side: int) -> NDArray[np.int32]:
    """Return the rows that a kernel covers at each cell. Those past the edge are the row of zeros."""
    cells = np.arange(height * width, dtype=np.int32).reshape(height, width)
    padded = np.pad(cells, side // 2, constant_values=cells.size)
    return sliding_window_view(padded, (side, side)).reshape(cells.size, -1)
