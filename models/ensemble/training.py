"""`train ensemble`: the paper's stack, and by default the student that it teaches."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from edge.errors import InputError
from models.datasets.formats.folders import ClassSample, other_photos, read_class_set
from models.datasets.splits import DataSet
from models.ensemble.backbones import CANDIDATES
from models.ensemble.calibration import Calibrated
from models.ensemble.comparison import compare
from models.ensemble.distillation import STEPS, DistillationLoss, Pictures, distil
from models.ensemble.features import read_square
from models.ensemble.stacking import Stack, labels_of, train_stack
from models.ensemble.student import DESIGN, Student
from models.training.checkpoints import Checkpoints
from models.training.loop import Schedule
from models.training.options import TrainOptions

MOST_OTHERS = 1000  # from each folder; more would fill memory and teach little more


class TrainedEnsemble(NamedTuple):
    data: DataSet[ClassSample]
    model: Stack | Calibrated
    summary: dict[str, Any]


def train(data: Path, options: TrainOptions) -> TrainedEnsemble:
    if options.recipe not in ("default", "paper"):
        raise InputError(f"--recipe {options.recipe}: the ensemble has no such recipe. Choose default or paper.")
    if options.start_from:
        raise InputError("--start-from: the ensemble and its student always start from ImageNet. Leave it out.")
    if options.recipe == "paper" and options.others:
        raise InputError("--others: the paper's ensemble never answers unknown. Leave out --others or --recipe paper.")
    torch.set_num_threads(options.threads)
    data_set, folders = read_class_set(data), map(other_photos, options.others)
    others = [photo for photos in folders for photo in photos[:: -(-len(photos) // MOST_OTHERS)]]
    stack = train_stack(data_set, CANDIDATES, options.seed)
    if options.recipe == "default":
        return _train_student(data_set, stack, others, options)
    title = "On the test split" if data_set.test else "On the validation split, which also chose the members"
    table = compare(stack, data_set, data_set.test or data_set.val, options.seed)
    return TrainedEnsemble(data_set, stack, {"tables": {title: table}})


def _train_student(
    data: DataSet[ClassSample], stack: Stack, others: list[Path], options: TrainOptions
) -> TrainedEnsemble:
    torch.manual_seed(options.seed)
    student, photos = Student(len(data.classes), DESIGN), [sample.image for sample in data.train]
    source_px, labels = student.size_px * 8 // 7, labels_of(data.train)
    val = _read([sample.image for sample in data.val], student.size_px), labels_of(data.val)
    loss = DistillationLoss(_read(photos, source_px), labels, stack.opinions(), _read(others, source_px), *val)
    inputs = loss.pictures, labels, loss.others, loss.val_pictures
    checkpoints = Checkpoints(options.checkpoints, *inputs, resume=options.resume) if options.checkpoints else None
    schedule = Schedule(options.steps or STEPS, options.minutes, options.seed, average=0.99, checks=5)
    steps = distil(student, loss, schedule, checkpoints).steps
    network = Calibrated(student, _read(photos, student.size_px), labels, *val)
    summary = {"steps": steps, "teachers": [member.backbone.name for member in stack.members], "others": len(others)}
    return TrainedEnsemble(data, network, summary | {"temperature": round(network.temperature, 3)})


def _read(photos: Sequence[Path], size_px: int) -> Pictures:
    pictures = np.empty((len(photos), size_px, size_px, 3), np.uint8)
    for picture, photo in zip(pictures, photos, strict=True):
        picture[:] = read_square(photo, size_px)
    return pictures
