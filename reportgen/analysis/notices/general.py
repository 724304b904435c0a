"""Notices of assumptions, dropped rows and undefined statistics.

Each report section prints the notices that concern its table.
"""

from collections.abc import Callable

import numpy as np

from reportgen.analysis.core import Analysis
from reportgen.analysis.notices.model_warnings import iter_model_warnings
from reportgen.analysis.notices.random_effects import iter_random_term_notices
from reportgen.diagnostics.base import Diagnostics
from reportgen.diagnostics.deviance import DevianceAnalysis
from reportgen.diagnostics.sums_of_squares import Anova
from reportgen.document.sanitization import truncate_name
from reportgen.formatting import format_list
from reportgen.formula.sample import DroppedRows, format_masked_rows, format_row_numbers
from reportgen.models.base import FittedModel
from reportgen.models.capabilities import HasInfluence, get_leverage_unavailable_reason
from reportgen.models.qr_model import HasSumsOfSquares


def collect_notices(analysis: Analysis) -> list[str]:
    """Return every notice of `analysis`, in the order of the results JSON."""
    model, mediation_notices = (
        analysis.model,
        analysis.mediation.notices if analysis.mediation else [],
    )
    return [
        *list_input_notices(analysis),
        *(describe_dropped_rows(analysis, dropped) for dropped in analysis.sample.dropped),
        *list_incomplete_row_notices(analysis),
        *list_fit_notices(analysis.full_model),
        *iter_model_warnings(model),
        *iter_random_term_notices(analysis.diagnostics),
        *list_summary_notices(model),
        *dict.fromkeys([*analysis.inference.notices, *mediation_notices]),
        *list_anova_notices(analysis.diagnostics),
        *list_identification_notices(analysis),
        *list_selection_notices(analysis),
        *list_comparison_notices(analysis),
        *(analysis.validation.notices if analysis.validation else ()),
        *(analysis.predictions.notices if analysis.predictions else ()),
    ]


def list_input_notices(analysis: Analysis) -> list[str]:
    """Return the notices from reading the data and building the design of `analysis`."""
    notices = [*analysis.inputs.dataset.notices, *analysis.design.notices]
    if analysis.config.imputation and not analysis.imputation:
        notices.append("No predictor is missing in the rows used, so nothing was imputed.")
    return notices


def describe_dropped_rows(analysis: Analysis, dropped: DroppedRows) -> str:
    """Return a sentence that says why `analysis` omits the `dropped` rows."""
    rows = analysis.inputs.row_noun.format_count(len(dropped.rows))
    match dropped.reason:
        case "excluded":
            row_numbers = format_row_numbers(dropped.rows, max_count=len(dropped.rows))
            return f"Excluded by the analyst (exclude_rows): {row_numbers}."
        case "filtered":
            return f"Left out {rows} that did not meet the condition {analysis.config.where}."
        case "missing":
            row_numbers = format_row_numbers(dropped.rows)
            return f"Left out {rows} with a missing {dropped.column}: {row_numbers}."
        case "singleton":
            return (
                f"Left out {rows} alone in a level of {dropped.column}, which the level’s own "
                f"effect would fit exactly: {format_row_numbers(dropped.rows)}."
            )
        case "zero_level":
            return (
                f"Left out {rows} in levels of {dropped.column} whose responses are all 0, and "
                f"whose effects are therefore not finite: {format_row_numbers(dropped.rows)}."
            )
        case "zero_trials":
            return f"Left out {rows} with no trials: {format_row_numbers(dropped.rows)}."
        case "zero_frequency":
            return f"Left out {rows} with a frequency of 0: {format_row_numbers(dropped.rows)}."
    return f"Left out {rows} with a weight of 0: {format_row_numbers(dropped.rows)}."


def describe_incomplete_rows(analysis: Analysis, label: Callable[[str], str]) -> str:
    """Return a sentence that compares the incomplete and complete rows of `analysis`, or "".

    `label` maps a column name to its display label.
    """
    if (incomplete := analysis.incomplete_rows) is None:
        return ""
    count_text = analysis.inputs.observation_noun.format_count(incomplete.n)
    rows = f"The {count_text} left out as incomplete ({incomplete.proportion:.0%})"
    if incomplete.differing_columns:
        verb = "differs" if incomplete.n == 1 else "differ"
        columns = format_list(map(label, incomplete.differing_columns), 5)
        return (
            f"{rows} {verb} in {columns} from those kept, so the "
            "results may not hold for the whole sample."
        )
    if np.isnan(incomplete.p_values).all():
        return f"{rows} cannot be compared with those kept, for want of values."
    if repeated := analysis.inputs.resolved.repeated:  # the time is not compared
        rows = f"Apart from {label(repeated.time)}, t{rows[1:]}"
    verb = "shows" if incomplete.n == 1 else "show"
    return (
        f"{rows} {verb} no difference from those kept that is both significant and "
        "sizeable. The missing values themselves could still differ."
    )


