"""`spotwing.load(...).scan` beside the JPEG decoder, from 640 px to 48 MP."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from bench import contenders
from bench.frames import field_frames
from bench.harness import Contender, Setup, race
from bench.tables import markdown, milliseconds

SIZES = ((640, 480), (1456, 1088), (1920, 1080), (4056, 3040), (5472, 3648), (8000, 6000))  # of real cameras
MODELS = ("green", "soybean-spn", "soybean")


def compare(setup: Setup) -> Iterator[tuple[str, str]]:
    field = [contenders.JPEG_DECODER, *(Contender(f"`{n}`", partial(contenders.spotwing_mask, n)) for n in MODELS)]
    rows = []
    for width, height in SIZES:
        results = race(field, field_frames(setup, width, height), replace(setup, threads=[1]))
        rows.append([f"{width}×{height}", *(milliseconds(result.median_ms) for result in results)])
    yield "Median ms on one thread", markdown(["", *(contender.name for contender in field)], rows)
