"""A network's weights inside its bundle, so that a later training can start from them."""

import numpy as np
import torch
from torch import Tensor, nn

from edge.bundle.archive import Bundle, pack_array
from edge.errors import InputError

WEIGHTS = "weights.npy"


def pack_weights(network: nn.Module) -> bytes:
    return pack_array(torch.cat([weights.float().flatten() for weights in network.state_dict().values()]).numpy())


def unpack_weights(bundle: Bundle, network: nn.Module) -> dict[str, Tensor]:
    """Return the bundle's weights by name. `network` is one of the kind wanted, with the bundle's classes."""
    if bundle.manifest.settings.get("network") != network.kind or WEIGHTS not in bundle.members:
        raise InputError(
            f"{bundle.source}: holds no {network.kind} network to start from. Give --start-from a bundle that "
            "`train segmenter` made with the same recipe."
        )
    like = network.state_dict()
    sizes = [weights.numel() for weights in like.values()]
    parts = torch.tensor(bundle.array(WEIGHTS, np.float32, (sum(sizes),))).split(sizes)
    return {name: part.view(weights.shape) for (name, weights), part in zip(like.items(), parts, strict=True)}
