import numpy as np
import pytest

from edge.errors import InputError
from export.imports.wrapping import Description
from tests.edge.vision.detection.graphs import bundled, drawn, imported, model_of

CELLS = np.mgrid[4:64:8, 4:64:8].reshape(2, -1)[::-1]
CONSTANTS = {
    "weights": np.tile(np.float32([-0.3, 0.6, -0.3])[:, None, None], (1, 1, 8, 8)),  # answers to green
    "bias": [-12],
    "row": np.array([1, 1, 64]),
    "boxes": np.vstack([CELLS, np.full((2, 64), 8)])[None].astype(np.float32),
    "zero": np.array(0, np.uint8),
}
SCORES = "logits = Conv<strides=[8,8]>(images, weights, bias) grid = Sigmoid(logits) scores = Reshape(grid, row)"


def graph(text, output="float[1,5,64]", metadata=None, **constants):
    text = f"g (float[1,3,64,64] images) => ({output} out) {{ {text} }}"
    return model_of(text, CONSTANTS | constants, {"names": ["weed"]} if metadata is None else metadata)


def quantised(name, result):
    return f"bytes = QuantizeLinear({name}, step, zero) {result} = DequantizeLinear(bytes, step, zero)"


@pytest.mark.parametrize(
    ("text", "step", "cause"),
    [
        (f"all = Concat<axis=1>(boxes, scores) {quantised('all', 'out')}", 2.5, "in steps of 2.5"),
        (f"{quantised('scores', 'low')} out = Concat<axis=1>(boxes, low)", 1e-4, "to at most 0.0255"),
        ("low = Mul(scores, step) out = Concat<axis=1>(boxes, low)", 0.0, "the same scores whatever it is shown"),
    ],
)
def test_a_detector_that_can_find_nothing_is_refused(tmp_path, text, step, cause):
    with pytest.raises(InputError, match=f"{cause}.*Export the float model"):
        bundled(graph(f"{SCORES} {text}", step=step), tmp_path)


def test_soundly_quantised_scores_pass_though_no_test_picture_raises_them(tmp_path):
    text = f"{SCORES} {quantised('scores', 'low')} out = Concat<axis=1>(boxes, low)"
    assert bundled(graph(text, step=1 / 255, bias=[-60]), tmp_path).manifest.task == "boxes"


@pytest.mark.parametrize(("channels", "classes"), [(7, "ab"), (7, "abcdefg"), (7, ""), (21, "ab")])
def test_a_raw_detector_grid_is_no_mask(tmp_path, channels, classes):
    weights = np.random.default_rng(0).normal(0, 0.05, (channels, 3, 16, 16)).astype(np.float32)
    grid = graph("raw = Conv<strides=[16,16]>(images, w) out = Sigmoid(raw)", "float[1,?,4,4]", {}, w=weights)
    with pytest.raises(InputError, match="raw detector grid"):
        bundled(grid, tmp_path, Description(classes=list(classes)))


def test_yolov7s_rows_of_boxes_are_read(tmp_path):
    corners = np.vstack([np.zeros(64), CELLS - 4, CELLS + 4, np.zeros(64)])[None].astype(np.float32)
    text = f"""{SCORES} all = Concat<axis=1>(corners, scores) turned = Transpose<perm=[0,2,1]>(all)
        rows = Reshape(turned, table) flat = Reshape(scores, line) kept = Greater(flat, least)
        out = Compress<axis=0>(rows, kept)"""
    made = graph(text, "float[?,7]", corners=corners, table=np.array([64, 7]), line=np.array([64]), least=0.25)
    model = imported(made, tmp_path)
    assert [box.xyxy for box in model.scan(drawn(64, 64, green=(16, 40, 24, 48))).boxes] == [(16, 40, 24, 48)]
    assert model.scan(drawn(64, 64)).boxes == []


@pytest.mark.parametrize(
    ("metadata", "gsd_mm"),
    [
        ({"model_type": '"Segmentor"', "class_names": '{"0": "soil", "1": "weed"}', "resolution": "0.5"}, 5),
        ({"classes": "soil, weed"}, None),
        ({"labels": '{"weed": 1, "soil": 0}'}, None),
    ],
)
def test_class_names_are_read_under_other_tools_keys(tmp_path, metadata, gsd_mm):
    made = graph(
        "out = Conv(images, w)", "float[1,2,64,64]", metadata, w=np.eye(2, 3, dtype=np.float32)[..., None, None]
    )
    manifest = bundled(made, tmp_path).manifest
    assert (tuple(manifest.classes), manifest.gsd_mm) == (("soil", "weed"), gsd_mm)
