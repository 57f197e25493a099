"""The weed network's engine, through the built-in bundles."""

from dataclasses import replace

import msgspec
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.bundle.archive import read_bundle
from edge.errors import InputError
from edge.vision.evidence import Region
from edge.vision.loading import build_model, load_model
from edge.vision.model import Resources
from edge.vision.segmentation.sparse import windows
from models.datasets.masks import read_mask_set
from models.evaluation.confusion import confusion, mask_scores
from models.weeds.training import pretrained_network
from spotwing.sim.world.drawn import draw_frames


@pytest.fixture(scope="module")
def plants():
    return load_model("plants", Resources(provider="cpu"))


@pytest.fixture(scope="module")
def field():
    return np.vstack([np.hstack([rgb for rgb, _ in draw_frames(seed, 2)]) for seed in (1, 2)])


@pytest.mark.parametrize(("name", "folder", "least"), [("soybean", "soybean", 0.7), ("potato", "potato-uav", 0.8)])
def test_a_built_in_is_accurate_and_sees_its_own_field(data, name, folder, least):
    model, pairs = load_model(name), [sample.read() for sample in read_mask_set(data / folder).test[::2]]
    counts = sum(confusion(truth, model.scan(rgb).mask, len(model.classes)) for rgb, truth in pairs)
    assert mask_scores(counts)["mean_iou"] >= least
    assert counts[:, -1].sum() < 0.03 * counts.sum()


@pytest.mark.parametrize("soil", [(140, 105, 75), (112, 112, 112), (70, 62, 55), (170, 150, 110)])
def test_a_seedling_of_one_centimetre_is_found_on_any_soil_and_wherever_it_lies_in_a_cell(plants, soil):
    rgb = (soil + np.random.default_rng(0).integers(-14, 15, (128, 128, 1)).repeat(2, 0).repeat(2, 1)).astype(np.uint8)
    corners = [(40 + 49 * row, 30 + 51 * column) for row in range(4) for column in range(4)]
    near = np.zeros((256, 256), bool)
    for y, x in corners:
        rgb[y : y + 4, x : x + 4], near[y - 6 : y + 10, x - 6 : x + 10] = (75, 125, 55), True
    mask = plants.scan(rgb, gsd_mm=2.5).mask
    assert all(mask[y : y + 4, x : x + 4].any() for y, x in corners)
    assert mask[~near].mean() < 0.001


def test_the_sparse_engine_gives_what_the_trained_network_does(field):
    rgb = field[:320, :640]
    with torch.no_grad():
        expected = pretrained_network("potato")(torch.from_numpy(rgb.copy()).permute(2, 0, 1)[None].float())[0].numpy()
    model = load_model("potato", Resources(provider="cpu", form="float"))
    assert (expected[0] < 0.5).mean() > 0.02
    assert np.mean((model.scan(rgb, guess=True).mask > 0) == (expected[0] < 0.5)) > 0.995
    assert np.abs(model.shares(rgb) / 255 - expected).mean() < 0.01


@given(st.integers(0, 3), st.integers(0, 7))
def test_a_window_is_its_cell_and_four_pixels_around_with_the_edge_repeated(row, column):
    tile = np.random.default_rng(0).integers(256, size=(32, 64, 3), dtype=np.uint8)
    expected = np.pad(tile, ((4, 4), (4, 4), (0, 0)), "edge")[8 * row : 8 * row + 16, 8 * column : 8 * column + 16]
    assert (windows(tile, np.array([row]), np.array([column])).reshape(16, 16, 3) == expected).all()


@settings(max_examples=3)
@given(st.integers(24, 36), st.integers(24, 36), st.integers(700, 1280), st.integers(700, 1280))
def test_tiles_of_any_size_give_the_mask_of_one_pass(plants, field, rows, columns, height, width):
    tiled = load_model("plants", Resources(threads=2, provider="cpu"))
    tiled.tiling = replace(tiled.tiling, shapes=((32 * rows, 32 * columns),))
    rgb = field[:height, :width]
    assert np.mean(tiled.scan(rgb).mask != plants.scan(rgb).mask) < 1e-5


@pytest.mark.parametrize("shape", [(1, 1), (7, 300), (333, 201)])
@pytest.mark.parametrize("gsd_mm", [None, 0.7, 5.0])
def test_a_picture_of_any_size_and_scale_gets_a_mask_and_shares_of_its_own_size(plants, field, shape, gsd_mm):
    rgb = field[: shape[0], : shape[1]]
    found, shares = plants.scan(rgb, gsd_mm=gsd_mm), plants.shares(rgb, gsd_mm)
    assert found.mask.shape == shares.shape[1:] == shape
    assert found.cover["plant"] == pytest.approx(np.mean(found.mask == 1))
    assert np.mean((shares[1] > 127) == (found.mask == 1)) > 0.97


def test_a_strip_in_flight_gets_nearly_the_scores_of_the_whole_frame(plants, field):
    (whole,), (strip,) = (plants.look(field, [r], 2.4) for r in (Region(0, 0, 1280, 1280), Region(208, 600, 1104, 880)))
    assert np.abs(strip.scores.astype(int) - whole.scores[75:110, 26:138]).mean() < 0.5
    assert strip.scores[..., 1].max() > 200


def test_a_gpu_runs_the_float_graphs_in_shapes_that_were_all_built_at_load(plants, field, gpu):
    model = load_model("plants", Resources())
    built = len(gpu.started)
    assert model.provider == "tensorrt"
    shapes = [tuple(session.get_inputs()[0].shape[1:3]) for session in gpu.started if len(session.asked) > 1]
    assert shapes == [*model.tiling.shapes, (1024, 1)]
    assert np.mean(model.scan(field[:200, :800]).mask == plants.scan(field[:200, :800]).mask) > 0.98
    assert len(gpu.started) == built


@pytest.mark.parametrize(("fault", "message"), [(np.negative, "failed its self-check"), (lambda x: x * np.nan, "NaN")])
def test_a_gpu_that_computes_wrongly_is_refused(gpu, monkeypatch, fault, message):
    run = gpu.run

    def wrongly(session, *arguments):
        (logits,) = run(session, *arguments)
        return [fault(logits) if len(session.asked) > 1 else logits]

    monkeypatch.setattr(gpu, "run", wrongly)
    with pytest.raises(InputError, match=f"{message} on tensorrt"):
        load_model("plants", Resources())


@pytest.mark.parametrize(
    "change", [{"stride": 16}, {"tile_px": (10**5, 10**5)}, {"zoom": 0}, {"same_scale": 0}, {"colour": 1}]
)
def test_settings_that_do_not_fit_the_graph_are_refused(change):
    bundle = read_bundle("plants")
    manifest = msgspec.structs.replace(bundle.manifest, settings=bundle.manifest.settings | change)
    with pytest.raises(InputError, match="damaged"):
        load_model(replace(bundle, manifest=manifest), Resources())


def test_a_least_chance_of_a_plant_drops_faint_cells_and_keeps_firm_ones(plants, field):
    bundle = read_bundle("plants")
    manifest = msgspec.structs.replace(bundle.manifest, settings=bundle.manifest.settings | {"least_plant": 0.75})
    strict = build_model(replace(bundle, manifest=manifest), Resources(provider="cpu"))
    before, after = (model.score_tile(field).scores[1] for model in (plants, strict))
    assert ((before > 25) & (before < 190)).any() and not after[before < 190].any()
    assert (before == 255).any() and after[before == 255].min() > 250
