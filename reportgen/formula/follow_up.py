"""The times, events and strata of a survival model, evaluated on the fitted rows."""

from collections.abc import Mapping
from typing import Self

import numpy as np

from reportgen.arrays import BoolArray, FloatArray, IntArray, combine_codes
from reportgen.data.dataset import CategoricalColumn, Dataset, NumericColumn, to_categorical
from reportgen.data.raw_column import format_number_label
from reportgen.errors import ReportError
from reportgen.formula.evaluation import BinaryOutcomes, evaluate_factor, evaluate_variable
from reportgen.formula.expressions import Condition, Evaluator, Value, to_numeric
from reportgen.formula.sample import Sample, format_masked_rows
from reportgen.formula.survival_syntax import SurvivalResponse
from reportgen.formula.terms import Formula
from reportgen.formula.variables import FormulaVariable
from reportgen.immutable import immutable


@immutable
class FollowUp:
    """Each row's interval at risk, which excludes `start` and includes `stop`, and its stratum.

    `start` is None if every row is at risk from the origin. `strata` are codes from 0.
    """

    start: FloatArray | None
    stop: FloatArray
    strata: IntArray

    @classmethod
    def from_sample(cls, formula: Formula, sample: Sample) -> Self:
        """Evaluate the times and strata of `formula` on `sample`, and validate the times."""
        response, evaluator = formula.survival, Evaluator(sample.get_column)
        assert response is not None
        stop = _evaluate_time(response.stop, evaluator, sample)
        if response.start is None:
            start, fix = None, "Correct it, or list it under `missing` if it is a code."
            problem = "is a time at risk, so it cannot be negative"
            _reject_rows(response.stop, stop, stop < 0, sample, problem, fix)
        else:
            start = _evaluate_time(response.start, evaluator, sample)
            fix = "Correct it, or leave out such rows with `where`, since they are never at risk."
            problem = f'must be later than the start time "{response.start.name}"'
            _reject_rows(response.stop, stop, stop <= start, sample, problem, fix)
        levels = (to_strata(evaluator.evaluate(v.expression)).codes for v in formula.strata)
        return cls(start, stop, combine_codes(np.zeros(len(stop), np.intp), *levels))

    def take(self, rows: IntArray) -> "FollowUp":
        """Return the follow-up of `rows`, which may repeat. The strata keep their codes."""
        start = None if self.start is None else self.start[rows]
        return FollowUp(start, self.stop[rows], self.strata[rows])

    @property
    def durations(self) -> FloatArray:
        return self.stop if self.start is None else self.stop - self.start


def to_strata(value: Value) -> CategoricalColumn:
    """Return the `value` of an argument of strata() as levels."""
    assert not isinstance(value, str)  # an argument has a column
    if isinstance(value, Condition):
        return CategoricalColumn(np.nan_to_num(value.truth, nan=-1).astype(int), ("False", "True"))
    return to_categorical(value)


def _evaluate_time(variable: FormulaVariable, evaluator: Evaluator, sample: Sample) -> FloatArray:
    value = evaluator.evaluate(variable.expression)
    if isinstance(value, NumericColumn) and value.origin:
        raise ReportError(
            f'"{variable.name}" holds dates, and Surv() needs the time since an origin. Subtract '
            f"the date at which follow-up began, as in Surv({variable.name} - enrolled, died)."
        )
    times = to_numeric(evaluate_variable(variable, evaluator, sample), variable.expression)
    if times.ndim > 1:
        raise ReportError(f"the time {variable.name} has several columns. It must be one number.")
    return times


def evaluate_events(
    response: SurvivalResponse, sample: Sample, references: Mapping[str, str]
) -> tuple[FloatArray, BinaryOutcomes | None]:
    """Return 1 for each row of `sample` that ends in the event of `response`, and otherwise 0.

    The event is 1, true, 2 of the codes 1 and 2, or the level that is not the one in `references`.
    Unless it is 1 or a condition, its label is returned too.
    """
    if (variable := response.event) is None:
        return np.ones(len(sample)), None
    value = Evaluator(sample.get_column).evaluate(variable.expression)
    if isinstance(value, CategoricalColumn) and (
        value.level_values is None or variable.expression.column in references
    ):
        return _encode_levels(variable, value, sample, references)
    codes = to_numeric(value, variable.expression)
    if (codes == 2).any() and ((codes == 1) | (codes == 2)).all():
        return codes - 1, BinaryOutcomes("1", "2")
    if (is_invalid := (codes != 0) & (codes != 1)).any():
        value_text = format_number_label(float(codes[np.argmax(is_invalid)]))
        fix = _suggest_condition(variable, value_text)
        _reject_rows(variable, codes, is_invalid, sample, "must be 0 and 1, or 1 and 2", fix)
    is_censoring_code = references.get(variable.expression.column or "") == "1"
    if codes.all() and (is_censoring_code or _has_codes_1_and_2(variable, sample.dataset)):
        return codes - 1, BinaryOutcomes("1", "2")
    return codes, None


def find_response_references(formula: Formula, dataset: Dataset) -> dict[str, str]:
    """Return the references that code the response of `formula` alike in any part of `dataset`.

    An event column of 1 and 2 needs one, because a part may have only one of those codes.
    """
    response = formula.survival
    if not (response and response.event and (name := response.event.expression.column)):
        return {}
    is_numeric = isinstance(dataset.columns[name], NumericColumn)
    return {name: "1"} if is_numeric and _has_codes_1_and_2(response.event, dataset) else {}


def _has_codes_1_and_2(variable: FormulaVariable, dataset: Dataset) -> bool:
    codes = Evaluator(Sample(dataset).get_column).evaluate_numeric(variable.expression)
    return bool((codes == 2).any() and not (codes == 0).any())


def _encode_levels(
    variable: FormulaVariable,
    column: CategoricalColumn,
    sample: Sample,
    references: Mapping[str, str],
) -> tuple[FloatArray, BinaryOutcomes]:
    counts = np.bincount(column.codes)
    present = np.flatnonzero(counts)
    if len(present) != 2:
        rarest = present[np.argmin(counts[present])]
        level, rows = column.levels[rarest], format_masked_rows(sample, column.codes == rarest)
        raise ReportError(
            f'the event "{variable.name}" must have two levels, and has {len(present):,}, such as '
            f'"{level}" in {rows}. {_suggest_condition(variable, repr(level))}'
        )
    factor, codes = evaluate_factor(variable, column, references, [])
    outcomes = BinaryOutcomes(factor.levels[factor.reference], factor.levels[1 - factor.reference])
    return (codes != factor.reference).astype(float), outcomes


def _suggest_condition(event: FormulaVariable, value_text: str) -> str:
    return (
        f"Name the event with a condition, as in Surv(time, {event.formula_text} == {value_text}). "
        "Every other value then counts as censored."
    )


def _reject_rows(
    variable: FormulaVariable,
    values: FloatArray,
    invalid_mask: BoolArray,
    sample: Sample,
    problem: str,
    fix: str,
) -> None:
    """Raise a ReportError with the first of `values` that `invalid_mask` marks, and its row."""
    if not invalid_mask.any():
        return
    first_index = int(np.argmax(invalid_mask))
    count = int(np.count_nonzero(invalid_mask & sample.first_occurrence_mask))
    count_clause = f" (one of {count:,} such rows)" if count > 1 else ""
    raise ReportError(
        f'"{variable.name}" {problem}, and is {format_number_label(float(values[first_index]))} '
        f"in row {sample.row_numbers[first_index]}{count_clause}. {fix}"
    )
