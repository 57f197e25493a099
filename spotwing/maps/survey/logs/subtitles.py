"""The subtitles in which a DJI drone notes where each frame was taken, as the tags that its photos would have."""

import bisect
import itertools
import math
import re
from collections.abc import Iterator
from pathlib import Path

import av
from PIL.ExifTags import Base

from edge.camera.decoded import ANY_TAGS
from edge.errors import InputError
from edge.files import find_files
from edge.ground.local_frame import LocalFrame
from spotwing.maps.survey.geotags import Given, position_of, shot_of
from spotwing.maps.survey.shots import Shot
from spotwing.maps.survey.tags import Tags

LONGEST_GAP_S = 2.5  # older models write one subtitle a second
TRACK_S = 1.5  # before and after a frame, for the direction of travel
_NUMBER = r"([-+]?\d+(?:\.\d+)?)"
_THREE = rf"\s*\(\s*{_NUMBER}\D?,\s*{_NUMBER}\D?,\s*{_NUMBER}"
# Each model has its own layout. `altitude` and `abs_alt` are above the sea, and are left alone.
_FIELDS = {
    rf"\blatitude\s*:\s*{_NUMBER}": ("GpsLatitude",),
    rf"\blongt?itude\s*:\s*{_NUMBER}": ("GpsLongitude",),
    rf"\b(?:GPS|RTK){_THREE}\s*\)": ("GpsLongitude", "GpsLatitude", ""),
    rf"\b(?:GPS|RTK){_THREE}M\)": ("GpsLatitude", "GpsLongitude", ""),  # as a Matrice 300 writes it
    rf"(?:\brel_alt\s*:\s*|\bH[ :]\s*){_NUMBER}": ("RelativeAltitude",),
    rf"\bgb_yaw\s*:\s*{_NUMBER}": ("GimbalYawDegree",),
    rf"\bgb_pitch\s*:\s*{_NUMBER}": ("GimbalPitchDegree",),
    rf"\bgb_roll\s*:\s*{_NUMBER}": ("GimbalRollDegree",),
    rf"\bG\.PRY{_THREE}": ("GimbalPitchDegree", "GimbalRollDegree", "GimbalYawDegree"),
    rf"\bfocal_len\s*:\s*{_NUMBER}": ("FocalLength",),
}


class Subtitles:
    def __init__(self, video: Path, given: Given) -> None:
        beside = [path for path in find_files(video.parent, False) if path.name.lower() == f"{video.stem}.srt".lower()]
        self.path, self._given = beside[0] if beside else video, given
        self._cues = {time_s: values for time_s, text in _texts(self.path) if (values := _values(text))}
        self._times_s = sorted(self._cues)
        # A position is repeated until the next fix comes, so each counts from when it first appears.
        places = [(time_s, position_of(self._tags(time_s))) for time_s in self._times_s]
        self._fixes = [(time_s, *place) for time_s, place in _changes(places) if place]
        if not self._fixes:
            lack = f"{self.path.name} holds no positions" if beside else "a video has no positions"
            raise InputError(
                f"{video}: {lack}. Put DJI's {video.stem}.SRT beside it, or give --tlog with the flight's log."
            )
        frame = LocalFrame(*self._fixes[0][1:])
        points = [complex(*frame.to_metres(*fix[1:])) for fix in self._fixes[:: max(len(self._fixes) // 2000, 1)]]
        self.travelled_m = sum(abs(after - before) for before, after in itertools.pairwise(points))

    def shot_at(self, name: str, time_s: float, size: tuple[int, int]) -> Shot:
        at = max(bisect.bisect_right(self._times_s, time_s + 1e-3) - 1, 0)
        if abs(time_s - self._times_s[at]) > LONGEST_GAP_S or position_of(self._tags(self._times_s[at])) is None:
            raise InputError(f"{name}: {self.path.name} has no position for it.")
        tags = self._tags(self._times_s[at])._replace(path=Path(name), size=size)
        here, *around = (self._placed(tags, time_s + later_s) for later_s in (0, -TRACK_S, TRACK_S))
        return shot_of(here, self._given, around)

    def height_m(self, time_s: float) -> float:
        at = max(bisect.bisect_right(self._times_s, time_s) - 1, 0)
        return float(self._cues[self._times_s[at]].get("drone-dji:RelativeAltitude", math.nan))

    def _placed(self, tags: Tags, time_s: float) -> Tags:
        after = min(bisect.bisect_left(self._fixes, (time_s,)), len(self._fixes) - 1)
        first, second = self._fixes[max(after - 1, 0)], self._fixes[after]
        span_s = min(second[0] - first[0], LONGEST_GAP_S)  # a longer one was a hover
        share = min(max(1 - (second[0] - time_s) / span_s, 0), 1) if span_s else 0
        latitude, longitude = (
            a + share * math.remainder(b - a, 360) for a, b in zip(first[1:], second[1:], strict=True)
        )
        place = {"drone-dji:GpsLatitude": str(latitude), "drone-dji:GpsLongitude": str(math.remainder(longitude, 360))}
        return tags._replace(xmp={**tags.xmp, **place})

    def _tags(self, time_s: float) -> Tags:
        values = self._cues[time_s]
        focal = values.get("drone-dji:FocalLength", "0")  # as on 35 mm film, and in tenths unless it has a point
        # The tiny true focal length says that the sensor is a small one, and so 4:3.
        exif: dict[int, float] = {
            Base.FocalLengthIn35mmFilm: float(focal) / (1 if "." in focal else 10),
            Base.FocalLength: 1e-3,
        }
        return Tags(self.path, (0, 0), 0, True, exif, {}, values, "dji")


def _changes(
    places: list[tuple[float, tuple[float, float] | None]],
) -> Iterator[tuple[float, tuple[float, float] | None]]:
    return (now for before, now in zip([(0.0, None), *places], places, strict=False) if now[1] != before[1])


def _texts(path: Path) -> Iterator[tuple[float, str]]:
    """Yield the subtitles of a .srt file, or of the track that some models put into the video itself."""
    try:
        with av.open(f"file:{path}", format="srt" if path.suffix.lower() == ".srt" else None, **ANY_TAGS) as file:
            for packet in file.demux(file.streams.subtitles[0]) if file.streams.subtitles else ():
                if packet.pts is not None:
                    yield float(packet.pts * packet.time_base), bytes(packet)[:8192].decode(errors="replace")
    except av.FFmpegError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Copy it again.") from error


def _values(text: str) -> dict[str, str]:
    values: dict[str, str] = {}
    for pattern, names in _FIELDS.items():
        if found := re.search(pattern, text, re.IGNORECASE):
            values |= {f"drone-dji:{name}": value for name, value in zip(names, found.groups(), strict=True) if name}
    if re.search(r"pitch|PRY", text, re.IGNORECASE) and "drone-dji:GimbalPitchDegree" not in values:
        values["subtitle:Pitch"] = "?"
    return values
