"""Takes photos and a points file into the label folder: at one ground scale, and no more than can be taught on."""

import itertools
import statistics
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath

import numpy as np

from edge.bundle.manifest import COARSEST_SCALE, FINEST_SCALE
from edge.errors import InputError
from edge.vision.evidence import Region
from edge.vision.exposure import is_blank
from edge.vision.tiling.scaling import Scaled
from models.training.progress import progress
from spotwing.teach.label_folder import LabelFolder
from spotwing.teach.points import MOST_ANSWERS, Answer, check_contradictions
from spotwing.teach.sources import Photo

WHOLE_PIXELS = 2_100_000  # a larger photo is cut up, since no screen would show its seedlings
PIECE_PX = 1024
SMALLEST_PX = 64
MOST_PIXELS = 36_000_000  # taken in by one run, besides the pieces that hold an answer
MOST_ANSWERED_PIXELS = 400_000_000
SAME_SCALE = 1.3  # the network is trained over this range, and a tagged height is seldom truer
GOLDEN = (5**0.5 - 1) / 2


class Intake:
    def __init__(self, folder: LabelFolder, say: Callable[[str], None], skip: Callable[[InputError], None]) -> None:
        self._folder, self._say, self._skip = folder, say, skip

    def take(self, photos: Sequence[Photo], gsd_mm: float | None, points: Sequence[Answer] | None) -> None:
        """Points replace those that an earlier file gave for these photos, so that a corrected file corrects them."""
        if photos:
            self._folder.drop_unused()
        folder, index, zooms = self._folder, self._folder.index, self._zooms(photos, gsd_mm)
        known = {photo.digest for photo in photos}
        earlier = [_stored(folder, digest) for digest in index.photos if digest not in known]
        placed = _on_photos(points or (), photos, earlier)
        names = set(index.photos.values())
        for photo in photos:
            names.add(index.photos.setdefault(photo.digest, _unused(photo.name, names)))
        answers = [answer._replace(photo=index.photos[photo.digest]) for photo, answer in placed]
        check_contradictions(answers)
        self._add_pieces([photo._replace(name=index.photos[photo.digest]) for photo in photos], zooms, answers)
        if not folder.pieces:
            raise InputError("None of the photos can be taught on: they are blank, damaged or too small.")
        folder.save_index()
        for answer in answers:
            if not any(piece.holds(answer) for piece in folder.pieces):
                raise InputError(f"{answer.origin}: that part of {answer.photo} is blank or unusable. Remove the line.")
        if points is not None:
            replaced = {index.photos[digest] for digest in known} | {answer.photo for answer in answers}
            kept = [answer for answer in folder.imported if answer.photo not in replaced]
            if len(kept) + len(answers) > MOST_ANSWERS:
                raise InputError(f"{folder.path}: would hold over {MOST_ANSWERS} points. Choose another --out.")
            folder.save_imported([*kept, *answers])

    def _zooms(self, photos: Sequence[Photo], gsd_mm: float | None) -> list[float]:
        """Set the folder's scale if these are its only photos, and return what brings each photo to it."""
        index = self._folder.index
        tagged = [photo.gsd_mm for photo in photos if photo.gsd_mm]
        usual_mm = statistics.median_low(tagged) if tagged else None
        own_mm = gsd_mm or usual_mm
        others = set(index.photos) - {photo.digest for photo in photos}
        if index.gsd_mm is None or (gsd_mm and not others):
            index.gsd_mm = own_mm
            if usual_mm and not gsd_mm:
                self._say(f"By their own tags, the photos show {usual_mm:.3g} mm a pixel. If not, give --gsd-mm.")
        elif own_mm is None and any(photo.digest not in index.photos for photo in photos):
            self._say(f"The new photos are taken to show {index.gsd_mm:.3g} mm a pixel too. If not, give --gsd-mm.")
        usual = own_mm / index.gsd_mm if own_mm and index.gsd_mm else 1.0
        spans = [photo.gsd_mm if tagged else photo.height_m for photo in photos]
        usual_span = statistics.median_low(list(filter(None, spans)) or [1.0])
        zooms = [usual * (span or usual_span) / usual_span for span in spans]
        zooms = [1.0 if 1 / SAME_SCALE < zoom < SAME_SCALE else zoom for zoom in zooms]
        if count := sum(zoom != 1 and FINEST_SCALE <= zoom <= COARSEST_SCALE for zoom in zooms):
            self._say(f"Heights are mixed, so {count} of the photos are rescaled to match the others.")
        return zooms

    def _add_pieces(self, photos: Sequence[Photo], zooms: Sequence[float], answers: Sequence[Answer]) -> None:
        folder, taken_px = self._folder, 0.0
        alone = len(folder.index.photos) == 1
        usable = [(photo, zoom) for photo, zoom in zip(photos, zooms, strict=True) if self._usable(photo, zoom)]
        parts = [(photo, zoom, region) for photo, zoom in usable for region in _regions(photo.size, alone)]
        answered = defaultdict(list)
        for answer in answers:
            answered[answer.photo].append(Region(answer.x, answer.y, answer.x + 1, answer.y + 1))
        needed = [any(_overlap(spot, region) for spot in answered[photo.name]) for photo, _, region in parts]
        if sum(_pixels(*part[1:]) for part in itertools.compress(parts, needed)) > MOST_ANSWERED_PIXELS:
            raise InputError(
                f"The points are spread over more than {MOST_ANSWERED_PIXELS / 1e6:.0f} megapixels. Use fewer photos."
            )
        # However early this order is cut short, it is spread evenly over the photos.
        order = sorted(range(len(parts)), key=lambda at: (not needed[at], at * GOLDEN % 1))
        first = len(folder.pieces)
        for count, at in enumerate(progress(order, "Reading photos")):
            if taken_px >= MOST_PIXELS and not needed[at]:
                self._say(f"That is more than is needed: {count} of {len(parts)} pieces, evenly spread, are used.")
                break
            taken_px += self._add(*parts[at])
        places = {(photo.name, region): at for at, (photo, _, region) in enumerate(parts)}
        folder.pieces[first:] = sorted(folder.pieces[first:], key=lambda piece: places[piece.photo, piece.region])

    def _usable(self, photo: Photo, zoom: float) -> bool:
        if not FINEST_SCALE <= zoom <= COARSEST_SCALE:
            self._skip(InputError(f"{photo.name}: taken from {zoom:.2g} times the others' height. Teach it apart."))
        elif min(photo.size) * zoom < SMALLEST_PX:
            self._skip(InputError(f"{photo.name}: under {SMALLEST_PX} pixels on a side, which is too small."))
        else:
            return True
        return False

    def _add(self, photo: Photo, zoom: float, region: Region) -> float:
        """Return the pixels that the folder now holds of this region."""
        if not any(piece.photo == photo.name and _overlap(piece.region, region) for piece in self._folder.pieces):
            try:
                rgb = photo.read(region)
            except InputError as error:
                self._skip(error)
                return 0
            if rgb is None or is_blank(rgb):
                return 0
            scaled = Scaled(rgb, zoom)
            self._folder.add(photo.name, region, scaled.cut(Region(0, 0, *scaled.size)))
        return _pixels(zoom, region)


