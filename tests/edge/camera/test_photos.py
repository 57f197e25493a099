import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from edge.camera.photos import find_photos, photo_size, read_photo
from edge.errors import InputError

ROWS, COLUMNS = np.mgrid[:139, :203]
RGB = np.dstack([ROWS, COLUMNS, 255 - ROWS // 2 - COLUMNS // 2]).astype(np.uint8)
GREY = RGB[..., 1]


def close(found, expected, levels=6):
    return found.shape == expected.shape and np.abs(found.astype(int) - expected).max() <= levels


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("a.JPG", "RGB", {}),
        ("a.jpg", "RGB", {"progressive": True, "subsampling": 1}),
        ("a.jpg", "CMYK", {}),
        ("a.png", "RGBA", {}),
        ("a.TIF", "RGB", {"compression": "tiff_lzw"}),
        ("a.bmp", "RGB", {}),
        ("a.webp", "RGB", {"lossless": True}),
        ("really-png.jpg", "RGB", {"format": "PNG"}),
    ],
)
@pytest.mark.parametrize("reduction", [1, 2, 8])
def test_every_format_gives_the_same_picture(tmp_path, name, mode, options, reduction):
    Image.fromarray(RGB).convert(mode).save(
        tmp_path / name, **options, **({"quality": 98} if name[:3] in "a.j a.J" else {})
    )
    expected = np.asarray(Image.fromarray(RGB).reduce(reduction))
    assert close(read_photo(tmp_path / name, reduction), expected, 8)


@pytest.mark.parametrize(
    ("name", "values"),
    [("a.jpg", GREY), ("a.png", GREY), ("a.png", GREY.astype(np.uint16) * 257), ("a.tif", GREY / np.float32(255))],
)
def test_grey_of_any_depth_keeps_its_levels(tmp_path, name, values):
    Image.fromarray(values).save(tmp_path / name)
    assert close(read_photo(tmp_path / name), np.dstack([GREY] * 3), 2)


def test_transparent_parts_are_black(tmp_path):
    Image.fromarray(np.dstack([RGB, np.uint8(255) * (COLUMNS > 99)])).save(tmp_path / "a.png")
    assert close(read_photo(tmp_path / "a.png"), RGB * (COLUMNS > 99)[..., None], 0)


@pytest.mark.parametrize("orientation", range(10))
@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
def test_exif_rotation_is_applied(tmp_path, orientation, suffix):
    picture = Image.fromarray(RGB)
    picture.getexif()[0x0112] = orientation
    picture.save(path := tmp_path / f"a.{suffix}", exif=picture.getexif())
    upright = ImageOps.exif_transpose(picture)
    assert close(read_photo(path), np.asarray(upright), 10) and photo_size(path) == upright.size


def test_stray_bytes_that_cameras_write_do_no_harm_but_hide_no_damage(tmp_path):
    Image.fromarray(RGB).save(path := tmp_path / "a.jpg")
    clean, odd = read_photo(path), path.read_bytes().replace(b"\xff\xda", b"\0\0\0\xff\xda")
    path.write_bytes(odd)
    assert close(read_photo(path), clean, 0)
    path.write_bytes(odd[:-300])
    with pytest.raises(InputError, match="cut short"):
        read_photo(path)


def huge_png(content):
    header = b"IHDR" + struct.pack(">II", 13_000, 13_000) + content[24:29]
    return content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]


@pytest.mark.parametrize(
    ("name", "spoil", "cause"),
    [
        ("a.jpg", lambda content: b"", "the file is empty"),
        ("a.jpg", lambda content: b"<html>", "not a JPEG"),
        ("a.jpg", lambda content: content[: len(content) * 3 // 4], "damaged"),
        ("a.jpg", lambda content: content[:-600] + content[-200:], "damaged"),
        ("a.png", lambda content: content[: len(content) // 2], "damaged"),
        ("a.tif", lambda content: content[: len(content) // 2], "damaged"),
        ("a.png", huge_png, "over the limit of 160 megapixels"),
    ],
)
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_a_bad_photo_is_named_with_the_cause(tmp_path, name, spoil, cause):
    Image.fromarray(RGB).save(path := tmp_path / name)
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(InputError, match=rf"{name}: .*{cause}"):
        read_photo(path)


def test_photos_are_found_in_the_order_taken_without_a_macs_extras(tmp_path):
    for name in ("10.JPG", "9.jpg", "._9.jpg", "notes.txt", "__MACOSX/9.jpg", "b/1.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    assert [path.name for path in find_photos(tmp_path)] == ["9.jpg", "10.JPG", "1.png"]
