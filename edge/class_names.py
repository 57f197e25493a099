"""How names of classes and crops are compared, and what a name says about its role."""

import re
from collections.abc import Iterable, Sequence

from edge.errors import InputError

GROUND_NAMES = {"soil", "background", "ground", "bare soil", "residue", "straw"}
CROP_NAMES = {"crop", "soybean", "soy", "maize", "corn", "sugar beet", "sugarbeet", "cotton", "carrot", "sunflower"}
WEED_KINDS = {"grass", "broadleaf"}  # grass alone could be the crop
NOT_WEED = re.compile(r"\b(no|non|not|without) ?weed|weed ?(free|less)")


def name_key(name: str) -> str:
    """Return what two spellings of one name share: `Sugar_beet ` and `sugar beet` have the same key."""
    return re.sub(r"[\s_-]+", " ", name.casefold()).strip()


def class_index(name: str, classes: Iterable[str]) -> int | None:
    """Return where a name is among the classes, however it is spelt. An exact spelling comes first."""
    known = list(classes)
    if name in known:
        return known.index(name)
    return next((index for index, other in enumerate(known) if name_key(other) == name_key(name)), None)


def class_indexes(names: Iterable[str], classes: Sequence[str], source: str) -> list[int]:
    """Return where each name is among the classes of `source`, which must have them all."""
    found = []
    for name in names:
        if (index := class_index(name, classes)) is None:
            raise InputError(f"{source} has no class {name}. It has {', '.join(classes)}.")
        found.append(index)
    return found


def class_bits(names: Iterable[str], classes: Sequence[str]) -> int:
    """Return a bit for each of the classes that is among the names."""
    keys = set(map(name_key, names))
    return sum(1 << index for index, name in enumerate(classes) if name_key(name) in keys)


def roles_of(classes: Sequence[str], crop: str | None, weeds: Sequence[str] = ()) -> tuple[str | None, tuple[str, ...]]:
    """Return the crop and the weeds. Unless given, a class is a weed only if its name says so."""
    weeds = [classes[index] for index in class_indexes(weeds, classes, "--weed: the data")]
    crop = crop and classes[class_indexes([crop], classes, "--crop: the data")[0]]
    if crop in weeds:
        raise InputError(f"--crop and --weed both name {crop}. Give each class one role.")
    keys = {name: name_key(name) for name in classes}
    others = [name for name in classes if name != crop and keys[name] not in GROUND_NAMES]
    kinds = [name for name in others if keys[name] in WEED_KINDS]
    known = [name for name in others if keys[name] in CROP_NAMES and name not in weeds]
    if not (crop or known or len(kinds) == len(WEED_KINDS)):
        kinds = []
    named = [name for name in others if "weed" in keys[name] and not NOT_WEED.search(keys[name])]
    weeds = weeds or [name for name in others if name in kinds + named]
    crops = known or [name for name in others if name not in weeds]
    return crop or (crops[0] if weeds and len(crops) == 1 else None), tuple(weeds)
