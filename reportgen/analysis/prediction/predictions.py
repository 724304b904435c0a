"""Predictions for new rows, with intervals and warnings."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reportgen.analysis.effects.scales import Interval
from reportgen.analysis.inputs.loading import Inputs
from reportgen.analysis.prediction.back_transformation import BackTransform, build_back_transform
from reportgen.analysis.prediction.extrapolation import RowWarning, detect_extrapolation
from reportgen.analysis.prediction.method import get_prediction_method
from reportgen.analysis.prediction.values import PredictedValues
from reportgen.arrays import BoolArray, FloatArray, IntArray
from reportgen.data.dataset import CategoricalColumn, Dataset
from reportgen.data.types.inference_context import quote_values
from reportgen.errors import ReportError, format_suggestion
from reportgen.formula.design_info import DesignInfo
from reportgen.formula.new_data import RowProblem, encode_rows
from reportgen.formula.sample import Sample, format_row_numbers
from reportgen.immutable import immutable
from reportgen.inference.base import Inference
from reportgen.models.base import FittedModel
from reportgen.models.capabilities import HasAbsorbedEffects

_MAX_WARNINGS_PER_ROW, _MAX_NOTICES_PER_KIND = 3, 6


@immutable
class Predictions:
    """The predictions for new rows, with their warnings and the reasons for missing values."""

    values: PredictedValues
    rows: Sample
    back_transform: BackTransform
    problem_indices: IntArray  # each row's index into `problems`, or -1 if it is valid
    problems: Sequence[RowProblem]
    extrapolation_warnings: Sequence[RowWarning]
    notes: Sequence[RowWarning]
    no_intervals_reason: str
    inestimable_reason: str

    @property
    def mean(self) -> Interval:
        return self.values.mean

    @property
    def observation(self) -> Interval | None:
        return self.values.observation

    @cached_property
    def inestimable_mask(self) -> BoolArray:
        return np.isnan(self.mean.estimate) & (self.problem_indices < 0)

    @cached_property
    def extrapolation_mask(self) -> BoolArray:
        mask = self.inestimable_mask.copy()
        for warning in self.extrapolation_warnings:
            mask[warning.rows] = True
        return mask

    @cached_property
    def in_response_units(self) -> PredictedValues:
        return self.values.transform(self.back_transform)

    @cached_property
    def warnings(self) -> NDArray[Any]:
        """Each row's warning text, or None. Rows with the same warning share one string object."""
        reasons = (self.inestimable_reason, *(problem.text for problem in self.problems))
        texts = ["", *(f"No prediction: {reason}." for reason in reasons)]
        codes = np.where(self.problem_indices < 0, self.inestimable_mask, self.problem_indices + 2)
        warning_counts = np.zeros(len(codes), np.int8)
        sentences = [(f"Note: {note.text}.", note.rows) for note in self.notes]
        sentences += [(f"Extrapolation: {w.text}.", w.rows) for w in self.extrapolation_warnings]
        for sentence, rows in sentences:
            target_rows = rows[warning_counts[rows] < _MAX_WARNINGS_PER_ROW]
            previous_codes, inverse = np.unique(codes[target_rows], return_inverse=True)
            codes[target_rows] = len(texts) + inverse
            warning_counts[target_rows] += 1
            texts += [f"{texts[code]} {sentence}".strip() for code in previous_codes]
        return np.array([text or None for text in texts], object)[codes]

    @property
    def notices(self) -> list[str]:
        row_numbers = self.rows.row_numbers
        failures = list(group_problems(self.problem_indices, self.problems))
        if self.inestimable_mask.any():
            failures.append(
                RowWarning(self.inestimable_reason, np.flatnonzero(self.inestimable_mask))
            )

        def format_notices(prefix: str, warnings: Sequence[RowWarning]) -> Iterator[str]:
            for warning in warnings[:_MAX_NOTICES_PER_KIND]:
                rows_text = format_row_numbers(row_numbers[warning.rows])
                yield f"{prefix} new {rows_text}: {warning.text}."
            if remaining := warnings[_MAX_NOTICES_PER_KIND:]:
                rows = np.unique(np.concatenate([warning.rows for warning in remaining]))
                rows_text = format_row_numbers(row_numbers[rows])
                yield f"{prefix} new {rows_text} too, on account of other columns."

        notices = [f"In the rows to predict: {notice}" for notice in self.rows.dataset.notices]
        if self.no_intervals_reason:
            notices.append(f"The predictions have no intervals: {self.no_intervals_reason}.")
        return [
            *notices,
            *format_notices("There is no prediction for", failures),
            *format_notices("The model is untested at", self.extrapolation_warnings),
            *format_notices("In", self.notes),
        ]


