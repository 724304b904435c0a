"""The columns that a model's terms use, with their typical values and functional forms."""

from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from datetime import datetime, timedelta
from typing import Literal

import numpy as np

from reportgen.arrays import FloatArray, IntArray
from reportgen.data.dataset import Column, NumericColumn
from reportgen.errors import ReportError, attach_config_key
from reportgen.formula.design import Design
from reportgen.formula.expressions import Evaluator
from reportgen.formula.level_matching import find_level
from reportgen.formula.variables import FormulaVariable
from reportgen.immutable import immutable
from reportgen.threads import map_in_threads

# The functional form of a predictor: "binary" has two values, "log" is linear in its logarithm,
# "curve" is any other nonlinear form, and "steps" enters only through conditions or levels.
Shape = Literal["factor", "binary", "linear", "log", "curve", "steps"]
_PROBE_FRACTIONS = np.array([0.0, 0.13, 0.47, 0.82, 1.0])


@immutable
class Predictor:
    """A column that the formula uses. A factor's values are indices into `levels`."""

    name: str
    shape: Shape
    column: Column  # for a factor, one row of each level
    typical_values: FloatArray
    terms: tuple[int, ...]
    interacting_variables: tuple[str, ...]  # the other variable of each two-way interaction
    cuts: tuple[FormulaVariable, ...] = ()  # factors derived from this number, such as I(x > 30)
    levels: tuple[str, ...] = ()
    reference: str | None = None
    codes: IntArray = field(default_factory=lambda: np.zeros(0, int))  # level index per fitted row
    outer_variables: tuple[str, ...] = ()  # the variables in whose values this factor is nested
    mean: float = np.nan
    sd: float = np.nan
    low: float = np.nan
    high: float = np.nan

    @property
    def is_factor(self) -> bool:
        return self.shape == "factor"

    @property
    def origin(self) -> datetime | None:
        return self.column.origin if isinstance(self.column, NumericColumn) else None

    def build_column(self, values: FloatArray) -> Column:
        """Return a column of this predictor's type that contains `values`."""
        if self.is_factor or not isinstance(self.column, NumericColumn):
            return self.column.take(values.astype(int))
        return replace(self.column, values=values)

    def get_grid_values(self, point_count: int) -> FloatArray:
        """Return all level indices, both binary values, or `point_count` values over the range."""
        if self.is_factor:
            return np.arange(len(self.levels), dtype=float)
        return np.linspace(self.low, self.high, 2 if self.shape == "binary" else point_count)

    def parse_value(self, text: str) -> float | None:
        """Parse `text` as a level, date or number of this predictor; return None if invalid."""
        if self.is_factor:
            return find_level(self.levels, text, self.name)
        try:
            if self.origin:
                timestamp = datetime.fromisoformat(text).replace(tzinfo=None)
                return (timestamp - self.origin) / timedelta(days=1)
            return value if np.isfinite(value := float(text)) else None
        except ValueError:
            return None

    def serialize_value(self, value: float) -> str | float:
        """Convert `value` to its JSON form: a level name, an ISO date or a number."""
        if self.is_factor:
            return self.levels[int(value)]
        if self.origin:
            return (self.origin + timedelta(seconds=round(value * 86_400))).isoformat()
        return float(value)


def build_predictors(
    design: Design, configured_values: Mapping[str, Sequence[str]]
) -> dict[str, Predictor]:
    """Build a predictor for each column in the terms of `design`.

    `configured_values` holds the unparsed `variables.<name>.at` settings, which replace the default
    typical values.
    """
    terms = design.formula.terms_by_column
    built = map_in_threads(
        lambda name: _build_predictor(design, name, terms[name]), terms, len(design)
    )
    predictors = dict(zip(terms, built, strict=True))
    for name, predictor in predictors.items():
        if predictor.shape == "curve":
            predictors[name] = replace(
                predictor, shape=_classify_shape(design, predictor, predictors)
            )
        if configured_values.get(name):
            with attach_config_key("variables", name, "at"):
                typical_values = _parse_typical_values(predictor, configured_values[name])
            predictors[name] = replace(predictors[name], typical_values=typical_values)
    return predictors


def _parse_typical_values(predictor: Predictor, texts: Sequence[str]) -> FloatArray:
    values = {text: predictor.parse_value(text) for text in texts}
    if invalid := [text for text, value in values.items() if value is None]:
        expected = "a date, such as 2024-03-01" if predictor.origin else "a number"
        raise ReportError(f'"{invalid[0]}" is not a value of {predictor.name}. Give {expected}.')
    return np.unique(np.array(list(values.values()), float))


