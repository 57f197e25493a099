import numpy as np
import pytest
import torch

from edge.vision.spn.features import Layout, describe
from edge.vision.spn.words import cut_patches
from models.spn.crops import CropSampler
from models.spn.dictionary import learn_words
from models.spn.network import Sum, log_density, walk
from models.spn.structure import Growth, learn_structure
from models.spn.tuning import TunableHead, TunableNetworks, TunableWords
from spotwing.sim.world.drawn import draw_frames
from tests.models.spn.test_learning import clusters, scope

LAYOUT = Layout(step_cells=3, compactness=6, rounds=2, colours="planes", patch_sides=(4, 4), context_steps=(1,))


@pytest.fixture
def networks():
    rng = np.random.default_rng(3)
    roots = [learn_structure(clusters(rng, 800, 5), Growth(0.2, patience=0.15, leaf_scope=3)) for _ in range(2)]
    assert any(isinstance(node, Sum) for node in walk(roots[0]))
    return TunableNetworks(roots, 5)


def test_networks_stay_densities_wherever_tuning_moves_them(networks):
    torch.manual_seed(0)
    networks.requires_grad_(False)
    for parameter in networks.parameters():
        parameter += 0.5 * torch.randn_like(parameter)
    rows = torch.randn(40, 5)
    for root, tuned in zip(networks.finished(), networks(rows).T, strict=True):
        assert scope(root) == [0, 1, 2, 3, 4]
        assert np.allclose(log_density(root, rows.numpy()), tuned, atol=1e-3)


def test_tuning_sees_the_features_and_scores_that_the_runtime_computes():
    rng = np.random.default_rng(0)
    source = CropSampler(list(draw_frames(0, 1)), 4, LAYOUT, rng)
    views = [source.draw(120) for _ in range(2)]
    levels = views[0].segments.levels[:2]
    words = TunableWords(source, [learn_words(cut_patches(planes, 4, 15, 15), 32, rng) for planes in levels])
    features = words.describe(views).detach()
    in_flight = np.concatenate([describe(view.segments, LAYOUT, words.dictionaries()) for view in views])
    assert np.allclose(features, in_flight.reshape(features.shape), atol=1e-4)
    head = TunableHead(features, torch.ones(len(features), 4), (8, 3)).requires_grad_(False)
    assert np.allclose(
        head.finished().log_joint(in_flight).T, head.networks(head.project(features)) + head.priors, atol=1e-3
    )


def test_a_turned_view_keeps_its_labels_on_its_pixels():
    mask = (np.indices((200, 300)) // 50).sum(axis=0).astype(np.uint8) % 2
    views = CropSampler(
        [(np.array([(150, 60, 60), (60, 150, 60)], np.uint8)[mask], mask)], 2, LAYOUT, np.random.default_rng(0)
    )
    for _ in range(10):
        rgb, marks = views.picture(288)
        assert np.mean((rgb[2::4, 2::4, 1] > rgb[2::4, 2::4, 0]) == marks) > 0.97
