"""Where a run's checkpoints lie, so that the same command resumes and a different one starts afresh."""

import hashlib
import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from torch import nn


class Checkpoints:
    """A file for each stage of a run. `inputs` are whatever decides the result beside the schedule: data, options."""

    def __init__(self, folder: Path, *inputs: NDArray[np.generic] | str, resume: bool = True) -> None:
        self.folder, self.resume = folder, resume
        digest = hashlib.sha256()
        for given in inputs:
            digest.update(given.encode() if isinstance(given, str) else np.ascontiguousarray(given).data)
        self._run = digest.hexdigest()[:10]

    def path(self, label: str, schedule: str, model: nn.Module) -> Path:
        shapes = [(name, tuple(weights.shape)) for name, weights in model.state_dict().items()]
        stage = hashlib.sha256(repr((schedule, shapes)).encode()).hexdigest()[:6]
        return self.folder / f"{re.sub(r'[^a-z0-9]+', '-', label.lower())}-{self._run}{stage}.pt"
