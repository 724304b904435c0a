"""Evaluation of a formula's predictors, offsets and response on the fitted rows."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from reportgen.arrays import FloatArray, IntArray
from reportgen.data.dataset import CategoricalColumn, Column, NumericColumn
from reportgen.data.raw_column import format_number_label
from reportgen.errors import ReportError, attach_config_key
from reportgen.formula.coding import Factor
from reportgen.formula.expressions import Condition, Evaluator, to_numeric
from reportgen.formula.level_matching import find_level
from reportgen.formula.names import quote_name
from reportgen.formula.response_categories import ResponseCategories
from reportgen.formula.sample import Sample, format_masked_rows
from reportgen.formula.terms import Formula
from reportgen.formula.variables import FactorOptions, FormulaVariable
from reportgen.immutable import immutable

MAX_LEVELS = 2_000
MAX_RESPONSE_LEVELS = 1_000
# Beyond these magnitudes, sums of squares overflow or underflow a double.
MAX_MAGNITUDE, _MIN_MAGNITUDE = 1e70, 1e-70


@immutable
class BinaryOutcomes:
    """The two levels of a binary response. `y` codes them as 0 and 1 unless they are numeric."""

    non_event: str
    event: str
    event_value: float | None = None  # set only if `y` holds the numeric levels, not 0 and 1


def evaluate_variable(variable: FormulaVariable, evaluator: Evaluator, sample: Sample) -> Column:
    """Evaluate `variable` with `evaluator`. Errors cite the row numbers of `sample`.

    The result is categorical for a factor, a condition or C() of numbers, and otherwise finite
    numbers.
    """
    value = evaluator.evaluate(variable.expression)
    if isinstance(value, CategoricalColumn):
        return value
    numbers = _require_finite(variable, to_numeric(value, variable.expression), sample)
    if isinstance(value, Condition):
        return CategoricalColumn(numbers.astype(np.int32), ("False", "True"))
    if variable.factor:
        if numbers.ndim > 1:
            raise ReportError(f"{variable.name} has several columns. Remove C().")
        distinct, codes = np.unique(numbers, return_inverse=True)
        _check_level_count(variable, len(distinct), len(codes))
        return CategoricalColumn(codes, tuple(map(format_number_label, distinct.tolist())))
    return NumericColumn(numbers)


def evaluate_offset(formula: Formula, evaluator: Evaluator, sample: Sample) -> FloatArray | None:
    """Return the sum of the offsets in `formula`, or None if it has none.

    `evaluator` supplies the values, and errors cite the row numbers of `sample`.
    """
    parts = [
        _require_finite(variable, evaluator.evaluate_numeric(variable.expression), sample)
        for variable in formula.offsets
    ]
    if any(part.ndim > 1 for part in parts):
        raise ReportError(
            "an offset must be one number for each row. Remove poly(), bs() or cr() from it."
        )
    return np.sum(parts, axis=0) if parts else None


def evaluate_response(
    variable: FormulaVariable,
    evaluator: Evaluator,
    sample: Sample,
    references: Mapping[str, str],
    trials: FloatArray | None,
) -> tuple[FloatArray, BinaryOutcomes | None, ResponseCategories | None]:
    """Evaluate the response `variable` with `evaluator`, and return y and any categories.

    `references` maps a column to its reference level, which is the non-event. A response that is
    constant over `sample`, after division by any `trials`, is an error.
    """
    value, outcomes, categories = evaluator.evaluate(variable.expression), None, None
    if isinstance(value, CategoricalColumn):
        value, outcomes, categories = _encode_categorical_response(
            variable, value, sample, references
        )
    y = _require_finite(variable, to_numeric(value, variable.expression), sample)
    if y.ndim > 1:
        raise ReportError(
            f"the response {variable.name} has several columns. It must be one number."
        )
    y_per_trial = y if trials is None else y / trials
    if len(y) > 1 and np.ptp(y_per_trial) <= 4e-16 * abs(y_per_trial[0]):
        raise ReportError(
            f"the response {variable.name} is constant: it has the same value, {y_per_trial[0]:g}, "
            f"in all {len(y):,} rows used. Choose another response or other rows."
        )
    return y, outcomes, categories


def _encode_categorical_response(
    variable: FormulaVariable,
    column: CategoricalColumn,
    sample: Sample,
    references: Mapping[str, str],
) -> tuple[Column, BinaryOutcomes | None, ResponseCategories | None]:
    """Code the levels of a response as numbers, unless they are numbers already.

    Two words are coded 0 for the reference and 1 for the event, and more by their order.
    """
    present, numbers = np.flatnonzero(np.bincount(column.codes)), column.level_values
    if numbers is not None and (len(present) == 1 or len(present) > MAX_RESPONSE_LEVELS):
        return column, None, None
    if len(present) == 1:
        raise ReportError(
            f'the response {variable.name} is constant: it is "{column.levels[present[0]]}" in all '
            f"{len(sample):,} rows used. Choose another response or other rows."
        )
    if len(present) > MAX_RESPONSE_LEVELS:
        raise build_many_categories_error(variable, column, sample)
    factor, codes = evaluate_factor(variable, column, references, [], check_count=False)
    values = np.arange(len(present), dtype=float)
    if numbers is not None:
        values = numbers[[column.levels.index(level) for level in factor.levels]]
    elif len(present) == 2:
        values = (values != factor.reference).astype(float)
    is_listed = variable.factor is not None and len(variable.factor.levels) >= len(present)
    has_order = column.has_stated_order or numbers is not None or is_listed
    categories = ResponseCategories(
        factor.levels, tuple(values.tolist()), factor.reference, has_order
    )
    outcomes = None
    if len(present) == 2:
        event = 1 - factor.reference
        event_value = None if numbers is None else float(values[event])
        outcomes = BinaryOutcomes(categories.reference_level, factor.levels[event], event_value)
    return (
        NumericColumn(values[codes]),
        outcomes,
        replace(categories, is_numeric=numbers is not None),
    )


def build_many_categories_error(
    variable: FormulaVariable, column: CategoricalColumn, sample: Sample
) -> ReportError:
    """Return the error for the response `variable`, whose `column` has three or more words.

    It cites the rows of `sample` that have the rarest.
    """
    counts = np.bincount(column.codes)
    present = np.flatnonzero(counts)
    rarest = present[np.argmin(counts[present])]
    rows = format_masked_rows(sample, column.codes == rarest)
    return ReportError(
        f'"{variable.name}" holds {len(present):,} categories, such as "{column.levels[rarest]}" '
        f"in {rows}. If they have an order, set `family: ordinal`, and list them from the lowest "
        "as `levels` under its name in variables. If they have none, set `family: multinomial`. "
        "For a scale with value labels that is to be modelled as a number, set `type: numeric` "
        "under its name."
    )


def _require_finite(variable: FormulaVariable, numbers: FloatArray, sample: Sample) -> FloatArray:
    magnitude = np.abs([numbers.min(), numbers.max()]).max()
    if not np.isfinite(magnitude):
        is_nonfinite = ~np.isfinite(numbers if numbers.ndim == 1 else numbers.sum(axis=1))
        rows = format_masked_rows(sample, is_nonfinite)
        raise ReportError(
            f"{variable.name} is not a finite number in {rows}, as with the log of 0 "
            "or a division by 0. Change the term, or leave those rows out with `where`."
        )
    if magnitude > MAX_MAGNITUDE or 0 < magnitude < _MIN_MAGNITUDE:
        raise ReportError(
            f"{variable.name} has a maximum magnitude of {magnitude:.3g}, outside the supported "
            f"range of {_MIN_MAGNITUDE:g} to {MAX_MAGNITUDE:g}. Rescale it."
        )
    return numbers


def evaluate_factor(
    variable: FormulaVariable,
    column: CategoricalColumn,
    references: Mapping[str, str],
    notices: list[str],
    check_count: bool = True,
) -> tuple[Factor, IntArray]:
    """Return the factor for `variable` and the level code of each row of `column`.

    Unused levels are dropped. The reference level comes from C(), or else from `references`. If no
    row has that level, the default is used and a message is appended to `notices`.
    `check_count` applies a predictor's limit on the number of levels.
    """
    options = variable.factor or FactorOptions()
    present = np.bincount(column.codes, minlength=len(column.levels)) > 0
    if check_count:
        _check_level_count(variable, int(present.sum()), len(column.codes))
    listed_indices = [find_level(column.levels, label, variable.name) for label in options.levels]
    order = [i for i in dict.fromkeys([*listed_indices, *np.flatnonzero(present)]) if present[i]]
    levels = tuple(column.levels[i] for i in order)
    reference = len(levels) - 1 if options.sum_coded else 0
    requested = None
    if options.reference is not None:
        requested = find_level(column.levels, options.reference, variable.name)
    elif (name := variable.expression.column) and name in references:
        with attach_config_key("variables", name, "reference"):
            requested = find_level(column.levels, references[name], name)
    if requested is not None and requested in order:
        reference = order.index(requested)
    elif requested is not None:
        notices.append(
            f'No fitted row has the level "{column.levels[requested]}" of {variable.name}, so the '
            f'reference is "{levels[reference]}".'
        )
    recoded = np.zeros(len(column.levels), np.int32)
    recoded[order] = np.arange(len(order))
    return Factor(levels, reference, options.sum_coded), recoded[column.codes]


def _check_level_count(variable: FormulaVariable, level_count: int, row_count: int) -> None:
    if level_count > MAX_LEVELS or level_count == row_count > 20:
        limit = (
            "one for each row" if level_count == row_count else f"over the limit of {MAX_LEVELS:,}"
        )
        column = quote_name(variable.expression.column or "factor")
        absorb_hint = (
            f" A linear model can absorb any number of levels, as in y ~ x | {column}."
            if level_count < row_count
            else ""
        )
        raise ReportError(
            f"{variable.name} has {level_count:,} levels, {limit}.{absorb_hint} If it identifies "
            "the rows, remove it from the formula and give it as `id` under `data`; otherwise "
            "merge levels."
        )
