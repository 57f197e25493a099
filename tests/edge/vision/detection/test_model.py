from dataclasses import replace

import cv2
import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.errors import InputError
from edge.vision.detection.inputs import resample
from edge.vision.detection.settings import GRAPH
from edge.vision.evidence import Region
from edge.vision.findings import NOT_SEEN
from edge.vision.loading import load_model
from edge.vision.model import Resources
from tests.edge.vision.detection.graphs import GROUND, bundled, drawn, imported, model_of, yolo


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return bundled(yolo("v8"), tmp_path_factory.mktemp("boxes"), gsd_mm=2.0, weeds=("red",))


@pytest.fixture(scope="module")
def model(bundle):
    return load_model(bundle)


@pytest.fixture(scope="module")
def segmenter(tmp_path_factory):
    return imported(yolo("end2end", masks=True), tmp_path_factory.mktemp("masks"), gsd_mm=2.0)


def corners(findings):
    return {box.class_name: box.xyxy for box in findings.boxes}


@given(st.integers(0, 480), st.integers(0, 380), st.integers(6, 400), st.integers(6, 300))
def test_an_object_anywhere_and_of_any_size_is_found_once(model, left, top, width, height):
    box = (left, top, min(left + width, 500), min(top + height, 400))
    (found,) = model.scan(drawn(500, 400, red=box)).boxes
    assert found.xyxy == pytest.approx(box, abs=4)  # the whole picture is seen at a quarter of its size


def test_an_object_across_many_tiles_of_a_very_large_picture_is_found_once(model):
    (found,) = model.scan(drawn(1501, 333, blue=(300, 40, 1200, 290))).boxes
    assert found.xyxy == pytest.approx((300, 40, 1200, 290), abs=12)


def test_threads_do_not_change_the_answer(bundle, model):
    rgb = drawn(500, 400, red=(90, 90, 140, 260), green=(300, 10, 320, 30))
    assert load_model(bundle, Resources(threads=3)).scan(rgb) == model.scan(rgb)


def test_a_picture_at_another_ground_scale_gives_boxes_in_its_own_pixels(model):
    found = model.scan(drawn(600, 500, green=(200, 100, 300, 180)), gsd_mm=1.0)
    assert corners(found) == {"green": pytest.approx((200, 100, 300, 180), abs=5)}


@pytest.mark.parametrize("size", [(400, 200), (200, 400), (64, 50)])
def test_a_small_picture_of_unknown_scale_is_fitted_whole_and_its_boxes_return_to_it(tmp_path, size):
    found = imported(yolo("v5", width=160, height=96), tmp_path).scan(drawn(*size, red=(20, 10, 60, 44)))
    assert corners(found) == {"red": pytest.approx((20, 10, 60, 44), abs=3)}


def test_each_class_is_reported_from_its_own_threshold_unless_the_caller_sets_one(bundle):
    manifest = msgspec.structs.replace(bundle.manifest, thresholds={"red": 0.95, "green": 0.5, "blue": 0.75})
    model = load_model(replace(bundle, manifest=manifest))
    rgb = drawn(128, 128, red=(0, 0, 20, 20), green=(30, 30, 50, 50), blue=(60, 60, 80, 80))
    assert list(corners(model.scan(rgb))) == ["green"]
    model.least_score = 0.1
    assert list(corners(model.scan(rgb))) == ["red", "green", "blue"]


def test_the_mask_of_an_object_across_seams_follows_its_outline_and_not_its_box(segmenter):
    rgb = drawn(400, 300)
    y, x = np.mgrid[:300, :400]
    disc = np.hypot(x - 200, y - 150) < 70
    rgb[disc, 1] = 255
    found = segmenter.scan(rgb)
    assert len(found.boxes) == 1
    assert np.count_nonzero((found.mask == 2) != disc) < 0.08 * disc.sum()
    assert found.cover == pytest.approx({"background": 0.872, "red": 0, "green": 0.128, "blue": 0}, abs=0.01)


@pytest.mark.parametrize("level", [0, 255])
def test_a_black_or_blown_out_picture_is_not_seen_and_has_no_boxes(model, segmenter, level):
    rgb = np.full((200, 200, 3), level, np.uint8)
    assert model.scan(rgb).boxes == []
    assert (segmenter.scan(rgb).mask == NOT_SEEN).all()
    assert not any(piece.seen.any() for piece in model.look(rgb, [Region(0, 0, 200, 200)], 2.0))


@pytest.mark.parametrize("masks", [False, True])
@pytest.mark.parametrize(("weeds", "not_seen"), [(("red",), 0.25), ((), 0)])
def test_black_ground_in_a_scan_for_weeds_is_not_seen_rather_than_clean(tmp_path, masks, weeds, not_seen):
    rgb = drawn(128, 128, red=(8, 8, 40, 40))
    rgb[96:] = 0
    found = imported(yolo("v8", masks), tmp_path, weeds=weeds).scan(rgb)
    assert (list(corners(found)), found.not_seen) == (["red"], not_seen)
    if masks:
        assert (found.mask[96:] == (NOT_SEEN if weeds else 0)).all()
        assert found.cover["background"] == pytest.approx(1 - 1 / 16 - not_seen, abs=0.002)


