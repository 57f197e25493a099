import numpy as np
import onnx
import pytest
from typer import Typer
from typer.testing import CliRunner

import spotwing
from edge.errors import InputError
from export.imports.wrapping import Description, import_bundle
from models.training.options import TrainOptions
from spotwing.cli.models import import_model
from tests.edge.vision.detection.graphs import NAMES, SCORES, bundled, constant, drawn, imported, model_of, yolo

BOXES = {"red": (8, 12, 40, 32), "green": (60, 40, 120, 88), "blue": (4, 60, 32, 96)}
NAMED = Description(classes=NAMES)


@pytest.mark.parametrize("masks", [False, True])
@pytest.mark.parametrize("layout", ["v5", "v8", "end2end"])
def test_each_yolo_layout_gives_the_drawn_boxes_once_under_the_names_in_its_metadata(tmp_path, layout, masks):
    found = imported(yolo(layout, masks, height=96), tmp_path).scan(drawn(128, 96, **BOXES))
    assert [(box.class_name, box.xyxy) for box in found.boxes] == [(name, pytest.approx(BOXES[name])) for name in NAMES]
    assert [box.score for box in found.boxes] == pytest.approx(SCORES)
    if masks:
        expected = np.zeros((96, 128), np.uint8)
        for label, (left, top, right, bottom) in enumerate(BOXES.values(), 1):
            expected[top:bottom, left:right] = label
        assert np.count_nonzero(found.mask != expected) <= 12  # interpolation rounds each corner by a pixel


def test_a_dynamic_export_takes_its_size_from_its_metadata(tmp_path):
    model = imported(yolo("v8", height=96, shape="batch,3,height,width", imgsz=[96, 128]), tmp_path)
    assert model.scan(drawn(128, 96, red=BOXES["red"])).boxes[0].xyxy == pytest.approx(BOXES["red"])


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([[40, 30, 20, 10, 0.9, 1.0], [50, 50, 4, 4, 0.0, 1.0]], (30, 25, 50, 35)),
        ([[10, 20, 40, 50, 0.9, 0.0], [0, 0, 0, 0, 0, 0]], (10, 20, 40, 50)),
    ],
    ids=["v5", "end2end"],
)
def test_six_columns_with_one_class_are_told_apart_by_their_values(tmp_path, rows, expected):
    (box,) = imported(constant([[rows]], names=["weed"]), tmp_path).scan(drawn(64, 64)).boxes
    assert box.xyxy == pytest.approx(expected)


def test_a_one_class_export_with_built_in_suppression_that_finds_nothing_is_not_taken_for_v5(tmp_path):
    graph = constant([np.zeros((1, 300, 6))], names=["weed"], end2end=False, args={"nms": True})
    assert bundled(graph, tmp_path).manifest.settings["layout"] == "end2end"


def test_weeds_and_the_crop_are_known_by_their_names_or_as_given(tmp_path):
    graph = yolo("v8", names={0: "maize", 1: "weed", 2: "thistle"})
    manifest = bundled(graph, tmp_path).manifest
    assert (manifest.crop, manifest.weeds) == ("maize", ("weed",))
    assert bundled(graph, tmp_path, weeds=("weed", "thistle")).manifest.weeds == ("weed", "thistle")


def table(*values, rows=30):
    return np.tile(values, (1, rows, 1))


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        (lambda: constant([np.zeros((1, 11, 50))], names=["weed"]), r"unknown layout.*\(1, 11, 50\)"),
        (lambda: constant([table(30, 30, 9, 9, 4.0, -2, 1)], names=["a", "b"]), "scores are not between 0 and 1"),
        (lambda: constant([table(0.5, 0.5, 0.1, 0.1, 0.9, 1, 0)], names=["a", "b"]), "not in pixels"),
        (lambda: constant([table(1, 1, 30, 30, 0.9, 7)], names=["a", "b"]), "not a class from 0 to 1"),
        (lambda: constant([np.full((1, 5, 20), np.nan)], names=["a"]), "NaN"),
        (lambda: constant([np.zeros((1, 5, 20))]), "names no classes"),
        (lambda: constant([np.zeros((1, 5, 20))], names="__import__('os').getcwd()"), "names no classes"),
        (lambda: constant([np.zeros((1, 2))], shape="1,20", names=["a", "b"]), "not an RGB picture"),
        (lambda: constant([np.zeros((1, 2))], shape="1,1,64,64", names=["a", "b"]), "not an RGB picture"),
        (lambda: constant([np.zeros((1, 2))], shape="1,3,h,w", names=["a", "b"]), "--size"),
        (lambda: constant([np.zeros((1, 5))], names=["a", "b"]), "scores 5 classes, but 2 are named"),
        (lambda: constant([np.zeros((1, 2, 50, 50))], names=["a", "b"]), "no even grid"),
        (lambda: constant([np.zeros((8, 5, 20))], shape="8,3,64,64", names=["a"]), "batch of 1"),
        (lambda: yolo("v8", task="pose"), "`pose` model"),
        (lambda: yolo("v8", task="obb"), "`obb` model"),
    ],
)
def test_a_graph_that_cannot_be_read_rightly_is_refused_with_the_reason(tmp_path, graph, cause):
    with pytest.raises(InputError, match=f"model.onnx: .*{cause}"):
        bundled(graph(), tmp_path)


