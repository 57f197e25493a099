"""The field's true classes against the spray: the shares of weed, crop and ground that were wetted."""

import math

import numpy as np
import shapely
from numpy.typing import NDArray

from edge.class_names import GROUND_NAMES, class_bits, name_key
from spotwing.sim.scenario import Scenario
from spotwing.sim.scoring.wetting import Doses, Points
from spotwing.sim.world.field import UNSCORED, LabelledField

CELL_M = 0.01
MOST_CELLS = 16_000_000  # a larger field is scored in larger cells
BLOCK = 32  # cells each way that are tested against the boundary at once

Cells = NDArray[np.bool_]


def step_px(field: LabelledField) -> int:
    return max(round(CELL_M / field.gsd_m), math.ceil(math.sqrt(field.length_px * field.width_px / MOST_CELLS)), 1)


class ScoredGround:
    """Arrays are of the field's `sampled` pixels. Of a whole field, only what is inside the boundary counts."""

    def __init__(self, scenario: Scenario, doses: Doses) -> None:
        self.scenario, self.doses, self.step_px = scenario, doses, step_px(scenario.field)
        self.pixels = scenario.field.sampled(self.step_px)
        self.labels = np.ascontiguousarray(self.pixels[..., 3])
        self.counted = self._inside(scenario.outlines[0]) if scenario.missions else np.ones(self.labels.shape, np.bool_)
        self.labels[~self.counted] = UNSCORED
        self.products_of = _products_of(scenario)
        self.wetted_by = np.zeros(self.labels.shape, np.uint8)  # a bit for each product
        for index, dose in enumerate(doses):
            self.wetted_by |= (dose > 0).view(np.uint8) << index
        needs = self.products_of[self.labels]
        self.weed, self.hit = needs != 0, needs & self.wetted_by != 0

    def places(self, rows: NDArray[np.int64], columns: NDArray[np.int64]) -> Points:
        field, middle = self.scenario.field, self.step_px // 2 + 0.5
        north_m, east_m = field.to_metres(rows * self.step_px + middle, columns * self.step_px + middle)
        return north_m + 1j * east_m

    def shares(self, twice: Cells) -> dict[str, float]:
        """A share of nothing is NaN."""
        classes, wetted, scored = self.scenario.field.classes, self.wetted_by != 0, self.labels != UNSCORED
        crop = self.labels == (classes.index(self.scenario.crop) if self.scenario.crop in classes else -1)
        return {
            "weed_hit": _share(self.hit, self.weed),
            "area_sprayed": _share(wetted, scored),
            "product_used": sum(_share(dose > 0, scored) for dose in self.doses),
            "crop_sprayed": _share(wetted, crop),
            "dosed_twice": _share(twice, scored),
        }

    def dose_range(self) -> dict[str, float]:
        wetted = self.doses[(self.doses > 0) & (self.labels != UNSCORED)]
        low, high = np.percentile(wetted, (1, 99)).tolist() if wetted.size else (math.nan, math.nan)
        return {"dose_p01": low, "dose_p99": high}

    def _inside(self, boundary: shapely.Geometry) -> Cells:
        """Only the blocks that the boundary crosses are tested cell by cell."""
        rows, columns = np.ogrid[: len(self.labels) : BLOCK, : self.labels.shape[1] : BLOCK]
        middles, edge = self.places(rows + BLOCK // 2, columns + BLOCK // 2), boundary.boundary
        edge = edge.buffer(BLOCK * self.step_px * self.scenario.field.gsd_m)
        inside, crossed = (
            shapely.contains_xy(shape, middles.real, middles.imag)
            .repeat(BLOCK, 0)
            .repeat(BLOCK, 1)[: len(self.labels), : self.labels.shape[1]]
            for shape in (boundary, edge)
        )
        near = self.places(*np.nonzero(crossed))
        inside[crossed] = shapely.contains_xy(boundary, near.real, near.imag)
        return inside


def _products_of(scenario: Scenario) -> NDArray[np.uint8]:
    """Return, for each value of a label, a bit for each product that treats it."""
    classes = scenario.field.classes
    treated = [class_bits(product.classes, classes) for product in scenario.true_rig.products]
    if not any(treated):
        # The model's classes are not the field's, as with green: then any product suits any plant but the crop.
        plants = (name for name in classes[1:] if name != scenario.crop and name_key(name) not in GROUND_NAMES)
        treated = [class_bits(plants, classes)] * len(treated)
    bits = [sum((own >> label & 1) << index for index, own in enumerate(treated)) for label in range(256)]
    return np.array(bits, np.uint8)


def _share(part: Cells, whole: Cells) -> float:
    total = int(np.count_nonzero(whole))
    return int(np.count_nonzero(part & whole)) / total if total else math.nan
