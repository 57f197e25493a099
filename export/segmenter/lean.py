"""The lean network, rearranged into the same sums in the forms that ONNX Runtime runs fastest in int8.

A convolution there costs about as much for each place as for its sums when it has few channels. So neighbouring pixels
of a row are taken as more channels of one place, which moves no memory.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

from models.segmenter.lean import Trunk
from models.segmenter.network import SegmenterOutput

HALVED = "/network/halve/Conv_output_0"  # the graph's name for the halved picture, whose values are still 0 to 255
_HALVED_AT_ONCE, _STEMS_AT_ONCE = 8, 2  # pixels of a row


class FoldedLean(nn.Module):
    """Takes RGB from 0 to 255, shaped (1, height, width, 3). It changes the network that it is given."""

    def __init__(self, network: Trunk) -> None:
        super().__init__()
        self.lean, network.widen = network, _Doubling(network.narrow32[0].out_channels)
        self.halve = nn.Conv2d(6 * _HALVED_AT_ONCE, 3 * _HALVED_AT_ONCE, (2, 1), (2, 1), bias=False)
        self.halve.weight.data = _side_by_side(torch.eye(3)[..., None, None].expand(3, 3, 2, 2) / 4, _HALVED_AT_ONCE)

        standardise, (convolution, normalise, _) = network.stem
        fused = fuse_conv_bn_eval(convolution, normalise).requires_grad_(False)
        kernels = fused.weight * standardise.gain
        self.kernels = nn.Buffer(_side_by_side(kernels, _STEMS_AT_ONCE))
        self.bias = nn.Buffer((fused.bias - (kernels * standardise.mean).sum((1, 2, 3))).repeat(_STEMS_AT_ONCE))

    def forward(self, rgb: Tensor) -> SegmenterOutput:
        return self.lean.after_stem(self.first(rgb))

    def first(self, rgb: Tensor) -> Tensor:
        halved = self.halve(_grouped(rgb, self.halve.in_channels)).permute(0, 2, 3, 1)
        first = _Stem.apply(_grouped(halved, 6 * _STEMS_AT_ONCE), self.kernels, self.bias).relu().permute(0, 2, 3, 1)
        return _grouped(first, len(self.bias) // _STEMS_AT_ONCE)


def as_tile(rgb: Tensor) -> NDArray[np.uint8]:
    """Lay a batch of float pictures side by side."""
    return rgb.permute(2, 0, 3, 1).flatten(1, 2)[None].round().to(torch.uint8).contiguous().numpy()


class _Doubling(nn.Module):
    """Repeats each place, then each row, as whole blocks of memory. Resize would copy a byte at a time."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self._channels = channels

    def forward(self, features: Tensor) -> Tensor:
        places = features.permute(0, 2, 3, 1)
        rows = _Reshape.apply(torch.cat([places, places], 3), (0, 0, -1, self._channels)).transpose(0, 1)
        return _Reshape.apply(torch.cat([rows, rows], 1), (1, -1, 0, 0)).permute(0, 3, 1, 2)


class _Stem(torch.autograd.Function):
    """A convolution padded above and to the left. Torch's own export would copy the picture to pad it."""

    @staticmethod
    def forward(_: Any, groups: Tensor, kernels: Tensor, bias: Tensor) -> Tensor:
        return functional.conv2d(functional.pad(groups, (1, 0, 1, 0)), kernels, bias, (2, 1))

    @staticmethod
    def symbolic(graph: Any, *inputs: Any) -> Any:
        return graph.op("Conv", *inputs, kernel_shape_i=(3, 2), pads_i=(1, 1, 0, 0), strides_i=(2, 1))


def _grouped(rows: Tensor, channels: int) -> Tensor:
    """Regroup each row of (1, height, width, any) into places of this many channels, as (1, channels, height, any)."""
    return _Reshape.apply(rows, (0, 0, -1, channels)).permute(0, 3, 1, 2)


class _Reshape(torch.autograd.Function):
    """ONNX's own reshape, in which 0 keeps a size. Asking for the size would make ONNX Runtime leave int8."""

    @staticmethod
    def forward(_: Any, values: Tensor, shape: tuple[int, ...]) -> Tensor:
        return values.reshape([new or old for new, old in zip(shape, values.shape, strict=True)])

    @staticmethod
    def symbolic(graph: Any, values: Any, shape: tuple[int, ...]) -> Any:
        return graph.op("Reshape", values, graph.op("Constant", value_t=torch.tensor(shape)))


def _side_by_side(kernels: Tensor, count: int) -> Tensor:
    """Return kernels that work out `count` neighbouring outputs of a layer of stride 2, from groups of twice as many.

    Each kernel, (outputs, inputs, rows, columns), ends on its pair's second pixel, and may start in the group before.
    """
    group, columns = 2 * count, kernels.shape[3]
    span = group if columns <= 2 else 2 * group
    ends = range(span - group + 2, span + 1, 2)
    spread = torch.cat([functional.pad(kernels, (end - columns, span - end)) for end in ends])
    return spread.unflatten(3, (-1, group)).permute(0, 4, 1, 2, 3).flatten(1, 2).contiguous()
