"""A short vector of float32 for kernels, which LLVM lowers to AVX-512, AVX2, SSE or NEON.

numba vectorises plain loops but does not keep a block of sums in registers, which a matrix product needs.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core.cgutils import get_or_insert_function
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDEST = 32  # arrays are padded to this, so that a bundle runs on any processor
_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
# Six vectors of sums must fit in the registers.
LANES = WIDEST if "+avx512f" in _FEATURES else 16

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INT = ir.IntType(32)


class Lanes(types.Type):
    """The vector's type, as numba sees it."""


_TYPE = Lanes(f"Lanes{LANES}")
register_model(Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(data, [context.cast(builder, arguments[1], signature.args[1], types.intp)])


def _spread(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_VECTOR(ir.Undefined), number, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, LANES)(None))


def _as_vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    return value if kind == _TYPE else _spread(builder, context.cast(builder, value, kind, types.float32))


def _is_flat(array: Any) -> bool:
    return isinstance(array, types.Array) and array.layout == "C" and array.dtype == types.float32


@intrinsic
def load(_: Any, array: Any, at: Any) -> Any:
    """Return LANES numbers of a contiguous array, from flat index `at`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.bitcast(_address(context, builder, signature, arguments), _VECTOR.as_pointer())
        return builder.load(address, align=4)

    return (_TYPE(array, at), build) if _is_flat(array) else None


@intrinsic
def spread(_: Any, array: Any, at: Any) -> Any:
    """Return the number at flat index `at`, in every lane."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _spread(builder, builder.load(_address(context, builder, signature, arguments)))

    return (_TYPE(array, at), build) if _is_flat(array) else None


@intrinsic
def store(_: Any, array: Any, at: Any, vector: Any) -> Any:
    """Write a vector into a contiguous array, from flat index `at`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, arguments), _VECTOR.as_pointer())
        builder.store(arguments[2], address, align=4)

    return (types.void(array, at, vector), build) if _is_flat(array) else None


@intrinsic
def root(_: Any, vector: Any) -> Any:
    """Return the square root of each lane."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR])
        return builder.call(get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{LANES}f32"), arguments)

    return (_TYPE(vector), build) if vector == _TYPE else None


def _define(operation: Callable[..., Any], emit: Callable[..., Any]) -> None:
    """Let `operation` take two vectors, or a vector and a number."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments, signature.args, strict=True)
        return emit(builder, *(_as_vector(context, builder, value, kind) for value, kind in pairs))

    type_callable(operation)(lambda _: lambda left, right: _TYPE if _TYPE in (left, right) else None)
    for kinds in (Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes):
        lower_builtin(operation, *kinds)(build)


_FUSE = ("contract",)
_define(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=_FUSE))
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=_FUSE))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=_FUSE))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_define(max, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
