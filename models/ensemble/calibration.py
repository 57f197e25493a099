"""Making the student's scores mean what they say, and teaching it to answer "unknown"."""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from sklearn.covariance import LedoitWolf
from torch import Tensor, nn
from torch.nn import functional

from models.ensemble.distillation import Pictures, answer_all
from models.ensemble.student import Student, StudentOutput

UNKNOWN_SIGMAS = 4.0  # how far above the validation pictures' novelty "unknown" begins


class Calibrated(nn.Module):
    """uint8 (pictures, size_px, size_px, 3) to calibrated logits, and a novelty that is above 0 for "unknown".

    Two signs of another thing are added, since each misses some that the other catches: the output trained on other
    things, and the Mahalanobis distance of the features from the nearest class.
    """

    def __init__(
        self,
        student: Student,
        pictures: Pictures,
        labels: NDArray[np.int64],
        val_pictures: Pictures,
        val_labels: NDArray[np.int64],
    ) -> None:
        super().__init__()
        self.student = student.eval()
        self.whitening, self.centres = _fit_classes(*_turned(student, pictures, labels))
        val, turned_labels = _turned(student, val_pictures, val_labels)
        self.temperature = fit_temperature(val.logits, turned_labels, len(val_labels))
        signs = self._signs(val)
        weights = 1 / signs.std(0).clamp_min(1e-6)
        self.weights = weights / (signs @ weights).std().clamp_min(1e-6)
        self.limit = float((signs @ self.weights).mean()) + UNKNOWN_SIGMAS

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        answer = self.student(pixels.permute(0, 3, 1, 2).float())
        return answer.logits / self.temperature, (self._signs(answer) * self.weights).sum(1) - self.limit

    def _signs(self, answer: StudentOutput) -> Tensor:
        gaps = (answer.features @ self.whitening)[:, None] - self.centres
        return torch.stack([answer.other, (gaps * gaps).sum(2).amin(1).sqrt()], 1)


def fit_temperature(logits: Tensor, labels: Tensor, pictures: int) -> float:
    """Return the divisor of the logits that makes the labels likeliest.

    The labels are doubted by one part in `pictures + 2`, or a set without errors would push every score to 1.
    """

    def loss(log_temperature: float) -> float:
        scaled = logits.double() / np.exp(log_temperature)
        return float(functional.cross_entropy(scaled, labels, label_smoothing=1 / (pictures + 2)))

    return float(np.exp(minimize_scalar(loss, bounds=(-3, 3), method="bounded").x))


def _turned(student: Student, pictures: Pictures, labels: NDArray[np.int64]) -> tuple[StudentOutput, Tensor]:
    """Answer each picture upright and on its side, as leaves come either way."""
    answers = [answer_all(student, view) for view in (pictures, np.rot90(pictures, axes=(1, 2)))]
    return StudentOutput(*map(torch.cat, zip(*answers, strict=True))), torch.tensor(labels).repeat(2)


def _fit_classes(answer: StudentOutput, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Return the matrix that whitens the spread within classes, and each class's whitened centre."""
    features = answer.features.double()
    centres = torch.stack([features[labels == label].mean(0) for label in range(answer.logits.shape[1])])
    within = features - centres[labels]
    spread = within.std(0) + 0.01 * within.std() + 1e-9
    covariance = LedoitWolf().fit((within / spread).numpy()).covariance_ + 1e-6 * np.eye(len(spread))
    whitening = torch.linalg.cholesky(torch.linalg.inv(torch.tensor(covariance))) / spread[:, None]
    return whitening.float(), (centres @ whitening).float()
