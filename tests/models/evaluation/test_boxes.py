import pytest
from PIL import Image

from edge.errors import InputError
from models.evaluation.boxes import evaluate
from tests.edge.vision.onnx.detector.graphs import drawn, imported, yolo


@pytest.fixture
def labelled(tmp_path):
    """Red is drawn and labelled; green is labelled twice and drawn once. The names are in another order and case."""
    Image.fromarray(drawn(128, 128, red=(0, 0, 32, 32), green=(64, 64, 128, 128))).save(tmp_path / "a.png")
    (tmp_path / "a.txt").write_text("1 0.125 0.125 0.25 0.25\n0 0.75 0.75 0.5 0.5\n0 0.75 0.125 0.25 0.25")
    (tmp_path / "classes.txt").write_text("Green\nred")
    return tmp_path


def test_classes_are_matched_by_name_and_scored_as_worked_by_hand(labelled):
    report = evaluate(imported(yolo("v8"), labelled), labelled, None, None)
    half_found = {"ap50": 51 / 101, "ap50_95": 51 / 101, "voc_ap": 6 / 11, "precision": 1, "recall": 0.5}
    assert report.by_class == {"red": dict.fromkeys(half_found, 1), "green": pytest.approx(half_found)}
    assert (report.metrics["voc_ap"], report.metrics["count_error"]) == pytest.approx((17 / 22, 1))
    assert [list(axis) for axis in report.plots["precision-recall"].lines["green"]] == [[0.5], [1.0]]


def test_a_labelled_class_that_the_model_lacks_is_refused(labelled):
    (labelled / "classes.txt").write_text("lime\nred")
    with pytest.raises(InputError, match="does not know the class lime"):
        evaluate(imported(yolo("v8"), labelled), labelled, None, None)