def painted(evidence, size, label):
    """Return one class's scores for each pixel of the frame; -1 where there is no evidence."""
    scores = np.full(size[::-1], -1)
    for piece in evidence:
        left, top, right, bottom = piece.region
        cells = np.ascontiguousarray(piece.scores[..., label])
        scores[top:bottom, left:right] = cv2.resize(
            cells, (right - left, bottom - top), interpolation=cv2.INTER_NEAREST_EXACT
        )
    return scores


@pytest.mark.parametrize("gsd_mm", [2.0, 1.0])
def test_a_flight_gets_evidence_over_its_whole_region_with_the_box_marked_where_it_lies(model, gsd_mm):
    evidence = model.look(drawn(600, 400, red=(180, 150, 330, 210)), [Region(100, 120, 500, 260)], gsd_mm)
    red = painted(evidence, (600, 400), 0)
    assert (red[120:260, 100:500] >= 0).all()
    assert (red[151:209, 181:329] >= 229).all()
    red[141:219, 171:339] = 0
    assert red.max() == 0
    assert painted(evidence, (600, 400), 1).max() == 0


def test_a_flight_gets_the_outline_of_a_segmented_plant_and_background_around_it(segmenter):
    rgb = drawn(128, 128, blue=(20, 20, 100, 100))
    rgb[20:68, 52:100] = GROUND
    evidence = segmenter.look(rgb, [Region(0, 0, 128, 128)], 2.0)
    background, blue = painted(evidence, (128, 128), 0), painted(evidence, (128, 128), 3)
    assert ((blue > 0) == (rgb[..., 2] == 255)).all()
    assert (background + blue == 255).all()


def test_a_look_reads_no_pixel_that_the_model_did_not_ask_the_camera_for(model):
    rgb, regions = drawn(600, 400, red=(180, 150, 330, 210)), [Region(100, 120, 300, 200)]
    partial = np.full_like(rgb, 255)
    for left, top, right, bottom in model.reads((600, 400), regions, 1.4):
        partial[top:bottom, left:right] = rgb[top:bottom, left:right]
    for whole, part in zip(model.look(rgb, regions, 1.4), model.look(partial, regions, 1.4), strict=True):
        assert (whole.scores == part.scores).all()


def test_a_flight_far_from_the_trained_scale_sees_nothing(model):
    (evidence,) = model.look(drawn(200, 200, red=(50, 50, 90, 90)), [Region(0, 0, 200, 200)], 40.0)
    assert not evidence.seen.any() and not evidence.scores.any()


@pytest.mark.parametrize("change", [{"layout": "v5"}, {"width_px": 0}, {"zoom": 0}, {"largest_px": 10**6}])
def test_a_bundle_whose_settings_do_not_fit_its_graph_is_refused(bundle, change):
    manifest = msgspec.structs.replace(bundle.manifest, settings=bundle.manifest.settings | change)
    with pytest.raises(InputError, match="damaged"):
        load_model(replace(bundle, manifest=manifest))


@given(st.integers(1, 90), st.integers(1, 90))
def test_pictures_are_resampled_as_opencv_does_for_yolo_training(width, height):
    rgb = np.random.default_rng(0).integers(0, 256, (50, 70, 3), np.uint8)
    assert np.abs(resample(rgb, width, height) - cv2.resize(rgb, (width, height)).astype(int)).max() <= 1


def test_ground_that_the_guard_finds_unfamiliar_is_not_seen_and_its_boxes_come_only_as_guesses(bundle):
    graph = yolo("v8")
    guard = model_of(
        """guard (float[1,3,128,128] images) => (float[4,4] novelty) {
            blue = Gather<axis=1>(images, last)
            cells = MaxPool<kernel_shape=[32, 32], strides=[32, 32]>(blue)
            flat = Squeeze(cells)
            novelty = Sub(flat, bright)
        }""",
        {"last": np.array([2])},
    )
    for part in ("node", "output", "initializer"):
        getattr(graph.graph, part).extend(getattr(guard.graph, part))
    manifest = msgspec.structs.replace(bundle.manifest, settings=bundle.manifest.settings | {"guarded": True})
    model = load_model(replace(bundle, manifest=manifest, members={**bundle.members, GRAPH: graph.SerializeToString()}))
    rgb = drawn(384, 128, red=(20, 20, 60, 60), green=(330, 40, 360, 80), blue=(288, 0, 384, 128))
    found = model.scan(rgb)
    assert (list(corners(found)), found.not_seen) == (["red"], pytest.approx(0.25, abs=0.09))
    assert list(corners(model.scan(rgb, guess=True))) == ["red", "green", "blue"]
    assert all(piece.seen.all() for piece in model.look(rgb, [Region(0, 0, 250, 128)], 2.0))
    assert not any(piece.seen.any() for piece in model.look(rgb, [Region(290, 0, 384, 128)], 2.0))
