"""Fits of the model plus one subgroup and its interaction with the focal predictor."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from reportgen.analysis.effects.average_changes import AverageChanges, list_effect_sources
from reportgen.analysis.effects.engine import Effects
from reportgen.analysis.effects.observed import (
    ObservedLevels,
    compute_level_codes,
    summarize_levels,
)
from reportgen.analysis.effects.population import Population
from reportgen.analysis.effects.predictors import Predictor
from reportgen.analysis.effects.refits import refit_effects
from reportgen.arrays import IntArray
from reportgen.data.dataset import NumericColumn
from reportgen.errors import ReportError
from reportgen.formula.design import ColumnRoles, Design, build_design
from reportgen.formula.expressions import Condition, Evaluator
from reportgen.formula.sample import Sample
from reportgen.formula.terms import Formula, Term
from reportgen.formula.variables import FactorOptions, FormulaVariable
from reportgen.immutable import immutable
from reportgen.inference.estimates import EstimateTable, JointTest

MAX_GROUPS = 30


@immutable
class GroupEffect:
    """The effect of the focal predictor over the `row_count` rows of the group `name`."""

    name: str
    row_count: int
    estimates: EstimateTable  # one row for each of `Subgroup.levels`
    counts: ObservedLevels  # for each of `Subgroup.count_labels`
    rows: Sample  # the counted rows
    count_codes: IntArray  # the index in `Subgroup.count_labels` of each of `rows`


@immutable
class Subgroup:
    """The effect of `source`, the focal predictor, in each of the `groups` of `variable`."""

    variable: FormulaVariable
    source: Predictor | FormulaVariable
    levels: Sequence[str | None]  # a single None for a slope
    reference: str | None
    interaction: JointTest
    groups: Sequence[GroupEffect]
    omitted_count: int  # rows of the reported model that this fit leaves out
    is_condition: bool  # if so, the groups are "FALSE" and "TRUE"
    count_labels: Sequence[str]  # the levels of a focal factor, and otherwise a single ""

    def get_count_indices(self, level: str | None) -> list[int]:
        """Return the indices in `count_labels` of `level` and of the reference, or of the total."""
        if level in self.count_labels and self.reference:
            return [self.count_labels.index(name) for name in (level, self.reference)]
        return list(reversed(range(len(self.count_labels))))


def estimate_subgroup(
    effects: Effects, focal_name: str, variable: FormulaVariable, roles: ColumnRoles
) -> Subgroup:
    """Estimate the effect of the column `focal_name` of `effects` in each group of `variable`.

    `roles` holds the weights, trials and reference levels of the model.
    """
    try:
        return _fit_subgroup(effects, effects.predictors[focal_name], variable, roles)
    except ReportError as error:
        message = f'in the subgroup "{variable.name}", {error.message}'
        raise ReportError(message, error.location, key=("subgroups",)) from None


def _fit_subgroup(
    effects: Effects, focal: Predictor, variable: FormulaVariable, roles: ColumnRoles
) -> Subgroup:
    if focal.name in effects.absorbed_variables:
        raise ReportError(
            f'the absorbed factors determine the focal predictor "{focal.name}", so it has no '
            "effect of its own. For a difference in differences, make the focal predictor a column "
            "that marks the treated rows."
        )
    base = effects.model.design
    source = _get_focal_source(base, focal, variable)
    sample, is_condition = _select_known_rows(base, variable)
    variable = (
        variable if is_condition else replace(variable, factor=variable.factor or FactorOptions())
    )
    formula = add_subgroup_interaction(base.formula, source, variable)
    design = build_design(formula, sample, roles)
    names = design.factors[variable.key].levels
    if len(names) > MAX_GROUPS:
        raise ReportError(
            f"there are {len(names):,} groups, over the limit of {MAX_GROUPS}. Combine some of "
            "them, or write a condition, as in age > 65."
        )

    def add_subgroup(original: Design) -> Design:
        if original is base:
            return design
        return build_design(formula, _select_known_rows(original, variable)[0], roles)

    fit = refit_effects(effects, add_subgroup)
    if not AverageChanges.build(fit.population, source).compared_levels:
        raise ReportError(
            f'the focal predictor "{focal.name}" has one level in the rows that have a group. '
            "Remove this subgroup."
        )
    count_labels, focal_codes = _list_count_levels(fit, focal.name)
    is_observed = ~design.sample.find_imputed_rows([focal.name, *variable.expression.columns])
    groups = []
    for code, name in enumerate(names):
        population = _select_group(fit, variable.key, code)
        changes = AverageChanges.build(population, source)
        label = name.upper() if is_condition else name
        is_counted = is_observed & (fit.model.design.get_level_codes(variable.key) == code)
        counted, codes = fit.model.design.filter_rows(is_counted), focal_codes[is_counted]
        counts = summarize_levels(counted, fit.scale, codes, len(count_labels))
        estimates = fit.inference.estimate(changes)
        groups.append(GroupEffect(label, len(codes), estimates, counts, counted.sample, codes))
    interaction_terms = [
        i
        for i, term in enumerate(formula.terms)
        if variable.key in term.keys
        and any(_is_part_of_source(v, source) for v in term.variables if v.key != variable.key)
    ]
    (interaction,) = fit.inference.test_terms([interaction_terms])
    levels, omitted_count = changes.compared_levels, len(base) - len(design)
    return Subgroup(
        variable,
        changes.source,
        levels,
        changes.reference,
        interaction,
        groups,
        omitted_count,
        is_condition,
        count_labels,
    )


def _list_count_levels(fit: Effects, focal_name: str) -> tuple[Sequence[str], IntArray]:
    """Return the labels by which the rows of `fit` are counted, and each row's index in them."""
    focal, design = fit.predictors[focal_name], fit.model.design
    if focal.shape not in ("factor", "binary"):
        return [""], np.zeros(len(design), np.intp)
    labels = focal.levels or [f"{focal_name} = {value:g}" for value in (focal.low, focal.high)]
    return labels, compute_level_codes(design, focal)


