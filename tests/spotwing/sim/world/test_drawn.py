import numpy as np

from models.datasets.masks import read_mask_set
from spotwing.sim.world.drawn import CLASSES, draw_frames, write_data_set


def test_a_seed_gives_the_same_frames_and_another_seed_others():
    (first, _), (second, _) = draw_frames(4, 2)
    assert np.array_equal(next(draw_frames(4, 1))[0], first)
    assert not np.array_equal(first, second)
    assert not np.array_equal(next(draw_frames(5, 1))[0], first)


def test_masks_mark_what_is_green_and_weeds_are_sparse():
    rgb, mask = map(np.array, zip(*draw_frames(0, 6), strict=True))
    assert rgb.shape == (6, 640, 640, 3)
    green, plant = rgb[..., 1] > rgb[..., 0], mask > 0
    assert (green & plant).sum() / (green | plant).sum() > 0.88
    assert set(np.unique(mask)) == {0, 1, 2, 3}
    assert np.mean(mask > 1) < 0.02


def test_the_written_data_set_reads_back(tmp_path):
    write_data_set(tmp_path, {"train": (1, 2), "val": (2, 1)})
    data = read_mask_set(tmp_path)
    assert (data.classes, len(data.train)) == (CLASSES, 2)
    assert np.array_equal(data.val[0].read()[1], next(draw_frames(2, 1))[1])
