"""Vectors of eight numbers for kernels, where the compiler would not find them by itself.

They are LLVM's own vectors, which it splits into whatever the processor has. Each operation is done as
written, so a sum has one order. Nothing checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from limesweep.compiling import inner

LANES = 8


class _Vector(types.Type):
    def __init__(self, dtype: types.Number) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), LANES))


_FLOATS, _WORDS = _Vector(types.float64), _Vector(types.uint64)


@inner(forceinline=True)
def padded(count: int) -> int:
    """`count`, rounded up to whole vectors."""
    return (count + LANES - 1) // LANES * LANES


@inner(allocates=True)
def aligned_zeros(n_rows: int, n_columns: int) -> Any:
    """A matrix of floats with `n_rows` and `n_columns`, which starts on a cache line."""
    buffer = np.zeros(n_rows * n_columns + LANES)
    skip = np.int64(buffer.ctypes.data) // -8 % LANES
    return buffer[skip : skip + n_rows * n_columns].reshape(n_rows, n_columns)


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    matrix = context.make_array(signature.args[0])(context, builder, arguments[0])
    item = cgutils.get_item_pointer(context, builder, signature.args[0], matrix, arguments[1:3])
    return builder.bitcast(item, context.get_value_type(_Vector(signature.args[0].dtype)).as_pointer())


def _llvm(builder: Any, name: str, *vectors: Any) -> Any:
    kind = ir.FunctionType(vectors[0].type, [vector.type for vector in vectors])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), vectors)


def _shuffled(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), LANES)(lanes))


@intrinsic
def load(_typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """The eight numbers of `matrix` that start at `row` and `column`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, arguments), align=8)

    return _Vector(matrix.dtype)(matrix, types.intp, types.intp), build


@intrinsic
def store(_typing: Any, matrix: Any, row: Any, column: Any, vector: Any) -> Any:
    """Write `vector` to the eight places of `matrix` that start at `row` and `column`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _pointer(context, builder, signature, arguments), align=8)

    return types.none(matrix, types.intp, types.intp, _Vector(matrix.dtype)), build


@intrinsic
def repeat(_typing: Any, number: Any) -> Any:
    """A vector with `number` in each lane."""

    def build(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        empty = ir.VectorType(arguments[0].type, LANES)(None)
        return _shuffled(
            builder, builder.insert_element(empty, arguments[0], cgutils.int32_t(0)), [0] * LANES
        )

    return _Vector(number)(number), build


@intrinsic
def multiply_add(_typing: Any, first: Any, second: Any, addend: Any) -> Any:
    """`first` × `second` + `addend`, rounded once where the processor can."""

    def build(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return _llvm(builder, "fmuladd.v8f64", *arguments)

    return _FLOATS(_FLOATS, _FLOATS, _FLOATS), build


@intrinsic
def total(_typing: Any, vector: Any) -> Any:
    """The sum of the lanes of `vector`."""

    def build(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        [sums] = arguments
        for apart in (4, 2, 1):
            sums = builder.fadd(sums, _shuffled(builder, sums, [lane ^ apart for lane in range(LANES)]))
        return builder.extract_element(sums, cgutils.int32_t(0))

    return types.float64(_FLOATS), build


@intrinsic
def count_bits(_typing: Any, words: Any) -> Any:
    """The number of bits that are set in each of `words`."""

    def build(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return _llvm(builder, "ctpop.v8i64", *arguments)

    return _WORDS(_WORDS), build


@intrinsic
def as_floats(_typing: Any, counts: Any) -> Any:
    """The whole numbers `counts`, as floats."""

    def build(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.uitofp(arguments[0], context.get_value_type(_FLOATS))

    return _FLOATS(_WORDS), build


@intrinsic
def nonzero(_typing: Any, words: Any) -> Any:
    """A byte with a bit for each of `words`, which is set unless that is 0."""

    def build(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        [words] = arguments
        return builder.bitcast(builder.icmp_unsigned("!=", words, words.type(None)), ir.IntType(LANES))

    return types.uint8(_WORDS), build


@intrinsic
def where(_typing: Any, byte: Any, chosen: Any, otherwise: Any) -> Any:
    """The lanes of `chosen` whose bit is set in `byte`, and those of `otherwise` elsewhere."""

    def build(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        flags = builder.bitcast(arguments[0], ir.VectorType(ir.IntType(1), LANES))
        return builder.select(flags, *arguments[1:])

    return _FLOATS(types.uint8, _FLOATS, _FLOATS), build


def _define(operation: Callable[..., Any], vector: _Vector, instruction: str) -> None:
    """Let kernels apply `operation` to two vectors of this type, as the LLVM `instruction`."""
    type_callable(operation)(lambda _: lambda left, right: vector if left == right == vector else None)
    lower_builtin(operation, vector, vector)(
        lambda _, builder, __, pair: getattr(builder, instruction)(*pair)
    )


for _operation, _instruction in {operator.add: "fadd", operator.sub: "fsub", operator.mul: "fmul"}.items():
    _define(_operation, _FLOATS, _instruction)
for _operation in (operator.add, operator.and_, operator.or_, operator.xor):
    _define(_operation, _WORDS, _operation.__name__)