def _select_group(fit: Effects, key: str, code: int) -> Population:
    return Population(fit.grid, lambda design: design.get_level_codes(key) == code)


def _get_focal_source(
    design: Design, focal: Predictor, variable: FormulaVariable
) -> str | FormulaVariable:
    """Return the column or expression whose effect in `design` is that of `focal`."""
    sources = list_effect_sources(design, focal)
    if len(sources) != 1:
        raise ReportError(
            f'the focal predictor "{focal.name}" has no single slope or set of levels. Enter it '
            "in the formula as a number or as one factor."
        )
    is_slope = focal.shape in ("linear", "log", "curve")
    if focal.name in variable.expression.columns and (variable.expression.column or not is_slope):
        raise ReportError(
            f'the groups are defined by the focal predictor "{focal.name}". Use another column.'
        )
    return sources[0]


def _select_known_rows(design: Design, variable: FormulaVariable) -> tuple[Sample, bool]:
    """Return the rows of `design` whose group of `variable` is known, and if it is a condition."""
    value = Evaluator(design.sample.get_column).evaluate(variable.expression)
    if isinstance(value, Condition):
        sample = design.sample.filter(~np.isnan(value.truth))
    else:
        sample = design.sample.drop_missing(variable.expression.columns)
    if not len(sample):
        raise ReportError("every fitted row has a missing value. Use another column.")
    is_number = variable.key in design.values and variable.key not in design.factors
    if is_number and isinstance(value, NumericColumn) and len(np.unique(value.values)) > 2:
        raise ReportError(
            "the groups need a factor or a condition, and the formula uses this as a number. "
            f"Write a condition, as in {variable.name} > {np.median(value.values):g}."
        )
    return sample, isinstance(value, Condition)


def _is_part_of_source(variable: FormulaVariable, source: str | FormulaVariable) -> bool:
    if isinstance(source, str):
        return source in variable.expression.columns
    return variable.key == source.key


def add_subgroup_interaction(
    formula: Formula, source: str | FormulaVariable, subgroup: FormulaVariable
) -> Formula:
    """Return `formula` with `subgroup`, and its product with each main effect of `source`."""
    for variable in formula.variables:
        subgroup = variable.merge(subgroup) if variable.key == subgroup.key else subgroup

    def recode_terms(terms: Sequence[Term]) -> tuple[Term, ...]:
        return tuple(
            Term(tuple(subgroup if v.key == subgroup.key else v for v in term.variables))
            for term in terms
        )

    terms = recode_terms(formula.terms)
    random = tuple(replace(term, terms=recode_terms(term.terms)) for term in formula.random)
    added = [Term((subgroup,))]
    for term in terms:
        focal_variables = [
            v for v in term.variables if v.key != subgroup.key and _is_part_of_source(v, source)
        ]
        if focal_variables:
            added.append(Term((*focal_variables, subgroup)))
    distinct_terms: dict[frozenset[str], Term] = {}
    for term in (*terms, *added):
        distinct_terms.setdefault(term.keys, term)
    return replace(formula, terms=tuple(distinct_terms.values()), random=random)
