import json

import numpy as np
import pytest
from PIL import Image

from edge.errors import InputError
from models.datasets.formats.folders import is_class_set
from models.datasets.masks import read_mask_set

CLASSES = ("soil", "sugar beet", "Ackerdistel")
NAMES = "\n".join(CLASSES)
INDEXES = np.zeros((20, 30), np.uint8)
INDEXES[2:10, 4:12], INDEXES[12:18, 10:25] = 1, 2
COLOURS = np.array([(0, 0, 0), (0, 255, 0), (255, 0, 0)], np.uint8)


def paletted(indexes, colours):
    picture = Image.fromarray(indexes)
    picture.putpalette(colours.tobytes())
    return picture


def write_set(folder, mask=None, legend=NAMES, image="images/{}.jpg", name="masks/{}.png", stems="ab"):
    for stem in stems:
        for path, picture in ((image, Image.new("RGB", (30, 20))), (name, mask or Image.fromarray(INDEXES))):
            (folder / path.format(stem)).parent.mkdir(parents=True, exist_ok=True)
            picture.save(folder / path.format(stem))
    if legend:
        (folder / "classes.txt").write_bytes(legend.encode())
    return folder


def first_mask(folder):
    data_set = read_mask_set(folder)
    return data_set.classes, data_set.split("all")[0].read()[1].tolist()


@pytest.mark.parametrize(
    ("image", "name"),
    [
        ("images/{}.JPG", "masks/{}.png"),
        ("{}.png", "{}_mask.png"),
        ("{}.jpg", "{}.png"),
        ("Train/Images/{}.jpg", "Train/Masks/{}_mask.PNG"),
        ("images/train/{}.jpg", "labels/train/{}.png"),
        ("plot 1/{}.jpg", "plot 1/{}_mask.png"),
        ("plot 1/{}.jpg", "plot 1/{}.png"),
        ("JPEGImages/{}.jpg", "SegmentationClass/{}.png"),
    ],
)
def test_masks_are_found_in_the_usual_layouts(tmp_path, image, name):
    assert first_mask(write_set(tmp_path, image=image, name=name)) == (CLASSES, INDEXES.tolist())
    assert not is_class_set(tmp_path)


@pytest.mark.parametrize(
    ("mask", "legend"),
    [
        (None, "\ufeffsoil\r\n\r\nsugar beet \r\nAckerdistel\r\n"),
        (None, "0 soil\n1 sugar beet\n2 Ackerdistel"),
        (None, "Pixel Value, Class\n0, soil\n1, sugar beet\n2, Ackerdistel"),
        (None, "My field;\nname;id\nsoil;0\nsugar beet;1\nAckerdistel;2\n;\n"),
        (None, "note,id,class name\nchecked,0.0,soil\n,1.0,sugar beet\n,2.0,Ackerdistel"),
        (Image.fromarray(COLOURS[INDEXES]), "b;g;r;name\n0;0;0;soil\n0;255;0;sugar beet\n0;0;255;Ackerdistel"),
        (None, "soil 0\nsugar beet 1\nAckerdistel 2"),
        (None, "soil, sugar beet, Ackerdistel"),
        (Image.fromarray(INDEXES.astype(np.uint16)), "\n".join(CLASSES)),
        (Image.fromarray(INDEXES).convert("RGB"), "\n".join(CLASSES)),
        (Image.fromarray(INDEXES * 100), "soil=0\nsugar beet=100\nAckerdistel=200"),
        (paletted(INDEXES, COLOURS), "\n".join(CLASSES)),
        (paletted(2 - INDEXES, COLOURS[::-1]), "soil #000000\nsugar beet #00ff00\nAckerdistel #FF0000"),
        (Image.fromarray(COLOURS[INDEXES]), "name,r,g,b\nsoil,0,0,0\nsugar beet,0,255,0\nAckerdistel,255,0,0"),
        (Image.fromarray(COLOURS[INDEXES]), "0 0 0 soil\n0 255 0 sugar beet\n255 0 0 Ackerdistel"),
        (
            Image.fromarray(COLOURS[INDEXES]),
            "# label:color_rgb\nsoil:0,0,0::\nsugar beet:0,255,0::\nAckerdistel:255,0,0::",
        ),
        (Image.fromarray(COLOURS[INDEXES]), "#000000 soil\n#00ff00 sugar beet\n#ff0000 Ackerdistel"),
    ],
)
def test_index_palette_and_colour_masks_give_the_same_classes(tmp_path, mask, legend):
    assert first_mask(write_set(tmp_path, mask, legend)) == (CLASSES, INDEXES.tolist())


def test_a_number_at_the_end_of_a_name_is_not_an_index(tmp_path):
    assert first_mask(write_set(tmp_path, legend="soil\nweed 1\nweed 2"))[0] == ("soil", "weed 1", "weed 2")


def test_255_is_the_foreground_of_a_two_class_mask_and_otherwise_unlabelled(tmp_path):
    binary = Image.fromarray((INDEXES > 0) * np.uint8(255))
    assert first_mask(write_set(tmp_path / "a", binary, "soil\nweed"))[1] == (INDEXES > 0).tolist()
    partial = np.where(INDEXES == 2, 255, INDEXES).astype(np.uint8)
    assert first_mask(write_set(tmp_path / "b", Image.fromarray(partial), "soil\nweed"))[1] == partial.tolist()


