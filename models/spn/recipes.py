"""The two recipes of `train spn`."""

import time
from collections.abc import Iterator, Sequence

import numpy as np
from rich.console import Console
from rich.progress import track

from edge.errors import InputError
from edge.vision.spn.features import Layout, describe
from edge.vision.spn.planes import CELL_PX
from edge.vision.spn.words import cut_patches
from models.options import TrainOptions
from models.spn.calibration import balance_classes, bound_familiarity
from models.spn.dictionary import apply, chain, learn_words, whitening
from models.spn.frames import Frames
from models.spn.network import Array, Leaf, Node, Product
from models.spn.strangers import make_strangers
from models.spn.structure import BATCH_ROWS, Growth, learn_structure
from models.spn.trained import TrainedSpn
from models.spn.tunable_features import TunableFeatures
from models.spn.tunable_networks import TunableNetworks
from models.spn.tuning import tune
from models.spn.views import Frame, View, Views, plain_view

PAPER_SEGMENTS = 300  # in a frame
PAPER_SEGMENT_PX = 200
PAPER_WORDS = 96
PAPER_VARIABLES = 24

WORDS = 32  # at each of three scales
WIDTHS = 64, 16  # of the two projections
STEPS = 8000
VIEWS_A_STEP = 5
VIEW_PX = 288
LEARNING_RATE = 0.007
FACTORISED_SHARE = 0.3  # of the steps come before structure learning, so that it sees meaningful variables

PATCHES = 10_000  # that a dictionary is learned from
STRUCTURE_ROWS = 3000  # at most, for each class


