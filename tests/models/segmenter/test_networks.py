import pytest
import torch
from torch import nn

from models.segmenter.fusion import Fusion
from models.segmenter.lean import Lean
from models.segmenter.unet import UNet


@pytest.mark.parametrize("kind", [Lean, Fusion, UNet])
def test_nothing_beyond_the_margin_reaches_a_cell(kind):
    torch.manual_seed(0)
    network, margin = kind(3).eval(), kind.margin_px
    rgb = 255 * torch.rand(1, 3, 32, 2 * margin + 96)
    answer, start, stop = network(rgb.requires_grad_()), margin + 32, margin + 64
    # Outlines are traced with one more cell of scores on each side.
    scores = answer.logits[..., start // kind.stride - 1 : stop // kind.stride + 1]
    scores.sum().backward()
    reached = rgb.grad.abs().sum((0, 1, 2)).nonzero()
    assert start - margin <= reached.min() < start - margin / 2
    assert stop + margin / 2 < reached.max() < stop + margin


def test_each_of_the_three_columns_has_the_layers_that_the_paper_counts():
    columns = Fusion(3).columns
    assert len(columns) == 3
    for column in columns:
        layers = list(column.modules())
        kernels = [layer.kernel_size[0] for layer in layers if isinstance(layer, nn.Conv2d)]
        assert kernels[:4] == [9, 7, 5, 3]
        assert 1 + len(kernels[4:]) == 12
        pools = [(layer.kernel_size, layer.stride) for layer in layers if isinstance(layer, nn.MaxPool2d)]
        assert pools == [(2, 2), (2, 2), (2, 2), (3, 1)]
        assert sum(isinstance(layer, nn.ConvTranspose2d) for layer in layers) == 1


def test_the_release_order_holds_every_weight_once():
    network = Fusion(3)
    released = [id(weights) for group in network.release_order() for weights in group.parameters()]
    assert sorted(released) == sorted(map(id, network.parameters()))


def test_weights_carry_over_to_other_classes():
    donor, network = Lean(4), Lean(2)
    network.adopt(donor.state_dict())
    assert torch.equal(network.up8[0].weight, donor.up8[0].weight)
    assert network.classifier.out_channels == 2
