"""A SIMD vector of 32 floats, which compiled code treats as one number.

Each lane holds one component or one row. LLVM would not vectorise these short loops by itself;
given a vector type, it selects the best instructions for any processor. A `SimdVector` takes its
precision, single or double, from the array that it was loaded from, and combines with scalars in
+, -, * and /. Nothing here checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

SIMD_WIDTH = 32
NARROW_WIDTH = 16  # for loops over few components, where 32 lanes would be mostly padding
SimdVector = Any  # exists only in compiled code
_intrinsic: Any = intrinsic  # callers do not pass the first argument, which mypy cannot know


class _VectorType(types.Type):
    def __init__(self, dtype: types.Float, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"SimdVector({dtype}, {width})")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: _VectorType) -> None:
        element = manager.lookup(vector_type.dtype).get_value_type()
        super().__init__(manager, vector_type, ir.VectorType(element, vector_type.width))


def _emit_constant(vector: ir.VectorType, value: float) -> ir.Constant:
    return ir.Constant(vector, [value] * vector.count)


def _emit_shuffle(builder: Any, x: Any, order: list[int]) -> Any:
    indices = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order)
    return builder.shuffle_vector(x, x, indices)


def _emit_broadcast(
    context: Any, builder: Any, value: Any, value_type: Any, vector_type: _VectorType
) -> Any:
    if isinstance(value_type, _VectorType):
        return value
    scalar = context.cast(builder, value, value_type, vector_type.dtype)
    empty = ir.Constant(context.get_value_type(vector_type), None)
    return _emit_shuffle(
        builder, builder.insert_element(empty, scalar, ir.IntType(32)(0)), [0] * vector_type.width
    )


def _register_elementwise(name: Any, emit: Callable[..., Any]) -> Any:
    """Make `name` callable in kernels on any mix of lanes and scalars."""

    def infer_type(*arguments: Any) -> _VectorType | None:
        return next((argument for argument in arguments if isinstance(argument, _VectorType)), None)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(
            builder, *(_emit_broadcast(context, builder, *p, signature.return_type) for p in pairs)
        )

    arity = emit.__code__.co_argcount - 1
    typers: dict[int, Any] = {
        1: lambda x: infer_type(x),
        2: lambda x, y: infer_type(x, y),
        4: lambda x, y, then, otherwise: infer_type(x, y, then, otherwise),
    }
    type_callable(name)(lambda context: typers[arity])
    lower_builtin(name, _VectorType, *[types.Any] * (arity - 1))(lower)
    if arity == 2:
        lower_builtin(name, types.Number, _VectorType)(lower)
    return name


def _define_operation(emit: Callable[..., Any]) -> Any:
    """Turn a function that emits LLVM instructions into one that kernels call."""
    return _register_elementwise(emit, emit)


_CONTRACT_FLAGS = ("contract",)  # a * b + c may round once; all else is IEEE
for _name in (operator.add, operator.iadd):
    _register_elementwise(_name, lambda builder, x, y: builder.fadd(x, y, flags=_CONTRACT_FLAGS))
for _name in (operator.sub, operator.isub):
    _register_elementwise(_name, lambda builder, x, y: builder.fsub(x, y, flags=_CONTRACT_FLAGS))
_register_elementwise(operator.mul, lambda builder, x, y: builder.fmul(x, y, flags=_CONTRACT_FLAGS))
_register_elementwise(operator.truediv, lambda builder, x, y: builder.fdiv(x, y))
_register_elementwise(operator.neg, lambda builder, x: builder.fneg(x))


def _emit_maximum(builder: Any, x: Any, y: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", x, y), x, y)


maximum = _define_operation(lambda builder, x, y: _emit_maximum(builder, x, y))
# `then` where x < y, else `otherwise`
where_less = _define_operation(
    lambda builder, x, y, then, otherwise: builder.select(
        builder.fcmp_ordered("<", x, y), then, otherwise
    )
)


@_define_operation
def sqrt(builder: Any, x: Any) -> Any:
    name = f"llvm.sqrt.v{x.type.count}{x.type.element.intrinsic_name}"
    signature = ir.FunctionType(x.type, [x.type])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), [x])


def _get_float_format(x: Any) -> tuple[ir.VectorType, int, int]:
    """The integers as wide as x's floats, the bits of their fraction, and the exponent's bias."""
    single = x.type.element == ir.FloatType()
    width, fraction, bias = (32, 23, 127) if single else (64, 52, 1023)
    return ir.VectorType(ir.IntType(width), x.type.count), fraction, bias


def define_constant(single: float, double: float) -> Any:
    """An operation whose value depends only on the precision of its argument."""
    return _define_operation(
        lambda builder, x: _emit_constant(
            x.type, single if _get_float_format(x)[1] == 23 else double
        )
    )


def _emit_power_of_two(builder: Any, x: Any) -> Any:
    integers, fraction, _ = _get_float_format(x)
    bits = builder.shl(builder.bitcast(x, integers), _emit_constant(integers, fraction))
    return builder.bitcast(bits, x.type)


def _emit_exponent(builder: Any, x: Any) -> Any:
    integers, fraction, bias = _get_float_format(x)
    biased = builder.lshr(builder.bitcast(x, integers), _emit_constant(integers, fraction))
    return builder.sitofp(builder.sub(biased, _emit_constant(integers, bias)), x.type)


# Adding this to x rounds it to an integer n, and leaves the exponent of 2^n in the last bits.
rounding_constant = define_constant(1.5 * 2.0**23 + 127, 1.5 * 2.0**52 + 1023)
power_of_two = _define_operation(_emit_power_of_two)  # 2^n, given n + `rounding_constant`
exponent = _define_operation(_emit_exponent)  # floor(log2(x)), for x > 0


def define_polynomial(
    function: Callable[[Any], Any], radius: float, degrees: tuple[int, int]
) -> Any:
    """An operation that interpolates `function` on [-radius, radius] at Chebyshev's nodes.

    `degrees` are for single and for double precision.
    """

    def emit_estrin(builder: Any, x: Any) -> Any:
        """Pairs of terms are independent, so the CPU need not wait on one long chain."""
        degree = degrees[_get_float_format(x)[1] != 23]
        fitted = np.polynomial.Chebyshev.interpolate(function, degree, domain=[-radius, radius])
        coefficients = fitted.convert(kind=np.polynomial.Polynomial).coef
        terms = [_emit_constant(x.type, float(coefficient)) for coefficient in coefficients]
        while len(terms) > 1:
            paired = [
                builder.fadd(
                    builder.fmul(high, x, flags=_CONTRACT_FLAGS), low, flags=_CONTRACT_FLAGS
                )
                for low, high in zip(terms[::2], terms[1::2], strict=False)
            ]
            terms, x = paired + terms[2 * len(paired) :], builder.fmul(x, x)
        return terms[0]

    return _define_operation(emit_estrin)


def _define_reduction(combine: Callable[..., Any]) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (x,) = values
        while (half := x.type.count // 2) > 0:
            halves = (_emit_shuffle(builder, x, list(range(at, at + half))) for at in (0, half))
            x = combine(builder, *halves)
        return builder.extract_element(x, ir.IntType(32)(0))

    return _intrinsic(lambda typing, x: (x.dtype(x), emit))


reduce_sum = _define_reduction(lambda builder, x, y: builder.fadd(x, y))
reduce_max = _define_reduction(_emit_maximum)


@_define_operation
def prefix_sum(builder: Any, x: Any) -> Any:
    """Each lane plus all the lanes before it."""
    width = x.type.count
    for shift in (2**power for power in range(width.bit_length() - 1)):
        order = [lane - shift if lane >= shift else width for lane in range(width)]
        indices = ir.Constant(ir.VectorType(ir.IntType(32), width), order)
        x = builder.fadd(x, builder.shuffle_vector(x, _emit_constant(x.type, 0.0), indices))
    return x


@_intrinsic
def count_above(typing: Any, x: Any, bound: Any) -> Any:
    """How many lanes exceed a scalar."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        limit = _emit_broadcast(context, builder, values[1], bound, x)
        bits = builder.bitcast(builder.fcmp_ordered(">", values[0], limit), ir.IntType(x.width))
        return builder.zext(builder.ctpop(bits), ir.IntType(64))

    return types.int64(x, bound), emit


