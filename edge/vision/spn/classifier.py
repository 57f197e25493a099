"""A compiled SPN classifier: from superpixels to class probabilities, and whether the ground is familiar."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge.bundle.archive import Bundle, pack_array
from edge.vision.spn.affine import Floats, project
from edge.vision.spn.features import Layout, Segments, describe, sum_around
from edge.vision.spn.lanes import WIDEST
from edge.vision.spn.network import FlatNetworks
from edge.vision.spn.planes import CELL_PX

MOST_COLUMNS = 512  # of a dictionary or a projection
FAMILIARITY_PX = 144  # familiarity is a matter of the ground this far around, not of one plant
MOST_LOG_ODDS = 10  # so that no one superpixel decides for its neighbours


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    layout: Layout
    projections: Annotated[int, msgspec.Meta(ge=1, le=4)]
    least_familiarity: tuple[float, float]  # the two rows of `familiarity` must both reach these


@dataclass(frozen=True, slots=True)
class Classifier:
    settings: Settings
    dictionaries: Sequence[Floats]
    projections: Sequence[Floats]
    networks: FlatNetworks  # one for each class, then one for strangers
    log_priors: Floats

    def log_joint(self, segments: Segments) -> Floats:
        """Return (classes + 1, superpixels): each network's log density plus its log prior."""
        rows = to_variables(segments, self.settings.layout, self.dictionaries, self.projections)
        return self.networks.log_density(rows) + self.log_priors[:, None]

    def classify(self, segments: Segments) -> tuple[Floats, NDArray[np.bool_]]:
        """Return the probabilities (classes, superpixels), and which superpixels are familiar."""
        log_joint = self.log_joint(segments)
        odds, density = familiarity(log_joint, segments.sizes, self.settings.layout)
        least_odds, least_density = self.settings.least_familiarity
        lit = segments.sizes.reshape(-1) > 0  # black is no evidence for any class
        return softmax(log_joint[:-1])[0] * lit, (odds >= least_odds) & (density >= least_density) & lit

    def pack(self) -> dict[str, bytes]:
        arrays = {
            **{f"words-{level}.npy": words for level, words in enumerate(self.dictionaries)},
            **{f"projection-{index}.npy": weights for index, weights in enumerate(self.projections)},
            "log-priors.npy": self.log_priors,
        }
        return {**{name: pack_array(array) for name, array in arrays.items()}, **self.networks.pack()}

    @classmethod
    def unpack(cls, bundle: Bundle) -> "Classifier":
        settings = bundle.settings(Settings)

        def matrix(name: str, inputs: int, multiple: int) -> Floats:
            found = bundle.array(name, np.float32, shape=(inputs + 1, None))
            columns = found.shape[1]
            bundle.require(0 < columns <= MOST_COLUMNS and not columns % multiple, f"{name} has {columns} columns")
            return found

        dictionaries = []
        for level, side in enumerate(settings.layout.patch_sides):
            border = side - (CELL_PX >> level + 1)
            bundle.require(border >= 0 and not border % 2, f"a patch of side {side} cannot be centred on its cell")
            dictionaries.append(matrix(f"words-{level}.npy", 3 * side * side, WIDEST))
        width = sum(words.shape[1] for words in dictionaries) * (1 + len(settings.layout.context_steps))
        projections = []
        for index in range(settings.projections):
            projections.append(matrix(f"projection-{index}.npy", width, 1))
            width = projections[-1].shape[1]
        count = len(bundle.manifest.classes) + 1
        log_priors = bundle.array("log-priors.npy", np.float32, shape=(count,))
        return cls(settings, dictionaries, projections, FlatNetworks.unpack(bundle, width, count), log_priors)


def to_variables(
    segments: Segments, layout: Layout, dictionaries: Sequence[Floats], projections: Sequence[Floats]
) -> Floats:
    """Return (superpixels, variables). Every projection but the last is cut off at zero."""
    rows = describe(segments, layout, dictionaries).reshape(segments.sizes.size, -1)
    for weights in projections[:-1]:
        rows = project(rows, weights, np.float32(0))
    return project(rows, projections[-1])


def familiarity(log_joint: Floats, sizes: Floats, layout: Layout) -> Floats:
    """Return (2, superpixels): around each, the classes' mean log odds against strangers, and mean log density."""
    _, density = softmax(log_joint[:-1])
    odds = (density - log_joint[-1]).clip(-MOST_LOG_ODDS, MOST_LOG_ODDS)
    weighted = np.stack([odds, density, np.ones_like(odds)], axis=1).reshape(*sizes.shape[:2], 3) * sizes
    totals = sum_around(weighted, round(FAMILIARITY_PX / layout.step_px)).reshape(-1, 3).T
    return totals[:2] / np.maximum(totals[2], 1)


def softmax(logs: Floats) -> tuple[Floats, Floats]:
    """Return the shares along the first axis, and the logarithm of their total before sharing."""
    top = logs.max(axis=0)
    # The floor keeps out denormal numbers, which make arithmetic many times slower.
    powers = np.exp(np.maximum(logs - top, -25))
    total = powers.sum(axis=0)
    return powers / total, top + np.log(total)
