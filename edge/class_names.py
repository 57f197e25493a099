"""How names of classes and crops are compared, and what a name says about its role."""

import re
from collections.abc import Iterable, Sequence

from edge.errors import InputError

GROUND_NAMES = {"soil", "background", "ground", "bare soil", "residue", "straw"}
FALLOW = "fallow"
CROP_NAMES = {
    *("crop", "soybean", "soy", "soya", "maize", "corn", "sugar beet", "sugarbeet", "beet", "cotton", "carrot"),
    *("sunflower", "potato", "bean", "pea", "wheat", "barley", "rice", "sorghum", "onion", "lettuce", "cabbage"),
    *("tomato", "canola", "rapeseed", "sugarcane", "sugar cane", "peanut", "lentil", "chickpea", "spinach"),
}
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
    """Return the crop and the weeds, or ask for `--crop` where the names leave a doubt.

    Unless the crop is given, a class is a weed only if its name says so. A `crop` of "fallow" says that there is none.
    """
    given, told, fallow = bool(crop), bool(weeds), name_key(crop or "") == FALLOW
    weeds = [classes[index] for index in class_indexes(weeds, classes, "--weed: the data")]
    crop = classes[class_indexes([crop], classes, "--crop: the data")[0]] if crop and not fallow else None
    if crop in weeds:
        raise InputError(f"--crop and --weed both name {crop}. Give each class one role.")
    keys = {name: name_key(name) for name in classes if name != crop and name_key(name) not in GROUND_NAMES}
    spared = [name for name, key in keys.items() if NOT_WEED.search(key)]
    known = [name for name, key in keys.items() if {key, key.removesuffix("s"), key.removesuffix("es")} & CROP_NAMES]
    known = [name for name in known if name not in weeds]
    kinds = [name for name, key in keys.items() if key in WEED_KINDS]
    # A class for weeds in general says that the other classes are something else.
    general = len(kinds) == len(WEED_KINDS) or {"weed", "weeds"} & set(keys.values())
    if not weeds and given and not general:
        weeds = [name for name in keys if name not in spared + known]
    elif not weeds:
        kinds = kinds if given or known or len(kinds) == len(WEED_KINDS) else []
        weeds = [name for name, key in keys.items() if name in kinds or ("weed" in key and name not in spared)]
    rest = [name for name in keys if name not in weeds]
    if given or not weeds or not rest or (told and not known and len(rest) > 1):
        return crop, tuple(weeds)
    if len(crops := known or (rest if rest == spared else [])) != 1:
        raise InputError(
            f"--crop: the names do not say which of {', '.join(keys)} is the crop. "
            f"Name it with --crop, or give --crop {FALLOW} if there is none."
        )
    return crops[0], tuple(weeds)
