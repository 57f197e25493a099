"""What plants look like to DINOv2, a large pretrained network. It runs on the workstation only."""

import itertools

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from edge.vision.model import Picture
from models.training.backbones import Standardise, pretrained

BACKBONE = "vit_small_patch14_dinov2.lvd142m"
TOKEN_PX, WIDTH = 14, 384
WINDOW = 32  # cells on a side, at most, that attend to each other
SURROUND = 2  # cells of soil kept around a plant; the rest of the soil would only take time


class Embedder:
    def __init__(self) -> None:
        self._network, self._standardise = pretrained(BACKBONE, dynamic_img_size=True).eval(), Standardise()

    def __call__(self, rgb: Picture, cells: NDArray[np.intp], cell_px: int) -> NDArray[np.float16]:
        """Return (cells, WIDTH) features for cells given by column and row."""
        shape = [-(-side // cell_px) for side in rgb.shape[:2]]
        wanted = np.zeros(shape, np.bool_)
        wanted[cells[:, 1], cells[:, 0]] = True
        kept, features = ndimage.binary_dilation(wanted, iterations=SURROUND), np.zeros((*shape, WIDTH), np.float16)
        picture = Image.fromarray(np.pad(rgb, ((0, cell_px), (0, cell_px), (0, 0)), "edge"))
        edges = (np.linspace(0, side, -(-side // WINDOW) + 1).astype(int).tolist() for side in shape)
        for (top, bottom), (left, right) in itertools.product(*map(itertools.pairwise, edges)):
            window = slice(top, bottom), slice(left, right)
            if wanted[window].any():
                size = (TOKEN_PX * (right - left), TOKEN_PX * (bottom - top))
                box = (cell_px * left, cell_px * top, cell_px * right, cell_px * bottom)
                pixels = np.array(picture.resize(size, Image.Resampling.BICUBIC, box))
                features[window][kept[window]] = self._tokens(pixels, kept[window])
        return features[cells[:, 1], cells[:, 0]]

    def _tokens(self, rgb: Picture, kept: NDArray[np.bool_]) -> NDArray[np.float32]:
        network = self._network
        with torch.inference_mode():
            patches = network.patch_embed(self._standardise(torch.from_numpy(rgb).permute(2, 0, 1)[None]))
            # The first token is the class token. timm has no public way to leave chosen patches out.
            tokens = network._pos_embed(patches)[:, torch.from_numpy(np.append(True, kept))]
            return network.norm(network.blocks(tokens))[0, 1:].numpy()
