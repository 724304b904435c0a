"""Encoding of new rows with a fitted model's coding. An invalid row does not affect the others."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import field, replace
from datetime import timedelta
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from reportgen.arrays import BoolArray, FloatArray, IntArray, combine_codes, iter_row_blocks
from reportgen.data.dataset import CategoricalColumn, Column, NumericColumn, to_categorical
from reportgen.data.types.inference_context import truncate_value
from reportgen.data.types.number_levels import parse_decimal
from reportgen.errors import ReportError
from reportgen.formula.design_info import DesignInfo, FittedColumn
from reportgen.formula.evaluation import MAX_MAGNITUDE
from reportgen.formula.expressions import Condition, Evaluator
from reportgen.formula.functions import BSplines
from reportgen.formula.level_matching import match_levels
from reportgen.formula.sample import Sample
from reportgen.formula.variables import FormulaVariable
from reportgen.immutable import immutable

ProblemKind = Literal[
    "missing", "new_level", "new_combination", "unreadable", "not_finite", "beyond_spline", "weight"
]
_MESSAGE_TEMPLATES: dict[ProblemKind, str] = {
    "missing": "{name} is missing",
    "new_level": '"{value}" is not a level of {name} in the fitted rows',
    "new_combination": "no fitted row has this combination of {name}",
    "unreadable": '{name} cannot be read from "{value}"',
    "not_finite": "{name} is not a finite number",
    "beyond_spline": "{name} is not defined outside the range of the fitted rows",
    "weight": "the weight {name} is not above 0",
}


@immutable
class RowProblem:
    """The reason why a row cannot be encoded."""

    kind: ProblemKind
    name: str  # of a column, or of an expression
    value: str = ""

    @property
    def text(self) -> str:
        return _MESSAGE_TEMPLATES[self.kind].format(
            name=self.name, value=truncate_value(self.value)
        )


@immutable
class EncodedRows:
    """Encoded new rows. Every array covers all input rows, and is undefined at an unusable row."""

    design_info: DesignInfo
    columns: Mapping[str, Column]  # with the date origins and level codes of the fitted rows
    values: Mapping[str, FloatArray | IntArray]  # by variable key
    offset: FloatArray
    weights: FloatArray
    y: FloatArray | None
    problem_indices: IntArray  # the index in `problems` of each row's first problem, or -1
    problems: Sequence[RowProblem]
    absorbed: Sequence[IntArray] = ()  # each absorbed factor's level, as in `Design.absorbed`
    random_levels: Sequence[IntArray] = ()  # each random term's group, or -1 for a new one

    @property
    def is_usable(self) -> BoolArray:
        return self.problem_indices < 0

    def build_matrix(self, indices: IntArray) -> FloatArray:
        """Return the design matrix for the rows at `indices`, with a column per coefficient."""
        return self.design_info.coding.build_matrix(
            self.values, indices, self.design_info.formula.intercept
        )

    def build_random_columns(self, indices: IntArray) -> list[FloatArray]:
        """Return the columns of each random term for the rows at `indices`."""
        info = self.design_info
        pairs = zip(info.formula.random, info.random_codings, strict=True)
        return [coding.build_matrix(self.values, indices, term.intercept) for term, coding in pairs]

    def iter_blocks(self) -> Iterator[tuple[IntArray, FloatArray]]:
        """Yield the indices and the design matrix of each block of usable rows."""
        usable = np.flatnonzero(self.is_usable)
        for block in iter_row_blocks(len(usable), len(self.design_info.coding.columns)):
            yield usable[block], self.build_matrix(usable[block])


def encode_rows(
    design_info: DesignInfo, rows: Sample, *, response: bool = False, weights: str | None = None
) -> EncodedRows:
    """Encode `rows` with the coding in `design_info`, recording each row's first problem.

    If `response` is true, the response is evaluated too, and a row without it is unusable.
    `weights` names a column of positive weights.
    """
    formula, encoder = design_info.formula, _RowEncoder(design_info, rows, np.full(len(rows), -1))
    # The problems of an optional column are recorded apart, so that they leave its rows usable.
    optional_encoder = _RowEncoder(design_info, rows, np.full(len(rows), -1))
    for name in formula.columns if response else formula.input_columns:
        reader = optional_encoder if name in formula.optional_columns else encoder
        encoder.columns[name] = reader.encode_column(name, design_info.columns[name])
    values = {
        variable.key: encoder.encode_variable(variable)
        for variable in formula.variables_with_slopes
    }
    offset = sum(
        (encoder.evaluate_numeric(variable) for variable in formula.offsets), np.zeros(len(rows))
    )
    y = encoder.encode_response() if response else None
    row_weights = encoder.read_weights(weights) if weights else np.ones(len(rows))
    levels = [encoder.encode_groups(fitted, allow_new=False) for fitted in design_info.absorbed]
    groups = [encoder.encode_groups(fitted, allow_new=True) for fitted in design_info.random_groups]
    return EncodedRows(
        design_info=design_info,
        columns=encoder.columns,
        values=values,
        offset=offset,
        weights=row_weights,
        y=y,
        problem_indices=encoder.problem_indices,
        problems=encoder.problems,
        absorbed=levels,
        random_levels=groups,
    )


@immutable
class _RowEncoder:
    design_info: DesignInfo
    rows: Sample
    problem_indices: IntArray
    problems: list[RowProblem] = field(default_factory=list)
    columns: dict[str, Column] = field(default_factory=dict)

    def record_problem(self, is_invalid: BoolArray, problem: RowProblem) -> None:
        """Record `problem` for the rows in `is_invalid` that have no problem yet."""
        self.record_problem_per_key(is_invalid, np.zeros(len(is_invalid), int), lambda _: problem)

    def record_problem_per_key(
        self, is_invalid: BoolArray, keys: NDArray[Any], build_problem: Callable[[Any], RowProblem]
    ) -> None:
        """Record the result of `build_problem` for each of the distinct `keys` in `is_invalid`."""
        is_first_problem = is_invalid & (self.problem_indices < 0)
        distinct, inverse = np.unique(keys[is_first_problem], return_inverse=True)
        self.problem_indices[is_first_problem] = len(self.problems) + inverse
        self.problems.extend(map(build_problem, distinct.tolist()))

    def record_problem_per_label(
        self, is_invalid: BoolArray, kind: ProblemKind, name: str, labels: CategoricalColumn
    ) -> None:
        """Record a problem of `kind` in column `name` for each of the `labels` in `is_invalid`."""
        self.record_problem_per_key(
            is_invalid, labels.codes, lambda index: RowProblem(kind, name, labels.levels[index])
        )

    def _read_column(self, name: str) -> Column:
        if name not in self.rows.dataset.columns:
            raise ReportError(f'{self.rows.dataset.name} has no column "{name}". Add it.')
        column = self.rows.get_column(name)
        if unparsed := self.rows.dataset.unparsed.get(name):
            unparsed = unparsed.take(self.rows.locate())
            is_categorical = isinstance(column, CategoricalColumn)
            self.record_problem_per_label(
                ~unparsed.missing, "new_level" if is_categorical else "unreadable", name, unparsed
            )
        self.record_problem(column.missing, RowProblem("missing", name))
        return column

    def encode_column(self, name: str, fitted: FittedColumn) -> Column:
        """Read column `name` and convert it to the levels or date origin in `fitted`."""
        column = self._read_column(name)
        if fitted.levels is None:
            return self._to_numeric_column(name, column, fitted)
        labels, levels = to_categorical(column), fitted.levels
        indices = match_levels(levels, labels.levels)
        if fitted.takes_any_label:
            levels += tuple(
                name for name, index in zip(labels.levels, indices, strict=True) if index < 0
            )
            indices = match_levels(levels, labels.levels)
        codes = np.array([*indices, -1])[labels.codes]
        self.record_problem_per_label(codes < 0, "new_level", name, labels)
        numbers = _parse_numbers(levels)
        return CategoricalColumn(
            codes, levels, level_values=None if np.isnan(numbers).any() else numbers
        )

    def encode_groups(self, fitted: Mapping[str, Column], allow_new: bool) -> IntArray:
        """Return each row's level of an absorbed or random factor, or -1 for a new level.

        `fitted` holds the factor's columns, with one row for each of its levels. A new level is
        recorded as a problem unless `allow_new`.
        """
        stacked_codes = []
        for name, column in fitted.items():
            fitted_labels, new_column = to_categorical(column), self.rows.get_column(name)
            labels = to_categorical(
                self.columns[name]
                if isinstance(column, NumericColumn) and column.origin
                else new_column
            )
            codes = np.array([*match_levels(fitted_labels.levels, labels.levels), -1])[labels.codes]
            if not allow_new:
                is_new = ~np.isin(codes, fitted_labels.codes)
                self.record_problem_per_label(is_new, "new_level", name, labels)
            stacked_codes.append(np.append(fitted_labels.codes, codes) + 1)
        fitted_codes, new_codes = np.split(
            combine_codes(*stacked_codes), [len(fitted_labels.codes)]
        )
        level_by_code = np.full(max(fitted_codes.max(), new_codes.max(initial=0)) + 1, -1)
        level_by_code[fitted_codes] = np.arange(len(fitted_codes))
        if not allow_new:
            problem = RowProblem("new_combination", ":".join(fitted))
            self.record_problem(level_by_code[new_codes] < 0, problem)
        return level_by_code[new_codes]

    def _to_numeric_column(self, name: str, column: Column, fitted: FittedColumn) -> NumericColumn:
        if isinstance(column, CategoricalColumn):
            level_values = column.level_values
            level_values = _parse_numbers(column.levels) if level_values is None else level_values
            column = NumericColumn(np.append(level_values, np.nan)[column.codes], labels=column)
        values = column.values
        if column.origin and fitted.origin:
            values = values + (column.origin - fitted.origin) / timedelta(days=1)
        elif column.origin or fitted.origin:
            values = np.full(len(values), np.nan)
        if (is_unparsed := np.isnan(values) & (self.problem_indices < 0)).any():
            self.record_problem_per_label(is_unparsed, "unreadable", name, to_categorical(column))
        return replace(column, values=values, origin=fitted.origin, is_duration=fitted.is_time)

    def read_weights(self, name: str) -> FloatArray:
        """Return the weights in column `name`, with NaN where they are not positive."""
        weights = self._to_numeric_column(name, self._read_column(name), FittedColumn()).values
        self.record_problem(weights <= 0, RowProblem("weight", name))
        return np.where(weights > 0, weights, np.nan)

    @property
    def evaluator(self) -> Evaluator:
        return Evaluator(
            self.columns.__getitem__, dict(self.design_info.transforms), is_lenient=True
        )

    def encode_variable(self, variable: FormulaVariable) -> FloatArray | IntArray:
        """Return the level codes of `variable` if it is a factor, and otherwise its numbers."""
        factor = self.design_info.factors.get(variable.key)
        if factor:
            return self.encode_levels(variable, factor.levels)
        return self.evaluate_numeric(variable)

    def encode_response(self) -> FloatArray:
        """Return the response, as the index of its category if the model has categories."""
        variable, outcomes = self.design_info.formula.response, self.design_info.outcomes
        if survival := self.design_info.formula.survival:
            if survival.event is None:
                return np.ones(len(self.rows))
            variable = survival.event
        if outcomes:
            return self.encode_levels(variable, outcomes).astype(float)
        return self.evaluate_numeric(variable)

    def encode_levels(self, variable: FormulaVariable, levels: Sequence[str]) -> IntArray:
        """Return each row's index in `levels` for `variable`, or -1 for a new level."""
        value = self.evaluator.evaluate(variable.expression)
        if not isinstance(value, CategoricalColumn):
            numbers = self.evaluate_numeric(variable)
            if isinstance(value, Condition):
                value = CategoricalColumn(
                    np.nan_to_num(numbers, nan=-1).astype(int), ("False", "True")
                )
            else:
                value = to_categorical(NumericColumn(numbers))
        codes = np.array([*match_levels(levels, value.levels), -1])[value.codes]
        self.record_problem_per_label(codes < 0, "new_level", variable.name, value)
        return codes

    def evaluate_numeric(self, variable: FormulaVariable) -> FloatArray:
        """Return the numbers of `variable`, with NaN where they are undefined or too large."""
        numbers = self.evaluator.evaluate_numeric(variable.expression)
        is_invalid = ~(np.abs(numbers) <= MAX_MAGNITUDE)
        is_spline = isinstance(self.design_info.transforms.get(variable.key), BSplines)
        problem = RowProblem("beyond_spline" if is_spline else "not_finite", variable.name)
        self.record_problem(
            is_invalid if is_invalid.ndim == 1 else np.asarray(is_invalid.any(axis=1)), problem
        )
        return np.where(is_invalid, np.nan, numbers) if is_invalid.any() else numbers


def _parse_numbers(labels: Sequence[str]) -> FloatArray:
    return np.array([parse_decimal(label) for label in labels], float)
