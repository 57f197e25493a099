"""What cameras do to pictures, for whole batches on any device.

Pictures are float RGB from 0 to 255, shaped (batch, 3, height, width). Each gets its own draw from torch's generator.
"""

import functools
import math

import torch
from torch import Tensor
from torch.nn import functional

_RGB_TO_YCC = ((0.299, 0.587, 0.114), (-0.168736, -0.331264, 0.5), (0.5, -0.418688, -0.081312))


def uniform(like: Tensor, low: float, high: float, channels: int = 1) -> Tensor:
    """Return a draw for each picture of a batch, shaped to broadcast over it."""
    return torch.empty(len(like), channels, 1, 1, device=like.device).uniform_(low, high)


def sometimes(share: float, changed: Tensor, unchanged: Tensor) -> Tensor:
    return torch.where(uniform(changed, 0, 1) < share, changed, unchanged)


def relight(rgb: Tensor, strength: float = 1.0) -> Tensor:
    """Vary exposure, colour cast, saturation and contrast. At strength 1: 0.6 of a stop, and 10% in each channel."""
    gain = (strength * (uniform(rgb, -0.42, 0.42) + uniform(rgb, -0.1, 0.1, 3))).exp()
    saturation, contrast = (strength * uniform(rgb, -0.3, 0.3)).exp(), (strength * uniform(rgb, -0.25, 0.25)).exp()
    grey = rgb.mean(1, keepdim=True)
    level = grey.mean((2, 3), keepdim=True)
    return torch.addcmul(torch.lerp(level, grey, contrast), rgb - grey, saturation * contrast).mul_(gain).clamp_(0, 255)


def change_daylight(rgb: Tensor) -> Tensor:
    """Vary the light from blue shade to a low sun, and from half the brightness to a third more."""
    warmth, tint = uniform(rgb, -0.15, 0.15) + uniform(rgb, -0.15, 0.15), uniform(rgb, -0.04, 0.04)
    exposure = uniform(rgb, -0.45, 0.15) + uniform(rgb, -0.25, 0.25)
    return (rgb * (exposure + torch.cat([warmth, tint, -1.15 * warmth], 1)).exp()).clamp_(0, 255)


def cast_shadows(rgb: Tensor, share: float) -> Tensor:
    """Lay bluish shadows, with hard or soft edges, over parts of this share of the pictures."""
    shade = (clouds(rgb, 5) * uniform(rgb, 1, 4) ** 2).clamp(0, 1) * (uniform(rgb, 0, 1) < share)
    depth, blueness = uniform(rgb, -1.1, -0.2), uniform(rgb, 0, 0.2)
    return rgb * (1 + shade * (torch.cat([depth - blueness, depth, depth + blueness], 1).exp() - 1))


def add_fringes(rgb: Tensor, furthest_px: float) -> Tensor:
    """Shift each colour on its own, as a cheap lens does, or a camera with a sensor for each band."""
    planes = rgb.flatten(0, 1)[:, None]
    shifts = torch.randn(len(rgb), 3, 2, device=rgb.device).clamp(-2, 2) * uniform(rgb, 0, furthest_px / 2)[..., 0]
    reach = math.ceil(furthest_px)
    taps = (1 - (torch.arange(-reach, reach + 1, device=rgb.device) - shifts.view(-1, 2, 1)).abs()).clamp(min=0)
    kernels = taps[:, :1, :, None] * taps[:, 1:, None, :]
    planes = functional.pad(planes, (reach,) * 4, mode="replicate").transpose(0, 1)
    return functional.conv2d(planes, kernels, groups=len(kernels)).view(rgb.shape)


def clouds(like: Tensor, cells: int, channels: int = 1) -> Tensor:
    """Return smooth noise for each picture of a batch, with this many bumps along a side."""
    noise = torch.randn(len(like), channels, cells, cells, device=like.device)
    return functional.interpolate(noise, like.shape[2:], mode="bicubic" if cells < 32 else "bilinear")


def smear(rgb: Tensor, longest_px: float, share: float = 0.5) -> Tensor:
    """Blur this share of the pictures along a line of any heading and of any length up to `longest_px`."""
    reach = math.ceil((longest_px - 1) / 2)
    offsets = torch.arange(-reach, reach + 1, device=rgb.device)
    x, y = offsets.view(1, 1, 1, -1), offsets.view(1, 1, -1, 1)
    heading = uniform(rgb, 0, math.pi)
    length_px = 1 + uniform(rgb, 0, longest_px - 1) * (uniform(rgb, 0, 1) < share)
    along, across = x * heading.cos() + y * heading.sin(), y * heading.cos() - x * heading.sin()
    kernels = ((length_px + 1) / 2 - along.abs()).clamp(0, 1) * (1 - across.abs()).clamp(0, 1)
    kernels = torch.where(length_px > 1, kernels, (x == 0) & (y == 0))
    kernels = (kernels / kernels.sum((2, 3), keepdim=True)).repeat_interleave(3, 0)
    planes = functional.pad(rgb, (reach,) * 4, mode="replicate").flatten(0, 1)[None]
    return functional.conv2d(planes, kernels, groups=len(kernels)).view(rgb.shape)


def coarsen(rgb: Tensor, factor: float) -> Tensor:
    """Lose the detail that a camera `factor` times as far away would, keeping the size."""
    size = rgb.shape[2:]
    small = functional.interpolate(rgb, [round(side / factor) for side in size], mode="bilinear", antialias=True)
    return functional.interpolate(small, size, mode="bilinear")


def compress(rgb: Tensor, coarsest_step: float = 12.0) -> Tensor:
    """Round the cosine transform of 8×8 blocks as JPEG does, colour more than brightness. Sides are multiples of 8."""
    batch, _, height, width = rgb.shape
    transform, inverse, steps = _block_transform(rgb.device)
    steps = steps.view(1, -1, 1) * uniform(rgb, 0.5, coarsest_step).view(batch, 1, 1)
    blocks = functional.pixel_unshuffle(rgb, 8).flatten(2)
    blocks = inverse @ ((transform @ blocks / steps).round() * steps)
    return functional.pixel_shuffle(blocks.view(batch, -1, height // 8, width // 8), 8).clamp(0, 255)


def add_noise(rgb: Tensor, largest_sigma: float = 6.0) -> Tensor:
    return torch.addcmul(rgb, torch.randn_like(rgb), uniform(rgb, 0, 1) ** 2 * largest_sigma).clamp_(0, 255)


@functools.cache
def _block_transform(device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """Return the matrix from a block's 192 values to its coefficients, its inverse, and each one's relative step."""
    index = torch.arange(8.0)
    cosines = functional.normalize(torch.cos(math.pi / 8 * index[:, None] * (index + 0.5)), dim=1)
    transform = torch.kron(torch.tensor(_RGB_TO_YCC), torch.kron(cosines, cosines))
    steps = torch.kron(torch.tensor([1, 2, 2]), (1 + 0.4 * (index[:, None] + index)).flatten())
    return transform.to(device), transform.inverse().to(device), steps.to(device)
