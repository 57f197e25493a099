"""Pictures that are not the field, made from the field's own photos, so that a user needs to supply none.

They are collages of what else a camera meets: far larger leaves, far finer ground, other colours, and plain surfaces.
"""

import torch
from torch import Tensor
from torch.nn import functional

from models.training.augment import clouds, sometimes, uniform

_LAYERS = 3


def negatives(rgb: Tensor, count: int) -> Tensor:
    """Return `count` collages of the size of the crops `rgb`."""
    sources = rgb[torch.randint(len(rgb), (_LAYERS * count,), device=rgb.device)]
    layers = sometimes(0.35, _plain(sources), sometimes(0.3, _from_afar(sources), _close_up(sources)))
    first, *others = sometimes(0.3, _recoloured(layers), layers).chunk(_LAYERS)
    for layer in others:
        blobs = clouds(layer, int(torch.randint(3, 24, ())))
        first = torch.lerp(first, layer, (30 * (blobs - uniform(layer, 0, 2))).clamp(0, 1))
    return sometimes(0.1, sources[:count].roll(int(torch.randint(1, 3, ())), 1), first).clamp(0, 255)


def _close_up(rgb: Tensor) -> Tensor:
    side = rgb.shape[2]
    kept = int(side / torch.empty(()).uniform_(2.8, 8))
    start = (side - kept) // 2
    large = functional.interpolate(rgb[..., start : start + kept, start : start + kept], (side, side), mode="bilinear")
    # Enlarging leaves no fine detail, which a real close-up has: borrow some from the crop itself.
    grey = rgb.mean(1, keepdim=True)
    return large + uniform(rgb, 0, 0.5) * (grey - functional.avg_pool2d(grey, 3, 1, 1, count_include_pad=False))


def _from_afar(rgb: Tensor) -> Tensor:
    factor = 2 ** int(torch.randint(2, 4, ()))
    small = functional.avg_pool2d(rgb, factor)
    picks = torch.randint(len(rgb), (len(rgb), factor, factor), device=rgb.device)
    return small[picks].permute(0, 3, 1, 4, 2, 5).reshape(rgb.shape)


def _plain(rgb: Tensor) -> Tensor:
    """Return mottled surfaces in the colour at each crop's centre, which is often a leaf's, or in any colour."""
    side = rgb.shape[2]
    colour = sometimes(0.6, rgb[..., side // 2, side // 2, None, None], uniform(rgb, 20, 200) + uniform(rgb, 0, 60, 3))
    mottle = sum(clouds(rgb, cells) * uniform(rgb, 0, 0.55) ** 2 for cells in (4, side // 16, side // 4))
    return colour * (1 + mottle)


def _recoloured(rgb: Tensor) -> Tensor:
    grey = rgb.mean(1, keepdim=True)
    mixing = torch.randn(len(rgb), 3, 3, device=rgb.device)
    return grey * uniform(rgb, -0.4, 0.5, 3).exp() + torch.einsum("bij,bjyx->biyx", mixing, rgb - grey)
