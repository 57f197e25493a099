"""Small ONNX graphs in each YOLO layout that really look: each boxes all the red, all the green and all the blue."""

import numpy as np
import onnx
from onnx import numpy_helper

from edge.vision.loading import load_model
from export.imports.wrapping import Description, import_bundle
from models.training.options import TrainOptions

NAMES = ("red", "green", "blue")
SCORES = (0.9, 0.8, 0.7)
GROUND = 90

_FIND = """
    lit = Greater(images, bright)
    shown = Cast<to=1>(lit)
    columns = ReduceMax<axes=[2], keepdims=0>(shown)
    rows = ReduceMax<axes=[3], keepdims=0>(shown)
    from_left = Mul(columns, rising_x)   right = ReduceMax<axes=[2]>(from_left)
    from_top = Mul(rows, rising_y)       bottom = ReduceMax<axes=[2]>(from_top)
    from_right = Mul(columns, falling_x) span_x = ReduceMax<axes=[2]>(from_right)
    from_bottom = Mul(rows, falling_y)   span_y = ReduceMax<axes=[2]>(from_bottom)
    present = ReduceMax<axes=[2]>(columns)
    edges = Concat<axis=2>(span_x, span_y, right, bottom)
    signed = Mul(edges, signs)
    corners = Add(signed, sides)
    xyxy = Mul(corners, present)
    xywh = MatMul(xyxy, to_centres)
    score = Mul(present, scores)
    by_class = Mul(score, eye)
    pooled = AveragePool<kernel_shape=[4, 4], strides=[4, 4]>(shown)
    output1 = Sub(pooled, half)
"""
_COLUMNS = {"v5": "xywh, score, eye", "v8": "xywh, by_class", "end2end": "xyxy, score, labels"}


def model_of(text, constants=None, metadata=None):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {text}')
    for name, value in (constants or {}).items():
        array = value if isinstance(value, np.ndarray) else np.array(value, np.float32)
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    onnx.helper.set_model_props(model, {key: str(value) for key, value in (metadata or {}).items()})
    return model


def yolo(layout, masks=False, width=128, height=128, shape=None, **metadata):
    """Those that need suppression give each box a second time, with nine tenths of the score and almost the size."""
    table = f"found = Concat<axis=2>({_COLUMNS[layout]}{', eye' if masks else ''})"
    if layout == "end2end":
        table += " output0 = Identity(found)"
    else:
        table += " echo = Mul(found, fade) both = Concat<axis=1>(echo, found)"
        table += f" output0 = Transpose<perm={[0, 2, 1] if layout == 'v8' else [0, 1, 2]}>(both)"
    constants = {
        "bright": 0.7,
        "half": 0.5,
        "rising_x": list(range(1, width + 1)),
        "rising_y": list(range(1, height + 1)),
        "falling_x": list(range(width, 0, -1)),
        "falling_y": list(range(height, 0, -1)),
        "signs": [-1, -1, 1, 1],
        "sides": [width, height, 0, 0],
        "to_centres": [[0.5, 0, -1, 0], [0, 0.5, 0, -1], [0.5, 0, 1, 0], [0, 0.5, 0, 1]],
        "scores": [[score] for score in SCORES],
        "labels": [[[0], [1], [2]]],
        "eye": [np.eye(3).tolist()],
        "fade": [1, 1] + [0.9] * (2 + (layout == "v5") + 3 + 3 * masks),
    }
    outputs = "float[1,?,?] output0" + (", float[1,3,?,?] output1" if masks else "")
    text = f"yolo (float[{shape or f'1,3,{height},{width}'}] images) => ({outputs}) {{ {_FIND} {table} }}"
    return model_of(text, constants, {"names": dict(enumerate(NAMES)), "stride": 32} | metadata)


def constant(outputs, shape="1,3,64,64", **metadata):
    """A graph that gives these arrays whatever it is shown."""
    arrays = {f"array{index}": np.asarray(output, np.float32) for index, output in enumerate(outputs)}
    declared = ", ".join(f"float{list(array.shape)} out_{name}" for name, array in arrays.items())
    nodes = " ".join(f"out_{name} = Identity({name})" for name in arrays)
    return model_of(f"constant (float[{shape}] images) => ({declared}) {{ {nodes} }}", arrays, metadata)


def bundled(model, folder, described=None, **options):
    onnx.save(model, folder / "model.onnx")
    return import_bundle(folder / "model.onnx", described or Description(), TrainOptions(**options))


def imported(model, folder, described=None, **options):
    return load_model(bundled(model, folder, described, **options))


def drawn(width, height, **boxes):
    """Return grey ground with a rectangle of each named colour."""
    rgb = np.full((height, width, 3), GROUND, np.uint8)
    for name, (left, top, right, bottom) in boxes.items():
        rgb[top:bottom, left:right, NAMES.index(name)] = 255
    return rgb
