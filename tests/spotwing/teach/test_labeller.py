from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

from edge.errors import InputError
from models.datasets.formats.legend import UNLABELLED
from models.datasets.masks import read_mask_set
from spotwing.teach.label_folder import LabelFolder
from spotwing.teach.labeller.embeddings import Embedder
from spotwing.teach.labeller.features import row_strength
from spotwing.teach.labeller.outlines import Outliner
from spotwing.teach.labeller.segments import find_segments
from spotwing.teach.labeller.session import Spot
from spotwing.teach.training import held_out
from tests.spotwing.teach import fields
from tests.spotwing.teach.fields import CLASSES, CROP_AT, SOIL_AT, WEED_AT, session_on, taken, write_answers


@pytest.fixture
def truths(tmp_path):
    return list(fields.write_photos(tmp_path / "photos").values())


@pytest.fixture
def session(tmp_path, truths):
    return session_on(taken(tmp_path / "labels", tmp_path / "photos"))


def with_points(tmp_path, *more, **options):
    points = write_answers(tmp_path / "points.csv", *more, **options)
    return session_on(taken(tmp_path / "labels", tmp_path / "photos", points=points))


def test_a_few_of_its_own_questions_label_every_photo(session, truths):
    for _ in range(6):
        spot = session.question()
        session.answer(spot, CLASSES[truths[spot.piece][spot.y, spot.x]])
    for piece, truth in enumerate(truths):
        assert (session.mask(piece) == truth)[truth > 0].mean() > 0.97


def test_it_never_asks_twice_and_runs_out_of_questions(tmp_path):
    fields.write_photos(tmp_path / "photos", 2, crop=False)
    session, asked = session_on(taken(tmp_path / "labels", tmp_path / "photos")), []
    while spot := session.question():
        asked.append(spot)
        session.skip(spot) if len(asked) % 2 else session.answer(spot, "weed")
    assert len(set(asked)) == len(asked) == len(session.survey.table.pixels)


@pytest.mark.parametrize("name", ["weed", "soil"])
def test_a_click_overrules_all_other_evidence_until_it_is_undone(tmp_path, truths, name):
    session, (x, y) = with_points(tmp_path, photos=["p0.jpg", "p1.jpg", "p2.jpg"]), CROP_AT
    session.answer(Spot(3, x, y), name)
    assert session.mask(3)[y, x] == CLASSES.index(name) and session.mask(0)[y, x] == 1
    assert session.undo() == Spot(3, x, y) and session.mask(3)[y, x] == 1


def test_a_changed_answer_replaces_the_first_and_both_are_saved_at_once(session):
    def saved():
        return [answer[:4] for answer in LabelFolder(session.folder.path, "beet").answers]

    session.answer(Spot(0, *WEED_AT), "beet")
    session.answer(Spot(0, *WEED_AT), "weed")
    assert saved() == [("p0.jpg", *WEED_AT, "weed")]
    session.undo()
    assert saved() == [("p0.jpg", *WEED_AT, "beet")]
    assert session_on(LabelFolder(session.folder.path, "beet")).undo() and saved() == []


