"""The models that ship with Spotwing."""

import difflib
from pathlib import Path

from edge.errors import InputError

FOLDER = Path(__file__).parent / "builtin"
SUFFIX = ".spotwing"


def builtin_names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob(f"*{SUFFIX}"))


def locate(model: str | Path) -> Path:
    """Return the file of a built-in name or a path. A name wins, so a stray file cannot stand in for a built-in."""
    names = builtin_names()
    if model == "soybean" and model not in names:
        model = "soybean-spn"
    if isinstance(model, str) and model in names:
        return FOLDER / f"{model}{SUFFIX}"
    if Path(model).is_file():
        return Path(model)
    near = difflib.get_close_matches(str(model), names, n=1)
    advice = f"Did you mean {near[0]}?" if near else f"The built-in models are {', '.join(names)}."
    raise InputError(f"{model}: neither a bundle file nor a built-in model. {advice}")