def train_spn(frames: Frames, options: TrainOptions, rng: np.random.Generator) -> TrainedSpn:
    recipe, layout = (_paper, _paper_layout) if options.recipe == "paper" else (_default, _default_layout)
    chosen, networks = layout(frames, options.compactness), len(frames.classes) + 1
    train, val = ([plain_view(frame, networks, chosen) for frame in split] for split in (frames.train, frames.val))
    for name, cells in zip(frames.classes, sum(view.truth.sum(axis=0) for view in train), strict=False):
        if cells < 1:
            raise InputError(f"{frames.folder}: the training pictures show no {name}. Label some, or drop the class.")
    if not any(view.truth.any() for view in val):
        raise InputError(f"{frames.folder}: the validation pictures are black or unlabelled. Label some.")
    drawn = make_strangers(Views(frames.train, networks, chosen, rng), min(2 * len(train) + 64, 640))
    strangers = [*((rgb, np.full(rgb.shape[:2], networks - 1, np.uint8)) for rgb in drawn), *frames.others]
    try:
        with np.errstate(over="raise", invalid="raise"):
            spn = recipe(train, [*frames.train, *strangers], chosen, options, rng)
    except (FloatingPointError, np.linalg.LinAlgError) as error:
        raise InputError(f"{frames.folder}: training diverged. Nothing was written. Try another --seed.") from error
    # Validation alone holds too few weeds to place their thresholds, so as much of the training joins it.
    spn = balance_classes(spn, val + train[:: max(1, len(train) // len(val))])
    shaken = Views(frames.val, networks, chosen, rng)
    return bound_familiarity(spn, val + [shaken.draw(2 * VIEW_PX) for _ in range(min(len(val), 50))])


def learn_networks(variables: Array, truth: Array, rng: np.random.Generator) -> list[Node]:
    """Learn each class's network from the superpixels that it covers most, each seen once."""
    shares = truth / np.maximum(truth.sum(axis=1, keepdims=True), 1)
    roots = []
    for share in shares.T:
        pool = np.flatnonzero(share > 0.5)
        if len(pool) < BATCH_ROWS:  # a rare class makes do with the superpixels that hold most of it
            pool = np.argsort(-share, kind="stable")[: np.clip(np.count_nonzero(share), 2, BATCH_ROWS)]
        roots.append(learn_structure(variables[rng.permutation(pool)[:STRUCTURE_ROWS]], Growth()))
    return roots


def _paper_layout(frames: Frames, compactness: float | None) -> Layout:
    area_px = float(np.median([mask.size for _, mask in frames.train]))
    step_px = PAPER_SEGMENT_PX if frames.cut_outs else (area_px / PAPER_SEGMENTS) ** 0.5
    return Layout(
        step_cells=min(max(round(step_px / CELL_PX), 2), 64),
        compactness=compactness or 10,
        rounds=10,
        colours="cielab",
        patch_sides=(6,),
        context_steps=(),
    )


def _default_layout(frames: Frames, compactness: float | None) -> Layout:
    # Within a cut-out every neighbour is of the same class, which would teach the model to trust them too far.
    context_steps = (1,) if frames.cut_outs else (1, 3)
    return Layout(
        step_cells=3,
        compactness=compactness or 6,
        rounds=3,
        colours="planes",
        patch_sides=(4, 4, 3),
        context_steps=context_steps,
    )


def _paper(
    train: list[View], pictures: list[Frame], layout: Layout, options: TrainOptions, rng: np.random.Generator
) -> TrainedSpn:
    networks = train[0].truth.shape[1]
    views = train + [plain_view(frame, networks, layout) for frame in pictures[len(train) :]]
    dictionaries = [chain(*words) for words in _learn_dictionaries(train, layout, PAPER_WORDS, rng)]
    features = np.concatenate([describe(view.segments, layout, dictionaries)[:, 0] for view in views])
    truth = np.concatenate([view.truth for view in views])
    projection = whitening(features[_balanced(truth[:, :-1], PATCHES, rng)], PAPER_VARIABLES, softening=0.01)
    roots = learn_networks(apply(features, projection), truth, rng)
    return TrainedSpn(layout, dictionaries, [projection], roots, np.zeros(networks, np.float32))


def _default(
    train: list[View], pictures: list[Frame], layout: Layout, options: TrainOptions, rng: np.random.Generator
) -> TrainedSpn:
    count, variables = train[0].truth.shape[1], WIDTHS[-1]
    views = Views(pictures, count, layout, rng)
    sample = [views.draw(VIEW_PX) for _ in range(40 * count)]
    truth = np.concatenate([view.truth for view in sample])
    features = TunableFeatures(layout, _learn_dictionaries(sample, layout, WORDS, rng), WIDTHS, sample, rng)
    log_priors = np.log((truth.sum(axis=0) + 1) / truth.sum()).astype(np.float32)
    roots: list[Node] = [
        Product(tuple(Leaf((index,), np.zeros(1), 2 * np.eye(1)) for index in range(variables))) for _ in range(count)
    ]
    for share, first in (FACTORISED_SHARE, 0), (1 - FACTORISED_SHARE, FACTORISED_SHARE):
        if first:
            roots = learn_networks(features.forward(sample), truth, rng)
        networks = TunableNetworks(roots, variables)
        tune(features, networks, log_priors, _lessons(views, first, share, options))
    return TrainedSpn(layout, features.dictionaries(), features.projections(), networks.finished(), log_priors)


def _lessons(views: Views, first: float, share: float, options: TrainOptions) -> Iterator[tuple[float, list[View]]]:
    """Yield learning rates and views for one share of the run, which ends with its steps or with its minutes."""
    steps, started_s = max(1, round(share * (options.steps or STEPS))), time.monotonic()
    console, label = Console(stderr=True), "Tuning the networks" if first else "Tuning the features"
    for step in track(range(steps), label, console=console, transient=True, disable=not console.is_terminal):
        spent = (time.monotonic() - started_s) / (60 * share * options.minutes) if options.minutes else 0
        if spent >= 1:
            return
        rate = LEARNING_RATE * min(1, (step + 1) / 50) * (1 - first - share * max(step / steps, spent))
        yield rate, [views.draw(VIEW_PX) for _ in range(VIEWS_A_STEP)]


def _learn_dictionaries(
    views: Sequence[View], layout: Layout, words: int, rng: np.random.Generator
) -> list[tuple[Array, Array]]:
    """Learn each level's words from patches that come equally from every class, and never from beside black."""
    chosen = _balanced(np.concatenate([view.truth[:, :-1] for view in views]), PATCHES, rng)
    wanted = np.bincount(chosen, minlength=sum(len(view.truth) for view in views))
    patches: list[list[Array]] = [[] for _ in layout.patch_sides]
    for view, counts in zip(views, np.split(wanted, np.cumsum([len(view.truth) for view in views])), strict=False):
        if counts.any():
            voters = view.segments.voters
            weights = np.append(counts / np.maximum(view.segments.sizes.reshape(-1), 1), 0)[voters.reshape(-1)]
            cells = rng.choice(voters.size, counts.sum(), p=weights / weights.sum())
            for found, planes, side in zip(patches, view.segments.levels, layout.patch_sides, strict=False):
                found.append(cut_patches(planes, side, *voters.shape)[cells])
    return [learn_words(np.concatenate(found), words, rng) for found in patches]


def _balanced(truth: Array, count: int, rng: np.random.Generator) -> Array:
    """Draw superpixels so that every class has an equal part."""
    weights = (truth / np.maximum(truth.sum(axis=0), 1)).sum(axis=1, dtype=np.float64)
    return rng.choice(len(weights), count, p=weights / weights.sum())