@pytest.mark.parametrize(
    ("described", "cause"),
    [
        (Description(classes=["a", "b"]), "has 3 classes"),
        (Description(classes=["blue", "green", "red"]), "in the order red, green, blue"),
        (Description(mean=[0.5]), "Leave out --mean"),
        (Description(size=(64, 64)), "takes only 128x128"),
        (Description(std=[0.0]), "above 0"),
        (Description(mean=[0.5, 0.5]), "one for each channel"),
    ],
)
def test_options_that_contradict_the_file_are_refused(tmp_path, described, cause):
    with pytest.raises(InputError, match=cause):
        bundled(yolo("v8"), tmp_path, described)


def test_a_graph_whose_weights_lie_in_another_file_is_refused(tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(yolo("v8"), path, save_as_external_data=True, location="weights.bin", size_threshold=0)
    with pytest.raises(InputError, match="points at other files"):
        import_bundle(path, Description(), TrainOptions())


@pytest.mark.parametrize("content", [b"", b"not a graph at all", yolo("v8").SerializeToString()[:900]])
def test_an_empty_or_damaged_file_is_refused_by_name(tmp_path, content):
    (tmp_path / "model.onnx").write_bytes(content)
    with pytest.raises(InputError, match=r"model\.onnx: "):
        import_bundle(tmp_path / "model.onnx", NAMED, TrainOptions())


SEGMENTERS = {
    "logits": ("float[1,3,64,64] x) => (float[1,3,64,64] y", "y = Mul(x, ten)"),
    "probabilities": ("float[1,3,64,64] x) => (float[1,3,64,64] y", "z = Mul(x, ten) y = Softmax<axis=1>(z)"),
    "channels last": ("float[1,64,64,3] x) => (float[1,64,64,3] y", "y = Mul(x, ten)"),
    "indices": ("float[1,3,64,64] x) => (int64[1,64,64] y", "y = ArgMax<axis=1, keepdims=0>(x)"),
    "coarse": ("float[1,3,64,64] x) => (float[1,3,?,?] y", "y = AveragePool<kernel_shape=[4,4], strides=[4,4]>(x)"),
    "any size": ("float[n,3,h,w] x) => (float[n,3,h,w] y", "y = Mul(x, ten)"),
}


@pytest.mark.parametrize("kind", SEGMENTERS)
def test_a_plain_segmenter_classes_each_pixel_of_a_picture_larger_than_its_input(tmp_path, kind):
    graph = model_of("plain ({}) {{ {} }}".format(*SEGMENTERS[kind]), {"ten": 10})
    # Grey ground comes out as red only if the mean is applied.
    model = imported(graph, tmp_path, Description(NAMES, mean=(0.1, 0.5, 0.5), std=(0.25,)))
    expected = np.zeros((100, 152), np.uint8)
    expected[40:88, 60:120], expected[60:96, 4:32] = 1, 2
    mask = model.scan(drawn(152, 100, green=BOXES["green"], blue=BOXES["blue"])).mask
    assert np.mean(mask != expected) < (0.04 if kind == "coarse" else 1e-9)


def test_a_segmenter_with_one_plane_scores_its_class_against_the_background(tmp_path):
    graph = model_of("plain (float[1,3,64,64] x) => (float[1,1,64,64] y) { y = ReduceMax<axes=[1]>(x) }")
    model = imported(graph, tmp_path, Description(["weed"], mean=(0.5,)))
    assert model.scan(drawn(64, 64, red=(0, 0, 32, 32))).cover == {"background": 0.75, "weed": 0.25}


@pytest.mark.parametrize("full_scale", [1, 255])
@pytest.mark.parametrize("last_step", ["Identity", "Softmax"])
def test_a_plain_classifier_gives_the_softmax_of_its_standardised_input(tmp_path, last_step, full_scale):
    steps = f"z = ReduceMean<axes=[2,3], keepdims=0>(x) y = {last_step}(z)"
    graph = model_of(f"plain (float[1,3,32,32] x) => (float[1,3] y) {{ {steps} }}")
    mean, std, colour = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225]), np.array([100, 150, 120])
    model = imported(graph, tmp_path, Description(NAMES, (mean * full_scale).tolist(), (std * full_scale).tolist()))
    odds = np.exp((colour / 255 - mean) / std)
    found = model.scan(np.full((50, 70, 3), colour, np.uint8))
    assert list(found.scores.values()) == pytest.approx(odds / odds.sum(), abs=1e-4)


def run_import(*arguments):
    app = Typer()
    app.command()(import_model.command)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_the_command_writes_a_bundle_with_names_from_a_windows_text_file(tmp_path):
    onnx.save(yolo("v8"), tmp_path / "best.onnx")
    (tmp_path / "names.txt").write_bytes("\ufeffdock\r\nrübe\r\n\r\nnettle\r\n".encode())
    options = ["--classes", tmp_path / "names.txt", "--gsd-mm", 3, "--crop", "rübe", "--weed", "dock"]
    assert "v8" in run_import(tmp_path / "best.onnx", "--out", tmp_path / "mine.spotwing", *options).stdout
    model = spotwing.load(tmp_path / "mine.spotwing")
    assert (model.classes, model.manifest.gsd_mm, model.manifest.crop) == (("dock", "rübe", "nettle"), 3, "rübe")


def test_the_command_never_overwrites_the_model(tmp_path):
    path = tmp_path / "best.bin"
    path.write_bytes(content := yolo("v8").SerializeToString())
    with pytest.raises(InputError, match="cannot take this name"):
        run_import(path, "--out", path)
    assert path.read_bytes() == content
