"""The base of every table in the rig file, and the ranges that its numbers share."""

from typing import Annotated

from msgspec import Meta, Struct

# Every number has both bounds, which also keeps out TOML's nan and inf.
Offset = Annotated[float, Meta(ge=-50, le=50)]
Margin = Annotated[float, Meta(ge=0, le=2)]
Height = Annotated[float, Meta(gt=0, le=500)]
Speed = Annotated[float, Meta(gt=0, le=30)]
Degrees = Annotated[float, Meta(ge=-180, le=180)]
Milliseconds = Annotated[float, Meta(ge=0, le=1000)]
Share = Annotated[float, Meta(gt=0, le=1)]
Amount = Annotated[float, Meta(gt=0, le=100_000)]
Output = Annotated[int, Meta(ge=1, le=32)]
ONE_LINE = r"\A(?=.*\S)[^\x00-\x1f\x7f]*\Z"
Name = Annotated[str, Meta(min_length=1, max_length=200, pattern=ONE_LINE)]


class Table(Struct, frozen=True, forbid_unknown_fields=True):
    """A table that cannot change and rejects unknown keys."""
