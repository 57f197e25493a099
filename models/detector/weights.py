"""A trained detector's weights, read back from its bundle's graph so that a later training can start from them."""

import onnx
import torch
from torch import Tensor, nn

from edge.bundle.archive import Bundle
from edge.errors import InputError
from edge.inference.onnx_graph import constants
from edge.vision.detection.settings import GRAPH
from models.detector.lean import LeanDetector


@torch.no_grad()
def adopt(network: LeanDetector, bundle: Bundle, rgb: Tensor) -> None:
    """Make the network answer as the graph does, but for the last layers if the classes differ.

    Export folded each batch norm into its convolution. They are parted again by the statistics of `rgb`.
    """
    layers: list[nn.Module] = []
    kinds = nn.Conv2d | nn.BatchNorm2d
    hooks = [
        m.register_forward_pre_hook(lambda m, _: layers.append(m)) for m in network.modules() if isinstance(m, kinds)
    ]
    network.eval()(rgb[:1])
    for hook in hooks:
        hook.remove()
    graph = onnx.load_from_string(bundle.member(GRAPH) if bundle.manifest.engine == "detector" else b"")
    values = constants(graph)
    stored = (
        [torch.tensor(values[n]) for n in node.input[1:] if n in values]
        for node in graph.graph.node
        if node.op_type == "Conv"
    )
    folded = {}
    for layer, following in zip(layers, [*layers[1:], None], strict=True):
        if not isinstance(layer, nn.Conv2d):
            continue
        weights = next(stored, [])
        if (
            len(weights) != 2
            or weights[0].shape[layer.bias is not None :] != layer.weight.shape[layer.bias is not None :]
        ):
            raise InputError(
                f"{bundle.source}: cannot be started from. Give a bundle of `train detector`'s default recipe."
            )
        kernels, bias = (each.to(rgb.device) for each in weights)
        if isinstance(following, nn.BatchNorm2d):  # each kernel keeps the size that the learning rate suits
            gains = (kernels.flatten(1).norm(dim=1) + 1e-12) / layer.weight.flatten(1).norm(dim=1).mean()
            layer.weight.copy_(kernels / gains.view(-1, 1, 1, 1))
            folded[following] = gains, bias
        elif kernels.shape == layer.weight.shape:
            layer.load_state_dict({"weight": kernels, "bias": bias})

    def part(norm: nn.Module, inputs: tuple[Tensor]) -> None:
        (gains, bias), (variance, mean) = folded[norm], torch.var_mean(inputs[0], (0, 2, 3))
        norm.running_mean.copy_(mean)
        norm.running_var.copy_(variance)
        norm.weight.copy_(gains * (variance + norm.eps).sqrt())
        norm.bias.copy_(gains * mean + bias)

    hooks = [norm.register_forward_pre_hook(part) for norm in folded]
    network(rgb)
    for hook in hooks:
        hook.remove()
