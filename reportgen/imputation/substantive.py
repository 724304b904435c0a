"""The substantive model: a draw of its parameters, and the likelihood of candidate values."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reportgen.arrays import FloatArray, IntArray
from reportgen.data.dataset import CategoricalColumn, Column, with_values
from reportgen.errors import ReportError
from reportgen.formula.coding import Coding
from reportgen.formula.completion import encode_variable
from reportgen.formula.design import Design
from reportgen.formula.variables import FormulaVariable
from reportgen.immutable import immutable
from reportgen.imputation.regression import draw_normal_regression, solve_normal_regression
from reportgen.models.capabilities import HasRowLikelihood, ParameterDraw, RowLikelihood
from reportgen.models.qr_model import HasSumsOfSquares

_MIN_ERROR_SHARE = 1e-12  # of the total sum of squares


@immutable
class ModelDraw:
    """The substantive model at one draw of its parameters.

    Attributes:
        estimates: The estimates about which the parameters were drawn.
        coef: The drawn coefficients of the design columns, with a column for each equation if the
            model has several.
        eta: Each row's linear predictor, which is updated in place as values are imputed.
    """

    estimates: FloatArray
    coef: FloatArray
    eta: FloatArray
    likelihood: RowLikelihood


def draw_model(initial: HasRowLikelihood, rng: np.random.Generator) -> ModelDraw:
    """Draw with `rng` the parameters of the model `initial`, whose design has since been updated.

    The posterior is that of a flat prior. It is exact for least squares, and otherwise normal.
    """
    design = initial.design
    matrix = design.build_matrix(slice(0, len(design)))
    model = initial
    if isinstance(initial, HasSumsOfSquares):
        estimates, parameters, dispersion = _draw_least_squares(initial, matrix, rng)
    else:
        model = initial.refit(design)
        estimates, dispersion, df = model.finite_coef, model.dispersion, model.test_df
        dispersion *= 1 if df is None else df / rng.chisquare(df)
        is_finite = np.isfinite(model.parameter_estimates)
        loadings = np.where(is_finite[:, None], model.linear_map.parameter_loadings, 0)
        noise = loadings @ rng.standard_normal(loadings.shape[1])
        parameters = estimates + np.sqrt(dispersion) * noise
        estimates = np.nan_to_num(model.coef)  # the limit of a separated fit is arbitrary
    if not dispersion > 0:
        raise ReportError(
            "the model fits the completed rows exactly, so the response determines the missing "
            "values. Use fewer terms, or remove this key."
        )
    coef = model.get_design_coef(parameters)
    eta = matrix @ coef if design.offset is None else ((matrix @ coef).T + design.offset).T
    likelihood = model.build_row_likelihood(ParameterDraw(parameters, dispersion, eta, rng))
    return ModelDraw(estimates, coef, eta, likelihood)


def _draw_least_squares(
    initial: HasSumsOfSquares, matrix: FloatArray, rng: np.random.Generator
) -> tuple[FloatArray, FloatArray, float]:
    """Return the estimates for the design `matrix`, and coefficients and a variance from `rng`.

    Regressing the residuals of `initial` on its orthonormal directions is well conditioned, so the
    normal equations serve, at a tenth of the cost of a refit.
    """
    design, start = initial.design, np.nan_to_num(initial.coef)
    loadings = np.nan_to_num(initial.linear_map.coefficient_loadings) * np.sqrt(len(design))
    columns = np.vstack([loadings.T @ matrix.T, design.y_minus_offset - matrix @ start])
    columns = columns if design.weights is None else columns * np.sqrt(design.weights)
    gram, rank = columns @ columns.T, loadings.shape[1]
    mean, _, error_ss = solve_normal_regression(gram, np.arange(rank), rank)
    drawn, sd = draw_normal_regression(gram, np.arange(rank), rank, initial.df_residual, rng)
    is_exact = initial.is_exact or error_ss < _MIN_ERROR_SHARE * initial.null_model.sst
    return start + loadings @ mean, start + loadings @ drawn, np.nan if is_exact else sd**2


@immutable
class ColumnTerms:
    """The terms of `design` that use the column `name`, whose sample is its whole dataset."""

    design: Design
    name: str

    @cached_property
    def _term_indices(self) -> tuple[int, ...]:
        return self.design.formula.terms_by_column[self.name]

    @cached_property
    def coefficient_indices(self) -> list[int]:
        return [i for term in self._term_indices for i in self.design.term_coefficients[term]]

    @cached_property
    def _coding(self) -> Coding:
        coding = self.design.coding
        products = tuple(product for product in coding.products if product[0] in self._term_indices)
        return Coding(products, coding.term_count)

    @cached_property
    def _variables(self) -> list[tuple[FormulaVariable, bool]]:
        """Each variable of the terms, and whether it depends on the column."""
        terms = self.design.formula.terms
        variables = {v.key: v for i in self._term_indices for v in terms[i].variables}
        return [(v, self.name in v.expression.columns) for v in variables.values()]

    @cached_property
    def _level_tables(self) -> dict[str, NDArray[Any]]:
        """For each variable of this column alone, if that is categorical, its value by level."""
        column = self.design.sample.dataset.columns[self.name]
        if not isinstance(column, CategoricalColumn):
            return {}
        levels = with_values(column, np.arange(len(column.levels)))
        return {
            variable.key: encode_variable(self.design, variable, lambda _: levels)
            for variable, _ in self._variables
            if tuple(variable.expression.columns) == (self.name,)
        }

    def encode_variables(self, rows: IntArray, values: NDArray[Any]) -> dict[str, NDArray[Any]]:
        """Return the variables of the terms in `rows`, by key, with the column set to `values`."""
        design, columns = self.design, self.design.sample.dataset.columns

        def get_column(name: str) -> Column:
            column = columns[name]
            return with_values(column, values) if name == self.name else column.take(rows)

        encoded = {}
        for variable, is_dependent in self._variables:
            if not is_dependent:
                encoded[variable.key] = design.values[variable.key][rows]
            elif variable.key in self._level_tables:
                encoded[variable.key] = self._level_tables[variable.key][values]
            elif variable.expression.column and values.dtype.kind == "f" and not variable.factor:
                encoded[variable.key] = values
            else:
                encoded[variable.key] = encode_variable(design, variable, get_column)
        return encoded

    def build_matrix(self, rows: IntArray, values: NDArray[Any]) -> FloatArray:
        """Return the terms' columns in `rows` at `values`; not finite where they are undefined."""
        encoded = self.encode_variables(rows, values)
        matrix = self._coding.build_matrix(encoded, slice(0, len(rows)), intercept=False)
        for key in encoded.keys() & self.design.factors.keys():
            matrix[encoded[key] < 0] = np.nan
        return matrix
