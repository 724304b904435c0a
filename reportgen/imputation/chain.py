"""The Markov chain that alternates between the substantive model and each incomplete column.

One chain gives all the imputations. Its autocorrelation sets the burn-in and their spacing.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import ceil, log
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reportgen.arrays import FloatArray, IntArray
from reportgen.data.dataset import Column, Dataset, NumericColumn, with_values
from reportgen.errors import ReportError
from reportgen.formula.design import ColumnRoles, Design, build_design, learn_transforms
from reportgen.formula.expressions import Evaluator
from reportgen.formula.functions import StatefulTransform
from reportgen.formula.sample import Sample
from reportgen.formula.terms import Formula
from reportgen.immutable import immutable
from reportgen.imputation.columns import (
    ImputationMethod,
    IncompleteColumn,
    build_incomplete_column,
    choose_scale,
    get_values,
)
from reportgen.imputation.predictors import PredictorMatrix, build_complete_features
from reportgen.imputation.substantive import ColumnTerms, ModelDraw, draw_model
from reportgen.models.capabilities import HasRowLikelihood, require_capability
from reportgen.models.options import ModelOptions
from reportgen.models.registry import fit_model

MIN_BURN_IN, MAX_BURN_IN = 60, 960
MIN_SPACING, MAX_SAMPLING_CYCLES = 2, 2_000
MAX_CELLS = 20_000_000  # rows × columns, which every cycle fits
MAX_INCOMPLETE_COLUMNS = 200  # each has a regression on all the others, in every cycle
MAX_POOLED_CELLS = 400_000_000  # rows × columns × imputations, whose fits are all in memory
_MAX_LOGIT_COST = 5_000_000_000  # rows × parameters², for a Newton step of one column's model
_MAX_AUTOCORRELATION = 0.1  # between consecutive imputations
_SPACINGS_PER_BURN_IN = 6
_MAX_INITIAL_DRAWS = 100


@immutable
class ChainResult:
    """The imputed values of each incomplete column, with a row for each imputation.

    Attributes:
        burn_in: The number of cycles before the first imputation.
        spacing: The number of cycles between imputations.
        is_stationary: Whether `burn_in` was long enough for the chain's autocorrelation.
    """

    draws: Mapping[str, NDArray[Any]]
    methods: Mapping[str, ImputationMethod]
    burn_in: int
    spacing: int
    is_stationary: bool


def run_chain(
    formula: Formula,
    dataset: Dataset,
    roles: ColumnRoles,
    options: ModelOptions,
    count: int,
    seed: int,
) -> ChainResult:
    """Impute `count` times, from `seed`, the missing predictors of `formula` in `dataset`.

    `roles` and `options` complete the substantive model.
    """
    chain = _Chain(formula, dataset, roles, options, np.random.default_rng(seed))
    _check_size(chain, count)
    trace: list[FloatArray] = []
    burn_in = MIN_BURN_IN
    while True:
        trace += [chain.run_cycle() for _ in range(burn_in - len(trace))]
        spacing = compute_spacing(np.array(trace[burn_in // 3 :]))
        is_stationary = spacing * _SPACINGS_PER_BURN_IN <= burn_in
        if is_stationary or burn_in >= MAX_BURN_IN:
            break
        burn_in *= 2
    spacing = max(min(spacing, MAX_SAMPLING_CYCLES // count), MIN_SPACING)
    draws: dict[str, list[NDArray[Any]]] = {column.name: [] for column in chain.columns}
    for index in range(count):
        for _ in range(spacing if index else 0):
            chain.run_cycle()
        for column in chain.columns:
            draws[column.name].append(chain.get_values(column)[column.rows])
    methods = {column.name: column.method for column in chain.columns}
    arrays = {name: np.array(values) for name, values in draws.items()}
    return ChainResult(arrays, methods, burn_in, spacing, is_stationary)


def compute_spacing(trace: FloatArray) -> int:
    """Return the lag at which every column of `trace` is nearly uncorrelated with its past.

    The autocorrelation of data augmentation decays geometrically, so that at lag 1 determines it.
    """
    trace = trace[:, np.ptp(trace, axis=0) > 1e-9 * np.abs(trace).max(axis=0)]
    deviations = trace - trace.mean(axis=0)
    correlations = np.sum(deviations[1:] * deviations[:-1], axis=0) / np.sum(deviations**2, axis=0)
    largest = float(correlations.max(initial=0))
    largest += (1 + 3 * largest) / len(trace)  # Kendall's correction of its bias
    return max(ceil(log(_MAX_AUTOCORRELATION) / log(min(largest, 0.999))), MIN_SPACING)


class _Chain:
    """The state of the chain. The arrays of `design` and its dataset are updated in place."""

    def __init__(
        self,
        formula: Formula,
        dataset: Dataset,
        roles: ColumnRoles,
        options: ModelOptions,
        rng: np.random.Generator,
    ) -> None:
        self.rng = rng
        names = [name for name in formula.predictor_columns if dataset.columns[name].missing.any()]
        _check_column_count(len(names))
        columns = [build_incomplete_column(name, dataset.columns[name]) for name in names]
        transforms = learn_transforms(formula, Sample(dataset))
        filled = _fill_initial_values(formula, dataset, columns, transforms, rng)
        design = build_design(formula, Sample(filled), roles, transforms)
        self.model = _fit_initial_model(design, options)
        self.design = self.model.design
        complete = build_complete_features(self.design, set(names))
        initial = self._build_predictors(complete, columns)
        self.columns = [
            choose_scale(column, initial.features[initial.list_other_features(column.name)])
            for column in columns
        ]
        self.predictors = self._build_predictors(complete, self.columns)
        self.terms = {name: ColumnTerms(self.design, name) for name in names}

    def _build_predictors(
        self, complete: FloatArray, columns: Sequence[IncompleteColumn]
    ) -> PredictorMatrix:
        return PredictorMatrix(
            complete, {c.name: c.build_features(self.get_values(c)) for c in columns}
        )

    def get_values(self, column: IncompleteColumn) -> NDArray[Any]:
        """Return the observed and the currently imputed values of `column`."""
        return get_values(self.design.sample.dataset.columns[column.name])

    def run_cycle(self) -> FloatArray:
        """Update every column once. Return the estimates and the means of the imputed values."""
        draw = draw_model(self.model, self.rng)
        with np.errstate(all="ignore"):
            means = [self._update_column(column, draw) for column in self.columns]
        return np.concatenate([draw.estimates, *means])

    def _update_column(self, column: IncompleteColumn, draw: ModelDraw) -> FloatArray:
        terms, rows, values = self.terms[column.name], column.rows, self.get_values(column)
        coef = draw.coef[terms.coefficient_indices]
        other_eta = draw.eta[rows] - terms.build_matrix(rows, values[rows]) @ coef

        def compute_likelihood(indices: IntArray, candidates: NDArray[Any]) -> FloatArray:
            candidate_rows = rows[indices]
            eta = other_eta[indices] + terms.build_matrix(candidate_rows, candidates) @ coef
            log_likelihoods = draw.likelihood(candidate_rows, eta)
            is_defined = np.isfinite(eta).reshape(len(eta), -1).all(axis=1)
            return np.where(is_defined & np.isfinite(log_likelihoods), log_likelihoods, -np.inf)

        drawn = column.draw_values(values, self.predictors, compute_likelihood, self.rng)
        draw.eta[rows] = other_eta + terms.build_matrix(rows, drawn) @ coef
        for key, encoded in terms.encode_variables(rows, drawn).items():
            self.design.values[key][rows] = encoded
        values[rows] = drawn
        features = column.build_features(drawn)
        self.predictors.update_rows(column.name, rows, features)
        return np.asarray(features.mean(axis=1))


def _fill_initial_values(
    formula: Formula,
    dataset: Dataset,
    columns: Sequence[IncompleteColumn],
    transforms: Mapping[str, StatefulTransform],
    rng: np.random.Generator,
) -> Dataset:
    """Fill `columns` of `dataset` with observed values at which `formula` is defined."""
    filled: dict[str, Column] = dict(dataset.columns)
    filled |= {c.name: with_values(c.observed, get_values(c.observed).copy()) for c in columns}
    evaluator = Evaluator(filled.__getitem__, dict(transforms), is_lenient=True)
    is_undefined = np.ones(len(dataset), bool)
    for _ in range(_MAX_INITIAL_DRAWS):
        for column in columns:
            rows = column.rows[is_undefined[column.rows]]
            get_values(filled[column.name])[rows] = column.draw_initial_values(len(rows), rng)
        is_undefined = np.zeros(len(dataset), bool)
        for variable in formula.variables:
            if isinstance(value := evaluator.evaluate(variable.expression), NumericColumn):
                is_undefined |= ~np.isfinite(value.values).reshape(len(dataset), -1).all(axis=1)
        if not is_undefined.any():
            break
    return replace(dataset, columns=filled)


def _fit_initial_model(design: Design, options: ModelOptions) -> HasRowLikelihood:
    _check_cell_count(len(design), design.width)
    # The chain tests no term, so it needs no companion design for Type III tests.
    fitted = fit_model(design, replace(options, adjusted_ss="as_coded"))
    model = require_capability(fitted, HasRowLikelihood, "imputation")
    if design.weights is not None and model.test_df is None:
        raise ReportError(
            f"`imputation` cannot be combined with `weights` in a {model.label} model, where they "
            "are sampling weights and define no likelihood for a row. Remove one of the two."
        )
    return model


def _check_column_count(incomplete_count: int) -> None:
    if incomplete_count > MAX_INCOMPLETE_COLUMNS:
        raise ReportError(
            f"{incomplete_count:,} columns have missing values, over the limit of "
            f"{MAX_INCOMPLETE_COLUMNS} for `imputation`. Use fewer terms or auxiliary columns."
        )


def _check_cell_count(row_count: int, width: int) -> None:
    if row_count * width > MAX_CELLS:
        raise ReportError(
            f"{row_count:,} rows by {width:,} model columns exceeds the limit of {MAX_CELLS:,} "
            "cells for `imputation`. Use fewer terms, or fewer rows with `where`."
        )


def _check_size(chain: _Chain, count: int) -> None:
    """Raise a ReportError if `chain` has too few rows for its models, or is too large."""
    feature_count, row_count = chain.predictors.features.shape
    if row_count < feature_count + 2:
        raise ReportError(
            f"{row_count:,} rows are too few to impute from {feature_count:,} columns. Use fewer "
            "terms or auxiliary columns."
        )
    if count * row_count * (chain.design.width + 5) > MAX_POOLED_CELLS:
        limit = MAX_POOLED_CELLS // (row_count * (chain.design.width + 5))
        raise ReportError(
            f"{count:,} imputations of {row_count:,} rows exceed the memory limit. Set `count` to "
            f"{limit} or less, or use fewer terms."
        )
    for column in chain.columns:
        if row_count * (column.parameter_count * feature_count) ** 2 > _MAX_LOGIT_COST:
            raise ReportError(
                f'the model of "{column.name}" would have '
                f"{column.parameter_count * feature_count:,} parameters, which is too many for "
                f"{row_count:,} rows. Merge its levels, or use fewer terms."
            )