def list_incomplete_row_notices(analysis: Analysis, label: Callable[[str], str] = str) -> list[str]:
    """Return a notice if the incomplete rows of `analysis` differ from the complete rows.

    `label` maps a column name to its display label.
    """
    incomplete = analysis.incomplete_rows
    if incomplete and incomplete.differing_columns:
        return [describe_incomplete_rows(analysis, label)]
    return []


def list_exact_fit_notices(model: FittedModel) -> list[str]:
    """Return a notice if every residual of `model` is zero."""
    if not model.is_exact:
        return []
    if not model.df_residual:
        return [
            "The model is saturated: it has a coefficient for every row, so it has no residuals."
        ]
    return [
        "The fit is exact: every residual is zero to within rounding. The coefficients are given, "
        "and standard errors, tests and residual checks are undefined."
    ]


def list_fit_notices(model: FittedModel) -> list[str]:
    """Return notices on an exact fit, aliased columns and single-level factors in `model`."""
    design, notices = model.design, list_exact_fit_notices(model)
    if names := [
        truncate_name(design.get_model_column(i).name) for i in model.parameters.absorbed_indices
    ]:
        factors = format_list(term.name for term in design.formula.absorbed)
        verb, pronoun = ("is", "it") if len(names) == 1 else ("are", "them")
        notices.append(
            f"{format_list(names, max_items=12)} {verb} left out: the "
            f"absorbed effects of {factors} account for {pronoun}."
        )
    if aliased := [
        i for i in model.parameters.aliased_indices if i not in model.parameters.absorbed_indices
    ]:
        names = list(dict.fromkeys(truncate_name(design.get_model_column(i).name) for i in aliased))
        verb, subject = ("is", "it") if len(names) == 1 else ("are", "each")
        absorbed_text = " and the absorbed effects" if model.parameters.absorbed_rank else ""
        absorbed_text += " and the strata" if design.formula.strata else ""
        notices.append(
            f"{format_list(names, max_items=12)} {verb} aliased and left out: {subject} is "
            f"constant, empty, or an exact combination of earlier columns{absorbed_text}. "
            "The coefficients of those columns include its part."
        )
    for variable in design.formula.variables:
        if (factor := design.factors.get(variable.key)) and len(factor.levels) == 1:
            notices.append(
                f'{variable.name} has only the level "{truncate_name(factor.levels[0])}" in the '
                "fitted rows, so it has no levels to compare."
            )
    return notices


def list_summary_notices(model: FittedModel) -> list[str]:
    """Return notices on the summary statistics of `model` that are undefined or need qualifying."""
    notices: list[str] = []
    if not isinstance(model, HasSumsOfSquares):
        if model.df_residual:
            return []
        return [
            "The model has a coefficient for every row, so it fits them all exactly, and leaves "
            "nothing to check it by."
        ]
    if not model.parameters.has_constant:
        notices.append(
            "The model has no constant, so R² and the total sum of squares are about zero, not the "
            "mean, and cannot be compared with those of a model that has one. VIF is undefined."
        )
    elif not model.design.formula.is_centred:
        notices.append(
            "The formula has no intercept, but its columns add up to a constant, so R² and the "
            "sequential sums of squares are about the mean. VIF is undefined."
        )
    if model.is_exact or model.design.sample.dataset.imputed:  # which reports no PRESS or AICc
        return notices
    if get_leverage_unavailable_reason(model):
        notices.append(
            "There is no PRESS, predicted R², standardised residual or measure of influence: "
            f"they rest on each row’s leverage, and {get_leverage_unavailable_reason(model)}."
        )
    if isinstance(model, HasInfluence) and model.unit_leverage_mask.any():
        rows = format_masked_rows(model.design.sample, model.unit_leverage_mask)
        notices.append(
            f"PRESS and predicted R² are undefined: the leverage is 1 in {rows}, which the other "
            "rows cannot predict. Standardised residuals are undefined there too."
        )
    if np.isnan(model.fit_statistics.get("aicc", 0)):
        notices.append("AICc is undefined with fewer than 3 degrees of freedom for error.")
    return notices


