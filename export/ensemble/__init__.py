"""Folders of diseased leaves into a bundle: the paper's ensemble, or by default the student that it teaches."""

from pathlib import Path

import torch

from edge.bundle.archive import Bundle
from edge.errors import InputError
from export.ensemble.stack import stack_bundle
from export.ensemble.student import find_others, student_bundle, train_student
from models.datasets.formats.folders import read_class_set
from models.ensemble.backbones import CANDIDATES
from models.ensemble.stacking import train_stack
from models.training.options import TrainOptions


def train_bundle(data: Path, options: TrainOptions) -> Bundle:
    if options.recipe not in ("default", "paper"):
        raise InputError(f"--recipe {options.recipe}: the ensemble has no such recipe. Choose default or paper.")
    if options.start_from:
        raise InputError("--start-from: the ensemble and its student always start from ImageNet. Leave it out.")
    if options.recipe == "paper" and options.others:
        raise InputError("--others: the paper's ensemble never answers unknown. Leave out --others or --recipe paper.")
    torch.set_num_threads(options.threads)
    data_set, others = read_class_set(data), find_others(options.others)
    stack = train_stack(data_set, CANDIDATES, options.seed)
    if options.recipe == "paper":
        return stack_bundle(stack, data_set, options)
    student, steps = train_student(data_set, stack.opinions(), others, options)
    teachers = [member.backbone.name for member in stack.members]
    return student_bundle(student, data_set, options, {"steps": steps, "teachers": teachers, "others": len(others)})
