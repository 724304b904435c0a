"""Imputation of the missing predictors in a report's sample."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from itertools import compress
from math import ceil

import numpy as np

from reportgen.analysis.inputs.loading import Inputs
from reportgen.analysis.subgroups.estimation import add_subgroup_interaction
from reportgen.arrays import BoolArray, IntArray
from reportgen.data.dataset import ImputedValues
from reportgen.errors import ReportError
from reportgen.formula.expressions import Condition, Evaluator
from reportgen.formula.sample import Sample
from reportgen.formula.terms import Formula, Term
from reportgen.formula.variables import FactorOptions, parse_variable
from reportgen.immutable import immutable
from reportgen.imputation.chain import ChainResult, run_chain
from reportgen.models.options import ModelOptions

MIN_DEFAULT_COUNT = 20


@immutable
class MissingPattern:
    """The `row_count` rows that lack exactly the columns `names`."""

    names: tuple[str, ...]
    row_count: int


@immutable
class Imputation:
    """The imputations of a report.

    Attributes:
        observed: The analysed rows, with their missing values.
        predictors: The imputed columns of the formula. Auxiliary columns and those of subgroups
            can be imputed too.
    """

    observed: Sample
    predictors: tuple[str, ...]
    chain: ChainResult
    count: int

    @cached_property
    def missing_masks(self) -> Mapping[str, BoolArray]:
        """For each imputed column, the analysed rows that lack it."""
        return {name: self.observed.get_column(name).missing for name in self.chain.draws}

    @cached_property
    def incomplete_count(self) -> int:
        """The number of analysed rows that lack a column of the formula."""
        return int(_find_incomplete_rows(self.observed, self.predictors).sum())

    @cached_property
    def patterns(self) -> list[MissingPattern]:
        """The combinations of `predictors` that rows lack, most frequent first."""
        masks = np.array([self.missing_masks[name] for name in self.predictors])
        distinct, counts = np.unique(masks, axis=1, return_counts=True)
        patterns = (
            MissingPattern(tuple(compress(self.predictors, mask)), int(row_count))
            for mask, row_count in zip(distinct.T, counts, strict=True)
        )
        return sorted(patterns, key=lambda p: (bool(p.names), -p.row_count, len(p.names)))

    @cached_property
    def completed(self) -> Sample:
        """The analysed rows of the first completed data set, which holds all the imputations."""
        indices: IntArray = np.arange(len(self.observed.dataset))[self.observed.locate()]
        imputed = {
            name: ImputedValues(indices[self.missing_masks[name]], draws)
            for name, draws in self.chain.draws.items()
        }
        first = next(replace(self.observed.dataset, imputed=imputed).iter_completions())
        return replace(self.observed, dataset=replace(first, imputed=imputed))


def impute_sample(inputs: Inputs, sample: Sample, options: ModelOptions) -> Imputation | None:
    """Impute the predictors of `inputs` in `sample`; return None if none of them is missing.

    `options` are those of the report's model.
    """
    setting, resolved = inputs.config.imputation, inputs.resolved
    assert setting is not None
    assert resolved.imputation is not None
    names = tuple(n for n in resolved.imputation.predictors if sample.get_column(n).missing.any())
    if not names:
        return None
    _check_independent_rows(inputs, sample, names)
    percentage = 100 * int(_find_incomplete_rows(sample, names).sum()) / len(sample)
    count = setting.count or max(MIN_DEFAULT_COUNT, ceil(percentage))
    dataset = sample.dataset.take(np.arange(len(sample.dataset))[sample.locate()])
    formula = _build_substantive_formula(inputs, sample)
    chain = run_chain(formula, dataset, resolved.roles, options, count, setting.seed)
    return Imputation(sample, names, chain, count)


def _find_incomplete_rows(sample: Sample, names: tuple[str, ...]) -> BoolArray:
    return np.asarray(np.any([sample.get_column(name).missing for name in names], axis=0))


def _build_substantive_formula(inputs: Inputs, sample: Sample) -> Formula:
    """Return the formula of `inputs`, plus its subgroups' interactions and auxiliary columns.

    Imputing without an interaction would shrink it in the subgroup analysis of `sample`.
    """
    resolved = inputs.resolved
    assert resolved.imputation is not None
    formula = resolved.formula
    for variable in resolved.subgroups:
        if not isinstance(Evaluator(sample.get_column).evaluate(variable.expression), Condition):
            is_number = any(v.key == variable.key and not v.factor for v in formula.variables)
            variable = variable if is_number else replace(variable, factor=FactorOptions())
        formula = add_subgroup_interaction(formula, resolved.focal_predictor or "", variable)
    names = formula.response.expression.names
    added = (parse_variable(names.get_placeholder(n), names) for n in resolved.imputation.auxiliary)
    keys = {variable.key for variable in formula.variables}
    terms = (Term((variable,)) for variable in added if variable.key not in keys)
    return replace(formula, terms=(*formula.terms, *terms))


def _check_independent_rows(inputs: Inputs, sample: Sample, names: tuple[str, ...]) -> None:
    """Raise a ReportError if a value of a column in `names` is shared by rows of `sample`."""
    resolved = inputs.resolved
    if resolved.roles.frequencies:
        raise ReportError(
            "`imputation` cannot be combined with `frequencies`: each of the observations that a "
            "row counts needs its own imputed value. Give each observation a row."
        )
    for cluster in resolved.clusters:
        for name in names:
            rows = sample.drop_missing([name])
            cluster_count = len(np.unique(rows.get_group_codes(cluster)))
            pair_count = len(np.unique(rows.compute_crossed_codes([cluster, name])))
            if pair_count == cluster_count < len(rows) / 1.5:
                raise ReportError(
                    f'"{name}" is constant within each {cluster}, and `imputation` would give the '
                    "rows of one cluster different values. Fill it in for each cluster, or leave "
                    "out the rows that lack it with `where`."
                )