def _emit_address(context: Any, builder: Any, signature: Any, values: Any, width: int) -> Any:
    matrix = context.make_array(signature.args[0])(context, builder, values[0])
    row, column = (context.cast(builder, values[i], signature.args[i], types.intp) for i in (1, 2))
    offset = builder.add(builder.mul(row, builder.extract_value(matrix.shape, 1)), column)
    vector = context.get_value_type(_VectorType(signature.args[0].dtype, width))
    return builder.bitcast(builder.gep(matrix.data, [offset]), vector.as_pointer())


def _define_accessors(width: int) -> tuple[Any, Any, Any]:
    """Return `load`, `store` and `broadcast` for vectors of `width` lanes."""

    def load(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
        """matrix[row, column:column + width], of a C-ordered matrix."""

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.load(_emit_address(context, builder, signature, values, width), align=4)

        return _VectorType(matrix.dtype, width)(matrix, row, column), emit

    def store(typing: Any, matrix: Any, row: Any, column: Any, x: Any) -> Any:
        """matrix[row, column:column + width] = x, for a vector or a scalar."""
        vector_type = _VectorType(matrix.dtype, width)

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            vector = _emit_broadcast(context, builder, values[3], x, vector_type)
            address = _emit_address(context, builder, signature, values, width)
            builder.store(vector, address, align=4)

        return types.void(matrix, row, column, x), emit

    def broadcast(typing: Any, matrix: Any, value: Any) -> Any:
        """A scalar in every lane, at the precision of `matrix`."""
        vector_type = _VectorType(matrix.dtype, width)

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return _emit_broadcast(context, builder, values[1], value, vector_type)

        return vector_type(matrix, value), emit

    return _intrinsic(load), _intrinsic(store), _intrinsic(broadcast)


load, store, broadcast = _define_accessors(SIMD_WIDTH)
load_narrow, store_narrow, broadcast_narrow = _define_accessors(NARROW_WIDTH)
