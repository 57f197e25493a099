"""The share of single weed plants that were hit, in which a seedling counts as much as a patch."""

import math

import numpy as np
from numpy.typing import NDArray

from edge.vision.kernel import kernel
from spotwing.sim.scoring.ground import ScoredGround

SMALLEST_M2 = 2e-4
MOST_PIXELS = 200_000_000  # of a larger field, evenly spaced bands are counted


def plants_hit(ground: ScoredGround) -> float:
    """A plant is the pixels of one class that touch, by a side or a corner, at the pictures' own scale."""
    field = ground.scenario.field
    band_px, every = len(field.ribbon), math.ceil(field.length_px * field.width_px / MOST_PIXELS)
    bands = (np.arange(top, min(top + band_px, field.length_px)) for top in range(0, field.length_px, band_px * every))
    runs = np.concatenate([_runs(ground, rows) for rows in bands])
    plants = _first_runs(runs)
    pixels, wet = (np.bincount(plants, weights) for weights in (runs[:, 2] - runs[:, 1], runs[:, 4]))
    counted = pixels * field.gsd_m**2 >= SMALLEST_M2
    return float(np.mean(2 * wet[counted] >= pixels[counted])) if counted.any() else math.nan


def _runs(ground: ScoredGround, rows: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return (runs, 5) of weed along these rows: row, first column, column after the last, class and pixels wetted."""
    labels = ground.scenario.field.in_band(rows, np.arange(ground.scenario.field.width_px))[..., 3]
    down, columns = np.nonzero((ground.products_of != 0)[labels])
    labels, down = labels[down, columns], rows[down]
    cells = tuple(
        np.minimum(at // ground.step_px, size - 1)
        for at, size in zip((down, columns), ground.labels.shape, strict=True)
    )
    kept = ground.counted[cells]
    wet = (ground.products_of[labels] & ground.wetted_by[cells] != 0)[kept]
    down, columns, labels = down[kept], columns[kept], labels[kept]
    breaks = (np.diff(down, prepend=-1) != 0) | (np.diff(columns, prepend=0) != 1) | (np.diff(labels, prepend=0) != 0)
    starts, run_of = np.flatnonzero(breaks), np.cumsum(breaks) - 1
    ends, wetted = columns[starts] + np.bincount(run_of), np.bincount(run_of, wet).astype(int)
    return np.column_stack([down[starts], columns[starts], ends, labels[starts], wetted])


@kernel
def _first_runs(runs: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return the first run of each run's plant, by union-find. Runs are sorted by row and then by column."""
    first, above = np.arange(len(runs)), 0
    for run in range(len(runs)):
        row, start, end = runs[run, 0] - 1, runs[run, 1], runs[run, 2]
        while runs[above, 0] < row or (runs[above, 0] == row and runs[above, 2] < start):
            above += 1
        other = above
        while runs[other, 0] == row and runs[other, 1] <= end:
            if runs[other, 3] == runs[run, 3]:
                mine, its = run, other
                while first[mine] != mine:
                    mine = first[mine]
                while first[its] != its:
                    its = first[its]
                first[mine] = first[its] = first[other] = first[run] = min(mine, its)
            other += 1
    for run in range(len(runs)):
        first[run] = first[first[run]]
    return first
