"""XMP values by schema and name, in any form that makers write. One name means different things to two makers."""

import io
import re
from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element, ParseError

from defusedxml import ElementTree

LARGEST_BYTES = 2**20
LONGEST_VALUE = 500
DEEPEST = 8
DAMAGED = "damaged:Pitch"  # the key that stands for a packet that names an angle, and cannot be read
# By a word in the namespace, whose exact address changes between firmware versions.
SCHEMAS = {"pix4d": "Camera", "dji": "drone-dji", "autel": "drone", "skydio": "drone-skydio", "parrot": "drone-parrot"}
RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"


def read_xmp(packets: Iterable[bytes]) -> dict[str, str]:
    """Return values by keys such as `Camera:Pitch` and `drone-skydio:CameraOrientationNED/Pitch`.

    The items of a list are joined by commas.
    """
    values: dict[str, str] = {}
    for packet in packets:
        found = re.search(rb"<(x:xmpmeta|rdf:RDF)\b.*</\1>", packet[:LARGEST_BYTES], re.DOTALL)
        try:
            parser = ElementTree.iterparse(io.BytesIO(found[0] if found else b""), ("start-ns",))
            prefixes = {address: _schema(prefix, address) for _, (prefix, address) in parser}
            pairs = [pair for top in parser.root.iter(f"{RDF}RDF") for pair in _values(top, "", prefixes, 0)]
        except (ParseError, ValueError):
            pairs = [(DAMAGED, "?")] * (b"Pitch" in packet)
        values = {key: text for key, text in pairs if 0 < len(text) < LONGEST_VALUE} | values
    return values


def _schema(prefix: str, address: str) -> str:
    if "camera" in address.lower() and prefix == "Camera":  # Pix4D's schema, under the addresses of those who copied it
        return prefix
    return next((schema for word, schema in SCHEMAS.items() if word in address.lower()), prefix)


def _values(element: Element, key: str, prefixes: dict[str, str], depth: int) -> Iterator[tuple[str, str]]:
    def below(tag: str) -> str:
        address, _, name = tag.lstrip("{").rpartition("}")
        return key if tag.startswith(RDF) else f"{key}/{name}" if key else f"{prefixes.get(address, '')}:{name}"

    items = [(item.text or "").strip() for item in element.iterfind(f"{RDF}li")]
    yield key, ",".join(items) if any(items) else (element.text or "").strip()
    yield from ((below(name), text.strip()) for name, text in element.items() if not name.startswith(RDF))
    for child in element if depth < DEEPEST and not any(items) else ():
        yield from _values(child, below(child.tag), prefixes, depth + 1)
