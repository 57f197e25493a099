"""The graph for CPUs, against torch's own answers for a small network of Ultralytics' build."""

from collections import Counter
from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch
from torch import nn

from edge.inference.session import Session
from edge.vision.detection.settings import CPU_GRAPH, GRAPH
from edge.vision.loading import build_model
from edge.vision.model import Resources
from export import graphs
from export.imports import conv_rewrites
from tests.edge.vision.detection.graphs import bundled

HEIGHT, WIDTH = 64, 96
LEAST_SCORE = 0.002


def layer(given, made, kernel=1, stride=1):
    return nn.Sequential(nn.Conv2d(given, made, kernel, stride, kernel // 2), nn.SiLU())


def branch(made):
    return nn.ModuleList([nn.Sequential(layer(8, 6, 3), layer(6, 6, 3), nn.Conv2d(6, made, 1))])


class Small(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.halves, self.down = layer(3, 8, 3, 2), layer(8, 12), layer(8, 6, 3, 2)
        self.narrow, self.joined, self.cv2, self.cv3 = layer(7, 8, 3), layer(25, 8), branch(4), branch(2)
        self.bottleneck = layer(7, 7, 3)

    def forward(self, rgb):
        first, second = self.halves(self.stem(rgb)).split([5, 7], 1)
        coarse = nn.functional.interpolate(self.down(self.narrow(second)), scale_factor=2.0)
        features = self.joined(torch.cat([first, coarse, second, second + self.bottleneck(second)], 1))
        return torch.cat([20 + self.cv2[0](features), self.cv3[0](features).sigmoid()], 1).flatten(2)


def noise(seed):
    return np.random.default_rng(seed).integers(0, 256, (HEIGHT, WIDTH, 3), np.uint8)


def planes(rgb):
    return torch.from_numpy(rgb).permute(2, 0, 1)[None].contiguous() / 255


def small(scoring_share, opset, monkeypatch):
    """Return the network and its graph. About this share of its cells score LEAST_SCORE or more on noise."""
    torch.manual_seed(0)
    network = Small().requires_grad_(False)
    for convolution in (one for one in network.modules() if isinstance(one, nn.Conv2d)):
        nn.init.kaiming_normal_(convolution.weight)
    logits = network(planes(noise(0)))[0, 4:].logit().amax(0)
    network.cv3[0][2].bias += np.log(LEAST_SCORE) - np.quantile(logits, 1 - scoring_share) - (scoring_share == 0)
    monkeypatch.setattr(graphs, "OPSET", opset)
    graph = onnx.load_from_string(graphs.to_onnx(network, planes(noise(0)).numpy(), ["output0"]))
    onnx.helper.set_model_props(graph, {"names": "['dock', 'nettle']"})
    return network, graph


@pytest.mark.parametrize(("scoring_share", "opset"), [(0, 17), (0.03, 12), (0.03, 18), (1, 17)])
def test_every_score_and_every_box_that_can_be_reported_is_unchanged(tmp_path, monkeypatch, scoring_share, opset):
    network, graph = small(scoring_share, opset, monkeypatch)
    rewritten = bundled(graph, tmp_path).member(CPU_GRAPH)
    operators = Counter(node.op_type for node in onnx.load_from_string(rewritten).graph.node)
    assert (operators["Split"], operators["Gemm"], operators["Conv"]) == (0, 3, 13)  # 2 parts, 4 terms, 7 others
    session = Session(rewritten, Resources(provider="cpu"), "test")
    for rgb in map(noise, range(3)):
        expected = network(planes(rgb))[0].numpy()
        found = session.run(rgb.reshape(1, 1, HEIGHT, -1), least_score=np.array(LEAST_SCORE, np.float32))[0][0]
        scoring = expected[4:].max(0) >= LEAST_SCORE
        assert scoring.mean() == pytest.approx(scoring_share, abs=0.02)
        assert (found[:4] == 20).all(0).mean() == pytest.approx(1 - scoring_share, abs=0.02)  # left at nothing
        np.testing.assert_allclose(found[4:], expected[4:], rtol=1e-3)
        np.testing.assert_allclose(found[:4, scoring], expected[:4, scoring], atol=1e-3)


@pytest.mark.parametrize("least_score", [LEAST_SCORE, 1e-9])
def test_a_scan_at_any_threshold_gives_the_boxes_of_the_users_own_graph(tmp_path, monkeypatch, least_score):
    bundle, scans = bundled(small(0.03, 17, monkeypatch)[1], tmp_path), []
    for members in (bundle.members, {GRAPH: bundle.member(GRAPH)}):
        model = build_model(replace(bundle, members=members))
        model.least_score = least_score
        scans.append(np.array([box.xyxy for box in model.scan(noise(1)).boxes[:3]]))
    assert len(scans[0]) and scans[0] == pytest.approx(scans[1], abs=1e-3)


def test_a_rewrite_that_changes_the_answer_is_left_out(tmp_path, monkeypatch):
    right = conv_rewrites._pointwise
    monkeypatch.setattr(
        conv_rewrites, "_pointwise", lambda graph, part, weights, bias: right(graph, part, -weights, bias)
    )
    bundle = bundled(small(0.03, 17, monkeypatch)[1], tmp_path)
    assert CPU_GRAPH not in bundle.members
