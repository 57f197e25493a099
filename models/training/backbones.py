"""ImageNet backbones from timm."""

from typing import Any

import timm
from torch import Tensor, nn

from edge.errors import InputError


def pretrained(name: str, **options: Any) -> nn.Module:
    """Return a timm model with its weights, which are downloaded once and then come from the Hugging Face cache."""
    try:
        return timm.create_model(name, pretrained=True, **options)
    except Exception as error:  # the hub, its HTTP client and timm each raise their own kinds
        cause = str(error).strip().partition("\n")[0][:200]
        raise InputError(
            f"{name}: its pretrained weights could not be loaded ({cause}). "
            "Connect to the internet once, or copy a Hugging Face cache to this machine and set HF_HOME."
        ) from error


class Standardise(nn.Module):
    """Turns RGB from 0 to 255, shaped (batch, 3, height, width), into what ImageNet backbones expect."""

    def __init__(
        self,
        mean: tuple[float, ...] = timm.data.IMAGENET_DEFAULT_MEAN,
        std: tuple[float, ...] = timm.data.IMAGENET_DEFAULT_STD,
    ) -> None:
        super().__init__()
        self.register_buffer("mean", 255 * Tensor(mean).view(1, 3, 1, 1))
        self.register_buffer("gain", 1 / (255 * Tensor(std).view(1, 3, 1, 1)))

    def forward(self, rgb: Tensor) -> Tensor:
        return (rgb - self.mean) * self.gain
