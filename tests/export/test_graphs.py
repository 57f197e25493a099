import numpy as np
import onnx
import pytest
import torch
from torch import nn

from edge.errors import InputError
from edge.inference.session import Session
from edge.vision.model import Resources
from export import graphs

PIXELS = np.random.default_rng(0).integers(0, 200, (1, 32, 48, 3), np.uint8)


class Small(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.layers = nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU(), nn.Conv2d(8, 2, 1))

    def forward(self, pixels):
        return self.layers(pixels.float().permute(0, 3, 1, 2))


@pytest.fixture(scope="module")
def graph():
    return graphs.to_onnx(Small(), PIXELS, ["out"], {1: "height", 2: "width"})


def test_the_graph_agrees_with_torch_at_another_size(graph):
    assert graphs.check_parity(Small(), graph, PIXELS[:, :20, :17].copy()) < 1e-5


def test_a_graph_that_disagrees_is_refused(graph):
    other = Small()
    other.layers[0].weight.data = other.layers[0].weight.data.flip(1)  # red for blue
    with pytest.raises(InputError, match="differs"):
        graphs.check_parity(other, graph, PIXELS)


def test_int8_stays_close_and_takes_the_pixels_without_a_cast(graph):
    int8 = graphs.quantise(graph, [PIXELS])
    exact, rounded = (Session(each, Resources(), "m").run(PIXELS)[0] for each in (graph, int8))
    assert 0 < np.abs(exact - rounded).max() < 0.05 * np.ptp(exact)
    assert "Cast" not in {node.op_type for node in onnx.load_from_string(int8).graph.node}


def test_rounding_the_weights_does_not_shift_the_mean_answer():
    network = Small()
    network.layers = nn.Conv2d(3, 1, 5)
    nn.init.constant_(network.layers.weight, 0.007)  # each rounds to zero beside the one below
    network.layers.weight.data[0, 0, 0, 0] = 1
    graph = graphs.to_onnx(network, PIXELS, ["out"])
    exact, rounded = (
        Session(one, Resources(), "m").run(PIXELS)[0] for one in (graph, graphs.quantise(graph, [PIXELS]))
    )
    assert abs((exact - rounded).mean()) < 2  # uncorrected, 74 weights × 0.007 × 100 = 52


@pytest.mark.parametrize(("int8_s", "int8_score", "pays"), [(1, 0.795, True), (1, 0.785, False), (3, 0.81, False)])
def test_int8_is_kept_only_if_it_is_faster_and_within_a_hundredth(graph, monkeypatch, int8_s, int8_score, pays):
    int8, clock = graphs.quantise(graph, [PIXELS]), iter(np.cumsum([0, 2, 0, int8_s] * 50))
    monkeypatch.setattr(graphs, "time", type("Clock", (), {"thread_time": clock.__next__}))
    assert graphs.int8_pays(graph, int8, PIXELS, {graph: 0.8, int8: int8_score}.get)[0] == pays
