"""The bundle file: one zip of a manifest, arrays and graphs. It holds no code."""

import hashlib
import io
import math
import os
import weakref
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import DTypeLike, NDArray

from edge.bundle.builtins import adjusted, locate
from edge.bundle.manifest import FORMAT_VERSION, Manifest
from edge.errors import InputError
from edge.files import MB, replacing

MANIFEST = "manifest.json"
LARGEST_MANIFEST_MB = 4
LARGEST_BUNDLE_MB = 2048
MOST_MEMBERS = 1000
MOST_UNPACKING = 50  # weights hardly compress, so a large file that swells more than this is a zip bomb

Settings = TypeVar("Settings")


@dataclass(frozen=True, slots=True)
class Bundle:
    manifest: Manifest
    members: Mapping[str, bytes]  # arrays as .npy, graphs as .onnx
    source: str = "bundle"  # the file or built-in name, for messages
    sha256: str = ""  # of the whole file

    def require(self, condition: object, cause: str) -> None:
        """Refuse the bundle unless `condition` holds. Engines pass every size and index that they trust through it."""
        if not condition:
            raise damaged(self.source, cause)

    def member(self, name: str) -> bytes:
        self.require(name in self.members, f"{name} is missing")
        return self.members[name]

    def settings(self, kind: type[Settings]) -> Settings:
        """Return the manifest's settings as the engine's own typed structure."""
        try:
            return msgspec.convert(self.manifest.settings, kind)
        except msgspec.ValidationError as error:
            raise damaged(self.source, f"settings: {error}") from error

    def array(
        self, name: str, dtype: DTypeLike, shape: Sequence[int | None] | None = None, *, finite: bool = True
    ) -> NDArray[Any]:
        """Return a stored array, which must have this type and shape (None stands for any length)."""
        content = io.BytesIO(self.member(name))
        try:
            # The header is read apart, since np.load would allocate whatever size it claims.
            np.lib.format.read_magic(content)
            found, by_column, stored = np.lib.format.read_array_header_1_0(content)
        except Exception as error:  # NumPy's parser of Python literals fails in many ways
            raise damaged(self.source, f"{name} is not a NumPy array") from error
        self.require(stored == np.dtype(dtype) and not by_column, f"{name} holds {stored}, not {np.dtype(dtype)}")
        values = content.read()
        complete = min(found, default=0) >= 0 and len(values) == math.prod(found) * stored.itemsize
        self.require(complete, f"{name} is not as long as its header says")
        if shape is not None:
            fits = len(found) == len(shape) and all(want in (None, got) for want, got in zip(shape, found, strict=True))
            self.require(fits, f"{name} has shape {found}, not {tuple(shape)}")
        array = np.frombuffer(values, stored).reshape(found).copy()
        if stored.kind == "f":
            self.require(np.isfinite(array).all() if finite else not np.isnan(array).any(), f"{name} is not finite")
        return array


def pack_array(array: NDArray[Any]) -> bytes:
    content = io.BytesIO()
    np.save(content, np.asarray(array, order="C"), allow_pickle=False)
    return content.getvalue()


def damaged(source: str, cause: str) -> InputError:
    return InputError(f"{source}: damaged, or not a Spotwing bundle ({cause}). Copy it again, or rebuild it.")


def read_manifest(model: str | Path) -> Manifest:
    """Return what a built-in name or bundle file says of itself, without reading its weights."""
    with _unzipping(str(model)), zipfile.ZipFile(locate(model)) as archive:
        return adjusted(_manifest(archive, str(model)), model)


def read_bundle(model: str | Path) -> Bundle:
    """Open a built-in name or bundle file. Members are read and checked when used, so large ones can take turns."""
    path, source = locate(model), str(model)
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(MB):
            digest.update(block)
    members = _StoredMembers(path, source)
    return Bundle(adjusted(members.manifest, model), members, source, digest.hexdigest())


def write_bundle(bundle: Bundle, path: Path) -> None:
    """Write a bundle with its checksums. The same bundle always gives the same bytes."""
    checksums = {name: hashlib.sha256(bundle.members[name]).hexdigest() for name in sorted(bundle.members)}
    manifest = msgspec.structs.replace(bundle.manifest, checksums=checksums)
    with replacing(path) as scratch, scratch.open("wb") as file:
        with zipfile.ZipFile(file, "w") as archive:
            text = msgspec.json.format(msgspec.json.encode(manifest))
            archive.writestr(zipfile.ZipInfo(MANIFEST), text, zipfile.ZIP_DEFLATED)
            for name in checksums:
                archive.writestr(zipfile.ZipInfo(name), bundle.members[name], zipfile.ZIP_DEFLATED)
        file.flush()
        os.fsync(file.fileno())
        read_manifest(scratch)  # a bundle that would not load must not replace one that does


class _StoredMembers(Mapping[str, bytes]):
    def __init__(self, path: Path, source: str) -> None:
        self._source = source
        with _unzipping(source):
            self._archive = zipfile.ZipFile(path)
            weakref.finalize(self, self._archive.close)
            self.manifest = _manifest(self._archive, source)

    def __getitem__(self, name: str) -> bytes:
        checksum = self.manifest.checksums[name]
        with _unzipping(self._source):
            content = _unpack(self._archive, name)
        if hashlib.sha256(content).hexdigest() != checksum:
            raise damaged(self._source, f"{name} does not match its checksum")
        return content

    def __contains__(self, name: object) -> bool:
        return name in self.manifest.checksums

    def __iter__(self) -> Iterator[str]:
        return iter(self.manifest.checksums)

    def __len__(self) -> int:
        return len(self.manifest.checksums)


class _Version(msgspec.Struct):
    format_version: int


def _manifest(archive: zipfile.ZipFile, source: str) -> Manifest:
    entries = archive.infolist()
    unpacked, packed = sum(entry.file_size for entry in entries), sum(entry.compress_size for entry in entries)
    if len(entries) > MOST_MEMBERS or unpacked > min(LARGEST_BUNDLE_MB * MB, 64 * MB + MOST_UNPACKING * packed):
        raise damaged(source, f"it would unpack to {len(entries)} files and {unpacked // MB} MB")
    if MANIFEST not in archive.namelist() or archive.getinfo(MANIFEST).file_size > LARGEST_MANIFEST_MB * MB:
        raise damaged(source, f"{MANIFEST} is missing or over {LARGEST_MANIFEST_MB} MB")
    text = _unpack(archive, MANIFEST)
    version = msgspec.json.decode(text, type=_Version).format_version
    if version > FORMAT_VERSION:
        raise InputError(f"{source}: bundle format {version} is newer than {FORMAT_VERSION}. Upgrade Spotwing.")
    manifest = msgspec.json.decode(text, type=Manifest)
    if missing := manifest.checksums.keys() - archive.namelist():
        raise damaged(source, f"{min(missing)} is missing")
    return manifest


def _unpack(archive: zipfile.ZipFile, name: str) -> bytes:
    """Return a member, inflating no more than the size that it declares."""
    entry = archive.getinfo(name)
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise zipfile.BadZipFile(f"{name} is not stored or deflated")
    with archive.open(entry) as member:
        return member.read(entry.file_size)


@contextmanager
def _unzipping(source: str) -> Iterator[None]:
    try:
        yield
    except (InputError, PermissionError):
        raise
    except (zipfile.BadZipFile, zlib.error, msgspec.DecodeError, EOFError, OSError, RuntimeError, ValueError) as error:
        raise damaged(source, str(error)) from error
