"""A formula evaluated on the fitted rows, from which the design matrix is built in row blocks."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reportgen.arrays import BoolArray, FloatArray, IntArray
from reportgen.data.dataset import CategoricalColumn, NumericColumn
from reportgen.errors import ReportError
from reportgen.formatting import format_list
from reportgen.formula.coding import Coding, Factor, ModelColumn, build_coding
from reportgen.formula.evaluation import (
    BinaryOutcomes,
    evaluate_factor,
    evaluate_offset,
    evaluate_response,
    evaluate_variable,
)
from reportgen.formula.expressions import (
    Evaluator,
    Expression,
    to_numeric,
)
from reportgen.formula.follow_up import FollowUp, evaluate_events
from reportgen.formula.functions import StatefulTransform
from reportgen.formula.instrument_syntax import translate_ivreg
from reportgen.formula.random_design import RandomDesign, check_effect_count
from reportgen.formula.response_categories import ResponseCategories
from reportgen.formula.sample import Sample
from reportgen.formula.terms import Formula, RandomTerm, Term
from reportgen.formula.variables import FormulaVariable
from reportgen.immutable import immutable

MAX_CELLS = 2_000_000_000


@immutable
class ColumnRoles:
    """The roles that the config assigns to columns, by exact column name."""

    weights: str | None = None
    frequencies: str | None = None
    references: Mapping[str, str] = field(default_factory=dict)
    # Columns loaded as categorical only because one formula has them in C(); numeric elsewhere.
    numeric_unless_factor: Collection[str] = ()
    trials: str | None = None
    has_sampling_weights: bool = False  # if so they are scaled to a mean of 1


@immutable
class Design:
    """The response, weights and variable values of a formula on a sample."""

    formula: Formula
    sample: Sample
    y: FloatArray
    weights: FloatArray | None
    values: Mapping[str, FloatArray | IntArray]  # by variable key, for all the dataset's rows
    factors: Mapping[str, Factor]
    transforms: Mapping[str, StatefulTransform]
    notices: tuple[str, ...] = ()
    offset: FloatArray | None = None
    trials: FloatArray | None = None  # binomial trials, of which `y` counts the events
    outcomes: BinaryOutcomes | None = None
    has_sampling_weights: bool = False  # whether `weights` weight a description of the data too
    categories: ResponseCategories | None = None  # a fitted model keeps them only if it uses them

    def __len__(self) -> int:
        return len(self.y)

    @property
    def y_minus_offset(self) -> FloatArray:
        return self.y if self.offset is None else self.y - self.offset

    @cached_property
    def prior_weights(self) -> FloatArray:
        """Each row's weight times its number of trials."""
        trials = np.broadcast_to(1.0, len(self)) if self.trials is None else self.trials
        return trials if self.weights is None else trials * self.weights

    @property
    def sampling_weights(self) -> FloatArray | None:
        return self.weights if self.has_sampling_weights else None

    @property
    def y_per_trial(self) -> FloatArray:
        return self.y if self.trials is None else self.y / self.trials

    @property
    def has_factor_interaction(self) -> bool:
        """Whether an interaction contains a factor, so that Type III tests depend on the coding."""
        return any(
            len(t.variables) > 1 and t.keys & self.factors.keys() for t in self.formula.terms
        )

    @cached_property
    def coding(self) -> Coding:
        return self._build_coding(self.formula)

    def _build_coding(self, formula: Formula) -> Coding:
        widths = {k: v.shape[1] if v.ndim > 1 else None for k, v in self.values.items()}
        return build_coding(formula, self.factors, widths)

    @cached_property
    def random(self) -> list[RandomDesign]:
        """The groups and columns of each random term, on the fitted rows."""
        designs, rows = [], self.sample.locate(slice(0, len(self)))
        for term in self.formula.random:
            coding = self._build_coding(self.formula.get_random_formula(term))
            check_effect_count(term, coding)
            codes = self.sample.compute_crossed_codes(term.group.columns)
            columns = coding.build_matrix(self.values, rows, term.intercept)
            designs.append(RandomDesign(term, coding, self.sample, codes, columns))
        return designs

    @cached_property
    def absorbed(self) -> list[IntArray]:
        """For each absorbed factor, the level code of each fitted row."""
        return [self.sample.compute_crossed_codes(term.columns) for term in self.formula.absorbed]

    @cached_property
    def follow_up(self) -> FollowUp:
        """The times and strata of a Surv() response, whose events `y` marks."""
        return FollowUp.from_sample(self.formula, self.sample)

    @property
    def response_arrays(self) -> tuple[FloatArray | None, ...]:
        """The values that define the response: `y`, the trials, and any start and stop times."""
        if not self.formula.survival:
            return self.y, self.trials, None, None
        return self.y, self.trials, self.follow_up.start, self.follow_up.stop

    @property
    def strata(self) -> IntArray:
        """Each fitted row's stratum, from 0. Without strata() there is one."""
        return self.follow_up.strata if self.formula.strata else np.zeros(len(self), np.intp)

    def list_random_effect_names(self, term: RandomTerm) -> list[str]:
        """Return the names of the effects of the random `term`, without evaluating its columns."""
        return replace(self, formula=self.formula.get_random_formula(term)).coefficient_names

    @property
    def width(self) -> int:
        """The number of columns, without the constant."""
        return len(self.coding.columns)

    @property
    def equations(self) -> tuple[str, ...]:
        """The outcomes that each have coefficients for all the columns; () for one equation."""
        return self.categories.equations if self.categories else ()

    @property
    def baseline_outcome(self) -> str | None:
        """The outcome against which `equations` are modelled; None for one equation."""
        return self.categories.reference_level if self.categories and self.equations else None

    @property
    def equation_count(self) -> int:
        return len(self.equations) or 1

    @property
    def matrix_width(self) -> int:
        """The number of columns of the design matrix, with any constant."""
        return self.width + self.formula.intercept

    @property
    def coefficient_names(self) -> list[str]:
        names = [column.name for column in self.coding.columns]
        names = ["Intercept", *names] if self.formula.intercept else names
        return [f"{outcome}:{name}" for outcome in self.equations for name in names] or names

    @property
    def coefficient_terms(self) -> list[str]:
        names = [self.formula.terms[column.term].name for column in self.coding.columns]
        return (["Intercept", *names] if self.formula.intercept else names) * self.equation_count

    @cached_property
    def term_coefficients(self) -> tuple[list[int], ...]:
        """Each term's coefficient indices in one equation. Index 0 is any intercept."""
        shift = 0 if self.formula.intercept else 1
        return tuple([c - shift for c in group] for group in self.coding.term_columns)

    def get_model_column(self, coefficient_index: int) -> ModelColumn:
        """Return the design column at `coefficient_index`, which must not be the intercept's."""
        return self.coding.columns[coefficient_index % self.matrix_width - self.formula.intercept]

    def fill_columns(self, out: FloatArray, rows: slice | IntArray) -> None:
        """Write the design columns for the sample's `rows`, one to each row of `out`."""
        self.coding.fill_columns(out, self.values, self.sample.locate(rows))

    def build_matrix(self, rows: slice | IntArray) -> FloatArray:
        """Return the design matrix for the sample's `rows`, with a column for each coefficient."""
        return self.encode_values(self.values, self.sample.locate(rows))

    def encode_values(
        self, values: Mapping[str, FloatArray | IntArray], rows: slice | IntArray
    ) -> FloatArray:
        """Return the design matrix for `rows` of arbitrary variable `values`.

        If `rows` is a slice, it must have both a start and a stop.
        """
        return self.coding.build_matrix(values, rows, self.formula.intercept)

    def get_level_codes(self, key: str) -> IntArray:
        """Return the level code of each fitted row, for the factor whose variable key is `key`."""
        return self.values[key][self.sample.locate()].astype(np.intp)

    def with_formula(self, formula: Formula) -> "Design":
        """Return the design of `formula`, which adds no variable or absorbed factor."""
        return self._share_codes(formula=formula)

    def with_response(self, y: FloatArray, weights: FloatArray | None) -> "Design":
        """Return the same columns with the response `y`, these `weights` and no offset."""
        return self._share_codes(y=y, weights=weights, offset=None, outcomes=None)

    def _share_codes(self, **changes: Any) -> "Design":
        """Return the design with `changes` that keep its rows, reusing the cached `absorbed`."""
        design = replace(self, **changes)
        design.__dict__["absorbed"] = self.absorbed
        return design

    def add_numeric_terms(self, columns: Sequence[FloatArray]) -> "Design":
        """Return the design with a last term for each of `columns`, on the fitted rows."""
        values, terms = dict(self.values), list(self.formula.terms)
        for index, column in enumerate(columns):
            name = f"_added{index}_"
            expression = Expression.parse(name, self.formula.response.expression.names)
            values[expression.code] = _scatter_to_dataset_rows(column, self.sample)
            terms.append(Term((FormulaVariable(name, expression),)))
        return self._share_codes(formula=replace(self.formula, terms=tuple(terms)), values=values)

    def select_terms(self, term_indices: Collection[int]) -> "Design":
        """Return the design with only the terms at `term_indices`."""
        return replace(self, formula=self.formula.select_terms(term_indices))

    def with_random_terms(self, terms: Iterable[RandomTerm]) -> "Design":
        """Return the design with the random `terms`, which use only variables that it has."""
        return replace(self, formula=replace(self.formula, random=tuple(terms)))

    def filter_rows(self, mask: BoolArray) -> "Design":
        """Return the design for the rows where `mask` is true, with the same coding."""
        return self._select_rows(self.sample.filter(mask), mask)

    def take_rows(self, indices: IntArray) -> "Design":
        """Return the design for the rows at the sorted `indices`, which may repeat."""
        return self._select_rows(self.sample.take(indices), indices)

    def _select_rows(self, sample: Sample, rows: BoolArray | IntArray) -> "Design":
        row_arrays = (self.weights, self.offset, self.trials)
        weights, offset, trials = (None if v is None else v[rows] for v in row_arrays)
        subset = replace(self, sample=sample, y=self.y[rows])
        return replace(subset, weights=weights, offset=offset, trials=trials)

    def select_observed_rows(self, *names: str) -> "Design":
        """Return the design for the rows in which none of the columns `names` is imputed."""
        if self.sample.dataset.imputed.keys().isdisjoint(names):
            return self
        return self.filter_rows(~self.sample.find_imputed_rows(names))

    def to_sum_coding(self) -> "Design":
        """Return the same model with sum-coded factors, and an intercept if they span one."""
        spans_constant = any(term.keys <= self.factors.keys() for term in self.formula.terms)
        spans_constant &= not self.formula.is_centred
        formula = replace(self.formula, intercept=self.formula.intercept or spans_constant)
        factors = {key: replace(f, sum_coded=True) for key, f in self.factors.items()}
        return replace(self, formula=formula, factors=factors)

    @property
    def is_two_level(self) -> bool:
        """Whether several predictors each split the rows in half, as in a two-level factorial.

        Such a design may be saturated, because Lenth's method needs no df for error.
        """
        names = self.formula.predictor_columns
        counts = (np.unique(self.sample.get_equality_keys(n), return_counts=True)[1] for n in names)
        is_balanced = all(len(count) == 2 and count[0] == count[1] for count in counts)
        return is_balanced and len(names) > 1 and self.weights is None

    def get_factor_column(self, name: str) -> CategoricalColumn | None:
        """Return column `name` on the fitted rows, or None if it is not used as a factor."""
        column = self.sample.dataset.columns[name]
        if isinstance(column, CategoricalColumn) and self.is_factor_column(name):
            return column.take(self.sample.locate())
        return None

    def is_factor_column(self, name: str) -> bool:
        """Return whether the model treats column `name` as a factor."""
        bare_variables = (
            variable for variable in self.formula.variables if variable.expression.column == name
        )
        if variable := next(bare_variables, None):
            return variable.key in self.factors
        column = self.sample.dataset.columns[name]
        return isinstance(column, CategoricalColumn) and column.level_values is None


