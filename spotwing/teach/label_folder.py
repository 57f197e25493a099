"""The folder beside the bundle: the pictures taught on, every answer, and the masks, laid out as Pascal VOC."""

import hashlib
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec
import numpy as np
import simplejpeg
from numpy.typing import NDArray
from PIL import Image

from edge.camera.photos import read_photo
from edge.class_names import name_key
from edge.errors import InputError
from edge.files import find_files, read_text, replacing
from edge.vision.evidence import Region
from edge.vision.model import Picture
from models.datasets.formats.legend import BACKGROUND, UNLABELLED
from spotwing.teach.points import Answer, classes_of, read_points, write_points

FORMAT_VERSION = 1
INDEX = "teach.json"
OWN_POINTS = ANSWERS, IMPORTED = "answers.csv", "imported.csv"  # given on the page, and with --points
# Soil, the crop, then the weeds. Blue and magenta stand apart from leaves, and from each other in colour blindness.
COLOURS = ("000000", "0072ff", "ff00a0", "ffaa00", "00dcdc", "ff3030", "9060ff", "ffffff")
UNSURE_COLOUR = "e0e0c0"
NOTICE = "The masks here are model-labelled, by `spotwing teach` from {}. They repeat its mistakes.\n"

Mask = NDArray[np.uint8]


class Piece(msgspec.Struct, forbid_unknown_fields=True):
    """A photo, or part of a large one, at the folder's ground scale."""

    photo: str
    region: Region  # of the upright photo
    size: tuple[int, int]  # its own width and height
    stem: str
    mask_digest: str = ""  # of the mask as it was written, to tell if someone has corrected it since

    def holds(self, answer: Answer) -> bool:
        left, top, right, bottom = self.region
        return answer.photo == self.photo and left <= answer.x < right and top <= answer.y < bottom

    def place_of(self, answer: Answer) -> tuple[int, int]:
        """Return the column and row of an answer in this piece."""
        (left, top, right, bottom), (width, height) = self.region, self.size
        return _moved(answer.x - left, right - left, width), _moved(answer.y - top, bottom - top, height)

    def answer_at(self, x: int, y: int, class_name: str) -> Answer:
        (left, top, right, bottom), (width, height) = self.region, self.size
        x, y = left + _moved(x, width, right - left), top + _moved(y, height, bottom - top)
        return Answer(self.photo, x, y, class_name)


class Index(msgspec.Struct, forbid_unknown_fields=True):
    format_version: int
    crop: str
    gsd_mm: float | None = None
    photos: dict[str, str] = {}  # each one's name, by its digest
    pieces: list[Piece] = []
    classes: tuple[str, ...] = ()  # of the masks


