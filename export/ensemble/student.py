"""The distilled student as a bundle, with its calibration inside the graph."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray

from edge.bundle.archive import Bundle
from edge.vision.classification.classifier import GRAPH, ClassifierSettings
from export.graphs import check_parity, to_onnx
from models.datasets.formats.folders import ClassSample, other_photos
from models.datasets.splits import DataSet
from models.ensemble.calibration import Calibrated
from models.ensemble.distillation import STEPS, DistillationLoss, Pictures, distil
from models.ensemble.features import read_square
from models.ensemble.stacking import labels_of
from models.ensemble.student import DESIGN, Student
from models.training.checkpoints import Checkpoints
from models.training.loop import Schedule
from models.training.options import TrainOptions

MOST_OTHERS = 1000  # from each folder; more would fill memory and teach little more
PARITY_PICTURES = 8


def find_others(folders: Sequence[Path]) -> list[Path]:
    return [photo for photos in map(other_photos, folders) for photo in photos[:: -(-len(photos) // MOST_OTHERS)]]


def train_student(
    data: DataSet[ClassSample], opinions: NDArray[np.float32], others: Sequence[Path], options: TrainOptions
) -> tuple[Student, int]:
    """Return the student and the number of steps that it took."""
    torch.manual_seed(options.seed)
    student = Student(len(data.classes), DESIGN)
    source_px = student.size_px * 8 // 7
    batch_loss = DistillationLoss(
        _read([sample.image for sample in data.train], source_px),
        labels_of(data.train),
        opinions,
        _read(others, source_px),
        _read([sample.image for sample in data.val], student.size_px),
        labels_of(data.val),
    )
    inputs = batch_loss.pictures, batch_loss.labels, batch_loss.others, batch_loss.val_pictures
    checkpoints = Checkpoints(options.checkpoints, *inputs, resume=options.resume) if options.checkpoints else None
    schedule = Schedule(options.steps or STEPS, options.minutes, options.seed, average=0.99, checks=5)
    return student, distil(student, batch_loss, schedule, checkpoints).steps


def student_bundle(
    student: Student, data: DataSet[ClassSample], options: TrainOptions, training: dict[str, Any]
) -> Bundle:
    size_px = student.size_px
    pictures, val_pictures = (_read([sample.image for sample in split], size_px) for split in (data.train, data.val))
    network = Calibrated(student, pictures, labels_of(data.train), val_pictures, labels_of(data.val))
    graph = to_onnx(network, val_pictures[:1], ["logits", "strangeness"])
    for picture in val_pictures[:: -(-len(val_pictures) // PARITY_PICTURES)]:
        check_parity(network, graph, picture[None])
    settings = msgspec.to_builtins(ClassifierSettings(size_px, size_px, channels_last=True, strangeness=True))
    training = {**training, "temperature": round(network.temperature, 3)}
    manifest = options.manifest(
        task="class", engine="classifier", classes=data.classes, settings=settings, training=training
    )
    return Bundle(manifest, {GRAPH: graph})


def _read(photos: Sequence[Path], size_px: int) -> Pictures:
    pictures = np.empty((len(photos), size_px, size_px, 3), np.uint8)
    for picture, photo in zip(pictures, photos, strict=True):
        picture[:] = read_square(photo, size_px)
    return pictures
