"""One training step's batch and loss."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.segmenter.crops import Crops, cover
from models.segmenter.network import Segmenter
from models.segmenter.strangers import strangers
from models.training import augment

_PASTE_SHARE = 0.35
_LONGEST_SMEAR_PX = 11
_CROPS_PER_STRANGER = 7
_TEMPERATURE = 2.0


@dataclass(frozen=True, slots=True)
class Lessons:
    crops: Crops
    batch: int
    weeds: tuple[int, ...] = ()  # if any, the model will fly: it gets a drone's pictures, and strangers to refuse
    others: Crops | None = None  # real photos of other things, to mix with the made strangers
    strangers: bool = True
    plain: bool = False  # the paper's loss: unweighted cross-entropy

    def pictures(self) -> tuple[Tensor, Tensor, Tensor]:
        """Return sharp crops, the same as the camera spoils them with any strangers after them, and the classes."""
        sharp, labels = self.crops.draw(self.batch)
        if not self.weeds:
            return sharp, augment.add_noise(augment.relight(sharp, 0.6)), labels
        others = self._strangers(sharp) if self.strangers else sharp[:0]
        sharp, labels = self.crops.paste(sharp, labels, _PASTE_SHARE)
        rgb = augment.relight(torch.cat([sharp, others]))
        third = len(rgb) // 3
        # Slices, not masks, so that the costlier effects are worked out only where they are used.
        order = torch.randperm(len(rgb), device=rgb.device)
        blurred, far, compressed = order[:third], order[third - 1 : 2 * third - 1], order[::3]
        rgb[blurred] = augment.smear(rgb[blurred], _LONGEST_SMEAR_PX, share=1.0)
        rgb[far] = augment.coarsen(rgb[far], float(torch.empty(()).uniform_(1.2, 2.6)))
        rgb[compressed] = augment.compress(augment.add_noise(rgb[compressed]))
        return sharp, rgb, labels

    def loss(self, network: Segmenter, tutor: "Tutor | None" = None) -> Tensor:
        sharp, rgb, labels = self.pictures()
        with fast_arithmetic(rgb.device):
            answer = network(rgb.contiguous(memory_format=torch.channels_last))
        logits = answer.logits[: self.batch].float()
        truth = cover(labels, self.crops.classes, network.stride)
        loss = self._class_loss(logits, truth)
        if self.weeds and self.strangers:
            loss = loss + self._stranger_loss(answer.logits[self.batch :].float(), answer.strangeness.float())
        return loss + tutor.loss(sharp, logits, answer.deep[: self.batch]) if tutor else loss

    def _strangers(self, sharp: Tensor) -> Tensor:
        made = strangers(sharp, max(1, self.batch // _CROPS_PER_STRANGER))
        return augment.sometimes(0.5, self.others.draw(len(made))[0], made) if self.others else made

    def _class_loss(self, logits: Tensor, truth: Tensor) -> Tensor:
        labelled = truth.sum(1, keepdim=True)
        labelled_share = labelled.mean().clamp(min=0.01)
        if self.plain:
            return functional.cross_entropy(logits, truth) / labelled_share
        found = logits.softmax(1) * labelled
        # One minus IoU, in a form whose least value for a part-covered cell lies at its true share.
        apart, together = (found - truth).abs().sum((0, 2, 3)), (found + truth).sum((0, 2, 3))
        weights = self.crops.shares.clamp(min=1e-3) ** -0.2
        entropy = functional.cross_entropy(logits, truth, weights) / labelled_share
        return entropy + (2 * apart / (together + apart + 16)).mean()

    def _stranger_loss(self, logits: Tensor, strangeness: Tensor) -> Tensor:
        """Strangers are to be noticed and, as a second line of defence, are never weeds."""
        noticed = (
            functional.softplus(strangeness[: self.batch]).mean()
            + functional.softplus(-strangeness[self.batch :]).mean()
        )
        planes = logits.unbind(1)
        harmless = torch.stack([plane for label, plane in enumerate(planes) if label not in self.weeds] or planes)
        return 0.2 * noticed + 0.1 * (logits.logsumexp(1) - harmless.logsumexp(0)).mean()


class Tutor(nn.Module):
    """Asks of a pupil that sees the spoilt crop what a teacher finds in the sharp one."""

    def __init__(self, teacher: Segmenter, pupil_channels: int) -> None:
        super().__init__()
        self._teach = teacher.forward  # not a submodule: it must stay out of checkpoints and in eval mode
        self.translate = nn.Sequential(
            nn.Conv2d(pupil_channels, 256, 1), nn.ReLU(), nn.Conv2d(256, teacher.feature_channels, 1)
        )

    def loss(self, sharp: Tensor, logits: Tensor, features: Tensor) -> Tensor:
        with fast_arithmetic(sharp.device):
            with torch.no_grad():
                taught = self._teach(sharp.contiguous(memory_format=torch.channels_last))
            likeness = functional.cosine_similarity(self.translate(features), taught.deep)
        pupil, teacher = ((each.float() / _TEMPERATURE).log_softmax(1) for each in (logits, taught.logits))
        divergence = functional.kl_div(pupil, teacher, reduction="none", log_target=True).sum(1).mean()
        return 2 * _TEMPERATURE**2 * divergence + 2 * (1 - likeness.float().mean())


def fast_arithmetic(device: torch.device) -> torch.autocast:
    """Return a context of 16-bit arithmetic on the GPUs that have it."""
    return torch.autocast(device.type, torch.bfloat16, device.type == "cuda" and torch.cuda.is_bf16_supported(False))
