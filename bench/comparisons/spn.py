"""The light SPN against SPFlow's LearnSPN: the same rows, one network a class, equal priors."""

import contextlib
import io
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

from bench.harness import Setup
from bench.tables import markdown
from edge.vision.spn.features import describe
from edge.vision.spn.head import to_variables
from export.spn.compiler import compile_head, compile_networks
from models.datasets.masks import MaskSample, read_mask_set
from models.spn.crops import plain_view
from models.spn.network import Array, count_parameters
from models.spn.structure import learn_structure
from models.spn.training import PAPER_GROWTH, TrainedSpn, train
from models.spn.tuning import tune
from models.training.loop import Schedule
from models.training.options import TrainOptions

DRAWS = 6  # of training rows; recall varies by about 0.02 between them
TUNED_VARIABLES = 6
TUNING_STEPS, BATCH_ROWS = 400, 512
ROWS_A_CLASS = 750  # at most; the paper's balanced training set


class Learned(NamedTuple):
    log_density: Callable[[Array], Array]  # rows to (classes, rows)
    parameters: int


class FixedRows(nn.Module):
    """Batches from fixed features, given as an array for each answer."""

    def __init__(self, groups: Sequence[Array]) -> None:
        super().__init__()
        self.features = torch.from_numpy(np.concatenate(groups))
        self.truth = torch.eye(len(groups)).repeat_interleave(torch.tensor([len(group) for group in groups]), 0)

    def forward(self) -> tuple[Tensor, Tensor]:
        chosen = torch.randint(len(self.features), (BATCH_ROWS,))
        return self.features[chosen], self.truth[chosen]


def compare(setup: Setup) -> Iterator[tuple[str, str]]:
    learners = {"Spotwing, as in the paper": _light_spn, "Spotwing, tuned": _tuned_spn}
    try:
        import spflow  # noqa: F401
    except ImportError as error:
        print(f"SPFlow is left out: {error}")
    else:
        learners["SPFlow LearnSPN"] = _learn_spn
    folder, rng = setup.data / "soybean", np.random.default_rng(0)
    # The paper recipe's features are unsupervised; the default's are tuned to suit Spotwing's own networks.
    spn = train(folder, TrainOptions(recipe="paper"))
    data_set = read_mask_set(folder)
    pool, test = _rows_by_class(spn, data_set.train), _rows_by_class(spn, data_set.test)
    draws = [[rng.permutation(rows)[:ROWS_A_CLASS] for rows in pool] for _ in range(DRAWS)]
    table = []
    for name, learn in learners.items():
        runs = []
        with threadpool_limits(1):
            learn([pool[0][:200, :2]]).log_density(pool[0][:8, :2])  # imports and compilation are not timed
            for rows in draws:
                try:
                    runs.append(_measure(learn, rows, test))
                except RuntimeError as error:  # SPFlow's independence test fails on some slices of rows
                    print(f"{name} failed on one draw: {error}")
        if not runs:
            continue
        learn_ms, infer_ms = np.median(runs, axis=0)[:2]
        recall, parameters = np.mean(runs, axis=0)[2:]
        recalls = f"{recall:.3f} ± {np.std(runs, axis=0)[2]:.3f}"
        table.append([name, len(runs), f"{learn_ms:,.0f}", f"{infer_ms:.1f}", recalls, round(parameters)])
    header = ["", "Draws", "Learning, ms", "Inference, ms", "Mean recall", "Parameters"]
    sizes = f"{sum(map(len, draws[0])):,} training and {sum(map(len, test)):,} test segments"
    yield f"Sum-product networks on {sizes} of {pool[0].shape[1]} variables, one thread", markdown(header, table)


def _measure(learn: Callable[[Sequence[Array]], Learned], train: list[Array], test: list[Array]) -> list[float]:
    rows, labels = np.concatenate(test), np.repeat(np.arange(len(test)), [len(each) for each in test])
    learn_ms, learned = _timed(learn, train)
    infer_ms, logs = _timed(learned.log_density, rows)
    recall = np.mean([np.mean(logs.argmax(axis=0)[labels == label] == label) for label in range(len(test))])
    return [learn_ms, infer_ms, float(recall), learned.parameters]


def _rows_by_class(spn: TrainedSpn, samples: Sequence[MaskSample]) -> list[Array]:
    """Return the variables of the superpixels that each class covers for the most part."""
    rows, majorities = [], []
    for sample in samples:
        view = plain_view(sample.read(), len(spn.classes.roots), spn.layout)
        rows.append(to_variables(describe(view.segments, spn.layout, spn.dictionaries), spn.classes.projections))
        majorities.append(2 * view.truth > view.truth.sum(axis=1, keepdims=True))
    return [np.concatenate(rows)[chosen] for chosen in np.concatenate(majorities).T]


def _timed(work: Callable[[Any], Any], argument: Any) -> tuple[float, Any]:
    start_s = time.process_time()
    result = work(argument)
    return 1000 * (time.process_time() - start_s), result


def _light_spn(train: Sequence[Array]) -> Learned:
    roots = [learn_structure(rows, PAPER_GROWTH) for rows in train]
    return Learned(compile_networks(roots, train[0].shape[1]).log_density, sum(map(count_parameters, roots)))


def _tuned_spn(train: Sequence[Array]) -> Learned:
    """The default recipe's learner, with one linear projection and the words left alone."""
    rng = np.random.default_rng(0)
    head = tune(FixedRows(train), (TUNED_VARIABLES,), Schedule(TUNING_STEPS), rng)
    compiled = compile_head(replace(head, log_priors=np.zeros_like(head.log_priors)))
    return Learned(compiled.log_joint, head.projections[0].size + sum(map(count_parameters, head.roots)))


def _learn_spn(train: Sequence[Array]) -> Learned:
    from spflow.learn.learn_spn import learn_spn
    from spflow.meta import Scope
    from spflow.modules.leaves import Normal

    torch.set_num_threads(1)
    torch.manual_seed(0)
    np.random.seed(0)  # its K-means draws from NumPy's global generator
    scope = Scope(list(range(train[0].shape[1])))
    with contextlib.redirect_stdout(io.StringIO()):  # and prints a line for each clustering
        networks = [learn_spn(torch.tensor(rows), Normal(scope, out_channels=1)) for rows in train]

    def log_density(rows: Array) -> Array:
        with torch.no_grad():
            return np.array([each.log_likelihood(torch.from_numpy(rows)).reshape(-1).numpy() for each in networks])

    return Learned(log_density, sum(values.numel() for each in networks for values in each.parameters()))