def learn_transforms(formula: Formula, sample: Sample) -> dict[str, StatefulTransform]:
    """Return the centres, scales and knots of `formula`, from the observed values in `sample`."""
    transforms: dict[str, StatefulTransform] = {}
    for variable in formula.variables:
        Evaluator(sample.observed.get_column, transforms).evaluate(variable.expression)
    return transforms


def build_design(
    formula: Formula,
    sample: Sample,
    roles: ColumnRoles,
    known_transforms: Mapping[str, StatefulTransform] | None = None,
) -> Design:
    """Evaluate `formula` on `sample`, with the weights, trials and reference levels in `roles`.

    The design's sample excludes the rows that are singletons in a level of an absorbed factor.
    `known_transforms` replace the centres, scales and knots that `sample` would give.
    """
    _reject_instruments(formula, sample, roles)
    if formula.absorbed and not len(sample := sample.drop_singletons(formula.absorbed)):
        names = format_list((term.name for term in formula.absorbed), conjunction="or")
        raise ReportError(
            f"every row is alone in its level of {names}, so nothing is left to fit. Absorb a "
            "factor whose levels repeat."
        )
    transforms = learn_transforms(formula, sample) if sample.dataset.imputed else {}
    transforms.update(known_transforms or {})
    evaluator = Evaluator(sample.get_column, transforms)
    trials = sample.get_numeric_values(roles.trials) if roles.trials else None
    if formula.survival:
        y, outcomes = evaluate_events(formula.survival, sample, roles.references)
        categories = None
    else:
        y, outcomes, categories = evaluate_response(
            formula.response, evaluator, sample, roles.references, trials
        )
    values: dict[str, FloatArray | IntArray] = {}
    factors: dict[str, Factor] = {}
    notices = list(formula.notices)
    for variable in formula.evaluated_variables:
        value = evaluate_variable(variable, evaluator, sample)
        name = variable.expression.column
        if isinstance(value, CategoricalColumn) and (
            variable.factor or value.level_values is None or name not in roles.numeric_unless_factor
        ):
            factors[variable.key], codes = evaluate_factor(
                variable, value, roles.references, notices
            )
            values[variable.key] = _scatter_to_dataset_rows(codes, sample)
        elif name and isinstance(full_column := sample.dataset.columns[name], NumericColumn):
            values[variable.key] = full_column.values
        else:
            numbers = to_numeric(value, variable.expression)
            values[variable.key] = _scatter_to_dataset_rows(numbers, sample)
    weights = sample.get_numeric_values(roles.weights) if roles.weights else None
    if weights is not None and roles.has_sampling_weights:
        weights = weights / weights.mean()
    offset = evaluate_offset(formula, evaluator, sample)
    design = Design(
        formula,
        sample,
        y,
        weights,
        values,
        factors,
        transforms,
        tuple(notices),
        offset,
        trials,
        outcomes,
        has_sampling_weights=roles.has_sampling_weights and weights is not None,
        categories=categories,
    )
    if len(design) * design.width > MAX_CELLS:
        raise ReportError(
            f"{len(design):,} rows by {design.width:,} model columns exceeds the limit of "
            f"{MAX_CELLS:,} cells. Use fewer terms, or fewer rows with `where`."
        )
    return design


