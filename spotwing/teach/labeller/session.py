"""The answers so far, and what follows from them: the next question, and each picture's mask."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from skimage.draw import disk

from edge.errors import InputError
from models.datasets.formats.legend import UNLABELLED
from spotwing.teach.label_folder import LabelFolder, Mask
from spotwing.teach.labeller.classifier import CROP, SOIL, Classifier, sample_rows
from spotwing.teach.labeller.questions import next_question
from spotwing.teach.labeller.survey import Survey
from spotwing.teach.points import MOST_ANSWERS, Answer, classes_of

UNSURE = 0.1  # a plant that leans to crop or weed by less is left unlabelled
SUSPECT = -0.7  # how firmly the other answers must disagree with one before it is named
RIM_PX = 2
SIZE_SPREAD = 3.0  # between photos' crop plants, from which their heights are in doubt


class Spot(NamedTuple):
    piece: int
    x: int  # in the piece's own pixels
    y: int


class Placed(NamedTuple):
    answer: Answer
    spot: Spot
    row: int | None  # of the segment that it speaks of; None where no plant was found


class Session:
    def __init__(self, folder: LabelFolder, survey: Survey, weeds: Sequence[str] = (), seed: int = 0) -> None:
        """`weeds` are classes to offer even if no answer names them yet."""
        self.folder, self.survey = folder, survey
        self.classes = tuple(dict.fromkeys([*classes_of([*folder.imported, *folder.answers], folder.crop), *weeds]))
        self._firsts = np.cumsum([0, *(len(segments.pixels) for segments in survey.segments)])
        self._sample, self._skipped = sample_rows(survey.table, seed), list[int]()
        self._imported, self._given = (list(map(self._place, part)) for part in (folder.imported, folder.answers))
        self._history: list[list[Placed]] = []
        self._learn()

    @property
    def placed(self) -> list[Placed]:
        return list({each.answer[:3]: each for each in (*self._imported, *self._given)}.values())

    @property
    def can_undo(self) -> bool:
        return bool(self._given)

    def question(self) -> Spot | None:
        row = next_question(self._classifier, self._sample, self._labels, self._skipped)
        if row is None:
            return None
        piece = int(np.searchsorted(self._firsts, row, "right")) - 1
        return Spot(piece, *self.survey.segments[piece].places[row - self._firsts[piece]].tolist())

    def answer(self, spot: Spot, class_name: str) -> None:
        """Save an answer. It takes the place of an earlier one about the same part of a plant."""
        if len(self._given) >= MOST_ANSWERS:
            raise InputError(f"The limit is {MOST_ANSWERS} answers. Train on these.")
        new = self._place(self.folder.pieces[spot.piece].answer_at(spot.x, spot.y, class_name))
        before = self._given
        self._save([*(old for old in before if not self._same(old, new)), new])
        self._history.append(before)

    def skip(self, spot: Spot) -> None:
        if (row := self._row(spot, 1)) is not None and row not in self._skipped:
            self._skipped.append(row)

    def undo(self) -> Spot | None:
        """Take the last answer back, even one of an earlier run, and return where it was."""
        if not self._given:
            return None
        last = self._given[-1]
        self._save(self._history[-1] if self._history else self._given[:-1])
        del self._history[-1:]
        return last.spot

    def mask(self, piece: int, unsure: bool = False) -> Mask:
        """Return each pixel's class. With `unsure`, plants that could be either are UNLABELLED."""
        labels, lean = self._classifier.classify(np.arange(*self._firsts[piece : piece + 2]))
        if unsure or not self._labels:
            labels[(labels != SOIL) & (np.abs(lean) < UNSURE)] = UNLABELLED
        mask = np.append(np.uint8(SOIL), labels)[self.survey.segments[piece].numbers]
        for answer, spot, row in self.placed:
            if spot.piece == piece and row is None:  # a plant that was missed, whose outline is not known
                label = self.classes.index(answer.class_name)
                if unsure and label != SOIL:
                    around = disk((spot.y, spot.x), 1.5 * self.survey.cell_px, shape=mask.shape)
                    mask[around] = np.where(mask[around] == SOIL, UNLABELLED, mask[around])
                mask[disk((spot.y, spot.x), self.survey.cell_px / 3, shape=mask.shape)] = label
        return mask

    def agreement(self) -> tuple[int, int]:
        """Return how many answers about plants the others would have given, and how many there are."""
        agreed = self._classifier.left_out().values()
        return sum(each > 0 for each in agreed), len(agreed)

    def doubts(self) -> Iterator[str]:
        """Yield what the user should check."""
        agreed, first = self._classifier.left_out(), dict[int, Answer]()
        for answer, _, row in self.placed:
            if row is not None and (other := first.setdefault(row, answer)).class_name != answer.class_name:
                yield f"{_named(answer)} contradicts {_named(other)}, on the same leaf. The later one counts."
            elif row is not None and agreed.get(row, 0) < SUSPECT:
                yield f"{_named(answer)} looks like plants with the opposite answer. Check it."
        plants = [each for each in self.placed if each.answer.class_name != self.classes[SOIL]]
        if 4 * (missed := sum(each.row is None for each in plants)) > len(plants):
            yield (
                f"No plant was found at {missed} of the {len(plants)} points that name one. Check that x and y count "
                "from the top left. If the plants are not green, outline some photos and use `spotwing train`."
            )
        yield from self._mixed_heights()

    def _mixed_heights(self) -> Iterator[str]:
        sizes = []
        for at, segments in enumerate(self.survey.segments):
            crop = self._classifier.classify(np.arange(*self._firsts[at : at + 2]))[0] == CROP
            if np.count_nonzero(crop) >= 20:
                sizes.append((np.quantile(segments.depths[crop], 0.9), self.folder.pieces[at].photo))
        if sizes:
            (small, high), (large, low) = (sorted(sizes)[at] for at in (len(sizes) // 6, -1 - len(sizes) // 6))
            if large > SIZE_SPREAD * small:
                yield (
                    f"The crop is {large / small:.1f} times as large in {low} as in {high}. If heights are mixed, "
                    "start again with another --out, and add each height's photos in turn with their own --gsd-mm."
                )

    def _place(self, answer: Answer) -> Placed:
        piece = next((at for at, piece in enumerate(self.folder.pieces) if piece.holds(answer)), None)
        if piece is None:
            raise InputError(f"{answer.origin}: lies on none of the pictures in {self.folder.path}. Remove the line.")
        spot = Spot(piece, *self.folder.pieces[piece].place_of(answer))
        if answer.class_name != self.classes[SOIL]:  # people outline and click more loosely than the network
            return Placed(answer, spot, self._row(spot, self.survey.cell_px // 2))
        row, segments = self._row(spot, 0), self.survey.segments[piece]
        # Soil at the very edge of a large plant says that its outline is loose, not that such plants are soil.
        if row is not None and segments.plant_depths[row - self._firsts[piece]] > 2 * RIM_PX + 1:
            top, left = max(spot.y - RIM_PX, 0), max(spot.x - RIM_PX, 0)
            row = row if segments.numbers[top : spot.y + RIM_PX + 1, left : spot.x + RIM_PX + 1].all() else None
        return Placed(answer, spot, row)

    def _row(self, spot: Spot, reach: int) -> int | None:
        found = self.survey.segments[spot.piece].at(spot.x, spot.y, reach)
        return None if found is None else int(self._firsts[spot.piece]) + found

    def _same(self, old: Placed, new: Placed) -> bool:
        if old.row is not None and new.row is not None:
            return old.row == new.row
        apart_px = max(abs(old.spot.x - new.spot.x), abs(old.spot.y - new.spot.y))
        return old.spot.piece == new.spot.piece and apart_px <= self.survey.cell_px / 3

    def _save(self, given: list[Placed]) -> None:
        self.folder.save_answers([each.answer for each in given])
        self._given = given
        self._learn()

    def _learn(self) -> None:
        self._labels = {row: self.classes.index(answer.class_name) for answer, _, row in self.placed if row is not None}
        self._classifier = Classifier(self.survey.table, self._sample, self._labels)


def _named(answer: Answer) -> str:
    return f"The {answer.class_name} at ({answer.x}, {answer.y}) of {answer.photo}"
