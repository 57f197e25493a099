import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from models.segmenter.crops import Crops, cover
from models.segmenter.lean import Lean
from models.segmenter.loss import SegmentationLoss
from models.segmenter.photos import Photos, coarsest_cell_px, validation_pieces
from tests.models.segmenter.fields import CLASSES, COLOURS, draw_photo

CPU = torch.device("cpu")


def share_labelled_by_colour(rgb, labels):
    nearest = (rgb[:, None] - torch.tensor(COLOURS)[None, :, :, None, None]).square().sum(2).argmin(1)
    return (nearest == labels[:, 0]).float().mean()


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(60, 300), st.integers(60, 300)), min_size=1, max_size=3), st.sampled_from([1, 2]))
def test_labels_stay_on_their_pixels_through_turning_and_pasting_at_any_photo_size(sizes, zoom):
    torch.manual_seed(0)
    crops = Crops([draw_photo(seed, size) for seed, size in enumerate(sizes)], 3, 96, zoom, CPU)
    rgb, labels = crops.draw(8)
    pasted_rgb, pasted_labels = crops.paste(rgb, labels, 1.0)
    assert share_labelled_by_colour(rgb, labels) > 0.97
    assert share_labelled_by_colour(pasted_rgb, pasted_labels) > 0.97
    assert not ((pasted_labels == crops.ground) & (labels != crops.ground)).any()


def test_a_rare_class_is_in_many_crops():
    torch.manual_seed(0)
    photos = [draw_photo(seed, (600, 600), labels=(1, 1, 1)) for seed in range(9)] + [draw_photo(9, (600, 600), 8, [2])]
    _, labels = Crops(photos, 3, 64, 1, CPU).draw(200)
    assert (labels == 2).flatten(1).any(1).float().mean() > 0.2


def test_unlabelled_pixels_count_for_no_class():
    labels = torch.tensor([[[[0.0, 1, 255, 255], [1, 1, 255, 0]]]])
    assert cover(labels, 2, 2).tolist() == [[[[0.25, 0.25]], [[0.75, 0]]]]


def test_larger_plants_get_a_coarser_grid():
    def cell_px(radius):
        photos = [draw_photo(seed, (12 * radius, 12 * radius), radius) for seed in range(3)]
        return coarsest_cell_px(Photos(CLASSES, photos, []), 0.92)

    assert cell_px(5) <= 4 < 16 <= cell_px(60)


def test_small_polygons_on_unlabelled_ground_still_need_a_fine_grid():
    photo = draw_photo(0, (300, 300), 6)
    photo[..., 3][photo[..., 3] == 0] = 255
    assert coarsest_cell_px(Photos(CLASSES, [photo], []), 0.92) <= 4


def test_a_batch_with_no_labelled_pixel_has_a_finite_loss(monkeypatch):
    crops = Crops([draw_photo(0)], 3, 64, 1, CPU)
    monkeypatch.setattr(crops, "draw", lambda n: (255 * torch.rand(n, 3, 64, 64), torch.full((n, 1, 64, 64), 255.0)))
    assert SegmentationLoss(crops, 4, weeds=(2,), shrink=2).loss(Lean(3)).isfinite()


@pytest.mark.parametrize("zoom", [0.5, 1, 2])
def test_validation_pieces_hold_every_labelled_pixel_once(zoom):
    photo = draw_photo(0, (1300, 500), 100)
    pieces = validation_pieces([photo], zoom)
    assert sum((mask != 255).sum() for _, mask in pieces) == 1300 * 500 * zoom**2
    assert all(side % 32 == 0 for rgb, _ in pieces for side in rgb.shape[:2])
