"""Drawn soybean fields with exact masks, so that `demo` needs no photos.

`python -m spotwing.sim.world.drawn FOLDER` writes the data set that the `demo` bundle is trained on.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from edge.files import replacing

CLASSES = ("soil", "soybean", "grass", "broadleaf")
GSD_MM = 2.4
SIDE_PX = 640
ROWS = 3  # of crop in a frame, running down it; 0.51 m apart, and in step from frame to frame
TRAINING_SPLITS = {"train": (1000, 60), "val": (1001, 30)}  # seeds that the demo's own field does not use

_SOYBEAN, _GRASS, _BROADLEAF = 1, 2, 3
_FINE = 2  # plants are drawn this much larger and reduced, to smooth their edges
_WEEDS_PER_FRAME = 1.2
_ALONG = np.linspace(0, 1, 9)

Pixels = NDArray[np.uint8]
Point = complex  # x + iy in pixels, so that multiplying turns and stretches


def draw_frames(
    seed: int, count: int, rows: int = ROWS, weeds: float = _WEEDS_PER_FRAME
) -> Iterator[tuple[Pixels, Pixels]]:
    """Yield RGB frames, each with its mask of indices into CLASSES. A longer run starts with the same frames."""
    for number in range(count):
        yield _draw_frame(np.random.default_rng((seed, number)), rows, weeds)


def write_data_set(folder: Path, splits: dict[str, tuple[int, int]]) -> None:
    """Write images with masks. `splits` gives each split's seed and count."""
    for split, (seed, count) in splits.items():
        for number, (rgb, mask) in enumerate(draw_frames(seed, count)):
            with replacing(folder / split / "images" / f"{seed}-{number:04}.jpg") as path:
                Image.fromarray(rgb).save(path, quality=95, subsampling=0)
            with replacing(folder / split / "masks" / f"{seed}-{number:04}.png") as path:
                Image.fromarray(mask).save(path)
    with replacing(folder / "classes.txt") as path:
        path.write_text("\n".join(CLASSES) + "\n", encoding="utf-8")


class _Canvas:
    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.picture = _soil(rng).resize((SIDE_PX * _FINE,) * 2, Image.Resampling.NEAREST)
        self.mask = Image.new("L", (SIDE_PX, SIDE_PX))
        self.pen, self.marker = ImageDraw.Draw(self.picture, "RGBA"), ImageDraw.Draw(self.mask)

    def heading(self) -> Point:
        return np.exp(2j * np.pi * self.rng.random())

    def tint(self, colour: tuple[int, int, int], spread: float) -> tuple[int, ...]:
        varied = np.multiply(colour, self.rng.normal(1, spread) + self.rng.normal(0, 0.025, 3))
        return tuple(varied.clip(0, 255).astype(int).tolist())

    def line(self, start: Point, end: Point, colour: tuple[int, ...], width: int) -> None:
        self.pen.line(_flat(np.array([start, end]) * _FINE), colour, width)

    def leaf(
        self, base: Point, reach: Point, widths: NDArray, bend: float, colour: tuple[int, ...], label: int
    ) -> None:
        """Draw a leaf from `base` to `base + reach`, with its shadow and one half in shade."""
        rib = _ALONG + 1j * bend * _ALONG**2
        outline = base + reach * np.concatenate([rib + 1j * widths, (rib - 1j * widths)[::-1]])
        shaded = base + reach * np.concatenate([rib + 1j * widths, rib[::-1]])
        self.pen.polygon(_flat((outline + 2 + 3j) * _FINE), (10, 14, 8, 105))
        self.pen.polygon(_flat(outline * _FINE), colour)
        self.pen.polygon(_flat(shaded * _FINE), (0, 20, 0, 34))
        self.marker.polygon(_flat(outline), label)