def _regions(size: tuple[int, int], alone: bool) -> list[Region]:
    """A lone photo is cut in four at least, so that part of it can be held out."""
    counts = [1 + alone if size[0] * size[1] <= WHOLE_PIXELS else -(-side // PIECE_PX) for side in size]
    across, down = ([size[axis] * at // count for at in range(count + 1)] for axis, count in enumerate(counts))
    return [
        Region(left, top, right, bottom)
        for top, bottom in itertools.pairwise(down)
        for left, right in itertools.pairwise(across)
    ]


def _on_photos(points: Sequence[Answer], *groups: Sequence[Photo]) -> list[tuple[Photo, Answer]]:
    """Find each point's photo, in the first group that has one of its name. Folders and suffixes need not be given."""
    by_stem: list[dict[str, list[Photo]]] = [defaultdict(list) for _ in groups]
    for table, photos in zip(by_stem, groups, strict=True):
        for photo in photos:
            for key in {_key(photo.name).name, _key(photo.name).stem}:
                table[key].append(photo)
    placed = []
    for answer in points:
        named = _key(answer.photo)
        found = next((table[named.name] for table in by_stem if named.name in table), [])
        for depth in range(1, len(named.parts) + 1):
            found = [photo for photo in found if _key(photo.name).parts[-depth:] == named.parts[-depth:]] or found
        found = [photo for photo in found if photo.name == answer.photo] or found
        if len(found) != 1:
            cause = f"could be {found[0].name} or {found[1].name}" if found else "is not among the usable photos"
            raise InputError(f"{answer.origin}: {answer.photo} {cause}. Correct the name, or remove the line.")
        width, height = found[0].size
        if not (0 <= answer.x < width and 0 <= answer.y < height):
            raise InputError(
                f"{answer.origin}: ({answer.x}, {answer.y}) is off {answer.photo}, which is {width}×{height} when "
                "upright. x counts pixels from the left and y from the top, both from 0."
            )
        placed.append((found[0], answer))
    return placed


def _stored(folder: LabelFolder, digest: str) -> Photo:
    """Return a photo of an earlier run, as far as the folder holds it."""
    name = folder.index.photos[digest]
    corners = [piece.region[2:] for piece in folder.pieces if piece.photo == name]
    width, height = np.max([(0, 0), *corners], axis=0).tolist()
    return Photo(name, digest, (width, height), None, lambda _: None)


def _unused(name: str, taken: set[str]) -> str:
    """Cameras number each day's photos alike."""
    names = itertools.chain([name], (f"set-{number}/{name}" for number in itertools.count(2)))
    return next(name for name in names if name not in taken)


def _key(name: str) -> PurePosixPath:
    return PurePosixPath(unicodedata.normalize("NFC", name).casefold())


def _overlap(one: Region, other: Region) -> bool:
    return one.left < other.right and other.left < one.right and one.top < other.bottom and other.top < one.bottom


def _pixels(zoom: float, region: Region) -> float:
    return (region.right - region.left) * (region.bottom - region.top) * zoom**2
