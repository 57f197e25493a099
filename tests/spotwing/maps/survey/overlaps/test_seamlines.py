import numpy as np
import pytest
import shapely

from edge.ground.optics import Lens, Mount
from edge.ground.pose import Pose
from edge.ground.projection import View
from spotwing.maps.survey.overlaps.seamlines import regions_to_scan

LENS = Lens(4000, 3000, 2800.0)


def ground(view, region):
    left, top, right, bottom = region
    points = view.to_ground(np.array([left, right, right, left], float), np.array([top, top, bottom, bottom], float))
    return shapely.Polygon(np.column_stack([points.imag, points.real]))


def test_a_survey_with_75_percent_overlap_is_classed_little_more_than_once():
    poses = [Pose(0, 2.7 * row, 3.6 * leg, 10.0) for leg in range(9) for row in range(9)]
    left, top, right, bottom = regions_to_scan([View(LENS, Mount(), pose) for pose in poses], 0.05)[40]
    assert 1 / 16 < (right - left) * (bottom - top) / 12e6 < 1.5 / 16


@pytest.mark.parametrize("seed", range(6))
def test_shares_leave_out_no_ground_that_a_photo_shows(seed):
    chance = np.random.default_rng(seed)
    views = [
        View(LENS, Mount(), Pose(0, *chance.uniform(0, 30, 2), chance.uniform(7, 13), *chance.normal(0, (0.1, 0.1, 2))))
        for _ in range(40)
    ]
    regions = regions_to_scan(views, (0.05, 1.0)[seed % 2])
    shown = shapely.union_all([ground(view, (0, 0, 4000, 3000)) for view in views])
    classed = shapely.union_all([ground(view, region) for view, region in zip(views, regions, strict=True) if region])
    assert shown.difference(classed).area < 1e-6
