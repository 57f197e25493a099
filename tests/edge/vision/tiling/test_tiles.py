import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.vision.evidence import Region
from edge.vision.tiling.tiles import Tiling, plan_tiles


@st.composite
def jobs(draw):
    align, margin = draw(st.sampled_from([1, 8, 24])), draw(st.integers(0, 30))
    overlap = Tiling((), margin, align).overlap
    side = st.integers(1 + 16 // align, 2 + 100 // align).map(lambda steps: overlap + steps * align)
    tiling = Tiling(
        tuple(draw(st.lists(st.tuples(side, side), min_size=1, max_size=2))), margin, align, draw(st.booleans())
    )
    width, height = draw(st.integers(1, 400)), draw(st.integers(1, 400))
    left, top = draw(st.integers(0, width - 1)), draw(st.integers(0, height - 1))
    region = Region(left, top, draw(st.integers(left + 1, width)), draw(st.integers(top + 1, height)))
    return region, (width, height), tiling


@settings(max_examples=300)
@given(jobs())
def test_cores_cover_the_region_once_and_keep_their_margin(job):
    region, (width, height), tiling = job
    covered = np.zeros((height, width), int)
    for window, core in plan_tiles(region, (width, height), tiling):
        covered[core.top : core.bottom, core.left : core.right] += 1
        assert core.left < core.right and core.top < core.bottom
        assert 0 <= window.left <= max(0, core.left - tiling.margin)
        assert 0 <= window.top <= max(0, core.top - tiling.margin)
        assert window.right >= min(width, core.right + tiling.margin)
        assert window.bottom >= min(height, core.bottom + tiling.margin)
        assert all(edge % tiling.align == 0 for edge in window)
        shape = (window.bottom - window.top, window.right - window.left)
        assert any(shape[0] <= h and shape[1] <= w if tiling.free else shape == (h, w) for h, w in tiling.shapes)
    wanted = np.zeros_like(covered)
    wanted[region.top : region.bottom, region.left : region.right] = 1
    assert (covered == wanted).all()


def test_a_strip_takes_the_shape_that_wastes_least():
    tiling = Tiling(((1024, 1024), (352, 1216)), margin=32, align=32)
    (tile,) = plan_tiles(Region(1440, 0, 2540, 280), (4000, 3000), tiling)
    assert tile.window == Region(1408, 0, 2624, 352)


def test_tiles_shrink_step_by_step_to_a_least_size_that_still_works():
    tiling, sizes = Tiling(((1024, 4096),), margin=96, align=32, free=True), []
    while tiling:
        assert tiling.fault() is None
        sizes.append(tiling.working_mb)
        tiling = tiling.smaller()
    assert sizes == sorted(set(sizes), reverse=True) and sizes[-1] < sizes[0] / 10


@pytest.mark.parametrize("threads", [1, 2, 4])
def test_each_thread_gets_one_part_of_a_frame_that_one_tile_would_hold(threads):
    tiling = Tiling(((3072, 4096),), margin=288, align=32, free=True).shared_by(threads)
    assert len(plan_tiles(Region(0, 0, 4000, 3000), (4000, 3000), tiling)) == threads


def test_tiles_that_are_all_margin_or_huge_are_faults():
    assert "all margin" in Tiling(((64, 64),), margin=32).fault()
    assert "too large" in Tiling(((8192, 8192),)).fault()
