"""Finds out whether an ONNX graph points at other files, which a bundle from elsewhere must not make us read.

Importing `onnx` would slow every start, so this walks the protobuf wire format by the field numbers of onnx.proto.
"""

from collections.abc import Iterator

# For each kind of message, the fields through which a tensor or a node can be reached.
_CHILDREN = {
    "model": {7: "graph", 20: "training", 25: "function"},
    "training": {1: "graph", 2: "graph"},
    "function": {7: "node", 11: "attribute"},
    "graph": {1: "node", 5: "tensor", 15: "sparse"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph", 22: "sparse", 23: "sparse"},
    "sparse": {1: "tensor", 2: "tensor"},
    "tensor": {},
}
_EXTERNAL_DATA = ("tensor", 13)
_OPERATOR = ("node", 4)
_VARINT, _SIZED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}


def points_at_files(graph: bytes) -> bool:
    """Return whether it has external weights or a precompiled engine. Raise ValueError if it is no protobuf."""
    pending = [("model", memoryview(graph))]
    while pending:
        kind, message = pending.pop()
        for number, value in _sized_fields(message):
            if (kind, number) == _EXTERNAL_DATA or ((kind, number) == _OPERATOR and value == b"EPContext"):
                return True
            if number in _CHILDREN[kind]:
                pending.append((_CHILDREN[kind][number], value))
    return False


def _sized_fields(message: memoryview) -> Iterator[tuple[int, memoryview]]:
    at = 0
    while at < len(message):
        key, at = _varint(message, at)
        number, wire_type = key >> 3, key & 7
        if wire_type == _VARINT:
            _, at = _varint(message, at)
        elif wire_type == _SIZED:
            size, at = _varint(message, at)
            yield number, message[at : at + size]
            at += size
        elif wire_type in _FIXED_BYTES:
            at += _FIXED_BYTES[wire_type]
        else:
            raise ValueError("unknown protobuf wire type")
        if at > len(message) or not 0 < number < 2**29:
            raise ValueError("cut short or damaged")


def _varint(message: memoryview, at: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(message[at : at + 10]):
        value |= (byte & 0x7F) << (7 * index)
        if byte < 0x80:
            return value, at + index + 1
    raise ValueError("cut short or damaged")
