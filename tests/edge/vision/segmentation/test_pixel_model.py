import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

from edge.errors import InputError
from edge.vision.evidence import Region
from edge.vision.findings import NOT_SEEN, UNKNOWN
from edge.vision.model import Resources
from edge.vision.segmentation.upsampling import best_class, trace_classes
from edge.vision.tiling.scaling import Scaled
from edge.vision.tiling.tiles import Tiling
from tests.edge.vision.colours import BLUE, GREEN, NOVEL, ColourModel, ground


def noise(height, width):
    return np.random.default_rng(1).integers(30, 200, (height, width, 3), dtype=np.uint8)


@pytest.mark.parametrize("factor", [1, 2, 3, 4, 8, 11, 64])
def test_outlines_follow_bilinear_interpolation(factor):
    scores = np.random.default_rng(factor).integers(0, 256, (2, 9, 13), dtype=np.uint8)
    smooth = ndimage.zoom(scores.astype(float), (1, factor, factor), order=1, mode="nearest", grid_mode=True)
    clear = np.abs(smooth[0] - smooth[1]) > 0.01
    assert (trace_classes(scores, factor) == smooth.argmax(0))[clear].all()


def test_the_best_class_is_numpys():
    scores = np.random.default_rng(0).integers(0, 6, (7, 20, 30), dtype=np.uint8)
    assert (best_class(scores) == scores.argmax(0)).all()


@pytest.mark.parametrize("gsd_mm", [2.0, 1.0, 4.0])
@pytest.mark.parametrize("tiling", [Tiling(((96, 128),), 16, 16), Tiling(((112, 80),), 16, 16, free=True)])
def test_tiles_and_threads_leave_no_seams(tiling, gsd_mm):
    rgb = noise(320, 448)
    one = ColourModel(Tiling(((1024, 1024),), 16, 16, free=True), reach=1).scan(rgb, gsd_mm=gsd_mm, guess=True).mask
    many = ColourModel(tiling, reach=1, resources=Resources(threads=3)).scan(rgb, gsd_mm=gsd_mm, guess=True).mask
    assert (one == many)[24:-24, 24:-24].all()


@pytest.mark.parametrize("gsd_mm", [2.0, 1.0, 1.3, 4.0])
def test_bands_leave_no_seams(gsd_mm, monkeypatch):
    rgb, model = noise(333, 210), ColourModel(reach=1)
    whole = model.scan(rgb, gsd_mm=gsd_mm, guess=True)
    monkeypatch.setattr("edge.vision.segmentation.painting.BAND_PIXELS", 1)
    banded = model.scan(rgb, gsd_mm=gsd_mm, guess=True)
    assert (banded.mask == whole.mask).all() and banded.cover == whole.cover


@given(st.integers(1, 300), st.integers(1, 300), st.sampled_from([None, 0.13, 0.7, 1.0, 2.1, 3.3, 5.0]), st.booleans())
def test_any_size_and_scale_gives_a_full_mask_whose_shares_are_the_cover(height, width, gsd_mm, free):
    findings = ColourModel(Tiling(((96, 128),), 16, 16, free)).scan(noise(height, width), gsd_mm=gsd_mm, guess=True)
    assert findings.mask.shape == (height, width)
    shares = np.bincount(findings.mask.ravel(), minlength=3) / findings.mask.size
    assert list(findings.cover.values()) == pytest.approx(shares.tolist()) and findings.not_seen == 0


@pytest.mark.parametrize("gsd_mm", [2.0, 1.0, 1.3, 3.1, 4.0])
def test_a_patch_stays_in_place_at_any_scale(gsd_mm):
    rgb = ground(700, 900)
    rgb[200:500, 300:700] = GREEN
    rows, columns = np.nonzero(ColourModel().scan(rgb, gsd_mm=gsd_mm).mask == 1)
    found = rows.min(), rows.max() + 1, columns.min(), columns.max() + 1
    assert found == pytest.approx((200, 500, 300, 700), abs=8 / gsd_mm + 1.5)


@pytest.mark.parametrize("zoom", [0.25, 0.5, 0.75, 2.0])
def test_a_window_is_that_part_of_the_picture_resampled_whole(zoom):
    whole = Image.fromarray(rgb := noise(800, 1200))
    size = (int(1200 * zoom), int(800 * zoom))
    whole = whole.reduce(int(1 / zoom)) if zoom <= 0.5 else whole.resize(size, Image.Resampling.BILINEAR)
    window = Region(33, 7, *size)
    assert np.abs(Scaled(rgb, zoom).cut(window).astype(int) - np.asarray(whole.crop(window))).max() <= 1


