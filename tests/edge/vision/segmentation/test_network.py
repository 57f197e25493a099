"""The mask engine, through the built-in bundles."""

from dataclasses import replace

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from edge.bundle.archive import read_bundle
from edge.camera.photos import find_photos, read_photo
from edge.errors import InputError
from edge.vision.evidence import Region
from edge.vision.findings import NOT_SEEN
from edge.vision.loading import build_model, load_model
from edge.vision.model import Resources
from edge.vision.segmentation.graph_model import FLOAT_GRAPH, INT8_GRAPH
from models.datasets.masks import read_mask_set


@pytest.fixture(scope="module")
def soybean():
    return load_model("soybean", Resources(provider="cpu"))


@pytest.fixture(scope="module")
def frames(data):
    return [sample.read() for sample in read_mask_set(data / "soybean").test]


@pytest.fixture(scope="module")
def mosaic(frames):
    """Field frames around an orange, so that the edge of what is seen crosses the seams too."""
    rgb = np.vstack([np.hstack([rgb for rgb, _ in frames[row::40][:3]]) for row in (5, 25)])
    rgb[500:800, 800:1100] = (240, 140, 20)
    return rgb


def mean_iou(masks, truths, classes):
    found, true = np.array(masks), np.array(truths)
    return np.mean([((found == c) & (true == c)).sum() / ((found == c) | (true == c)).sum() for c in range(classes)])


def test_soybean_is_accurate_and_sees_its_own_field(soybean, frames):
    masks = [soybean.scan(rgb).mask for rgb, _ in frames]
    assert mean_iou(masks, [truth for _, truth in frames], 4) >= 0.72
    assert np.mean(np.array(masks) == NOT_SEEN) < 0.02


def test_soybean_holds_up_at_half_scale(soybean, frames):
    halves = (np.asarray(Image.fromarray(rgb).reduce(2)) for rgb, _ in frames)
    masks = [soybean.scan(rgb, gsd_mm=4.8).mask for rgb in halves]
    assert mean_iou(masks, [truth[::2, ::2] for _, truth in frames], 4) >= 0.68


@pytest.mark.parametrize("folder", ["citrus/test", "blackgram-diseases/test", "geotagged"])
def test_other_things_are_not_weeds(soybean, data, folder):
    covers = [soybean.scan(read_photo(path)).cover for path in find_photos(data / folder)[::3]]
    assert np.mean([cover["grass"] + cover["broadleaf"] for cover in covers]) < 0.02


def test_coffee_lesions_is_accurate(data):
    model = load_model("coffee-lesions", Resources())
    pairs = [sample.read() for sample in read_mask_set(data / "coffee-lesions").test]
    assert mean_iou([model.scan(rgb).mask for rgb, _ in pairs], [truth for _, truth in pairs], 3) >= 0.90


@settings(max_examples=6)
@given(st.integers(24, 36), st.integers(24, 36), st.integers(700, 1280), st.integers(700, 1920))
def test_tiles_of_any_size_give_the_mask_of_one_pass(soybean, mosaic, rows, columns, height, width):
    tiled = load_model("soybean", Resources(threads=2, provider="cpu"))
    tiled.tiling = replace(tiled.tiling, shapes=((32 * rows, 32 * columns),))
    rgb = mosaic[:height, :width]
    assert np.mean(tiled.scan(rgb).mask != soybean.scan(rgb).mask) < 1e-5


def test_a_strip_in_flight_gets_nearly_the_scores_of_the_whole_frame(soybean, mosaic):
    (whole,), (strip,) = (
        soybean.look(mosaic, [r], 2.4) for r in (Region(0, 0, 1920, 1280), Region(408, 600, 1504, 880))
    )
    assert np.abs(strip.scores.astype(int) - whole.scores[75:110, 51:188]).mean() < 0.5
    assert np.mean(strip.seen == whole.seen[75:110, 51:188]) > 0.97
    assert 0 < strip.seen.mean() < 1


def test_a_gpu_runs_the_float_graph_in_shapes_that_were_all_built_at_load(soybean, mosaic, gpu):
    model = load_model("soybean", Resources())
    built = len(gpu.started)
    assert model.provider == "tensorrt"
    shapes = [tuple(session.get_inputs()[0].shape[1:3]) for session in gpu.started if len(session.asked) > 1]
    assert shapes == list(model.tiling.shapes)
    assert np.mean(model.scan(mosaic).mask == soybean.scan(mosaic).mask) > 0.98
    assert len(gpu.started) == built


def test_a_gpu_that_computes_wrongly_fails_the_self_check(gpu, monkeypatch):
    run = gpu.run

    def swap_classes(session, *arguments):
        scores, novelty = run(session, *arguments)
        return [scores[::-1] if len(session.asked) > 1 else scores, novelty]

    monkeypatch.setattr(gpu, "run", swap_classes)
    with pytest.raises(InputError, match="failed its self-check on tensorrt"):
        load_model("soybean", Resources())


@pytest.mark.parametrize(
    "change", [{"stride": 0}, {"stride": 16}, {"stride": 3}, {"tile_px": (10**5, 10**5)}, {"zoom": 0}, {"colour": 1}]
)
def test_settings_that_do_not_fit_the_graph_are_refused(change):
    bundle = read_bundle("soybean")
    manifest = msgspec.structs.replace(bundle.manifest, settings=bundle.manifest.settings | change)
    with pytest.raises(InputError, match="damaged"):
        load_model(replace(bundle, manifest=manifest), Resources())


def test_the_float_graph_serves_a_bundle_with_no_int8(soybean, frames):
    bundle = read_bundle("soybean")
    assert INT8_GRAPH in bundle.members
    model = build_model(replace(bundle, members={FLOAT_GRAPH: bundle.member(FLOAT_GRAPH)}), Resources())
    assert np.mean(model.scan(frames[60][0]).mask == soybean.scan(frames[60][0]).mask) > 0.98