class LabelFolder:
    def __init__(self, path: Path, crop: str) -> None:
        self.path, self.index = path, Index(FORMAT_VERSION, crop)
        if (path / INDEX).exists():
            self.index = _read_index(path / INDEX)
        elif find_files(path):
            raise InputError(f"{path}: holds files that teach did not write. Move it, or choose another --out.")
        self.imported = self._read(IMPORTED)
        self.answers = self._read(ANSWERS, self.imported)
        if name_key(self.crop) != name_key(crop):
            if self.answers or self.imported:
                raise InputError(f"{path}: holds answers about {self.crop}, not {crop}. Choose another --out.")
            self.index.crop = crop

    @property
    def crop(self) -> str:
        return self.index.crop

    @property
    def pieces(self) -> list[Piece]:
        return self.index.pieces

    def picture_path(self, piece: Piece) -> Path:
        return self.path / "JPEGImages" / f"{piece.stem}.jpg"

    def mask_path(self, piece: Piece) -> Path:
        return self.path / "SegmentationClass" / f"{piece.stem}.png"

    def picture(self, piece: Piece) -> Picture:
        return read_photo(self.picture_path(piece))

    def add(self, photo: str, region: Region, rgb: Picture) -> None:
        stem = re.sub(r"[^\w-]+", "_", re.sub(r"\.\w+$", "", Path(photo).name), flags=re.ASCII)[-60:]
        piece = Piece(photo, region, (rgb.shape[1], rgb.shape[0]), f"{stem}-{len(self.pieces) + 1:03d}")
        self.save_index()  # first, so that an interrupted folder is still known as ours
        _write(self.picture_path(piece), to_jpeg(rgb))
        self.pieces.append(piece)

    def drop_unused(self) -> None:
        """Forget the pictures if nothing has come of them: they may have been the wrong ones."""
        if not (self.answers or self.imported or self.index.classes):
            unused, self.index = self.pieces, Index(FORMAT_VERSION, self.crop)
            self.save_index()
            for piece in unused:
                self.picture_path(piece).unlink(missing_ok=True)

    def save_index(self) -> None:
        _write(self.path / INDEX, msgspec.json.encode(self.index))

    def save_answers(self, answers: Sequence[Answer]) -> None:
        write_points(self.path / ANSWERS, answers)
        self.answers = list(answers)

    def save_imported(self, answers: Sequence[Answer]) -> None:
        write_points(self.path / IMPORTED, answers)
        self.imported = list(answers)

    def write_masks(self, masks: Iterable[Mask], classes: Sequence[str], source: str) -> list[Path]:
        """Write a mask for each piece. Return those that were corrected by hand, which are left as they are."""
        corrected = [self.mask_path(piece) for piece in self.pieces if self._is_corrected(piece)]
        if corrected and tuple(classes[: len(self.index.classes)]) != self.index.classes:
            raise InputError(
                f"{corrected[0]}: was corrected when the classes were {', '.join(self.index.classes)}, and they are "
                f"now {', '.join(classes)}. Move it away to have it made again."
            )
        self.index.classes = tuple(classes)
        try:
            for piece, mask in zip(self.pieces, masks, strict=True):
                if (path := self.mask_path(piece)) not in corrected:
                    piece.mask_digest = _digest(png := to_png(mask))
                    _write(path, png)
        finally:
            self.save_index()
        colours = [*zip(classes, COLOURS, strict=False), ("unlabelled", UNSURE_COLOUR)]
        # CVAT exports whatever was left unpainted as "background", so its own list must call the soil that.
        for_cvat = [(BACKGROUND, COLOURS[0]), *colours[1:]]
        lists = {
            "classes.txt": [f"{name}, #{colour}\n" for name, colour in colours],
            "labelmap.txt": [f"{name}:{','.join(map(str, bytes.fromhex(colour)))}::\n" for name, colour in for_cvat],
            "ImageSets/Segmentation/default.txt": [f"{piece.stem}\n" for piece in self.pieces],
            "README.txt": [NOTICE.format(source)],
        }
        for name, lines in lists.items():
            _write(self.path / name, "".join(lines).encode())
        return corrected

    def _is_corrected(self, piece: Piece) -> bool:
        path = self.mask_path(piece)
        return path.exists() and piece.mask_digest not in ("", _digest(path.read_bytes()))

    def _read(self, name: str, known: Sequence[Answer] = ()) -> list[Answer]:
        return read_points(self.path / name, classes_of(known, self.crop)) if (self.path / name).exists() else []


def folder_for(bundle: Path) -> Path:
    return bundle.with_name(f"{bundle.stem}-labels")


def to_jpeg(rgb: Picture) -> bytes:
    """Colour is kept at full resolution, since a seedling is a few pixels of it."""
    return simplejpeg.encode_jpeg(np.ascontiguousarray(rgb), 97, colorsubsampling="444")


def to_png(mask: Mask, clear_soil: bool = False) -> bytes:
    picture, stream = Image.fromarray(mask), io.BytesIO()
    picture.putpalette(bytes.fromhex("".join(COLOURS)).ljust(3 * UNLABELLED, b"\0") + bytes.fromhex(UNSURE_COLOUR))
    picture.save(stream, "PNG", compress_level=1, **({"transparency": 0} if clear_soil else {}))
    return stream.getvalue()


def _moved(pixel: int, length: int, new_length: int) -> int:
    return (2 * pixel + 1) * new_length // (2 * length)


def _read_index(path: Path) -> Index:
    try:
        fields = msgspec.json.decode(read_text(path), type=dict)
        if fields.get("format_version") != FORMAT_VERSION:
            raise InputError(f"{path}: was written by another version of Spotwing. Upgrade this one.")
        index = msgspec.convert(fields, Index)
    except msgspec.DecodeError as error:
        raise InputError(
            f"{path}: damaged: {error}. Teach with another --out, and give {path.with_name(ANSWERS)} as --points."
        ) from error
    if not all(re.fullmatch(r"[\w-]+", piece.stem) and min(piece.size) > 0 for piece in index.pieces):
        raise InputError(f"{path}: damaged: a picture has an impossible name or size. Teach with another --out.")
    return index


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:20]
