"""The small pictures that a flight keeps for its report. Places are in metres from the anchor."""

from edge.log.records import Record

PICTURE_NAMES = "pictures-*.log"  # one for each start of the vision process


class WeedPicture(Record, frozen=True):
    north_m: float
    east_m: float
    side_m: float
    jpeg: bytes


class GroundTile(Record, frozen=True):
    """A square of the ground with north up."""

    south_m: float
    west_m: float
    side_m: float
    jpeg: bytes
    shown: bytes  # zlib of a bit for each pixel that a frame showed


Picture = WeedPicture | GroundTile
