"""Exports as labelling tools write them. Every file and shape is used, or named."""

import base64
import io
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from pycocotools import mask as reference

from edge.errors import InputError
from models.datasets.formats.folders import is_class_set
from models.datasets.masks import read_mask_set
from models.datasets.shapes import read_shape_set
from tests.models.datasets.test_masks import INDEXES, write_set
from tests.models.datasets.test_shapes import BOX, LINE, YAML, boxes, coco, voc, write, yolo

TRIANGLE = [[20.0, 30.0], [80.0, 30.0], [45.0, 70.0]]
FIRST = "0" + LINE[1:]


def named(folder):
    data = read_shape_set(folder)
    return sorted((s.image.stem, data.classes[label], box) for s in data.split("all") for label, box in boxes(s))


def mask_of(folder):
    return read_mask_set(folder).split("all")[0].read()[1]


def labelme(*shapes):
    entries = [{"label": "weed", "points": points, "shape_type": kind, **dict(*more)} for kind, points, *more in shapes]
    return json.dumps({"shapes": entries, "imagePath": "..\\old\\x.jpg", "imageWidth": 200, "imageHeight": 100})


def cvat(body):
    image = f'<image id="0" name="a.jpg" width="200" height="100">{body}</image>'
    return (
        f"<annotations><meta><job><labels><label><name>weed</name></label></labels></job></meta>{image}</annotations>"
    )


@pytest.mark.parametrize(
    "lists",
    [
        {"one/classes.txt": "crop\nweed", "two/classes.txt": "weed\ncrop"},
        {"one/labels/classes.txt": "crop\nweed", "two/labels/classes.txt": "Weed"},
        {"one/data.yaml": "names: [crop, weed]", "two/data.yaml": "train: images\nnames: [weed, crop]"},
    ],
)
def test_each_yolo_export_is_read_by_its_own_list(tmp_path, lists):
    files = {"one/images/a.jpg": None, "one/labels/a.txt": LINE, "two/images/b.jpg": None, "two/labels/b.txt": FIRST}
    assert named(write(tmp_path, files | lists)) == [("a", "weed", BOX[1]), ("b", "weed", BOX[1])]


def test_a_list_that_contradicts_the_one_above_it_is_refused_with_both_named(tmp_path):
    with pytest.raises(InputError, match=r"data\.yaml and .*classes\.txt number its classes differently"):
        read_shape_set(write(yolo(tmp_path), {"train/labels/classes.txt": "weed\ncrop"}))


def test_each_export_of_masks_is_read_by_its_own_list(tmp_path):
    write_set(tmp_path / "one", legend="soil\ncrop\nweed")
    write_set(tmp_path / "two", Image.fromarray(np.uint8([0, 2, 1])[INDEXES]), "soil\nweed\ncrop")
    assert [sample.read()[1].tolist() for sample in read_mask_set(tmp_path).split("all")] == [INDEXES.tolist()] * 4


def test_exports_that_number_their_photos_alike_keep_their_own(tmp_path):
    for name, label in (("one", "weed"), ("two", "crop")):
        write(tmp_path / name, {"Annotations/a.xml": voc(label), "JPEGImages/a.jpg": None})
    data = read_shape_set(tmp_path)
    assert {s.image.parts[-3]: data.classes[s.shares[0].label] for s in data.split("all")} == {
        "one": "weed",
        "two": "crop",
    }