def _draw_frame(rng: np.random.Generator, rows: int, weeds: float) -> tuple[Pixels, Pixels]:
    canvas = _Canvas(rng)
    for _ in range(140):
        start = complex(*rng.uniform(0, SIDE_PX, 2))
        end = start + canvas.heading() * rng.uniform(5, 34)
        canvas.line(start, end, (*canvas.tint((200, 178, 134), 0.1), 190), int(rng.integers(1, 4)))
    vigour = rng.uniform(0.9, 1.15)
    for row in range(rows):
        for y in np.arange(16, SIDE_PX, 32):
            if rng.random() > 0.07:
                _soybean(canvas, complex((row + 0.5) * SIDE_PX / rows + rng.normal(0, 4), y + rng.normal(0, 4)), vigour)
    for _ in range(rng.poisson(weeds)):
        weed, middle = (_grass, _broadleaf)[rng.integers(2)], complex(*rng.uniform(60, SIDE_PX - 60, 2))
        for _ in range(rng.integers(1, 4)):
            weed(canvas, middle + canvas.heading() * rng.uniform(0, 36))
    return np.array(canvas.picture.reduce(_FINE)), np.array(canvas.mask)


def _soil(rng: np.random.Generator) -> Image.Image:
    def noise(grains: int) -> NDArray[np.float32]:
        coarse = Image.fromarray(rng.standard_normal((grains, grains), np.float32))
        return np.asarray(coarse.resize((SIDE_PX, SIDE_PX), Image.Resampling.BILINEAR))

    clods = noise(110)
    lit_from_one_side = clods - np.pad(clods, ((2, 0), (1, 0)), "edge")[:SIDE_PX, :SIDE_PX]
    light = 1 + 0.045 * noise(7) + 0.03 * noise(36) + 0.13 * lit_from_one_side + 0.07 * noise(360)
    return Image.merge(
        "RGB", [Image.fromarray((light * tone).clip(0, 255).astype(np.uint8)) for tone in (136, 103, 76)]
    )


def _soybean(canvas: _Canvas, stem: Point, vigour: float) -> None:
    """Round leaflets in threes, bluish green."""
    widths = 0.36 * np.sin(np.pi * _ALONG**0.9).clip(0) ** 0.7
    for reach in (24, 21, 16, 8):
        heading, colour = canvas.heading(), canvas.tint((92 - reach, 162 - reach, 96 - reach), 0.08)
        joint = stem + heading * reach * vigour
        canvas.line(stem, joint, (96, 140, 70), 3)
        for turn in (1.45, -1.45, 0):
            size = canvas.rng.uniform(17, 23) * vigour
            canvas.leaf(joint, heading * np.exp(1j * turn) * size, widths, 0, colour, _SOYBEAN)


def _grass(canvas: _Canvas, crown: Point) -> None:
    """A tuft of thin, arching, pale blades."""
    size = canvas.rng.uniform(26, 50)
    widths = 2.2 / size * np.sin(np.pi * (0.15 + 0.85 * _ALONG)).clip(0)
    for _ in range(canvas.rng.integers(16, 28)):
        reach = canvas.heading() * size * canvas.rng.uniform(0.55, 1)
        canvas.leaf(crown, reach, widths, canvas.rng.normal(0, 0.22), canvas.tint((134, 178, 84), 0.1), _GRASS)


def _broadleaf(canvas: _Canvas, crown: Point) -> None:
    """A rosette of pointed, yellowish leaves with reddish ribs."""
    size = canvas.rng.uniform(22, 40)
    widths = 0.21 * np.sin(np.pi * _ALONG**1.3).clip(0)
    heading = canvas.heading()
    for scale in np.linspace(1, 0.4, 13):
        heading *= np.exp(2.4j)  # the golden angle
        reach = heading * size * scale
        canvas.leaf(crown, reach, widths, canvas.rng.normal(0, 0.06), canvas.tint((104, 142, 44), 0.09), _BROADLEAF)
        canvas.line(crown, crown + 0.7 * reach, (140, 84, 66, 170), 2)


def _flat(points: NDArray[np.complex128]) -> list[float]:
    return points.view(np.float64).tolist()


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    write_data_set(Path(sys.argv[1]), TRAINING_SPLITS)
