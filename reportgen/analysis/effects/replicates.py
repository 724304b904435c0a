"""Linear predictors at many sets of coefficients, for the bootstrap of nonlinear averages."""

from collections.abc import Iterable, Iterator

from reportgen.analysis.effects.columns import ColumnBlock, sum_block_rows
from reportgen.analysis.effects.population import Population
from reportgen.arrays import FloatArray

# Beyond this many rows × cells, the error of a linearisation is small or its use is only a curve.
MAX_EXACT_PREDICTIONS = 10_000
_BATCH_CELLS = 50_000


def can_average_replicates(population: Population, coef: FloatArray, cell_count: int) -> bool:
    """Return whether `cell_count` averages over `population` can be evaluated at each of `coef`.

    They cannot if `coef` has parameters besides those of the design's columns.
    """
    prediction_count = len(population.design) * cell_count
    return len(coef) == population.width and 0 < prediction_count <= MAX_EXACT_PREDICTIONS


def expand_blocks(blocks: Iterable[ColumnBlock], row_count: int, width: int) -> FloatArray:
    """Return the design of `row_count` rows and `width` columns, which is 0 outside `blocks`."""
    from scipy.sparse import eye_array  # a linear model starts sooner without it

    return sum_block_rows(blocks, eye_array(row_count, format="csr"), width)


def iter_replicate_predictors(
    rows: FloatArray, coef: FloatArray, offset: FloatArray | None
) -> Iterator[tuple[slice, FloatArray]]:
    """Yield batches of the columns of `coef`, and the design `rows` times each, plus `offset`."""
    batch_size = max(_BATCH_CELLS // len(rows), 1)
    for start in range(0, coef.shape[1], batch_size):
        batch = slice(start, start + batch_size)
        eta = rows @ coef[:, batch]
        yield batch, eta if offset is None else eta + offset[:, None]