def _reject_instruments(formula: Formula, sample: Sample, roles: ColumnRoles) -> None:
    """Raise if a numeric column is a main effect on both sides of the |, and in no interaction.

    That is how R's ivreg lists an exogenous predictor among the instruments.
    """
    terms = (*formula.terms, *formula.absorbed)
    interacting = {name for term in terms if len(term.variables) > 1 for name in term.columns}
    for variable in formula.variables:
        name = variable.expression.column
        if variable.factor or name in interacting or name not in formula.absorbed_columns:
            continue
        column = sample.dataset.columns[name]
        if isinstance(column, NumericColumn) or (
            column.level_values is not None and name in roles.numeric_unless_factor
        ):
            regressors, factors = (
                [t.formula_text for t in ts] for ts in (formula.terms, formula.absorbed)
            )
            translation = translate_ivreg(formula.response.term_text, regressors, factors)
            raise ReportError(
                f"{variable.name} is on both sides of the |, as in an instrumental-variable "
                "formula for R's ivreg. The columns after the | are absorbed as factors, and are "
                f"not instruments. {translation} To absorb {variable.name}, remove it from before "
                "the |."
            )


def _scatter_to_dataset_rows(values: NDArray[Any], sample: Sample) -> NDArray[Any]:
    if sample.indices is None:
        return values
    scattered = np.zeros((len(sample.dataset), *values.shape[1:]), values.dtype)
    scattered[sample.indices] = values
    return scattered