def list_anova_notices(diagnostics: Diagnostics) -> list[str]:
    """Return notices on the analysis of variance or deviance in `diagnostics`."""
    model, anova = diagnostics.model, diagnostics.find(Anova)
    if anova is None:
        return _list_deviance_notices(diagnostics)
    terms = model.design.formula.terms
    notices = []
    if anova.ss_type != model.options.adjusted_ss:
        notices.append(
            "Empty cells in an interaction leave Type III sums of squares inestimable, so the "
            "adjusted sums of squares are Type II."
        )
    rows = list(zip(terms, anova.terms, strict=True))
    if spanned_terms := [term.name for term, row in rows if row.seq_df and not row.df]:
        notices.append(
            f"There is no adjusted test of {format_list(spanned_terms)}: other terms, such as a "
            "factor nested in it, already span its columns."
        )
    if model.is_exact:
        return notices
    clustering = diagnostics.inference.clustering
    testable_terms = [
        (t.name, row) for i, (t, row) in enumerate(rows) if i not in clustering.untestable_terms
    ]
    tested = [("the regression", anova.regression), *testable_terms]
    clusters = clustering.count
    if untested := [name for name, row in tested if row.df and np.isnan(row.p_value)]:
        name = diagnostics.inference.traits.covariance_name or "robust"
        reason = f"the {name} covariance is singular there"
        if clusters:
            reason += f" ({clusters} clusters support at most {clusters - 1} degrees of freedom)"
        notices.append(f"There is no {name} test of {format_list(untested)}: {reason}.")
    return notices


def _list_deviance_notices(diagnostics: Diagnostics) -> list[str]:
    model, table, notices = diagnostics.model, diagnostics.find(DevianceAnalysis), []
    if table is None:
        return []
    if table.ss_type != model.options.adjusted_ss:
        notices.append("Empty cells leave Type III tests inestimable, so the tests are Type II.")
    rows = zip(model.design.formula.terms, table.terms, strict=True)
    if untested := [term.name for term, row in rows if row.seq_df and np.isnan(row.test.p_value)]:
        reason = "other terms already span its columns"
        if name := diagnostics.inference.traits.covariance_name:
            reason += f", or the {name} covariance cannot support one"
        notices.append(f"There is no test of {format_list(untested)}: {reason}.")
    return notices


def list_identification_notices(analysis: Analysis) -> list[str]:
    """Return notices on the variables of `analysis` that are nested or not identified."""
    if not analysis.model.parameters.aliased_indices:
        return []
    effects = analysis.effects
    unidentified = [
        n
        for n, test in effects.variable_tests.items()
        if not (test.df or n in effects.absorbed_variables)
    ]
    notices = [
        f"{p.name} is nested in {name}, so the effect of {name} averages the levels of {p.name} "
        "equally. Its standard error treats those levels as fixed. If they are a sample, remove "
        f"the term {p.name} and give it a random intercept."
        for p in effects.predictors.values()
        for name in p.outer_variables
        if name in effects.outer_hypotheses
    ]
    if not unidentified:
        return notices
    others = "the other predictors"
    if effects.model.parameters.absorbed_rank:
        others += " and the absorbed effects"
    if effects.model.design.formula.strata:
        others += " and the strata"
    return [
        *notices,
        f"The effect of {format_list(unidentified, conjunction='or')} is not identified: it does "
        f"not vary apart from {others}. A coefficient that bears its name says nothing of it.",
    ]


def list_selection_notices(analysis: Analysis) -> list[str]:
    """Return a notice on post-selection inference if `analysis` selected its terms."""
    if analysis.selection is None:
        return []
    return [
        "The terms were selected using these same data, so the p-values and intervals of the "
        "chosen model are optimistic, and so is its fit."
    ]


def list_comparison_notices(analysis: Analysis) -> list[str]:
    """Return a notice if the comparison in `analysis` refits the report's model on fewer rows."""
    if analysis.comparison is None or analysis.comparison.base.model.n == len(analysis.sample):
        return []
    return [
        f"For the comparison alone, the report's model is refitted on the "
        f"{analysis.comparison.base.model.n:,} rows that it shares with the others; its own fit "
        f"has {len(analysis.sample):,}."
    ]
