"""What every validation has, whatever the kind of response."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Self

import numpy as np

from reportgen.analysis.validation.folds import Fold, Split
from reportgen.arrays import BoolArray, FloatArray, IntArray
from reportgen.formatting import format_count
from reportgen.formula.design import ColumnRoles
from reportgen.formula.new_data import EncodedRows, RowProblem
from reportgen.formula.sample import format_row_numbers
from reportgen.immutable import immutable
from reportgen.inference.base import Inference
from reportgen.models.base import FittedModel


class UnpredictedRows:
    """Collects the numbers of the test rows that have no prediction, by reason."""

    def __init__(self) -> None:
        self.by_reason = defaultdict[str, list[int]](list)

    def select_usable(
        self, fold: Fold, encoded: EncodedRows, masks: Iterable[tuple[str, BoolArray]]
    ) -> BoolArray:
        """Return the mask of the `encoded` test rows of `fold` that can be evaluated.

        The others are recorded under their problem, or under the first of `masks` that marks them.
        """
        row_numbers = fold.test.row_numbers
        reasons = list(map(_describe_problem, encoded.problems))
        for index in np.flatnonzero(encoded.problem_indices >= 0):
            self.by_reason[reasons[encoded.problem_indices[index]]].append(int(row_numbers[index]))
        is_usable = encoded.is_usable.copy()
        for reason, mask in masks:
            if rows := row_numbers[is_usable & mask].tolist():
                self.by_reason[reason] += rows
            is_usable &= ~mask
        return is_usable


@immutable(kw_only=True)
class Validation(ABC):
    """The pooled test predictions of all the folds of `split`."""

    split: Split
    observed: FloatArray
    predicted: FloatArray
    excluded_rows: UnpredictedRows

    @classmethod
    @abstractmethod
    def from_folds(
        cls,
        model: FittedModel,
        split: Split,
        fits: Iterable[tuple[Fold, Inference]],
        roles: ColumnRoles,
    ) -> Self:
        """Pool the predictions of the `fits`, one for each fold of `split`, that validate `model`.

        `roles` names the test rows' weights and trials.
        """

    @property
    @abstractmethod
    def metrics(self) -> Mapping[str, float]:
        """The applicable metrics, under their keys in the results JSON."""

    @property
    @abstractmethod
    def beats_baseline(self) -> bool | None:
        """Whether the model predicts better than one without predictors; None if undefined."""

    @property
    def row_errors(self) -> tuple[IntArray, FloatArray] | None:
        """Each tested row's number and error, if errors are measured in the response's units."""
        return None

    @property
    def notices(self) -> list[str]:
        exclusions = [
            f"Validation leaves out {format_count(len(rows), 'row')} in which {reason}: "
            f"{format_row_numbers(np.unique(rows))}."
            for reason, rows in self.excluded_rows.by_reason.items()
        ]
        return [*self.split.notices, *exclusions]


def compute_calibration(
    probabilities: FloatArray, events: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the mean of `probabilities` and the rate of `events`, in up to ten quantile bins."""
    bins = compute_quantile_bins(probabilities, len(events) // 10)
    sizes = np.bincount(bins)
    return np.bincount(bins, probabilities) / sizes, np.bincount(bins, events) / sizes


def compute_quantile_bins(values: FloatArray, bin_count: float) -> IntArray:
    """Return the bin of each of `values`, among `bin_count` quantile bins, but from 2 to 10."""
    count = int(np.clip(bin_count, 2, 10))
    edges = np.quantile(values, np.arange(1, count) / count)
    return np.unique(np.searchsorted(edges, values), return_inverse=True)[1]


def _describe_problem(problem: RowProblem) -> str:
    """Describe `problem` without its value, so that similar problems are counted together."""
    if problem.kind in ("new_level", "new_combination"):
        return f"{problem.name} has a level that the fitted rows lack"
    return f"{problem.name} cannot be read" if problem.kind == "unreadable" else problem.text
