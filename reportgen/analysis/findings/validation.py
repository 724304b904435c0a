"""The finding on predictions of rows that were not fitted."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from reportgen.analysis.core import Analysis
from reportgen.analysis.findings.base import Finding
from reportgen.analysis.validation.base import Validation
from reportgen.arrays import FloatArray, IntArray, find_largest_indices
from reportgen.immutable import immutable

_MIN_ROWS_FOR_DOMINANCE = 10
_MAX_DOMINANT_ROWS, _MAX_DOMINANT_FRACTION = 5, 0.05


@immutable
class DominantRows:
    """A few rows with more than half of the squared error, and the RMSE of all other rows."""

    row_numbers: IntArray
    error_fraction: float
    other_rmse: float


@immutable
class ValidationAccuracy(Finding):
    """The accuracy of the predictions in `validation`."""

    validation: Validation

    kind = "validation"

    @cached_property
    def dominant_rows(self) -> DominantRows | None:
        row_errors = self.validation.row_errors
        return _find_dominant_rows(*row_errors) if row_errors else None

    @property
    def unpredicted_rows(self) -> IntArray:
        """The numbers of the rows that have no prediction, in ascending order."""
        groups = self.validation.excluded_rows.by_reason.values()
        return np.unique(np.concatenate([np.zeros(0, int), *groups]))

    @property
    def is_warning(self) -> bool:
        return not self.validation.beats_baseline or bool(
            self.dominant_rows or len(self.unpredicted_rows)
        )


def find_validation_accuracy(analysis: Analysis) -> Iterator[ValidationAccuracy]:
    """Yield the accuracy of `analysis` on held-out rows, if it was validated."""
    if analysis.validation:
        yield ValidationAccuracy(analysis.validation)


def _find_dominant_rows(row_numbers: IntArray, errors: FloatArray) -> DominantRows | None:
    """Return the fewest of `row_numbers` with most of the squared `errors`, if those are few."""
    numbers, indices = np.unique(row_numbers, return_inverse=True)  # a frequency repeats a row
    squares = np.bincount(indices, errors**2).astype(float)
    if len(numbers) < _MIN_ROWS_FOR_DOMINANCE or not 0 < (total := squares.sum()) < np.inf:
        return None
    max_count = int(np.clip(_MAX_DOMINANT_FRACTION * len(numbers), 1, _MAX_DOMINANT_ROWS))
    largest = find_largest_indices(squares, max_count)
    fractions = np.cumsum(squares[largest]) / total
    if fractions[-1] <= 0.5:
        return None
    dominant = largest[: int(np.argmax(fractions > 0.5)) + 1]
    other_rmse = float(np.sqrt(np.mean(errors[~np.isin(indices, dominant)] ** 2)))
    return DominantRows(np.sort(numbers[dominant]), float(fractions[len(dominant) - 1]), other_rmse)
