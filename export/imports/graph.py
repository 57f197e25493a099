"""What a user's ONNX file says about itself, and what it answers to a drawn picture."""

import ast
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge.errors import InputError
from edge.files import MB
from edge.inference.session import Session
from edge.vision.classification.classifier import ClassifierSettings, as_input
from edge.vision.classification.resizing import stretch
from edge.vision.model import Resources
from export.sealing import draw_check_picture

LARGEST_MB = 1024
LONGEST_ENTRY = 500_000  # characters of metadata; ImageNet's 1,000 names take 20,000
USUAL_SIDE_PX = 640
SIDES_PX = range(8, 4097)
NAME_KEYS = ("names", "class_names", "classes", "labels", "id2label", "categories")
KNOWN_LAYOUTS = "docs/teach/import.md lists the layouts that are read."


@dataclass(frozen=True, slots=True)
class Feed:
    """The input that a graph takes."""

    width_px: int
    height_px: int
    channels_last: bool
    dimensions: dict[str, int]  # sizes for those that it only names


class Graph:
    def __init__(self, path: Path) -> None:
        self.path = path
        if path.suffix.lower() in (".pt", ".pth"):
            raise self.refusal("PyTorch weights are not read. Run `yolo export format=onnx model=...` on them first.")
        try:
            if path.stat().st_size > LARGEST_MB * MB:
                raise self.refusal(f"larger than the limit of {LARGEST_MB} MB. Export a smaller model.")
            content = path.read_bytes()
        except OSError as error:
            raise self.refusal(f"{error.strerror}.") from error
        self.replace(content)

    def refusal(self, cause: str) -> InputError:
        return InputError(f"{self.path}: {cause}")

    def entry(self, key: str) -> Any:
        """Return a metadata entry: None, the Python literal that Ultralytics wrote, or else its text."""
        text = self.session.metadata.get(key)
        if text is not None and len(text) > LONGEST_ENTRY:
            raise self.refusal(f"its `{key}` metadata is over {LONGEST_ENTRY} characters long. Export it again.")
        try:
            return text and ast.literal_eval(text.strip())
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            return text

    def names(self) -> list[str] | None:
        """Return the classes in its metadata: a list, a table by index or by name, or plain text."""
        keys = {key.lower(): key for key in self.session.metadata}
        for names in (self.entry(keys[key]) for key in NAME_KEYS if key in keys):
            if isinstance(names, dict):
                table = {str(index): name for name, index in names.items()} | {str(k): v for k, v in names.items()}
                names = [table.get(str(index)) for index in range(len(names))]
            elif isinstance(names, str) and not re.search(r"[({]", names):
                names = [name.strip() for name in re.split(r"[,;\n]", names.strip("[] \n")) if name.strip()]
            if isinstance(names, list | tuple) and names and all(isinstance(name, str | int) for name in names):
                return [str(name) for name in names]
        return None

    def numbers(self, key: str) -> list[float]:
        values = self.entry(key)
        values = values if isinstance(values, list | tuple) else [values]
        return [float(value) for value in values] if all(isinstance(value, int | float) for value in values) else []

    def replace(self, content: bytes) -> None:
        self.content, self.session = content, Session(content, Resources(provider="cpu"), str(self.path))

    def feed(self, size: tuple[int, int] | None) -> Feed:
        """Return its input, with `size`, as width and height, for the sides that it leaves free."""
        shape = self.session.input_shape
        channels_last = len(shape) == 4 and shape[3] == 3 and shape[1] != 3
        if len(shape) != 4 or not (channels_last or shape[1] == 3 or not isinstance(shape[1], int)):
            raise self.refusal(f"takes an input of shape {shape}, not an RGB picture. {KNOWN_LAYOUTS}")
        if isinstance(shape[0], int) and shape[0] != 1:
            raise self.refusal(f"takes {shape[0]} pictures at a time. Export it with a batch of 1.")
        if self.session.input_dtype not in (np.float32, np.float16, np.uint8):
            raise self.refusal(f"takes {self.session.input_dtype} values. Export it with a float32 input.")
        down, across = shape[1:3] if channels_last else shape[2:]
        if isinstance(across, int) and isinstance(down, int):
            if size not in (None, (across, down)):
                raise self.refusal(f"takes only {across}x{down} pictures. Leave out --size, or export it again.")
            size = (across, down)
        width, height = size or self._stated_size()
        if width not in SIDES_PX or height not in SIDES_PX:
            raise self.refusal(f"a {width}x{height} input is outside {SIDES_PX[0]} to {SIDES_PX[-1]} pixels a side.")
        sizes = (1, height, width, 3) if channels_last else (1, 3, height, width)
        named = {name: side for name, side in zip(shape, sizes, strict=True) if isinstance(name, str)}
        return Feed(width, height, channels_last, named)

    def answer(self, settings: ClassifierSettings, rgb: NDArray[np.uint8] | None = None) -> list[NDArray[Any]]:
        pixels = stretch(draw_check_picture() if rgb is None else rgb, settings.width_px, settings.height_px)
        outputs = self.session.run(as_input(pixels, settings, self.session.input_dtype))
        if not outputs or not all(isinstance(output, np.ndarray) and output.dtype.kind in "fiub" for output in outputs):
            raise self.refusal(f"gives outputs that are not arrays of numbers. {KNOWN_LAYOUTS}")
        if np.isnan(outputs[0]).any():
            raise self.refusal("gives NaN for an ordinary picture. Export it again in float32.")
        return outputs

    def _stated_size(self) -> tuple[int, int]:
        stated = self.entry("imgsz")
        if isinstance(stated, list | tuple) and len(stated) == 2 and all(isinstance(side, int) for side in stated):
            return stated[1], stated[0]
        if any(len(shape) == 2 for shape in self.session.output_shapes[:1]):
            raise self.refusal("takes pictures of any size. Give the one that it was trained at with --size.")
        return USUAL_SIDE_PX, USUAL_SIDE_PX