def _build_predictor(design: Design, name: str, terms: tuple[int, ...]) -> Predictor:
    predictor_terms = [design.formula.terms[i] for i in terms]
    paired_names = (
        other for term in predictor_terms if len(term.columns) == 2 for other in term.columns
    )
    interacting_variables = tuple(other for other in dict.fromkeys(paired_names) if other != name)
    variables = {
        variable.key: variable
        for term in predictor_terms
        for variable in term.variables
        if name in variable.expression.columns
    }
    untransformed_key = next(
        (key for key, variable in variables.items() if variable.expression.column), None
    )
    column = design.sample.dataset.columns[name]
    reference = None
    if untransformed_key and untransformed_key in design.factors:
        factor = design.factors[untransformed_key]
        levels, codes = factor.levels, design.get_level_codes(untransformed_key)
        reference = None if factor.sum_coded else levels[factor.reference]
    elif not untransformed_key and (categorical := design.get_factor_column(name)):
        observed_codes, codes = np.unique(categorical.codes, return_inverse=True)
        levels = tuple(categorical.levels[i] for i in observed_codes)
    else:
        # build_predictors refines the shape "curve" once all predictors exist.
        predictor = Predictor(name, "curve", column, _PROBE_FRACTIONS, terms, interacting_variables)
        return _summarize_numeric(design, predictor, variables)
    example_rows = np.zeros(len(levels), np.intp)
    example_rows[codes] = np.arange(len(codes))
    return Predictor(
        name,
        "factor",
        column.take(design.sample.locate(example_rows)),
        typical_values=np.arange(len(levels), dtype=float),
        terms=terms,
        interacting_variables=interacting_variables,
        levels=levels,
        reference=reference,
        codes=codes,
    )


def _summarize_numeric(
    design: Design, predictor: Predictor, variables: Mapping[str, FormulaVariable]
) -> Predictor:
    values = design.select_observed_rows(predictor.name).sample.get_numeric_values(predictor.name)
    low, high = float(values.min()), float(values.max())
    mean, variance = np.mean(
        [
            (np.average(completed, weights=design.weights), completed.var(ddof=1))
            for completed in design.sample.iter_completed_values(predictor.name)
        ],
        axis=0,
    )
    mean, sd = float(np.clip(mean, low, high)), float(np.sqrt(variance))
    if design.sampling_weights is not None:
        variance = np.average((values - mean) ** 2, weights=design.weights)
        sd = float(np.sqrt(variance * len(values) / max(len(values) - 1, 1)))
    cuts = tuple(variable for key, variable in variables.items() if key in design.factors)
    # The first 200 rows rule out a continuous column without a pass over all rows.
    is_binary = all(((subset == low) | (subset == high)).all() for subset in (values[:200], values))
    is_untransformed = all(variable.expression.column for variable in variables.values())
    shape: Shape = "binary" if is_binary else "linear" if is_untransformed else "curve"
    mean_and_sd_values = np.clip([mean - sd, mean, mean + sd], low, high)
    return replace(
        predictor,
        shape="steps" if len(cuts) == len(variables) else shape,
        column=predictor.column
        if isinstance(predictor.column, NumericColumn)
        else NumericColumn(values),
        typical_values=np.unique([low, high] if is_binary else mean_and_sd_values),
        cuts=cuts,
        mean=mean,
        sd=sd,
        low=low,
        high=high,
    )


def _classify_shape(
    design: Design, predictor: Predictor, predictors: Mapping[str, Predictor]
) -> Shape:
    """Classify `predictor` as "linear", "log" or "curve" by evaluating its terms.

    Numerical evaluation recognises x, center(x) and I(x / 100) alike as linear.
    """
    x = predictor.low + (predictor.high - predictor.low) * _PROBE_FRACTIONS

    def get_column(name: str) -> Column:
        other = predictors[name]
        fixed = np.full(len(x), 0 if other.is_factor else (other.mean + other.high) / 2)
        return other.build_column(x if name == predictor.name else fixed)

    evaluator = Evaluator(get_column, dict(design.transforms))
    products = []
    for term in (design.formula.terms[i] for i in predictor.terms):
        variables = [
            variable
            for variable in term.variables
            if predictor.name in variable.expression.columns and variable not in predictor.cuts
        ]
        try:
            variable_values = [
                evaluator.evaluate_numeric(variable.expression).reshape(len(x), -1)
                for variable in variables
            ]
        except ReportError:  # a spline of several columns, outside its range
            return "curve"
        if any(values.shape[1] > 1 for values in variable_values):
            return "curve"
        if variable_values:
            products.append(np.prod(variable_values, axis=0)[:, 0])

    def is_linear_in(abscissa: FloatArray) -> bool:
        fraction = (abscissa - abscissa[0]) / (abscissa[-1] - abscissa[0])
        return all(np.allclose(p - p[0], fraction * (p[-1] - p[0]), 1e-7, 0) for p in products)

    if is_linear_in(x):
        return "linear"
    return "log" if predictor.low > 0 and is_linear_in(np.log(x)) else "curve"
