import numpy as np
import pytest
import torch

from models.spores import network as spores

CORNERS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]], float)


def test_the_codes_are_those_printed_in_the_paper():
    printed = [[0.1, 0.1, 0.1, 0.9], [0.1, 0.1, 0.9, 0.1], [0.1, 0.9, 0.1, 0.1]]
    assert spores.target_codes(3) == pytest.approx(np.array(printed))


def test_three_classes_of_six_features_give_a_6_10_4_network_that_reaches_the_error_goal():
    labels = np.repeat([0, 1, 2], 5)
    features = np.random.default_rng(0).normal(100, 1, (15, 6)) + 10 * np.eye(6)[labels]
    network = spores.train_paper(features, labels, 3, seed=0)
    assert (network.hidden.shape, network.output.shape) == ((6 + 1, 10), (10 + 1, 4))
    assert 0.5 * ((network.outputs(features) - spores.target_codes(3)[labels]) ** 2).sum(axis=1).mean() <= 0.01
    assert network.cosines(features).argmax(axis=1).tolist() == labels.tolist()


def test_the_hidden_layer_learns_exclusive_or_beside_a_constant_feature():
    features, labels = np.c_[CORNERS, np.ones(4)], np.array([0, 1, 1, 0])
    assert spores.train_paper(features, labels, 2, seed=0).cosines(features).argmax(axis=1).tolist() == [0, 1, 1, 0]


def test_steps_match_torch_s_gradient_descent_with_momentum():
    random = np.random.default_rng(0)
    network = spores.Network(np.zeros(2), np.ones(2), random.normal(size=(3, 10)), random.normal(size=(11, 3)))
    weights = [torch.tensor(layer, requires_grad=True) for layer in (network.hidden, network.output)]
    optimizer, targets = torch.optim.SGD(weights, 0.1, momentum=0.9), spores.target_codes(2)[[0, 1, 1, 0]]
    moves = [np.zeros((3, 10)), np.zeros((11, 3))]
    for _ in range(5):
        spores._step(network, moves, CORNERS, targets, 0.1, 0.0)
        layer = torch.tensor(CORNERS)
        for each in weights:
            layer = torch.sigmoid(layer @ each[:-1] + each[-1])
        optimizer.zero_grad()
        (0.5 * (layer - torch.tensor(targets)).square().sum(1).mean()).backward()
        optimizer.step()
    assert network.hidden == pytest.approx(weights[0].detach().numpy())
    assert network.output == pytest.approx(weights[1].detach().numpy())
