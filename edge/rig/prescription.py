"""What a prescription's polygons ask of a rig, and the copy of them that a flight log keeps."""

import math
import shutil
from collections.abc import Mapping
from enum import Enum
from pathlib import Path
from typing import Any

from edge.class_names import FALLOW, name_key
from edge.errors import InputError
from edge.ground.boundaries import read_features
from edge.ground.boundaries.features import parts_of
from edge.ground.zones.prescription import Prescription, Zone
from edge.rig.schema import Rig

RATE_NAMES = ("rate_l_ha", "rate", "tgt_rate", "dose")
SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg")
COPY_NAME = "prescription"


class ZoneState(Enum):
    """The `state` of a polygon."""

    NOT_SEEN = "not seen"
    CLEAN = "clean"
    NO_SPRAY = "no spray"
    SPRAYED = "sprayed"
    WEED = "weed"


def read_prescription(path: Path, rig: Rig) -> Prescription:
    zones: list[Zone] = []
    crops: set[str] = set()
    rates: dict[int, float] = {}
    for feature in read_features(path):
        where = f"{path}: {feature.label}"
        values = {name.strip().casefold(): value for name, value in feature.properties.items() if _given(value)}
        state, rate = _state(where, values), _rate(where, values)
        if state is None and rate is None:
            raise InputError(
                f"{where} has neither a state nor a rate. Add a column named rate, with 0 for no spray. "
                f"Its columns are: {', '.join(map(str, feature.properties))[:200] or 'none'}."
            )
        sprayed = state in (None, ZoneState.WEED) and rate != 0  # either one can strike a polygon out
        products = _products(where, str(values.get("class", "")), rig) if sprayed else 0
        if products and rate and rates.setdefault(products, rate) != rate:
            raise InputError(
                f"{where} has a rate of {rate:g} and another has {rates[products]:g}, "
                "but valves are only on or off. Use one rate."
            )
        parts = parts_of(feature.shape)
        if not all(part.area for part in parts):
            raise InputError(f"{where} is a point or a line. A prescription holds polygons only.")
        zones += [Zone(part, state not in (ZoneState.NOT_SEEN, ZoneState.NO_SPRAY), products) for part in parts]
        crops.add(name_key(str(values.get("crop", ""))))
    if not any(zone.products for zone in zones):
        treated = ", ".join(name for product in rig.products for name in product.classes)
        raise InputError(f"{path}: holds nothing for this rig to spray. Its products treat {treated}.")
    check_crop(path, crops - {""}, rig)
    return Prescription(zones, str(path))


def keep_prescription(rig: Rig, folder: Path) -> None:
    """Copy the rig's prescription, if it has one, into a flight's folder."""
    if rig.field.prescription:
        path = Path(rig.field.prescription)
        beside = path.parent.iterdir() if path.suffix.lower() == ".shp" else ()
        for part in [
            path,
            *(file for file in beside if file.stem == path.stem and file.suffix.lower() in SHAPEFILE_PARTS),
        ]:
            shutil.copyfile(part, folder / f"{COPY_NAME}{part.suffix.lower()}")


def kept_prescription(rig: Rig, folder: Path) -> Prescription | None:
    """Return the prescription that a logged flight sprayed, as it reads for this rig; None if it used a camera."""
    copies = [path for path in folder.glob(f"{COPY_NAME}.*") if path.suffix not in SHAPEFILE_PARTS]
    return read_prescription(min(copies), rig) if copies else None


def class_list(names: list[str]) -> str:
    """Return the text of a polygon's `class`."""
    return "; ".join(name.replace(";", ",") for name in names)


def _given(value: Any) -> bool:
    return value is not None and value == value and str(value).strip() != ""  # GDAL reads an empty number as NaN


def _state(where: str, values: Mapping[str, Any]) -> ZoneState | None:
    try:
        return ZoneState(name_key(str(values["state"]))) if "state" in values else None
    except ValueError:
        known = ", ".join(state.value for state in ZoneState)
        raise InputError(f"{where} has the state {str(values['state'])[:60]!r}. Use one of: {known}.") from None


def _rate(where: str, values: Mapping[str, Any]) -> float | None:
    """Return the lowest, so that a zero in any column of rates counts."""
    return min((_number(where, str(values[name])) for name in RATE_NAMES if name in values), default=None)


def _number(where: str, text: str) -> float:
    try:
        rate = float(text)
    except ValueError:
        rate = math.nan
    if not 0 <= rate < math.inf:
        raise InputError(f"{where} has the rate {text[:60]!r}. Give a number from 0 up, with a decimal point.")
    return rate


def _products(where: str, classes: str, rig: Rig) -> int:
    names = set(map(name_key, classes.split(";"))) - {""}
    if not names and len(rig.products) > 1:
        raise InputError(f"{where} names no class, and the rig has several products. Add a column named class.")
    return sum(
        1 << index
        for index, product in enumerate(rig.products)
        if not names or any(name_key(class_list([name])) in names for name in product.classes)
    )


def check_crop(path: str | Path, mapped: set[str], rig: Rig) -> None:
    crop = name_key(rig.field.crop)
    if crop and (others := mapped - {crop}):
        raise InputError(
            f"{path}: was mapped by a model for {min(others)}, but field.crop is {rig.field.crop}, so its weeds may "
            "be the crop. Map the field with a model trained on this crop."
        )
    for product in rig.products:
        if crop != FALLOW and not product.crop_safe:
            raise InputError(
                f"{path}: a prescription does not show where the crop stands, and {product.name} is not crop_safe. "
                f'Spray it with the camera, or on a field whose crop is "{FALLOW}".'
            )