def group_problems(
    problem_indices: IntArray, problems: Sequence[RowProblem]
) -> Iterator[RowWarning]:
    """Yield one warning for each column and kind in `problems`, merging the invalid values.

    `problem_indices` holds each row's index into `problems`, or -1.
    """
    groups: dict[RowProblem, list[int]] = defaultdict(list)
    for index, row_problem in enumerate(problems):
        groups[replace(row_problem, value="")].append(index)
    for first, *others in groups.values():
        text = problems[first].text
        if others:
            text += (
                f", and the same goes for {quote_values(problems[index].value for index in others)}"
            )
        yield RowWarning(text, np.flatnonzero(np.isin(problem_indices, [first, *others])))


def predict_configured_rows(inference: Inference, inputs: Inputs, new_rows: Dataset) -> Predictions:
    """Predict `new_rows`, which are the `predict` rows of `inputs`, with `inference`.

    An invalid inline row raises an error, because the user can correct it in the config.
    """
    weights = inputs.resolved.roles.weights
    predictions = predict_rows(inference, complete_new_rows(inference, inputs, new_rows), weights)
    if isinstance(inputs.config.predict, tuple):
        for problem in predictions.problems:
            time_columns = inputs.reader.time_columns
            if problem.kind == "missing" and time_columns and problem.name in time_columns.terms:
                raise ReportError(time_columns.explain_missing_term(problem.name))
            if problem.kind == "missing":
                raise ReportError(f'every row to predict needs "{problem.name}". Add it.')
            raise ReportError(f"{problem.text}. {_suggest_fix(inference.model, problem)}")
        if (
            weights
            and predictions.observation
            and np.isnan(get_row_weights(predictions.rows, weights)).any()
        ):
            raise ReportError(
                f'every row to predict needs "{weights}", the weight that sets its interval. '
                "Add it, with a value above 0."
            )
    return predictions


def complete_new_rows(inference: Inference, inputs: Inputs, new_rows: Dataset) -> Dataset:
    """Return `new_rows` with the lags and default values that `inputs` has for `inference`."""
    return inputs.add_lags(get_prediction_method(inference).complete_rows(inputs, new_rows))


def _suggest_fix(model: FittedModel, problem: RowProblem) -> str:
    if problem.kind == "beyond_spline":
        return "Use cr(), which extrapolates linearly, or widen lower_bound and upper_bound."
    column = DesignInfo.from_design(model.design).columns.get(problem.name)
    if problem.kind == "new_level" and column and column.levels:
        return format_suggestion(problem.value, column.levels, "levels")
    return "Correct the row."


def add_blank_groups(model: FittedModel, rows: Dataset) -> Dataset:
    """Return `rows` with a blank column for each grouping of `model` that they lack."""
    blank = CategoricalColumn(np.full(len(rows), -1), ())
    blank_columns = dict.fromkeys(model.design.formula.optional_columns, blank)
    return replace(rows, columns={**blank_columns, **rows.columns})


def predict_rows(inference: Inference, new_rows: Dataset, weights: str | None) -> Predictions:
    """Predict `new_rows` with `inference`. `weights` is the name of the weight column, if any."""
    model, method = inference.model, get_prediction_method(inference)
    new_rows = add_blank_groups(model, new_rows)
    for name in model.design.formula.input_columns:
        if name not in new_rows.columns:
            raise ReportError(f'every row to predict needs "{name}". Add it.')
    rows, back_transform = Sample(new_rows), build_back_transform(model)
    encoded = encode_rows(DesignInfo.from_design(model.design), rows)
    weight_values = get_row_weights(rows, weights)
    predicted, leverage = method.predict(encoded, weight_values)
    has_prediction = ~np.isnan(predicted.mean.estimate)
    note_masks = {}
    if back_transform.inverses:
        text = f"the fitted value is one that {model.design.formula.response.name} cannot take"
        note_masks[text] = back_transform.flag_out_of_range(predicted.mean.estimate)
    if predicted.observation:
        text = f"the prediction interval needs a weight above 0 in {weights}"
        note_masks[text] = np.isnan(weight_values)
    for term, codes in zip(model.design.formula.random, encoded.random_levels, strict=True):
        treatment = "averaged over" if model.scale.has_link else "taken as 0"
        note_masks[
            f"the {term.group.name} is new or blank, so its random effects are {treatment}"
        ] = codes < 0
    warnings = [
        RowWarning(text, np.flatnonzero(has_prediction & mask)) for text, mask in note_masks.items()
    ]
    return Predictions(
        predicted,
        rows,
        back_transform,
        encoded.problem_indices,
        encoded.problems,
        list(detect_extrapolation(model, encoded, leverage, has_prediction)),
        [warning for warning in warnings if len(warning.rows)],
        model.prediction_errors_unavailable_reason if isinstance(model, HasAbsorbedEffects) else "",
        method.explain_inestimable(),
    )


def get_row_weights(rows: Sample, name: str | None) -> FloatArray | float:
    """Return the weights in the column `name` of `rows`, or 1 if `name` is None.

    A weight that is missing or not positive is NaN.
    """
    if name is None or name not in rows.dataset.columns:
        return 1.0 if name is None else np.nan
    weights = rows.get_numeric_values(name)
    return np.where(weights > 0, weights, np.nan)
