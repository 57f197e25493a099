"""Finds and describes every plant of the label folder's pictures."""

import hashlib
import math
import statistics
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from edge.errors import InputError
from edge.files import replacing
from edge.vision.model import Picture
from models.training.progress import progress
from spotwing.teach.label_folder import LabelFolder, Piece
from spotwing.teach.labeller.embeddings import BACKBONE, Embedder
from spotwing.teach.labeller.features import Cues, SegmentTable, cues_of, join
from spotwing.teach.labeller.segments import Segments, find_segments

PlantScorer = Callable[[Picture], NDArray[np.uint8]]  # how surely each pixel is a plant

CELL_MM = 25
CELLS_ACROSS = 56  # a picture of unknown scale
CELL_RANGE_PX = (10, 20)


class Survey(NamedTuple):
    segments: list[Segments]  # by piece
    table: SegmentTable
    cell_px: int


def survey(folder: LabelFolder, scorer: PlantScorer, threads: int, say: Callable[[str], None]) -> Survey:
    cell_px, pieces = _cell_px(folder), folder.pieces
    torch.set_num_threads(1)  # the threads go to whole pictures

    def find(piece: Piece) -> Segments:
        rgb = folder.picture(piece)
        return find_segments(rgb, scorer(rgb), cell_px)

    def describe(piece: Piece, segments: Segments) -> Cues:
        rgb = folder.picture(piece)
        appearance = _embeddings(folder, embedder, rgb, segments, cell_px) if embedder else None
        return cues_of(rgb, segments, cell_px, appearance)

    pool = ThreadPoolExecutor(threads, "teach")
    try:
        found = list(progress(pool.map(find, pieces), "Finding plants", len(pieces)))
        if not any((segments.peaks > 0.5).any() for segments in found):
            raise InputError("The photos show no plant. Give photos of the crop and its weeds, taken from above.")
        embedder = _embedder(say)
        cues = list(progress(pool.map(describe, pieces, found), "Describing plants", len(pieces)))
    finally:
        pool.shutdown(cancel_futures=True)
    return Survey(found, join(found, cues, cell_px), cell_px)


def _cell_px(folder: LabelFolder) -> int:
    if folder.index.gsd_mm:
        return int(np.clip(round(CELL_MM / folder.index.gsd_mm), *CELL_RANGE_PX))
    regions = (piece.region for piece in folder.pieces)
    side_px = math.sqrt(statistics.median((right - left) * (bottom - top) for left, top, right, bottom in regions))
    return int(np.clip(round(side_px / CELLS_ACROSS), *CELL_RANGE_PX))


def _embedder(say: Callable[[str], None]) -> Embedder | None:
    try:
        return Embedder()
    except InputError as error:
        say(f"{error}\nGoing on with size, rows and colour alone, which takes more answers. They are kept for later.")
        return None


def _embeddings(
    folder: LabelFolder, embedder: Embedder, rgb: Picture, segments: Segments, cell_px: int
) -> NDArray[np.float16]:
    """They take most of the time, so they are kept for the next run."""
    cells = segments.places // cell_px
    key = hashlib.sha256(f"{BACKBONE} {cell_px}".encode() + rgb.tobytes() + cells.tobytes()).hexdigest()[:24]
    path = folder.path / ".features" / f"{key}.npy"
    with suppress(OSError, ValueError, EOFError):
        return np.load(path)
    features = embedder(rgb, cells, cell_px)
    with replacing(path) as scratch:
        np.save(scratch, features)
    return features
