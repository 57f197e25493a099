"""Label files in JSON and XML, opened with messages that name the line."""

from pathlib import Path
from typing import TypeVar
from xml.etree.ElementTree import Element

import msgspec
from defusedxml import DefusedXmlException, ElementTree

from edge.errors import InputError
from edge.files import MB, read_text
from models.datasets.labels import files_in

LIMIT_MB = 1024  # COCO's own training file has 450

Document = TypeVar("Document")


def files_holding(data: Path, suffix: str, *words: bytes) -> list[Path]:
    """Return the files of a folder, or the one file, that have this suffix and all these words in them."""
    paths = files_in(data, suffix) if data.is_dir() else [data] * (data.suffix.lower() == suffix and data.is_file())
    return [path for path in paths if _holds(path, words)]


def _holds(path: Path, words: tuple[bytes, ...]) -> bool:
    with path.open("rb") as file:
        content = file.read(min(path.stat().st_size, LIMIT_MB * MB))
    return all(word in content for word in words)


def read_json(path: Path, kind: type[Document], name: str) -> Document:
    text = _text(path)
    try:
        return msgspec.json.decode(text, type=kind, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: {error}. Export it again as {name}.") from error
    except (msgspec.DecodeError, RecursionError) as error:
        byte = str(error).rpartition("(byte ")[2].rstrip(")")
        line = text.encode().count(b"\n", 0, int(byte) if byte.isdecimal() else None) + 1
        raise InputError(f"{path}: line {line}: {error}. Correct the JSON, or export it again.") from error


def read_xml(path: Path) -> tuple[Element, str]:
    """Return the root, with tags in lower case and without namespaces, and the text."""
    text = _text(path)
    try:
        root = ElementTree.fromstring(text.strip())
    except ElementTree.ParseError as error:
        cause = str(error).partition(":")[0]
        raise InputError(f"{path}: line {error.position[0]}: {cause}. Correct the XML.") from error
    except DefusedXmlException as error:
        raise InputError(f"{path}: declares XML entities, which are not read. Remove its DOCTYPE.") from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    return root, text


def _text(path: Path) -> str:
    if not (text := read_text(path, LIMIT_MB)).strip():
        raise InputError(f"{path}: the file is empty, so its labels are lost. Save it again from the labelling tool.")
    return text