def test_a_faint_plant_is_soil_until_one_like_it_is_called_a_weed(tmp_path, truths):
    def faint_weeds(rgb):
        smooth = ndimage.uniform_filter(rgb[..., 0] / rgb[..., 1], 3)
        return np.where(smooth > 0.58, fields.greenness(rgb) // 3, fields.greenness(rgb))

    session, (x, y) = session_on(taken(tmp_path / "labels", tmp_path / "photos"), faint_weeds), WEED_AT
    session.answer(Spot(0, *CROP_AT), "beet")
    assert session.mask(1)[y, x] == 0
    session.answer(Spot(0, x, y), "weed")
    assert session.mask(1)[y, x] == 2


def test_loose_points_do_no_harm(tmp_path, truths):
    edges = [np.flatnonzero(truth[CROP_AT[1]] == 1)[-1] for truth in truths]
    soil_on_edges = [f"p{at}.jpg,{x},{CROP_AT[1]},soil" for at, x in enumerate(edges)]
    session = with_points(tmp_path, *soil_on_edges, "p1.jpg,{},{},weed".format(*SOIL_AT))
    mask, (x, y) = session.mask(1, unsure=True), SOIL_AT
    assert (mask[truths[1] == 1] == 1).mean() > 0.97
    assert mask[y, x] == 2 and mask[y, x + 10] == UNLABELLED and mask[y + 30, x] == 0


def test_answers_that_contradict_the_others_are_named(tmp_path, truths):
    session = with_points(tmp_path, "p3.jpg,100,96,weed", "p0.jpg,31,30,beet", photos=[f"p{n}.jpg" for n in range(4)])
    doubts = "\n".join(session.doubts())
    assert "The beet at (31, 30) of p0.jpg contradicts The weed at (30, 30)" in doubts
    assert "The weed at (100, 96) of p3.jpg looks like plants with the opposite answer" in doubts


def test_untagged_photos_from_mixed_heights_are_noticed(tmp_path, truths):
    Image.fromarray(fields.field(9)[0]).resize((1024, 768)).save(tmp_path / "photos" / "low.jpg")
    session = with_points(tmp_path, "low.jpg,400,128,beet", "low.jpg,120,120,weed")
    assert any("times as large in low.jpg" in doubt for doubt in session.doubts())


def test_photos_of_bare_soil_are_refused(tmp_path):
    fields.write_photos(tmp_path / "photos", 2, crop=False, weeds=False)
    with pytest.raises(InputError, match="show no plant"):
        session_on(taken(tmp_path / "labels", tmp_path / "photos"))


def test_the_masks_are_a_data_set_and_a_corrected_one_is_kept(session, truths):
    folder = session.folder
    truths[0][:5] = UNLABELLED
    folder.write_masks(truths, CLASSES, "a test")
    Image.open(path := folder.mask_path(folder.pieces[1])).convert("RGB").save(path)
    assert folder.write_masks([truths[0]] * 4, CLASSES, "a test") == [path]
    data = read_mask_set(folder.path)
    masks = [sample.read()[1] for sample in sorted(data.split("all"), key=lambda sample: sample.image)]
    assert data.classes == CLASSES and np.array_equal(masks, [truths[0], truths[1], truths[0], truths[0]])
    assert (folder.path / "labelmap.txt").read_text().startswith("background:0,0,0::\nbeet:0,114,255::\n")


@given(st.integers(0, 99), st.integers(8, 70), st.integers(8, 70), st.sampled_from([10, 17]))
def test_segments_cover_the_plants_exactly_and_never_join_two(seed, height, width, cell_px):
    random = np.random.default_rng(seed)
    grown = ndimage.gaussian_filter(random.normal(size=(height, width)), 2) > 0.05
    plants = ndimage.label(grown, np.ones((3, 3)))[0]
    grown &= np.bincount(plants.ravel())[plants] >= 4
    found = find_segments(random.integers(0, 255, (height, width, 3), np.uint8), grown * np.uint8(255), cell_px)
    assert np.array_equal(found.numbers > 0, grown) and found.pixels.sum() == grown.sum()
    assert len(set(zip(found.numbers[grown], plants[grown], strict=True))) == len(found.pixels)


@pytest.mark.parametrize("angle", [0, 25, 90, 140])
def test_plants_in_a_row_stand_out_at_any_angle(angle):
    rows, columns = np.indices((60, 60)) - 30
    across = (columns * np.cos(np.radians(angle)) + rows * np.sin(np.radians(angle)) + 10) % 20 - 10
    luck = np.random.default_rng(0).random(rows.shape)
    strength = row_strength(((np.abs(across) < 2) & (luck < 0.6) | (luck < 0.05)).astype(float))
    assert strength[np.abs(across) < 1].mean() > 3 * strength[np.abs(across) > 7].mean()


@pytest.mark.parametrize("coloured", [True, False])
def test_colour_tightens_loose_outlines_only_where_it_tells_plants_from_soil(coloured):
    rgb, truth = fields.field(0)
    rgb = rgb if coloured else fields.field(0, weeds=False, crop=False)[0]
    loose = np.where(truth > 0, 255, 140 * ndimage.binary_dilation(truth, iterations=3))
    network = SimpleNamespace(shares=lambda *_: 255 - loose[None].astype(np.uint8))
    found, expected = Outliner(network, None, [rgb])(rgb) >= 128, (truth if coloured else loose) > 0
    assert (found & expected).sum() / (found | expected).sum() > 0.9


def test_the_large_network_tells_a_leaf_from_a_blade():
    rgb = np.full((140, 280, 3), (136, 103, 76), np.uint8)
    rgb[20:60, 20:60] = rgb[80:120, 180:220] = rgb[20:60, 180:220:6] = rgb[80:120, 20:60:6] = (60, 135, 60)
    leaf, other_leaf, blade, _ = Embedder()(rgb, np.array([(3, 3), (19, 9), (19, 3), (3, 9)]), 10).astype(float)
    assert np.linalg.norm(leaf - other_leaf) < np.linalg.norm(leaf - blade)


def test_the_held_out_run_shows_each_class_and_never_all_of_one():
    pixels = np.tile([900, 100, 0, 0], (14, 1))
    pixels[[0, 5, 9], 2], pixels[1, 3] = (50, 10, 50), 5
    assert held_out(pixels) in (range(4, 6), range(5, 7))
