"""The matrix products of a network's passes, which are most of an update's time.

BLAS is tuned for large matrices, and needs a further pass for the biases and ReLU. With AVX-512,
a layer is a third faster if each tile of its result stays in registers until it is complete.
"""

from typing import Any

import numba
import numpy as np

# numba would load this BLAS on first use. Load it now, so that the learner's one-thread limit
# applies to it.
import scipy.linalg.cython_blas  # noqa: F401
from llvmlite import binding, ir
from numba.core import cgutils
from numba.extending import intrinsic

from dt_rl_core.jit import compiled, f32
from dt_rl_core.records import Floats

HAS_AVX512 = bool(binding.get_host_cpu_features().get("avx512f"))
LANES, ROWS, COLUMNS = 16, 6, 64  # a tile takes 24 of the 32 registers
MIN_ROWS, MAX_TERMS = 64, 512  # beyond these BLAS is faster
NO_FLOOR = f32(-np.inf)


@compiled
def product(left: Floats, right: Floats) -> Floats:
    """Return `left @ right`."""
    return multiply(left, right, np.empty((len(left), right.shape[1]), f32))


@compiled
def multiply(left: Floats, right: Floats, out: Floats) -> Floats:
    """Write `left @ right` into `out`, and return `out`."""
    if _suits_tiles(left, right):
        _by_tiles(left, right, np.zeros(right.shape[1], f32), NO_FLOOR, out)
    else:
        np.dot(left, right, out)
    return out


@compiled
def linear(inputs: Floats, matrix: Floats, biases: Floats, floor: np.float32) -> Floats:
    """Return `maximum(inputs @ matrix.T + biases, floor)`."""
    out = np.empty((len(inputs), len(matrix)), f32)
    if _suits_tiles(inputs, matrix.T):
        _by_tiles(inputs, matrix.T, biases, floor, out)
    else:
        for row in np.dot(inputs, matrix.T, out):
            for unit in range(len(row)):
                value = row[unit] + biases[unit]
                row[unit] = floor if value < floor else value
    return out


@compiled
def _suits_tiles(left: Floats, right: Floats) -> bool:
    (rows, length), (terms, width) = left.shape, right.shape
    return HAS_AVX512 and rows >= MIN_ROWS and length == terms <= MAX_TERMS and width % COLUMNS == 0


@compiled
def _by_tiles(left: Floats, right: Floats, biases: Floats, floor: np.float32, out: Floats) -> None:
    terms, width = right.shape
    room = np.empty(terms * COLUMNS + LANES, f32)
    start = -np.int64(room.ctypes.data // room.itemsize) % LANES  # align to a cache line
    panel = room[start : start + terms * COLUMNS].reshape(terms, COLUMNS)
    for column in range(0, width, COLUMNS):
        for term in range(terms):
            for j in range(COLUMNS):
                # An unsigned index avoids numba's check for negative indices.
                panel[term, j] = right[term, np.uint64(column + j)]
        for row in range(0, len(left), ROWS):
            # The last tile may overlap the one before it.
            _tile(left, panel, biases, out, floor, min(row, len(left) - ROWS), column)


@intrinsic
def _tile(
    _: Any, left: Any, panel: Any, biases: Any, out: Any, floor: Any, row: Any, column: Any
) -> Any:
    """Emit LLVM code that computes the tile of `out` starting at `row` and `column`.

    This is an intrinsic because numba has no SIMD vector type.
    """
    signature = numba.void(left, panel, biases, out, numba.float32, numba.intp, numba.intp)

    def emit(context: Any, code: Any, _: Any, arguments: Any) -> None:
        left, panel, biases, out = (
            (kind, context.make_array(kind)(context, code, value))
            for kind, value in zip(signature.args[:4], arguments[:4], strict=True)
        )
        floor, row, column = arguments[4:]
        vector, int32, index = ir.VectorType(ir.FloatType(), LANES), ir.IntType(32), row.type

        def entry(array: Any, *indices: Any) -> Any:
            return cgutils.get_item_pointer(context, code, *array, indices)

        def vectors(array: Any, *indices: Any) -> list[Any]:
            """Return vector pointers that cover COLUMNS numbers, starting at `indices`."""
            first = code.bitcast(entry(array, *indices), vector.as_pointer())
            return [code.gep(first, [index(i)]) for i in range(COLUMNS // LANES)]

        def in_every_lane(number: Any) -> Any:
            in_first = code.insert_element(vector(None), number, int32(0))
            return code.shuffle_vector(in_first, in_first, ir.VectorType(int32, LANES)(None))

        rows = [code.add(row, index(i)) for i in range(ROWS)]
        starts = [code.load(pointer, align=4) for pointer in vectors(biases, column)]
        sums = [[cgutils.alloca_once_value(code, start) for start in starts] for _ in rows]
        with cgutils.for_range(code, code.extract_value(left[1].shape, 1)) as term:
            factors = [
                code.load(pointer, align=4) for pointer in vectors(panel, term.index, index(0))
            ]
            for at, totals in zip(rows, sums, strict=True):
                number = in_every_lane(code.load(entry(left, at, term.index)))
                for total, factor in zip(totals, factors, strict=True):
                    part = code.fmul(number, factor, flags=["contract"])
                    code.store(code.fadd(code.load(total), part, flags=["contract"]), total)
        floors = in_every_lane(floor)
        for at, totals in zip(rows, sums, strict=True):
            for total, place in zip(totals, vectors(out, at, column), strict=True):
                value = code.load(total)
                below = code.fcmp_ordered("<", value, floors)
                code.store(code.select(below, floors, value), place, align=4)

    return signature, emit