def test_without_a_list_classes_are_named_for_their_colours(tmp_path):
    folder = write_set(tmp_path, Image.fromarray(COLOURS[INDEXES]), legend=None)
    assert first_mask(folder) == (("background", "#00ff00", "#ff0000"), INDEXES.tolist())


@pytest.mark.parametrize("values", [COLOURS[INDEXES], INDEXES * 100, COLOURS[INDEXES // 2], INDEXES // 2 * 255])
def test_a_model_trained_without_a_list_is_scored_on_the_same_classes(tmp_path, values):
    trained = read_mask_set(write_set(tmp_path, Image.fromarray(values), legend=None))
    scored = read_mask_set(tmp_path, trained.classes)
    assert scored.classes == trained.classes and (scored.val[0].read()[1] == trained.val[0].read()[1]).all()


def test_palettes_that_differ_between_files_are_not_read_by_index(tmp_path):
    write_set(tmp_path, paletted(INDEXES, COLOURS), legend=None, stems="a")
    write_set(tmp_path, paletted(2 - INDEXES, COLOURS[::-1]), legend=None, stems="b")
    assert [sample.read()[1].tolist() for sample in read_mask_set(tmp_path).split("all")] == [INDEXES.tolist()] * 2
    (tmp_path / "classes.txt").write_text(NAMES)
    with pytest.raises(InputError, match="nothing says which class has which"):
        read_mask_set(tmp_path)


def test_a_mask_is_matched_with_the_upright_photo(tmp_path):
    turned = Image.new("RGB", (20, 30))
    turned.getexif()[0x0112] = 6
    turned.save(write_set(tmp_path) / "images/a.jpg", exif=turned.getexif())
    assert read_mask_set(tmp_path).train[0].read()[0].shape == (20, 30, 3)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"mask": Image.new("L", (15, 10))}, r"a\.png: is 15x10 pixels, but a\.jpg is 30x20"),
        ({"legend": "soil\nbeet"}, r"a\.png: holds the index 2, which is none of the classes in classes\.txt"),
        ({"mask": Image.fromarray(COLOURS[INDEXES])}, r"#00ff00, #ff0000\), and nothing says which class has which"),
        ({"mask": Image.fromarray(COLOURS[INDEXES]), "legend": "a #000000\nb #00ff00"}, "the colour #ff0000"),
        ({"name": "masks/{}.jpg"}, "JPEG blurs"),
        ({"legend": "id,name\n0,soil\nn/a,weed"}, r"classes\.txt, line 3: not a class name with a whole index"),
        ({"legend": "soil"}, "needs 2 to 255 classes"),
        ({"legend": "0 soil\n1 beet\n1 weed"}, "share one"),
    ],
)
def test_labels_that_cannot_be_trusted_are_named(tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        first_mask(write_set(tmp_path, **options))


def test_a_picture_without_a_mask_is_named(tmp_path):
    (write_set(tmp_path) / "masks/b.png").unlink()
    with pytest.raises(InputError, match=r"b\.jpg: has no mask"):
        read_mask_set(tmp_path)


@pytest.mark.parametrize("layout", [{}, {"image": "{}.jpg", "name": "{}_mask.png"}])
def test_the_picture_that_training_leaves_in_a_data_set_is_no_part_of_it(tmp_path, layout):
    Image.new("RGB", (9, 9)).save(write_set(tmp_path, **layout) / "mine-samples.png")
    assert [sample.image.name for sample in read_mask_set(tmp_path).split("all")] == ["a.jpg", "b.jpg"]


def test_coco_polygons_and_yolo_segments_paint_exactly_their_pixels(tmp_path):
    outlines = [[4, 2, 12, 2, 12, 10, 4, 10], [10, 12, 25, 12, 25, 18, 10, 18]]
    for layout in ("coco", "yolo"):
        (tmp_path / layout / "images").mkdir(parents=True)
        Image.new("RGB", (30, 20)).save(tmp_path / layout / "images/a.jpg")
    coco = {
        "images": [{"id": 1, "file_name": "images/a.jpg", "width": 30, "height": 20}],
        "categories": [{"id": 3, "name": "beet"}, {"id": 7, "name": "weed"}],
        "annotations": [
            {"id": kind, "image_id": 1, "category_id": kind, "segmentation": [xy], "bbox": box}
            for kind, xy, box in zip((3, 7), outlines, ([4, 2, 8, 8], [10, 12, 15, 6]), strict=True)
        ],
    }
    (tmp_path / "coco/annotations.json").write_text(json.dumps(coco))
    (tmp_path / "yolo/labels").mkdir()
    shares = [" ".join(map(str, (np.reshape(xy, (4, 2)) / (30, 20)).ravel())) for xy in outlines]
    (tmp_path / "yolo/labels/a.txt").write_text(f"0 {shares[0]}\n1 {shares[1]}\n")
    (tmp_path / "yolo/data.yaml").write_text("train: images\nnames: [beet, weed]\n")
    for data in ("coco", "coco/annotations.json", "yolo", "yolo/data.yaml"):
        assert first_mask(tmp_path / data) == (("background", "beet", "weed"), INDEXES.tolist())


def test_the_real_sets_have_their_published_sizes(data):
    for name, sizes in {"soybean": [271, 46, 112], "coffee-lesions": [349, 50, 50]}.items():
        data_set = read_mask_set(data / name)
        assert [len(data_set.split(split)) for split in ("train", "val", "test")] == sizes
    with pytest.raises(InputError, match="has boxes"):
        read_mask_set(data / "citrus")
