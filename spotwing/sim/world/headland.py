"""Bare ground around a field, pieced together from the field's own soil so that a model takes it for that."""

import numpy as np
from numpy.typing import NDArray

from spotwing.sim.world import drawn

BLOCK_PX = 40  # smaller than any patch that is matched between frames, so no such patch occurs twice
TRIED_BLOCKS = 3000
FEWEST_BLOCKS = 20
LARGEST_SIDE_PX = 5000


def bare_soil(ribbon: NDArray[np.uint8], side_px: float) -> NDArray[np.uint8]:
    """Return a square like the ribbon, of at least this side. A ribbon with too little soil gets drawn soil."""
    chance = np.random.default_rng(0)
    blocks = _bare_blocks(ribbon, chance)
    if len(blocks) < FEWEST_BLOCKS:
        blocks = _bare_blocks(np.dstack(next(drawn.draw_frames(0, 1, rows=0))), chance)
    count = int(min(side_px, LARGEST_SIDE_PX) // BLOCK_PX) + 1
    soil = np.empty((count, BLOCK_PX, count, BLOCK_PX), np.uint32)
    for row, order in enumerate(chance.integers(len(blocks), size=(count, count))):
        flipped = blocks[order, :: chance.choice((-1, 1)), :: chance.choice((-1, 1))]
        soil[row] = flipped.transpose(1, 0, 2)
    return soil.view(np.uint8).reshape(count * BLOCK_PX, -1, 4)


def _bare_blocks(ribbon: NDArray[np.uint8], chance: np.random.Generator) -> NDArray[np.uint32]:
    """Return (blocks, rows, columns) of packed pixels, all of one mean colour."""
    if min(ribbon.shape[:2]) < BLOCK_PX:
        return np.zeros((0, BLOCK_PX, BLOCK_PX), np.uint32)
    packed = np.ascontiguousarray(ribbon).view(np.uint32)[..., 0]
    windows = np.lib.stride_tricks.sliding_window_view(packed, (BLOCK_PX, BLOCK_PX))
    blocks = windows[tuple(chance.integers(size, size=TRIED_BLOCKS) for size in windows.shape[:2])]
    blocks = np.ascontiguousarray(blocks[blocks.max(axis=(1, 2)) >> 24 == 0])
    if not len(blocks):
        return blocks
    pixels = blocks[..., None].view(np.uint8).astype(np.int16)
    # The tiniest plants are often left unlabelled.
    greenest = (2 * pixels[..., 1] - pixels[..., 0] - pixels[..., 2]).max(axis=(1, 2))
    pixels = pixels[greenest <= np.median(greenest)]
    means = pixels[:, ::4, ::4].mean(axis=(1, 2), keepdims=True)
    pixels += (np.median(means, axis=0) - means).round().astype(np.int16)
    return pixels.clip(0, 255).astype(np.uint8).view(np.uint32)[..., 0]
