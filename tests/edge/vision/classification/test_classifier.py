import numpy as np
import pytest
from onnx import TensorProto, helper
from PIL import Image
from scipy.special import softmax

from edge.bundle.archive import Bundle
from edge.bundle.manifest import Manifest
from edge.camera.photos import find_photos, read_photo
from edge.errors import InputError
from edge.vision.classification.resizing import stretch
from edge.vision.loading import build_model, load_model
from models.datasets.formats.folders import read_class_set

ORANGE = np.full((30, 50, 3), (255, 102, 51), np.uint8)


def channel_means(classes=("a", "b", "c"), channels_last=False, **settings):
    """A classifier whose three outputs are the means of the three channels that it is given."""
    node = helper.make_node("ReduceMean", ["in"], ["out"], axes=[1, 2] if channels_last else [2, 3], keepdims=0)
    given = helper.make_tensor_value_info("in", TensorProto.FLOAT, [1, 8, 16, 3] if channels_last else [1, 3, 8, 16])
    graph = helper.make_graph(
        [node], "means", [given], [helper.make_tensor_value_info("out", TensorProto.FLOAT, [1, 3])]
    )
    content = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8).SerializeToString()
    settings = {"width_px": 16, "height_px": 8, "channels_last": channels_last, **settings}
    manifest = Manifest(name="means", task="class", engine="classifier", classes=classes, settings=settings)
    return build_model(Bundle(manifest, {"net.onnx": content}))


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"output": "probabilities"}, [1, 0.4, 0.2]),
        ({"output": "probabilities", "bgr": True, "channels_last": True}, [0.2, 0.4, 1]),
        ({"mean": (0.5, 0.4, 0.1), "std": (0.25, 1, 0.1)}, softmax([2, 0, 1])),
    ],
)
def test_pixels_reach_the_graph_in_the_range_and_order_that_the_settings_give(settings, expected):
    assert list(channel_means(**settings).scan(ORANGE).scores.values()) == pytest.approx(expected, abs=1e-5)


def test_a_centre_crop_leaves_out_the_sides_and_a_stretch_keeps_them():
    rgb = np.full((20, 200, 3), (0, 0, 255), np.uint8)
    rgb[:, 80:120] = (255, 0, 0)
    assert [channel_means(fit=fit).scan(rgb).class_name for fit in ("crop", "stretch")] == ["a", "c"]


def test_a_graph_with_more_outputs_than_classes_is_refused():
    with pytest.raises(InputError, match="a number for each of its 2 classes"):
        channel_means(classes=("a", "b")).scan(ORANGE)


def test_an_array_that_is_no_rgb_picture_is_refused_with_its_shape():
    with pytest.raises(InputError, match=r"float64 values of shape \(30, 50, 3\)"):
        channel_means().scan(ORANGE / 255)


def test_a_photo_is_decoded_smaller_only_while_the_network_loses_no_detail():
    sizes = [(4000, 3000), (4000, 100), (60, 50), (20, 20)]
    assert [channel_means().reduction(size, None) for size in sizes] == [8, 4, 2, 1]


def test_a_large_photo_is_shrunk_as_if_every_pixel_were_read(data):
    rgb = read_photo(find_photos(data / "geotagged" / "canon")[0])
    exact = np.asarray(Image.fromarray(rgb).resize((192, 192), Image.Resampling.BILINEAR))
    assert np.abs(stretch(rgb, 192, 192).astype(int) - exact).mean() < 2.5


def test_the_built_in_student_is_accurate_and_its_scores_match_how_often_it_is_right(data):
    model, leaves = load_model("blackgram-diseases"), read_class_set(data / "blackgram-diseases")
    findings = [model.scan(read_photo(sample.image)) for sample in leaves.test]
    right = [found.class_name == leaves.classes[s.label] for found, s in zip(findings, leaves.test, strict=True)]
    assert np.mean(right) >= 0.96
    assert np.mean([max(found.scores.values()) for found in findings]) == pytest.approx(np.mean(right), abs=0.03)


@pytest.mark.parametrize("folder", ["pollen/test", "paper-segments", "geotagged", "coffee-lesions/test/images"])
def test_the_built_in_student_calls_other_things_unknown(data, folder):
    model = load_model("blackgram-diseases")
    assert np.mean([model.scan(read_photo(path)).class_name == "unknown" for path in find_photos(data / folder)]) >= 0.9


@pytest.mark.parametrize("colour", [(0, 0, 0), (255, 255, 255), (60, 130, 50), (210, 200, 50)])
def test_the_built_in_student_finds_no_disease_in_a_blank_picture(colour):
    assert load_model("blackgram-diseases").scan(np.full((300, 300, 3), colour, np.uint8)).class_name == "unknown"
