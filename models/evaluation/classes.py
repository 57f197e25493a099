"""A model's accuracy on pictures that each show one thing, through the runtime."""

from pathlib import Path

from edge.camera.photos import read_photo
from edge.vision.findings import UNKNOWN
from edge.vision.model import Model
from models.datasets.formats.folders import read_class_set
from models.evaluation.confusion import class_scores, confusion, scores_by_class
from models.evaluation.masks import class_numbers
from models.evaluation.report import Confusion, Report


def evaluate(model: Model, data: Path, split: str | None, gsd_mm: float | None) -> Report:
    """An unknown counts as wrong, since that is what `scan` shows; `guess_accuracy` takes the best score instead."""
    data_set, count = read_class_set(data), len(model.classes)
    numbers = class_numbers(model, data_set.classes, data)
    truths, answers, guesses = [], [], []
    for sample in data_set.to_score(split):
        findings = model.scan(read_photo(sample.image), gsd_mm=gsd_mm, whole=True)
        scores = findings.scores or {}
        truths.append(numbers[sample.label])
        answers.append(count if findings.class_name in (None, UNKNOWN) else model.classes.index(findings.class_name))
        guesses.append(model.classes.index(max(scores, key=scores.__getitem__)) if scores else count)
    counts = confusion(truths, answers, count)
    metrics = class_scores(counts) | {
        "unknown": answers.count(count) / len(answers),
        "guess_accuracy": class_scores(confusion(truths, guesses, count))["accuracy"],
    }
    columns = scores_by_class(counts)
    by_class = {
        name: {key: float(columns[key][at]) for key in ("precision", "recall", "f1")}
        for at, name in enumerate(model.classes)
    }
    return Report(metrics, by_class, {"confusion": Confusion(model.classes, counts)})