@pytest.mark.parametrize("stray", [{"train/labels/7f3a-b.txt": LINE}, {"b.txt": LINE}, {"b.xml": voc()}])
def test_labels_that_would_leave_a_photo_weed_free_stop_the_command(tmp_path, stray):
    with pytest.raises(InputError, match=r"b\.(txt|xml): .*taken to hold nothing, such as .*b\.jpg"):
        read_shape_set(write(yolo(tmp_path), {"train/images/b.jpg": None, **stray}))


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (
            {"data.yaml": YAML, "train/images/a.jpg": None, "train/labels/a.txt": LINE, "train/labels/b.txt": LINE},
            "b.txt",
        ),
        ({"a.xml": voc(), "a.jpg": None, "b.jpg": None}, "b.jpg: no label file"),
        ({"a.xml": voc(), "a.jpg": None, "b.xml": voc(left="80"), "b.jpg": None}, "line 4: this shape covers none"),
        ({"a.xml": voc(), "a.jpg": None, "b.xml": voc("weeds"), "b.jpg": None}, "'weed' and 'weeds' are two"),
        ({"a.xml": voc(), "a.jpg": None, "b.xml": voc("Weed"), "b.jpg": None}, "'Weed' and 'weed' are read as one"),
        ({"a.json": coco({"iscrowd": 1}), "a.jpg": None}, "annotations[0]: is a crowd"),
    ],
)
def test_whatever_is_not_used_as_it_stands_is_named(tmp_path, capsys, files, words):
    read_shape_set(write(tmp_path, files))
    assert words in capsys.readouterr().err


@pytest.mark.parametrize(("good", "suffix"), [(voc(), "xml"), (labelme(("polygon", TRIANGLE)), "json")])
def test_an_emptied_label_file_is_no_empty_picture(tmp_path, good, suffix):
    with pytest.raises(InputError, match=rf"b\.{suffix}: the file is empty"):
        read_shape_set(write(tmp_path, {f"a.{suffix}": good, "a.jpg": None, f"b.{suffix}": "", "b.jpg": None}))


def test_all_faults_come_at_once_and_a_repeated_one_once(tmp_path):
    labels = {f"train/labels/{at}.txt": f"{at + 2} 0.5 0.5 0.1 0.1" for at in range(3)}
    write(yolo(tmp_path, "1 0.5 0.5"), labels | {f"train/images/{at}.jpg": None for at in range(3)})
    with pytest.raises(InputError) as raised:
        read_shape_set(tmp_path)
    repeated, other = str(raised.value).splitlines()
    assert repeated.endswith("2 more: 1.txt line 1, 2.txt line 1.") and "a.txt: line 1: has 3 values" in other


def test_every_mask_with_a_value_in_no_class_is_named_when_the_first_is_read(tmp_path):
    with pytest.raises(InputError, match=r"a\.png: holds the index 2.*2 more: b\.png, c\.png"):
        mask_of(write_set(tmp_path, legend="soil\nweed", stems="abc"))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", coco({"attributes": {"occluded": False, "rotation": 90.0}})),
        ("a.xml", voc(more="<attributes><attribute><name>rotation</name><value>270</value></attribute></attributes>")),
        ("a.xml", cvat('<box label="weed" xtl="20" ytl="30" xbr="80" ybr="70" rotation="90.00"/>')),
        ("a.xml", cvat('<ellipse label="weed" cx="50" cy="50" rx="30" ry="20" rotation="90"/>')),
        ("a.json", labelme(("rotation", [[70, 20], [70, 80], [30, 80], [30, 20]]))),
        ("a.json", labelme(("rectangle", [[70, 80], [30, 20]]))),
    ],
    ids=lambda text: text[:8],
)
def test_a_turned_box_is_read_where_it_was_drawn(tmp_path, name, text):
    assert named(write(tmp_path, {name: text, "a.jpg": None})) == [("a", "weed", (30, 20, 70, 80))]


def runs(pixels):
    return np.diff(np.flatnonzero(np.diff(pixels, prepend=0)), prepend=0, append=len(pixels)).tolist()


