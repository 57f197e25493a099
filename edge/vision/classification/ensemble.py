"""The stacked ensemble: several networks, and boosted trees over their probabilities."""

import threading
from typing import Annotated

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge.bundle.archive import Bundle
from edge.inference.session import Session
from edge.vision.classification.classifier import Positive, SidePx, WholePictureModel
from edge.vision.classification.resizing import stretch
from edge.vision.model import Picture, Resources

TREES = "trees.onnx"
PROCESS_MB = 150  # Python, ONNX Runtime and a photo
LOADING_COPIES = 4  # the file, the parsed graph, the weights, and those laid out anew for the processor


class Member(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    graph: str  # takes uint8 (1, size_px, size_px, 3) and gives probabilities
    size_px: SidePx
    size_mb: Positive


class EnsembleSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    members: Annotated[tuple[Member, ...], msgspec.Meta(min_length=1, max_length=16)]


class Ensemble(WholePictureModel):
    """Keeps every member loaded if memory allows. Otherwise each is loaded, run and freed in turn, for each picture."""

    def __init__(self, bundle: Bundle, resources: Resources) -> None:
        super().__init__(bundle, resources)
        self._bundle, self._members = bundle, bundle.settings(EnsembleSettings).members
        self._trees = Session(bundle.member(TREES), Resources(provider="cpu"), bundle.source)
        self.side_px = max(member.size_px for member in self._members)
        self._turn = threading.Lock()
        together_mb = PROCESS_MB + LOADING_COPIES * sum(member.size_mb for member in self._members)
        roomy = resources.memory_mb is None or resources.memory_mb >= together_mb
        self._loaded = [self._load(member) for member in self._members] if roomy else []

    @property
    def takes_turns(self) -> bool:
        return not self._loaded

    def judge(self, rgb: Picture) -> tuple[NDArray[np.floating], bool]:
        return self._trees.run(self.probe(rgb)[None])[-1].ravel(), True

    def probe(self, rgb: Picture) -> NDArray[np.float32]:
        """Return the members' probabilities, which are smooth where the trees' are not."""
        if loaded := self._loaded:
            return np.concatenate([_ask(*pair, rgb) for pair in zip(loaded, self._members, strict=True)])
        with self._turn:
            return np.concatenate([_ask(self._load(member), member, rgb) for member in self._members])

    def working_mb(self) -> float:
        loading_mb = LOADING_COPIES * max(member.size_mb for member in self._members)
        return super().working_mb() + (loading_mb if self.takes_turns else 0)

    def economise(self) -> bool:
        loaded, self._loaded = self._loaded, []
        return bool(loaded)

    def _load(self, member: Member) -> Session:
        session = Session(self._bundle.member(member.graph), self.resources, self.source)
        self.provider = session.provider
        return session


def _ask(session: Session, member: Member, rgb: Picture) -> NDArray[np.float32]:
    return session.run(stretch(rgb, member.size_px, member.size_px)[None])[0].ravel().astype(np.float32)
