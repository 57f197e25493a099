"""The pictures behind the paths that a user gives, each with a name of its own for its outputs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from edge.camera.photos import is_photo
from edge.errors import InputError
from edge.files import find_files, shortened
from edge.vision.model import Picture

VIDEO_SUFFIXES = frozenset({".mp4", ".mov", ".m4v", ".avi", ".mkv", ".webm", ".h264", ".h265", ".mjpeg", ".ts", ".mts"})
OUTPUT_FOLDERS = ("masks", "overlays")


class Source(NamedTuple):
    path: Path
    stem: str  # no other source has it, in any letter case
    frame: int | None = None  # of a video
    rgb: Picture | None = None  # a video's frame; a photo is read by the thread that scans it


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def find_inputs(paths: Sequence[Path]) -> dict[Path, str]:
    """Return each file with its stem. A folder gives all its photos and videos, but not its masks or overlays."""
    files: list[Path] = []
    for path in paths:
        if not path.is_dir():
            files.append(path)
        elif found := [file for file in find_files(path) if _is_input(file, path)]:
            files += found
        else:
            raise InputError(f"{path}: holds no photos or videos. JPEG, PNG, TIFF, BMP, WebP and MP4 are read.")
    files = list(dict.fromkeys(files))
    shared, stems = Counter(file.stem.casefold() for file in files), {}
    taken = {stem for stem, count in shared.items() if count == 1}
    for file in files:
        stem = file.stem
        if shared[stem.casefold()] > 1:
            stem = longer = f"{file.absolute().parent.name}-{file.name.replace('.', '-')}"
            while stem.casefold() in taken:
                shared[longer] += 1
                stem = f"{longer}-{shared[longer] + 1}"
            taken.add(stem.casefold())
        stems[file] = shortened(stem, len("-000000.png" if is_video(file) else ".png"))
    return stems


def sources_of(inputs: dict[Path, str]) -> Iterator[Source | InputError]:
    for path, stem in inputs.items():
        if not is_video(path):
            yield Source(path, stem)
            continue
        from edge.camera.video import read_video

        try:
            for number, rgb in enumerate(read_video(path)):
                yield Source(path, f"{stem}-{number:06d}", number, rgb)
        except InputError as error:
            yield error


def _is_input(file: Path, folder: Path) -> bool:
    inside = {part.lower() for part in file.relative_to(folder).parts[:-1]}
    return (is_photo(file) or is_video(file)) and inside.isdisjoint(OUTPUT_FOLDERS)
