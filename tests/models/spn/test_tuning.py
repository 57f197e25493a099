import numpy as np
import pytest
from scipy import special

from edge.vision.spn.features import Layout
from edge.vision.spn.words import cut_patches
from models.spn.crops import CropSampler
from models.spn.dictionary import learn_words
from models.spn.network import Sum, log_density, walk
from models.spn.structure import Growth, learn_structure
from models.spn.tuning.head import TunableHead
from models.spn.tuning.networks import TunableNetworks
from models.spn.tuning.words import TunableWords
from spotwing.sim.world.drawn import draw_frames
from tests.models.spn.test_learning import clusters, scope

LAYOUT = Layout(step_cells=3, compactness=6, rounds=2, colours="planes", patch_sides=(4, 4), context_steps=(1,))


def assert_slope(loss, parameter, slope, step):
    """Compare a gradient with a central difference along the gradient itself."""
    direction, start = slope / np.linalg.norm(slope), parameter.copy()
    parameter[:] = start + step * direction
    above = loss()
    parameter[:] = start - step * direction
    below = loss()
    parameter[:] = start
    assert (above - below) / (2 * step) == pytest.approx(np.linalg.norm(slope), rel=0.02)


@pytest.fixture
def networks():
    rng = np.random.default_rng(3)
    roots = [learn_structure(clusters(rng, 800, 5), Growth(0.2, patience=0.15, leaf_scope=3)) for _ in range(2)]
    assert any(isinstance(node, Sum) for node in walk(roots[0]))
    return TunableNetworks(roots, 5)


def test_the_networks_slopes_match_finite_differences(networks):
    rng = np.random.default_rng(0)
    rows, weights = rng.standard_normal((40, 5), "f"), rng.standard_normal((40, 2), "f")
    networks.forward(rows)
    by_rows, by_parameters = networks.backward(weights)
    for parameter, slope in zip([rows, *networks.parameters], [by_rows, *by_parameters], strict=True):
        assert_slope(lambda: (networks.forward(rows) * weights).sum(dtype="d"), parameter, slope, 0.02)


def test_networks_stay_densities_wherever_tuning_moves_them(networks):
    rng = np.random.default_rng(0)
    networks.triangles += networks.free * rng.normal(0, 0.5, networks.free.shape)
    for logits in networks.logits.values():
        logits += rng.normal(0, 2, len(logits))
    rows = rng.standard_normal((40, 5), "f")
    for root, tuned in zip(networks.finished(), networks.forward(rows).T, strict=True):
        assert scope(root) == [0, 1, 2, 3, 4]
        assert np.allclose(log_density(root, rows), tuned, atol=1e-3)


def test_the_slopes_of_the_cross_entropy_match_finite_differences_back_to_the_words(monkeypatch):
    monkeypatch.setattr("models.spn.tuning.head.CENTRING_RATE", 0)
    monkeypatch.setattr("models.spn.tuning.head.GENERATIVE", 0)
    rng = np.random.default_rng(0)
    source = CropSampler(list(draw_frames(0, 1)), 4, LAYOUT, rng)
    views = [source.draw(side) for side in (120, 96)]
    levels = views[0].segments.levels[:2]
    words = TunableWords(source, [learn_words(cut_patches(planes, 4, 15, 15), 32, rng) for planes in levels])
    truth = np.concatenate([view.truth for view in views])
    head = TunableHead(words.forward(views), truth, (8, 3), rng)
    head.networks.triangles[:, -1] = rng.standard_normal(12)

    def loss():
        log_joint = head.finished().log_joint(words.forward(views)).astype(np.float64)
        return -(truth.T * special.log_softmax(log_joint, axis=0)).sum() / truth.sum()

    by_features, by_head = head.slopes(words.forward(views), truth)
    slopes = [*words.backward(by_features), *by_head]
    for parameter, slope in zip([*words.parameters, *head.parameters], slopes, strict=True):
        assert_slope(loss, parameter, slope, 0.0004)


def test_a_turned_view_keeps_its_labels_on_its_pixels():
    mask = (np.indices((200, 300)) // 50).sum(axis=0).astype(np.uint8) % 2
    views = CropSampler(
        [(np.array([(150, 60, 60), (60, 150, 60)], np.uint8)[mask], mask)], 2, LAYOUT, np.random.default_rng(0)
    )
    for _ in range(10):
        rgb, marks = views.picture(288)
        assert np.mean((rgb[2::4, 2::4, 1] > rgb[2::4, 2::4, 0]) == marks) > 0.97
