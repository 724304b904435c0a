"""The capability behind score tests of columns that a model omits."""

from abc import abstractmethod
from collections.abc import Callable

from reportgen.arrays import BoolArray, FloatArray, IntArray
from reportgen.immutable import immutable
from reportgen.models.base import FittedModel


@immutable
class AugmentedScores:
    """The derivatives of a likelihood with added columns, at the fit without them.

    The rows' weights are scaled to a mean of 1.

    Attributes:
        added_indices: For each added column, the index of its parameter in each linear predictor.
        unit_information: The information of a column of variance 1 that is unrelated to the rest.
        project_row_scores: Maps directions, one in each row, to every row's score along each.
    """

    score: FloatArray
    information: FloatArray
    added_indices: IntArray
    unit_information: float
    project_row_scores: Callable[[FloatArray], FloatArray]


class HasAugmentedScores(FittedModel):
    """Can differentiate its likelihood by the coefficients of further columns, without a refit."""

    @abstractmethod
    def compute_augmented_scores(self, columns: FloatArray, row_mask: BoolArray) -> AugmentedScores:
        """Add the transposed `columns`, which have the fitted rows in `row_mask`, on those rows."""
