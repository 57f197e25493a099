import numpy as np
import pytest
from PIL import Image

from edge.bundle.archive import write_bundle
from edge.camera.photos import read_photo
from edge.errors import InputError
from edge.vision.loading import build_model, load_model
from export.sealing import seal
from models.datasets.formats.folders import read_class_set
from models.training.options import TrainOptions
from spotwing.training import train_bundle
from tests.edge.vision.spores.drawing import ellipse, micrograph

FIELD = (180, 260)
ROUND, LONG = "网腥", "étiré"
AXES_PX = {ROUND: (60, 60), LONG: (84, 48)}


def field(names, seed=0):
    random = np.random.default_rng(seed)
    masks = [
        ellipse(FIELD, x, y, *np.multiply(AXES_PX[name], random.uniform(0.97, 1.03)), 180 * seed / 7)
        for name, (x, y) in zip(names, [(55, 55), (200, 60), (130, 125)], strict=False)
    ]
    return micrograph(FIELD, [*masks, ellipse(FIELD, 20, 160, 14)], ornament=15, seed=seed)


def write_set(folder, pictures=2):
    for name in AXES_PX:
        (folder / name).mkdir(parents=True)
        for seed in range(pictures):
            Image.fromarray(field([name] * 3, seed + 1)).save(folder / name / f"{seed}.png")
    return folder


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = write_set(tmp_path_factory.mktemp("spores"))
    (folder / ROUND / "Thumbs.db").write_bytes(b"\0")
    Image.fromarray(field([])).save(folder / ROUND / "bare.png")
    write_bundle(seal(train_bundle("spores", folder, TrainOptions(gsd_mm=0.00025))), folder / "drawn.spotwing")
    return load_model(folder / "drawn.spotwing")


def test_training_takes_every_spore_and_names_the_picture_that_has_none(model):
    assert model.manifest.training["spores"] == 12
    assert model.manifest.training["tables"]["Left out: no whole spore found"][1:] == [[f"{ROUND}/bare.png"]]


def test_a_mixed_slide_gives_each_spore_its_box_class_and_size(model):
    boxes = sorted(model.scan(field([ROUND, LONG, ROUND])).boxes, key=lambda box: box.xyxy[0])
    assert [box.class_name for box in boxes] == [ROUND, ROUND, LONG]
    assert boxes[0].xyxy == pytest.approx((25, 25, 85, 85), abs=3)
    assert boxes[2].measures["long_axis_px"] == pytest.approx(84, abs=4)


def test_touching_spores_keep_their_classes_although_training_saw_only_single_ones(tmp_path):
    colours = {"violet": (150, 60, 140), "brown": (90, 60, 40), "straw": (170, 160, 90)}
    for name, colour in colours.items():
        (tmp_path / name).mkdir()
        for seed in range(5):
            rgb = micrograph((90, 90), [ellipse((90, 90), 45, 45, 58 + seed)], [colour], seed=seed)
            Image.fromarray(rgb).save(tmp_path / name / f"{seed}.png")
    chain = micrograph(FIELD, [ellipse(FIELD, x, 90, 60) for x in (70, 125, 180)], list(colours.values()))
    boxes = build_model(train_bundle("spores", tmp_path, TrainOptions())).scan(chain).boxes
    assert [box.class_name for box in sorted(boxes, key=lambda box: box.xyxy)] == list(colours)


def test_another_objective_gives_the_same_classes_and_micrometres(model):
    for zoom in (1, 2):
        rgb = np.asarray(Image.fromarray(field([ROUND, LONG])).resize((260 * zoom, 180 * zoom), Image.LANCZOS))
        boxes = sorted(model.scan(rgb, gsd_mm=0.00025 / zoom).boxes, key=lambda b: b.xyxy)
        assert [box.class_name for box in boxes] == [ROUND, LONG]
        assert [box.measures["short_axis_um"] for box in boxes] == pytest.approx([15, 12], abs=0.7)


def test_a_scale_in_the_wrong_unit_is_refused(model):
    with pytest.raises(InputError, match=r"trained at 0.25 µm a pixel, too far from 250"):
        model.scan(field([ROUND]), gsd_mm=0.25)


def test_a_grey_array_is_refused_with_its_shape(model):
    with pytest.raises(InputError, match=r"shape \(180, 260\)"):
        model.scan(field([ROUND])[..., 0])


def test_a_slide_without_spores_gives_no_boxes_and_no_class(model):
    assert model.scan(field([])).boxes == []
    assert model.scan(micrograph(FIELD, []), whole=True).class_name == "unknown"


@pytest.mark.parametrize("disc", [(5, 90, 60), (130, 90, 150)], ids=["cut by the edge", "far too large"])
def test_what_cannot_be_one_whole_spore_is_unknown_and_unmeasured(model, disc):
    (box,) = model.scan(micrograph(FIELD, [ellipse(FIELD, *disc)])).boxes
    assert (box.class_name, box.measures) == ("unknown", {})


def test_a_class_without_spores_is_named(tmp_path):
    (write_set(tmp_path) / "dust").mkdir()
    Image.fromarray(micrograph(FIELD, [])).save(tmp_path / "dust" / "0.png")
    with pytest.raises(InputError, match="no whole spore was found in the training pictures of dust"):
        train_bundle("spores", tmp_path, TrainOptions())


def test_a_class_with_too_few_spores_for_the_folds_is_named(tmp_path):
    with pytest.raises(InputError, match=f"{LONG} has 3 spores to train on, and 5-fold"):
        train_bundle("spores", write_set(tmp_path, pictures=1), TrainOptions())


def test_the_paper_s_recipe_tells_sizes_apart_from_three_spores_a_class(tmp_path):
    model = build_model(train_bundle("spores", write_set(tmp_path, pictures=1), TrainOptions(recipe="paper")))
    assert model.settings.groups == ("six",)
    assert [model.scan(field([name]), whole=True).class_name for name in AXES_PX] == list(AXES_PX)


def test_fifteen_real_grains_a_class_are_enough(data):
    model, grains = (
        build_model(train_bundle("spores", data / "pollen", TrainOptions())),
        read_class_set(data / "pollen"),
    )
    right = [model.scan(read_photo(s.image), whole=True).class_name == grains.classes[s.label] for s in grains.test]
    assert model.manifest.training["spores"] == 45
    assert np.mean(right) >= 0.85
