"""Several designs of the same rows, concatenated into one source of columns."""

from collections.abc import Sequence
from itertools import accumulate

from reportgen.arrays import FloatArray, IntArray
from reportgen.formula.coding import Coding
from reportgen.formula.design import Design
from reportgen.models.linalg.qr import RowSource


def concatenate_designs(
    designs: Sequence[Design], codings: Sequence[Coding] = ()
) -> tuple[RowSource, tuple[int, ...]]:
    """Return the columns of `designs` followed by the first one's response, and column offsets.

    `codings` replace the designs' own. The offsets give the number of columns before each later
    design.
    """
    first, codings = designs[0], codings or [design.coding for design in designs]
    starts = [0, *accumulate(len(coding.columns) for coding in codings)]
    response = first.y_minus_offset

    def fill_block(out: FloatArray, rows: slice | IntArray) -> None:
        for design, coding, start, end in zip(designs, codings, starts, starts[1:], strict=False):
            coding.fill_columns(out[start:end], design.values, design.sample.locate(rows))
        out[-1] = response[rows]

    return RowSource(fill_block, starts[-1] + 1, len(first), first.weights), tuple(starts[1:-1])
