"""The bundle file: one zip of a manifest, arrays and graphs. It holds no code."""

from dataclasses import dataclass

from edge.bundle.manifest import Manifest


@dataclass(frozen=True, slots=True)
class Bundle:
    manifest: Manifest
    members: dict[str, bytes]  # arrays as .npy, graphs as .onnx
    source: str = "bundle"  # the file or built-in name, for messages
    sha256: str = ""  # of the whole file
