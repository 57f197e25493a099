import json

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from edge.errors import InputError
from models.datasets.shapes import is_shape_set, read_shape_set

LINE = "1 0.25 0.5 0.3 0.4\n"
BOX = (1, (20, 30, 80, 70))  # the same, in a 200x100 photo
YAML = "train: train/images\nnames: [crop, weed]\n"


def write(folder, files):
    """Write texts, and a 200x100 photo for each None."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            Image.new("RGB", (200, 100)).save(folder / name)
        else:
            (folder / name).write_bytes(text.encode())
    return folder


def yolo(folder, label=LINE, description=YAML):
    return write(folder, {"data.yaml": description, "train/images/a.jpg": None, "train/labels/a.txt": label})


def coco(annotation=None, image=None, **more):
    return json.dumps(
        {
            "images": [{"id": 7, "file_name": "a.jpg", "width": 200, "height": 100, **(image or {})}],
            "categories": [{"id": 9, "name": "weed"}, {"id": 3, "name": "crop"}],
            "annotations": [{"image_id": 7, "category_id": 9, "bbox": [20, 30, 60, 40], **(annotation or {})}],
            **more,
        }
    )


def voc(name="weed", left="20", more=""):
    box = f"<bndbox><xmin>{left}</xmin><ymin>30</ymin><xmax>80</xmax><ymax>70</ymax></bndbox>"
    size = "<size><width>200</width><height>100</height></size>"
    return f"<annotation>\n{size}\n<!-- <object> -->\n<object><name>{name}</name>{more}{box}</object>\n</annotation>"


def boxes(sample):
    return [(shape.label, tuple(np.round(shape.xyxy, 6))) for shape in sample.shapes(200, 100)]


@pytest.mark.parametrize(
    "label",
    [
        LINE,
        "\ufeff\r\n" + LINE.replace("\n", "\r\n\r\n"),
        LINE.replace(" ", "\t"),
        LINE.replace(" ", ","),
        LINE.replace(" ", ", "),
        LINE.replace(".", ","),
        "# exported by hand\n1.0 2.5e-1 .5 0.3 0.4",
        LINE + LINE + "0 0.5 0.5 0 0.1\n",
        "1 0.1 0.3 0.4 0.3 0.2 0.7",
    ],
)
def test_a_yolo_label_however_it_was_saved_gives_the_same_box(tmp_path, label):
    assert boxes(read_shape_set(yolo(tmp_path, label)).train[0]) == [BOX]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1 0.5 0.5 0.2", "has 4 values"),
        ("1 0.5 0.5 0.2 0.2 0.93", "has 6 values"),
        ("weed 0.5 0.5 0.2 0.2", "not all numbers"),
        ("2 0.5 0.5 0.2 0.2", "class 2 is not one of 0 to 1"),
        ("0.5 0.5 0.5 0.2 0.2", "class 0.5"),
        ("1 50 50 20 20", "far outside"),
        ("1 0.5 0.5 -0.2 0.2", "negative"),
        ("1 0.5 nan 0.2 0.2", "not a finite number"),
    ],
)
def test_a_malformed_yolo_label_names_its_file_and_line(tmp_path, line, cause):
    with pytest.raises(InputError, match=rf"a\.txt: line 3: .*{cause}"):
        read_shape_set(yolo(tmp_path, f"{LINE}\n{line}\n"))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text("01 .,;-e#n\n", max_size=30))
def test_any_label_text_gives_boxes_inside_the_photo_or_a_message(tmp_path, text):
    try:
        found = boxes(read_shape_set(yolo(tmp_path, LINE + text)).train[0])
    except InputError as error:
        assert "a.txt: line" in str(error)
    else:
        assert all(0 <= left < right <= 200 and 0 <= top < bottom <= 100 for _, (left, top, right, bottom) in found)


def test_a_box_slightly_past_the_edge_is_clipped(tmp_path):
    assert boxes(read_shape_set(yolo(tmp_path, "0 0.95 0.05 0.2 0.2")).train[0]) == [(0, (170, 0, 200, 15))]


def test_an_empty_or_absent_label_file_is_a_background(tmp_path):
    write(yolo(tmp_path), {"train/images/b.jpg": None, "train/labels/b.txt": "", "train/images/c.JPG": None})
    found = {sample.image.stem: boxes(sample) for sample in read_shape_set(tmp_path).split("all")}
    assert found == {"a": [BOX], "b": [], "c": []}


def test_photos_without_any_label_file_are_refused_rather_than_taken_for_backgrounds(tmp_path):
    with pytest.raises(InputError, match="no picture has a label file"):
        read_shape_set(write(tmp_path, {"data.yaml": YAML, "train/images/a.jpg": None}))


@pytest.mark.parametrize(
    "entries",
    [
        "train: ../train/images\ntest: ../test/images",
        "train: /content/fruit-3/train/images",
        "train: C:\\data\\train\\images",
        "path: ../datasets/fruit\ntrain: [train/images]\nval: train/images\ntest:",
        "train: train.txt",
    ],
)
def test_split_paths_of_roboflow_and_of_other_machines_lead_to_this_folder(tmp_path, entries):
    write(tmp_path, {"train/images/neighbour.jpg": None, "fruit/train.txt": "./train/images/a.jpg\n"})
    data = read_shape_set(yolo(tmp_path / "fruit", description=f"{entries}\nnames: {{0: no, 1: 007}}"))
    assert [(sample.image.name, boxes(sample)) for sample in data.split("all")] == [("a.jpg", [BOX])]
    assert data.classes == ("no", "007")


@pytest.mark.parametrize(
    ("description", "cause"),
    [
        (YAML + "nc: 3", "`nc` is 3"),
        (YAML + "val: nowhere", "nowhere does not exist"),
        ("train: train/images\nnames: weed", "`names` must list"),
        ("train: train/images\n\tnames: [a]", "line 2"),
        ("names: " + "[" * 5000, "nested too deeply"),
        ("", "no `key: value`"),
    ],
    ids=lambda text: text[-20:],
)
def test_a_faulty_data_yaml_is_refused_with_the_cause(tmp_path, description, cause):
    with pytest.raises(InputError, match=rf"data\.yaml: .*{cause}"):
        read_shape_set(yolo(tmp_path, description=description))


def test_labels_beside_their_photos_take_names_from_classes_txt(tmp_path):
    data = read_shape_set(write(tmp_path, {"a.jpg": None, "a.TXT": LINE, "classes.txt": "crop\r\nweed\r\n"}))
    assert (data.classes, boxes(data.train[0])) == (("crop", "weed"), [BOX])


def test_coco_files_give_their_splits_and_classes_in_the_order_of_their_ids(tmp_path):
    outline = {"segmentation": [[20, 30, 80, 30, 50, 70]]}
    files = {"annotations/instances_train2017.json": coco(outline), "annotations/instances_val2017.json": coco()}
    data = read_shape_set(write(tmp_path, {**files, "train2017/a.jpg": None, "val2017/a.jpg": None}))
    assert (data.classes, boxes(data.train[0]), data.val[0].image.parent.name) == (("crop", "weed"), [BOX], "val2017")
    assert data.train[0].shapes(200, 100)[0].polygons[0].ravel() == pytest.approx(outline["segmentation"][0])


def test_the_parent_category_that_roboflow_adds_is_no_class(tmp_path):
    categories = [{"id": 0, "name": "plants"}, {"id": 9, "name": "weed", "supercategory": "plants"}]
    write(tmp_path, {"train/_annotations.coco.json": coco(categories=categories), "train/a.jpg": None})
    assert read_shape_set(tmp_path).classes == ("weed",)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (coco({"category_id": 4}), r"annotations\[0\]: category_id 4"),
        (coco(categories=[{"id": 9, "name": " "}]), r"empty name.*categories\[0\]"),
        (coco({"image_id": 4}), r"annotations\[0\]: image_id 4"),
        (coco({"bbox": [1, 2, 3]}), r"annotations\[0\]: `bbox`"),
        (coco({"bbox": "wide"}), r"annotations\[0\]\.bbox"),
        (coco(image={"file_name": "gone.jpg"}), "gone.jpg"),
        (coco(image={"width": 100, "height": 200}), "EXIF rotation"),
        (coco().replace('"categories"', '\n\n"categories" oops'), "line 3"),
    ],
    ids=lambda text: text[:20],
)
def test_a_malformed_coco_file_names_itself_and_the_place(tmp_path, text, cause):
    with pytest.raises(InputError, match=rf"labels\.json: .*{cause}"):
        read_shape_set(write(tmp_path, {"labels.json": text, "images/a.jpg": None}))


def test_voc_files_give_listed_splits_difficult_objects_and_one_class_for_each_spelling(tmp_path):
    labels = {"a": voc(), "b": voc("Weed", more="<difficult>1</difficult>"), "c": voc("crop")}
    write(tmp_path, {f"Annotations/{stem}.xml": text for stem, text in labels.items()})
    write(tmp_path, {f"JPEGImages/{stem}.jpg": None for stem in labels})
    data = read_shape_set(write(tmp_path, {"ImageSets/Main/val.txt": "b\r\n", "ImageSets/Main/test.txt": "c\n"}))
    assert (data.classes, boxes(data.train[0]), boxes(data.val[0])) == (("crop", "weed"), [BOX], [BOX])
    assert [split[0].shares[0].difficult for split in (data.train, data.val, data.test)] == [False, True, False]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (voc(left="wide"), "line 4: <bndbox/xmin>"),
        (voc(left="90"), "line 4: .*negative"),
        (voc(name=""), "line 4: .*no <name>"),
        (voc().replace("</name>", "</nam>"), "line 4: mismatched tag"),
        ('<!DOCTYPE a [<!ENTITY b "weed">]>' + voc("&b;"), "entities"),
    ],
    ids=lambda text: text[:20],
)
def test_a_malformed_voc_file_names_itself_and_the_line(tmp_path, text, cause):
    with pytest.raises(InputError, match=rf"a\.xml: .*{cause}"):
        read_shape_set(write(tmp_path, {"a.xml": text, "a.jpg": None}))


def test_the_citrus_set_has_its_published_splits_and_a_mask_set_is_no_shape_set(data):
    citrus = read_shape_set(data / "citrus")
    assert (len(citrus.train), len(citrus.val), len(citrus.test)) == (248, 69, 68)
    assert not is_shape_set(data / "coffee-lesions")