@settings(max_examples=30)
@given(st.integers(0, 99), st.integers(0, 199), st.sampled_from(["packed", "listed", "cvat", "labelme"]))
def test_a_brushed_mask_gives_exactly_its_pixels_and_is_no_crowd(tmp_path_factory, top, left, form):
    pixels = np.zeros((100, 200), np.uint8)
    part = pixels[top : top + 30, left : left + 40]
    part[:] = np.random.default_rng(top).random(part.shape) < 0.7
    part[0, 0], png = 1, io.BytesIO()
    Image.fromarray(part).save(png, "PNG")
    packed = reference.encode(np.asfortranarray(pixels))
    counts = packed["counts"].decode() if form == "packed" else runs(pixels.T.ravel())
    rle, (height, width) = ", ".join(map(str, runs(part.ravel()))), part.shape
    corners = [[left, top], [left + width - 1, top + height - 1]]
    label = {
        "cvat": {
            "a.xml": cvat(
                f'<mask label="weed" rle="{rle}" left="{left}" top="{top}" width="{width}" height="{height}"/>'
            )
        },
        "labelme": {"a.json": labelme(("mask", corners, {"mask": base64.b64encode(png.getvalue()).decode()}))},
    }.get(form, {"a.json": coco({"iscrowd": 1, "segmentation": {"size": [100, 200], "counts": counts}})})
    folder = write(tmp_path_factory.mktemp(form), {"a.jpg": None, **label})
    assert np.array_equal(mask_of(folder) > 0, pixels)
    (shape,) = read_shape_set(folder).train[0].shapes(200, 100)
    x, y, width, height = reference.toBbox(packed)
    assert not shape.crowd and shape.xyxy == pytest.approx((x, y, x + width, y + height))


def test_a_labelme_polygon_has_the_pixels_that_labelme_paints_and_the_models_name_for_the_ground(tmp_path):
    expected = Image.new("L", (200, 100))
    ImageDraw.Draw(expected).polygon(np.ravel(TRIANGLE).tolist(), fill=1, outline=1)
    write(tmp_path, {"plot/a.jpg": None, "plot/a.json": labelme(("polygon", TRIANGLE))})
    assert np.array_equal(mask_of(tmp_path), expected) and not is_class_set(tmp_path)
    assert read_mask_set(tmp_path, ("soil", "maize", "weed")).classes == ("soil", "weed")


def test_parts_of_one_group_are_one_object_and_a_plant_with_only_a_point_leaves_its_photo_out(tmp_path, capsys):
    parts = [("polygon", points, {"group_id": 1}) for points in (TRIANGLE, [[90, 40], [99, 40], [99, 50]])]
    files = {"a.json": labelme(*parts, ("point", [[50, 40]])), "b.json": labelme(("point", [[50, 40]]))}
    write(tmp_path, files | {"a.jpg": None, "b.jpg": None})
    assert named(tmp_path) == [("a", "weed", (20, 30, 99, 70))] and len(read_shape_set(tmp_path).split("all")) == 1
    assert "b.json: shapes[0]: is only a point or a line, so its picture is left out" in capsys.readouterr().err


def test_labelmes_own_classes_and_preview_folders_are_no_part_of_a_set(tmp_path):
    categories = [{"id": 0, "name": "_background_"}, {"id": 9, "name": "weed"}]
    outline = {"segmentation": [np.ravel(TRIANGLE).tolist()]}
    files = {"annotations.json": coco(outline, categories=categories), "JPEGImages/a.jpg": None}
    write(tmp_path / "coco", files | {"Visualization/a.jpg": None})
    assert read_mask_set(tmp_path / "coco").classes == ("background", "weed")
    assert read_shape_set(tmp_path / "coco").classes == ("weed",)
    folder = write_set(tmp_path / "voc", image="JPEGImages/{}.jpg", name="SegmentationClass/{}.png")
    write(folder, {f"Segmentation{kind}Visualization/a.jpg": None for kind in ("Class", "Object")})
    assert np.array_equal(mask_of(folder), INDEXES)
    single = write_set(tmp_path / "single", image="{}_json/img.png", name="{}_json/label.png")
    assert np.array_equal(mask_of(write(single, {"a_json/label_viz.png": None})), INDEXES)
