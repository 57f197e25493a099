"""The weed network: a coarse pass over the whole picture, and a close one over the cells where something grows.

Both answer two questions apart: whether there is a plant, which carries over from field to field, and of which kind.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from edge.vision.segmentation.cells import CELL_PX, GATES, HINT_GAIN, HINT_ZERO, HINTS, QUARTERS, WINDOW_PX
from models.segmenter.lean import Trunk
from models.segmenter.network import SegmenterOutput, convolution

GATE = 0.0  # the loss counts a missed plant several times over, so this logit stands for a chance of about a fifth
_HEAD_WIDTH, _CLOSE_WIDTH = 96, 128
_MID_GREY = 110.0
# Brightness, green against red, and green against blue, each over its usual spread. Colour is far the fainter signal.
_OPPONENT_COLOURS = ((1 / 240, 1 / 240, 1 / 240), (-1 / 14, 1 / 14, 0.0), (0.0, 1 / 30, -1 / 30))


class Coarse(Trunk):
    """Its logits are, for the four cells of each square of 16 pixels: two gates, the kinds, and hints."""

    def __init__(self, kinds: int, imagenet: bool) -> None:
        super().__init__(imagenet)
        del self.novelty_head
        self.gather = convolution(32, 64, 2, stride=2)
        self.mix = convolution(64, _HEAD_WIDTH, 1)
        self.gates, self.kinds, self.hints = (nn.Conv2d(_HEAD_WIDTH, 4 * n, 1) for n in (GATES, kinds, HINTS))

    def head(self, features: Tensor) -> Tensor:
        parts = [layer(features).unflatten(1, (4, -1)) for layer in (self.gates, self.kinds, self.hints)]
        return torch.cat(parts, 2).flatten(1, 2)

    def after_stem(self, first: Tensor) -> SegmenterOutput:
        at8, at16, at32 = self.levels(first)
        return SegmenterOutput(self.head(self.mix(at16 + self.gather(at8))), at32, at8)


class Close(nn.Module):
    """From a cell's window of pixels and its hints, to a logit of plant for each pixel and of kind for each quarter.

    It has only dense layers, so it costs the same for scattered cells as for a whole picture, on any engine.
    """

    def __init__(self, kinds: int) -> None:
        super().__init__()
        self.colours = nn.Buffer(torch.tensor(_OPPONENT_COLOURS), persistent=False)
        self.first = _dense(3 * WINDOW_PX**2 + HINTS, _CLOSE_WIDTH)
        self.hidden = nn.ModuleList(_dense(_CLOSE_WIDTH, _CLOSE_WIDTH) for _ in range(3))
        self.plant, self.kinds = nn.Linear(_CLOSE_WIDTH, CELL_PX**2), nn.Linear(_CLOSE_WIDTH, QUARTERS * kinds)

    def standardise(self, inputs: Tensor) -> Tensor:
        """Take rows as the runtime makes them: pixels and hints, all from 0 to 255."""
        pixels, hints = inputs[:, :-HINTS].unflatten(1, (-1, 3)), inputs[:, -HINTS:]
        with torch.autocast(inputs.device.type, enabled=False):
            colours = ((pixels - _MID_GREY) @ self.colours.T).flatten(1)
        return torch.cat([colours, (hints - HINT_ZERO) * (4 / HINT_GAIN)], 1)

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        features = self.first(self.standardise(inputs))
        for layer in self.hidden:
            features = features + layer(features)
        return self.plant(features), self.kinds(features).unflatten(1, (QUARTERS, -1))


class CellLogits(NamedTuple):
    """The coarse pass's answer, each shaped (batch, rows, columns, any)."""

    gates: Tensor  # the cell holds some plant; it holds some soil
    kinds: Tensor
    hints: Tensor


class WeedNetwork(nn.Module):
    """Takes RGB from 0 to 255, shaped (batch, 3, height, width). `kinds` are the classes other than soil."""

    kind = "weeds"

    def __init__(self, kinds: int, imagenet: bool = False) -> None:
        super().__init__()
        self.coarse, self.close = Coarse(kinds, imagenet), Close(kinds)
        self.kinds = kinds

    def cells(self, rgb: Tensor) -> CellLogits:
        logits = self.coarse(rgb).logits.float().unflatten(1, (2, 2, -1))
        by_cell = logits.permute(0, 4, 1, 5, 2, 3).flatten(3, 4).flatten(1, 2)
        return CellLogits(*by_cell.split([GATES, self.kinds, HINTS], 3))

    def close_inputs(self, rgb: Tensor, cells: CellLogits, chosen: tuple[Tensor, ...]) -> Tensor:
        padded = functional.pad(rgb, ((WINDOW_PX - CELL_PX) // 2,) * 4, mode="replicate").permute(0, 2, 3, 1)
        windows = padded.unfold(1, WINDOW_PX, CELL_PX).unfold(2, WINDOW_PX, CELL_PX).permute(0, 1, 2, 4, 5, 3)
        hints = (cells.hints[chosen] * HINT_GAIN + HINT_ZERO).clamp(0, 255)
        return torch.cat([windows[chosen].flatten(1), hints], 1)

    def look_closely(self, rgb: Tensor, cells: CellLogits, chosen: tuple[Tensor, ...]) -> tuple[Tensor, Tensor]:
        """Return logits of plant (cells, 64) and of kind (cells, 4, kinds) for cells given by picture, row, column."""
        plant, kinds = self.close(self.close_inputs(rgb, cells, chosen))
        return plant.float(), kinds.float() + cells.kinds[chosen][:, None]

    def forward(self, rgb: Tensor) -> Tensor:
        """Return each pixel's probabilities, (batch, 1 + kinds, height, width). Sides are multiples of 32."""
        cells = self.cells(rgb)
        shares = torch.zeros(*cells.gates.shape[:3], CELL_PX**2, 1 + self.kinds, device=rgb.device)
        shares[..., 0] = 1
        chosen = (cells.gates[..., 0] > GATE).nonzero(as_tuple=True)
        shares[chosen] = pixel_shares(*self.look_closely(rgb, cells, chosen))
        return shares.unflatten(3, (CELL_PX, CELL_PX)).permute(0, 5, 1, 3, 2, 4).flatten(4, 5).flatten(2, 3)

    def with_kinds(self, sources: list[int]) -> "WeedNetwork":
        """Return a copy whose every kind starts as the kind of this network that `sources` gives for it."""
        weights = self.state_dict()
        for name in ("coarse.kinds.weight", "coarse.kinds.bias", "close.kinds.weight", "close.kinds.bias"):
            weights[name] = weights[name].unflatten(0, (4, -1))[:, sources].flatten(0, 1)
        network = WeedNetwork(len(sources))
        network.load_state_dict(weights)
        return network


def pixel_shares(plant: Tensor, kinds: Tensor) -> Tensor:
    """Return (cells, 64, 1 + kinds) probabilities, soil first, from the close pass's logits."""
    half = CELL_PX // 2
    by_pixel = kinds.softmax(2).view(len(kinds), 2, 1, 2, 1, kinds.shape[2]).expand(-1, 2, half, 2, half, -1)
    grown = plant.sigmoid()[..., None]
    return torch.cat([1 - grown, grown * by_pixel.flatten(1, 4)], 2)


def _dense(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs), nn.ReLU(inplace=True))