def test_a_reduced_picture_gives_the_mask_of_the_full_one():
    small, model = noise(101, 151), ColourModel()
    full = small.repeat(2, 0).repeat(2, 1)[:-1, :-1]
    assert model.reduction((301, 201), 1.0) == 2 and model.reduction((301, 201), 1.2) == 1
    assert (model.scan_reduced(small, (301, 201), 1.0, False).mask == model.scan(full, gsd_mm=1.0).mask).all()


def test_a_scale_too_far_from_the_training_is_refused_and_in_flight_is_not_seen():
    with pytest.raises(InputError, match=r"to 5 mm a pixel, and these pictures are at 17"):
        ColourModel().scan(ground(64, 64), gsd_mm=17)
    for gsd_mm in (17, float("nan"), 0):
        (evidence,) = ColourModel().look(ground(64, 64, GREEN), [Region(0, 0, 64, 64)], gsd_mm)
        assert not evidence.seen.any()


@pytest.mark.parametrize("level", [0, 12, 250, 255])
def test_black_and_blown_out_ground_is_not_seen_even_when_guessing(level):
    rgb = ground(256, 256, GREEN)
    rgb[64:128, 128:] = level
    rgb[200:216, 200:216] = level  # a shadow or a glint
    findings = ColourModel().scan(rgb, guess=True)
    assert (findings.mask[64:128, 128:] == NOT_SEEN).all() and findings.not_seen == 1 / 8
    assert ColourModel(weeds=()).scan(rgb).not_seen == 0
    assert ColourModel(weeds=()).scan(ground(50, 70, level)).not_seen == 1


def test_novel_ground_is_not_seen_unless_guesses_are_asked_for():
    rgb = ground(128, 256)
    rgb[:, :64] = NOVEL
    assert ColourModel().scan(rgb).cover == {"red": 0.75, "green": 0, "blue": 0}
    assert ColourModel().scan(rgb, guess=True).cover == {"red": 0.75, "green": 0.25, "blue": 0}


def test_black_around_a_cut_out_is_no_evidence():
    rgb = np.zeros((256, 256, 3), np.uint8)
    rgb[96:160, 96:160] = BLUE
    findings = ColourModel().scan(rgb, whole=True)
    assert findings.class_name == "blue" and findings.scores["blue"] == pytest.approx(200 / 280)
    assert ColourModel().scan(0 * rgb, whole=True).class_name == UNKNOWN


@pytest.mark.parametrize("gsd_mm", [2.0, 1.0, 1.3, 3.1])
def test_a_look_covers_its_regions_from_only_the_pixels_that_it_says_it_reads(gsd_mm):
    model, rgb, regions = ColourModel(reach=1), noise(600, 800), [Region(101, 0, 533, 70), Region(700, 500, 900, 700)]
    stale = np.zeros_like(rgb)
    for left, top, right, bottom in model.reads((800, 600), regions, gsd_mm):
        stale[top:bottom, left:right] = rgb[top:bottom, left:right]
    assert (stale > 0).mean() < 0.3
    covered = np.zeros((600, 800), bool)
    for true, evidence in zip(model.look(rgb, regions, gsd_mm), model.look(stale, regions, gsd_mm), strict=True):
        assert (true.scores == evidence.scores).all()
        left, top, right, bottom = evidence.region
        covered[top:bottom, left:right] = True
    assert covered[:70, 101:533].all() and covered[500:, 700:].all()


def test_evidence_lies_where_the_weed_does():
    rgb = ground(400, 400)
    rgb[80:96, 160:168] = GREEN
    (evidence,) = ColourModel().look(rgb, [Region(130, 50, 200, 110)], 2.0)
    rows, columns = np.nonzero(evidence.scores[..., 1] > 128)
    assert (evidence.region.top + 8 * rows).tolist() == [80, 88]
    assert (evidence.region.left + 8 * columns).tolist() == [160, 160]


@pytest.mark.parametrize(
    "array", [np.zeros((4, 4), np.uint8), np.zeros((4, 4, 3)), np.zeros((0, 4, 3), np.uint8), "a.jpg"]
)
def test_what_is_not_an_rgb_array_is_refused(array):
    with pytest.raises(InputError, match="uint8 RGB array"):
        ColourModel().scan(array)
