"""Training pictures as another day, camera or field would show them."""

import torch
from torch import Tensor
from torch.nn import functional

from models.segmenter.crops import Crops
from models.training import augment
from models.training.augment import clouds, sometimes, uniform

_PASTE_SHARE = 0.25
_LONGEST_SMEAR_PX = 10


def field_batch(crops: Crops, count: int) -> tuple[Tensor, Tensor]:
    """Return pictures of the same field in any daylight, and their classes."""
    rgb, labels = crops.paste(*crops.draw(count), _PASTE_SHARE)
    return through_a_camera(augment.relight(augment.change_daylight(rgb), 0.4), share=1 / 8, fringe_px=1), labels


def any_field_batch(crops: Crops, count: int) -> tuple[Tensor, Tensor]:
    """Return pictures with other soils, leaves, shadows and cameras as well."""
    rgb, labels = crops.draw(count)
    rgb, labels = crops.paste(_recolour(rgb, labels), labels, _PASTE_SHARE / 2)
    rgb = augment.change_daylight(augment.cast_shadows(rgb, 0.25)) + 1
    rgb = 128 * (rgb / 128) ** uniform(rgb, -0.3, 0.3).exp()
    grey = rgb.mean(1, keepdim=True)
    rgb = augment.relight(sometimes(0.3, torch.lerp(grey, rgb, uniform(rgb, 0.35, 1)), rgb), 0.7)
    return through_a_camera(rgb, share=1 / 4, fringe_px=2.5), labels


def through_a_camera(rgb: Tensor, share: float, fringe_px: float) -> Tensor:
    """Give each fault to this share of the pictures. Slices, so that it is worked out only where it is used."""
    count = max(1, round(share * len(rgb)))
    fringed, blurred, far, noisy, compressed = (torch.randperm(len(rgb), device=rgb.device)[:count] for _ in range(5))
    rgb[blurred] = augment.smear(rgb[blurred], _LONGEST_SMEAR_PX, share=1.0)
    rgb[fringed] = augment.add_fringes(rgb[fringed], fringe_px)
    rgb[far] = augment.coarsen(rgb[far], float(torch.empty(()).uniform_(1.2, 2.4)))
    blotches = clouds(rgb[noisy], rgb.shape[2] // int(torch.randint(2, 6, ())), 3) * uniform(rgb[noisy], 0, 3)
    rgb[noisy] = augment.add_noise(rgb[noisy] + blotches)
    rgb[compressed] = augment.compress(rgb[compressed])
    return rgb


def _recolour(rgb: Tensor, labels: Tensor) -> Tensor:
    """Change soil and leaves apart. Outlines are loose, so only what is greener than the soil counts as leaf."""
    is_soil = labels == 0
    soil = ((rgb * is_soil).sum((2, 3), keepdim=True) + 100) / (is_soil.sum((2, 3), keepdim=True) + 1)
    relative = ((rgb + 8) / (soil + 8)).log()
    leaf = (15 * (relative[:, 1:2] - relative[:, :1]) - 0.5).clamp(0, 1) * functional.avg_pool2d(
        1.0 * ~is_soil, 3, 1, 1
    )
    # From blue-grey through grey, olive and brown to red, and from peat to chalk.
    redness = uniform(rgb, -0.05, 0.08) + uniform(rgb, 0, 0.6) ** 2
    blueness = uniform(rgb, -0.05, 0.12) - uniform(rgb, 0, 0.65) ** 2 - 0.4 * redness
    wanted = uniform(rgb, 55, 165) * torch.cat([redness, 0 * redness, blueness], 1).exp()
    grey = rgb.mean(1, keepdim=True) * soil / soil.mean(1, keepdim=True)
    other_soil = torch.lerp(grey, rgb, uniform(rgb, 0.3, 1.3)) * (wanted / soil)
    # Yellower, bluer, darker or paler, and sometimes so thin or dusty that the soil shows through.
    tint = torch.cat([uniform(rgb, -0.12, 0.2), uniform(rgb, 0, 0), uniform(rgb, -0.35, 0.3)], 1)
    other_leaf = rgb * (tint + uniform(rgb, -0.5, 0.3)).exp()
    other_leaf = sometimes(0.3, torch.lerp(other_leaf, wanted.expand_as(rgb), uniform(rgb, 0, 0.6)), other_leaf)
    return sometimes(0.6, torch.lerp(other_soil, other_leaf, leaf).clamp(0, 255), rgb)
