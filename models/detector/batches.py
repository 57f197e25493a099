"""Augmented batches of chips. Boxes move on the CPU and pixels on the device, so a GPU never has to wait."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from edge.vision.detection.boxes import Floats
from edge.vision.detection.inputs import PADDING
from models.detector.chips import LEAST_VISIBLE, Chips
from models.detector.targets import BoxTargets, area, centres_and_sides, clip, corners
from models.training import augment

DETAIL = 1.25  # chips have more pixels than the network takes, so that enlarging them adds little blur
LEAST_BOX_PX = 4
EMPTY_SHARE = 0.25  # at most this share of the draws are chips with nothing in them
_COVER_PX = 4  # the grid on which blobs are drawn
_QUARTERS = ((0, 0), (1, 0), (0, 1), (1, 1))  # of a mosaic, as column and row


@dataclass(frozen=True, slots=True)
class Augmentation:
    zooms: tuple[float, float]
    stretch: float = 1.0
    mosaic_share: float = 0.0  # of pictures that are made of four chips
    turned_share: float = 0.0  # of pictures at any heading; the others are only mirrored
    hue_turns: float = 0.02
    camera_faults: bool = False  # other light, shadows, blur, noise and JPEG
    hidden_share: float = 0.0  # of pictures that are partly covered by another's background, as fruit is by leaves


class Batches:
    def __init__(self, chips: Chips, augmentation: Augmentation, device: torch.device) -> None:
        self.augmentation, self.device = augmentation, device
        self.pixels = torch.from_numpy(np.asarray(chips.pixels))
        if device.type == "cuda" and chips.pixels.nbytes < torch.cuda.mem_get_info()[0] / 3:
            self.pixels = self.pixels.to(device)
        # Each row is a class and a box in chips, so that a mosaic spans 0 to 2.
        side_px = chips.pixels.shape[1]
        self.boxes = [np.c_[truth.labels, truth.xyxy / side_px][~truth.ignored] for truth in chips.truths]
        self.weights = torch.from_numpy(draw_weights([boxes[:, 0] for boxes in self.boxes]))

    def draw(self, count: int, side_px: int) -> tuple[Tensor, BoxTargets]:
        """Return RGB from 0 to 1, shaped (count, 3, side_px, side_px), and its boxes."""
        chosen = torch.multinomial(self.weights, 4 * count, replacement=True).view(count, 4)
        shown = (torch.rand(count, 1) < self.augmentation.mosaic_share) | (torch.arange(4) == 0)
        linear, middles = self._placements(shown[:, 1], side_px)
        targets = self._targets(chosen, shown, linear, middles, side_px)
        rgb = self._pictures(chosen, shown, linear, middles, side_px)
        if self.augmentation.hidden_share:
            rgb, targets = self._hidden(rgb, targets)
        rgb = self._recoloured(rgb)
        return rgb.contiguous(memory_format=torch.channels_last), BoxTargets(*map(self._send, targets))

    def _send(self, tensor: Tensor) -> Tensor:
        return tensor.to(self.device, non_blocking=True)

    def _placements(self, is_mosaic: Tensor, side_px: int) -> tuple[Tensor, Tensor]:
        """Return for each picture the matrix from chips to its pixels, and the place in the mosaic at its middle."""
        count, settings = len(is_mosaic), self.augmentation
        zooms = torch.empty(count, 1).uniform_(*map(math.log, settings.zooms)).exp()
        stretches = settings.stretch ** (_signed(count, 1) * torch.tensor([0.5, -0.5]))
        chip_px = zooms * stretches * self.pixels.shape[1] / DETAIL
        mirrors = torch.stack([_signed(count).sign(), torch.ones(count)], 1)
        headings = math.pi * _signed(count) * (torch.rand(count) < settings.turned_share)
        turns = torch.stack([headings.cos(), -headings.sin(), headings.sin(), headings.cos()], 1).view(count, 2, 2)
        half_spans = 0.5 + 0.5 * is_mosaic[:, None]
        room = (half_spans - side_px / chip_px / 2).abs() + 0.1
        return turns * (chip_px * mirrors)[:, None], half_spans + room * _signed(count, 2)

    def _targets(self, chosen: Tensor, shown: Tensor, linear: Tensor, middles: Tensor, side_px: int) -> BoxTargets:
        numbers = chosen.tolist()
        parts = [
            (picture, self.boxes[numbers[picture][quarter]] + (0, *_QUARTERS[quarter] * 2))
            for picture, quarter in shown.nonzero().tolist()
        ]
        pictures = torch.tensor([picture for picture, boxes in parts for _ in boxes], dtype=torch.long)
        rows = torch.from_numpy(np.concatenate([boxes for _, boxes in parts])).float()
        centres, sides = centres_and_sides(rows[:, 1:])
        centres = (linear[pictures] @ (centres - middles[pictures])[..., None])[..., 0] + side_px / 2
        # Plants and fruit are rounder than their boxes, so it is the ellipse inside the box that is turned.
        whole = corners(centres, (linear[pictures] * sides[:, None]).norm(dim=2))
        xyxy = clip(whole, torch.tensor([0.0, 0.0, side_px, side_px]))
        kept = (area(xyxy) >= LEAST_VISIBLE * area(whole)) & (centres_and_sides(xyxy)[1] >= LEAST_BOX_PX).all(1)
        return BoxTargets(pictures[kept], rows[kept, 0].long(), xyxy[kept])

    def _pictures(self, chosen: Tensor, shown: Tensor, linear: Tensor, middles: Tensor, side_px: int) -> Tensor:
        count, chip_px = len(chosen), self.pixels.shape[1]
        chips = self._send(self.pixels[chosen.to(self.pixels.device, non_blocking=True)])
        chips.masked_fill_(self._send(~shown)[..., None, None, None], PADDING)
        mosaics = chips.view(count, 2, 2, chip_px, chip_px, 3).permute(0, 5, 1, 3, 2, 4)
        mosaics = mosaics.reshape(count, 3, 2 * chip_px, 2 * chip_px).float().sub_(PADDING)
        to_mosaic = self._send(torch.cat([linear.inverse() * side_px / 2, middles[..., None] - 1], 2))
        grid = functional.affine_grid(to_mosaic, [count, 3, side_px, side_px], align_corners=False)
        return functional.grid_sample(mosaics, grid, align_corners=False).add_(PADDING)

    def _hidden(self, rgb: Tensor, targets: BoxTargets) -> tuple[Tensor, BoxTargets]:
        """Lay blobs of each picture's background over the next, and drop the boxes that are then nearly covered."""
        count, cells = len(rgb), rgb.shape[2] // _COVER_PX
        at, (left, top, right, bottom) = targets.pictures, (targets.xyxy / _COVER_PX).round().long().T
        corners_of = ((top, left, 1.0), (top, right, -1.0), (bottom, left, -1.0), (bottom, right, 1.0))
        boxed = torch.zeros(count, cells + 1, cells + 1)
        for rows, columns, sign in corners_of:
            boxed.index_put_((at, rows, columns), torch.tensor(sign), accumulate=True)
        boxed = functional.max_pool2d(boxed.cumsum(1).cumsum(2)[:, None, :-1, :-1], 3, 1, 1).roll(1, 0) > 0
        blobs = augment.clouds(boxed, int(torch.randint(5, 28, ()))) - augment.uniform(boxed, 0.4, 1.1)
        blobs = blobs.masked_fill(boxed | (augment.uniform(boxed, 0, 1) >= self.augmentation.hidden_share), -1)
        bare = functional.pad((blobs[:, 0] < 0).cumsum(1).cumsum(2), (1, 0, 1, 0))
        visible = sum(sign * bare[at, rows, columns] for rows, columns, sign in corners_of)
        kept = visible >= LEAST_VISIBLE * (right - left) * (bottom - top)
        cover = functional.interpolate(self._send(blobs), rgb.shape[2:], mode="bilinear").mul_(12).clamp_(0, 1)
        return torch.lerp(rgb, rgb.roll(1, 0), cover), BoxTargets(*(column[kept] for column in targets))

    def _recoloured(self, rgb: Tensor) -> Tensor:
        """Vary hue, saturation and brightness, by turning and stretching colours about the grey axis."""
        count, settings = len(rgb), self.augmentation
        hues = 2 * math.pi * settings.hue_turns * _signed(count, 1, 1)
        saturations, brightnesses = 1.5 ** _signed(2, count, 1, 1)
        grey, eye = torch.full((3, 3), 1 / 3), torch.eye(3)
        quarter_turn = (eye.roll(1, 0) - eye.roll(-1, 0)) / math.sqrt(3)
        colours = brightnesses * (grey + saturations * (hues.cos() * (eye - grey) + hues.sin() * quarter_turn))
        rgb = (self._send(colours) @ rgb.flatten(2)).view_as(rgb).clamp_(0, 255)
        if settings.camera_faults:
            rgb = 255 * (rgb / 255) ** augment.uniform(rgb, -0.4, 0.4).exp()
            rgb = augment.sometimes(0.5, augment.change_daylight(rgb), rgb)
            rgb = augment.smear(augment.cast_shadows(rgb, 0.35), longest_px=5, share=0.15)
            rgb[::4] = augment.compress(augment.add_noise(rgb[::4], 10))
        return rgb / 255


def draw_weights(labels: Sequence[Floats]) -> Floats:
    """Return how often to draw each chip: more often the rarer its rarest class, since weeds are few among a crop."""
    present = [set(chip.tolist()) for chip in labels]
    counts = Counter(label for chip in present for label in chip)
    weights = np.array([min(counts[label] for label in chip) ** -0.5 if chip else 0.0 for chip in present])
    if not counts:
        return np.ones(len(labels))
    empty = weights == 0
    weights[empty] = min(weights[~empty].min(), EMPTY_SHARE / (1 - EMPTY_SHARE) * weights.sum() / max(empty.sum(), 1))
    return weights


def _signed(*shape: int) -> Tensor:
    return 2 * torch.rand(shape) - 1
