"""The journal-style table of a model comparison, with one column per model."""

from collections.abc import Iterator, Sequence

import numpy as np

from reportgen.analysis.comparison.model_comparison import ComparedModel, ModelComparison
from reportgen.analysis.effects.scales import (
    Interval,
    compute_coefficient_ratios,
)
from reportgen.document.sanitization import truncate_name
from reportgen.document.tables import Cell, Column, Entry, Table
from reportgen.document.text import Text, format_markup
from reportgen.formatting import format_list
from reportgen.formula.design import Design
from reportgen.formula.terms import Term
from reportgen.report.context import P, ReportContext, get_statistic_header
from reportgen.report.sections.summary import METRIC_FORMATS, filter_available_metrics
from reportgen.report.tables.journal import DASH, DASH_NOTE, JournalStyle

_CRITERIA = ("aicc", "aic", "bic")
_LINEAR_METRICS = ("n", "s", "r_squared", "r_squared_adj", "r_squared_within", "r_squared_pred")
_MIXED_METRICS = ("icc", "r_squared_marginal", "r_squared_conditional")
_GLM_METRICS = ("r_squared_mcfadden", "theta", "log_likelihood")
# Metrics that only rank models: with several models, at least two must have a value.
_RANKING_METRICS = (*_CRITERIA, "r_squared_pred")
_MAX_COEFFICIENTS = 40
_Row = tuple[Text, Sequence[Entry]]


def get_base_model_name(context: ReportContext) -> str:
    """Return the name by which the report of `context` refers to its own model."""
    if (settings := context.config.table) and "name" in settings.model_fields_set:
        return settings.name
    return "the main model" if context.config.effective_layout == "paper" else "this report’s model"


def get_information_criterion(compared: ComparedModel) -> str:
    """Return the key of the criterion, "aic" or "aicc", that ranks `compared`."""
    return (
        "aicc" if filter_available_metrics(compared.model, ("aic", "aicc")) == ["aicc"] else "aic"
    )


def build_comparison_table(context: ReportContext, comparison: ModelComparison) -> Table:
    """Build the table of the models in `comparison`, in the style that `context` sets."""
    style, models = JournalStyle(context), comparison.columns
    designs = {id(row.design): row.design for row in comparison.rows}
    names = {key: context.get_coefficient_labels(design) for key, design in designs.items()}
    terms = {key: context.get_coefficient_term_labels(design) for key, design in designs.items()}
    stub: list[Entry] = []
    groups: list[str] = []
    for row in comparison.rows:  # two table rows each: the estimate, then its uncertainty
        term = terms[id(row.design)][row.coefficient]
        stub += [names[id(row.design)][row.coefficient], ""]
        groups += [term, term]
    footer_groups = [
        list(_build_specification_rows(context, comparison)),
        list(_build_metric_rows(style, models)),
        list(_build_test_rows(context, style, models)),
    ]
    footer_rows = [row for group in footer_groups for row in group]
    columns = [Column("Term", "text", stub + [label for label, _ in footer_rows])]
    for i, model in enumerate(models):
        entries, errors = _build_estimate_entries(
            style, model, [row.indices[i] for row in comparison.rows]
        )
        entries += [row_entries[i] for _, row_entries in footer_rows]
        columns.append(Column(model.name, "number", entries, errors=errors))
    for i, model in enumerate(models):
        columns += _build_limit_columns(
            context, model, [row.indices[i] for row in comparison.rows], len(footer_rows)
        )
    starts = np.cumsum([len(stub), *map(len, footer_groups[:-1])]).tolist()
    return Table(
        "comparison",
        "The models side by side" if comparison.others else "Estimates and fit",
        tuple(columns),
        (
            _describe_uncertainty_rows(context, models),
            *style.significance_notes,
            *_build_notes(context, comparison),
        ),
        frozenset(starts) - {len(stub) + len(footer_rows)},
        paired_rows=len(comparison.rows),
        row_limit=_MAX_COEFFICIENTS,
        row_groups=[*groups, *[None] * len(footer_rows)],
    )


def _compute_ratios(context: ReportContext, compared: ComparedModel) -> Interval | None:
    requested, model = context.config.table_settings.ratios, compared.model
    coefficients = compared.diagnostics.inference.coefficients
    return compute_coefficient_ratios(model.scale, coefficients) if requested else None


def _describe_uncertainty_rows(context: ReportContext, models: Sequence[ComparedModel]) -> str:
    sentences = (
        f"{context.confidence_level} confidence intervals are in brackets."
        if _compute_ratios(context, compared)
        else "Standard errors are in parentheses."
        for compared in models
    )
    return " ".join(dict.fromkeys(sentences))


def _build_estimate_entries(
    style: JournalStyle, compared: ComparedModel, indices: Sequence[int | None]
) -> tuple[list[Entry], list[float]]:
    """Return a model's column entries, and the standard errors that determine their precision.

    Each of the coefficient `indices` has two rows: the estimate, then its standard error or
    confidence interval. An index is None if the model lacks that coefficient.
    """
    coefficients = compared.diagnostics.inference.coefficients
    ratios, p_values = _compute_ratios(style.context, compared), coefficients.p_value
    estimates = ratios or Interval.from_estimates(coefficients)
    entries: list[Entry] = []
    errors: list[float] = []
    for i in indices:
        error = np.nan if i is None or ratios else float(estimates.std_error[i])
        errors += [error, error]
        if i is None or np.isnan(estimates.estimate[i]):
            entries += [None if i is None else DASH, None]
        elif ratios:
            entries += style.build_ratio_cells(
                estimates.estimate[i], estimates.low[i], estimates.high[i], p_values[i]
            )
        else:
            entries.append(style.build_number_cell(estimates.estimate[i], p_values[i]))
            entries.append(style.build_number_cell(error, bracketed=True))
    return entries, errors


def _build_limit_columns(
    context: ReportContext,
    compared: ComparedModel,
    indices: Sequence[int | None],
    footer_row_count: int,
) -> Iterator[Column]:
    """Yield workbook-only numeric columns for the ratio intervals, which are otherwise text."""
    if ratios := _compute_ratios(context, compared):
        for side, limits in {"lower": ratios.low, "upper": ratios.high}.items():
            entries: list[Entry] = []
            for i in indices:
                entries += [None if i is None else float(limits[i]), None]
            entries += [None] * footer_row_count
            yield Column(f"{compared.name}: {side}", "rough", entries, workbook_only=True)


def _get_estimate_name(context: ReportContext, compared: ComparedModel) -> str:
    scale = compared.model.scale
    ratio = scale.terminology.ratio
    if not scale.has_link:
        return "Coefficient"
    return ratio.capitalize() if _compute_ratios(context, compared) else f"Log {ratio}"


def _format_response(context: ReportContext, compared: ComparedModel) -> str:
    design = compared.model.design
    event = f" ({truncate_name(design.outcomes.event)})" if design.outcomes else ""
    return design.formula.response.format_label(context.get_label) + event


def _has_fixed_effects(design: Design, term: Term) -> bool:
    """Return whether `design` has fixed effects for `term`, absorbed or dummy-coded."""
    is_categorical = term.keys <= design.factors.keys()
    candidates = list(design.formula.absorbed)
    if is_categorical:
        candidates += design.formula.terms
    return any(candidate.keys == term.keys for candidate in candidates)


def _group_hidden_terms(comparison: ModelComparison) -> dict[tuple[bool, ...], list[Term]]:
    """Group the terms that have no table row by a mask of the models that include them."""
    displayed_keys = {row.term for row in comparison.rows}
    formulas = [compared.model.design.formula for compared in comparison.columns]
    keys_by_model = [{term.keys for term in (*f.terms, *f.absorbed)} for f in formulas]
    hidden: dict[tuple[bool, ...], list[Term]] = {}
    for keys, term in {term.keys: term for f in formulas for term in f.terms}.items():
        if keys not in displayed_keys:
            included = tuple(keys in model_keys for model_keys in keys_by_model)
            hidden.setdefault(included, []).append(term)
    return hidden


def _iter_inclusion_rows(
    context: ReportContext, comparison: ModelComparison
) -> Iterator[tuple[str, Sequence[bool]]]:
    """Yield the label and per-model mask of each Yes/No row.

    The rows are for hidden terms that only some models include, and for each set of fixed effects.
    """
    designs = [compared.model.design for compared in comparison.columns]
    fixed_effects = {
        term.keys: (term, tuple(_has_fixed_effects(design, term) for design in designs))
        for absorbing in designs
        for term in absorbing.formula.absorbed
    }
    for included, terms in _group_hidden_terms(comparison).items():
        unreported = [
            t for t in terms if t.keys not in fixed_effects or fixed_effects[t.keys][1] != included
        ]
        if unreported and not all(included):
            yield format_list(map(context.format_term, unreported)), included
    for term, included in fixed_effects.values():
        yield f"{context.format_term(term)} fixed effects", included


def _build_specification_rows(
    context: ReportContext, comparison: ModelComparison
) -> Iterator[_Row]:
    def build_row(label: str, texts: Sequence[str]) -> _Row:
        return label, [Cell(text, wraps=True) for text in texts]

    models = comparison.columns
    formulas = [compared.model.design.formula for compared in models]
    yield build_row("Response", [_format_response(context, compared) for compared in models])
    estimates = [_get_estimate_name(context, compared) for compared in models]
    if set(estimates) != {"Coefficient"}:
        yield build_row(
            "Family", [m.model.family.label[0].upper() + m.model.family.label[1:] for m in models]
        )
        yield build_row("Estimates", estimates)
    if any(formula.instruments for formula in formulas):
        endogenous = (filter(f.is_endogenous, f.terms) for f in formulas)
        for header, term_lists in (
            ("Instrumented", endogenous),
            ("Instruments", (f.instruments for f in formulas)),
        ):
            yield build_row(
                header,
                [", ".join(map(context.format_term, terms)) or "None" for terms in term_lists],
            )
    offsets = [" + ".join(map(context.format_variable, formula.offsets)) for formula in formulas]
    if any(offsets):
        yield build_row("Offset", [offset or "None" for offset in offsets])
    if any(formula.random for formula in formulas):
        random_terms = (" + ".join(term.text for term in formula.random) for formula in formulas)
        yield build_row("Random terms", [text or "None" for text in random_terms])
    for label, included in _iter_inclusion_rows(context, comparison):
        yield build_row(label, ["Yes" if is_included else "No" for is_included in included])
    conditions = [compared.spec.config.where or "All" for compared in models]
    if len(set(conditions)) > 1:
        yield build_row("Rows", conditions)
    weights = [compared.spec.resolved.roles.weights for compared in models]
    if any(weights):
        yield build_row(
            "Weights", [context.get_label(name) if name else "None" for name in weights]
        )
    yield build_row("Standard errors", [_format_cov_type(context, compared) for compared in models])


def _format_cov_type(context: ReportContext, compared: ComparedModel) -> str:
    cov_type = compared.model.options.cov_type
    if errors_name := compared.diagnostics.inference.traits.errors_name:
        return errors_name.capitalize()
    return {
        "classical": "Model-based" if compared.model.estimation else "Classical",
        "cluster": f"Clustered by {format_list(map(context.get_label, cov_type.clusters))}",
        "hac": f"Newey–West, lag {cov_type.lags}",
    }.get(cov_type.kind, f"Robust ({cov_type.kind})")


def _build_metric_rows(style: JournalStyle, models: Sequence[ComparedModel]) -> Iterator[_Row]:
    """Yield a row for each fit metric that any of `models` has.

    Information criteria are blank for models whose likelihoods are not comparable.
    """

    def get_value(compared: ComparedModel, name: str) -> float:
        if name in _CRITERIA and not (
            compared.has_comparable_likelihood
            and name in (get_information_criterion(compared), "bic")
        ):
            return np.nan
        if name in _CRITERIA and compared.has_quasi_likelihood:
            return np.nan
        if name in compared.diagnostics.inference.traits.omitted_statistics:
            return np.nan
        summary = dict(compared.diagnostics.summary)
        if compared.model.estimation:
            summary |= compared.model.comparable_statistics
        return summary.get(name, np.nan)

    for name in (*_LINEAR_METRICS, *_MIXED_METRICS, *_GLM_METRICS, *_CRITERIA):
        values = [get_value(compared, name) for compared in models]
        min_value_count = 2 if name in _RANKING_METRICS and len(models) > 1 else 1
        if np.isfinite(values).sum() >= min_value_count:
            label, kind = METRIC_FORMATS[name]
            yield label, [style.build_metric_cell(value, kind) for value in values]


def _build_test_rows(
    context: ReportContext, style: JournalStyle, models: Sequence[ComparedModel]
) -> Iterator[_Row]:
    tests = [m.test if m.test and not np.isnan(m.test.p_value) else None for m in models]
    if not any(tests):
        return
    changes = [m.r_squared_change if t else np.nan for m, t in zip(models, tests, strict=True)]
    if np.isfinite(changes).any():
        yield (
            format_markup("Δ*R*² of the extra terms"),
            [style.build_metric_cell(v, "share") for v in changes],
        )
    for header in dict.fromkeys(get_statistic_header(test) for test in tests if test):
        matching = (t if t and get_statistic_header(t) == header else None for t in tests)
        label = format_markup("{} of the extra terms", header)
        yield label, [Cell(test.statistic, "f") if test else None for test in matching]
    yield context.df_header, [Cell(test.df, "integer") if test else None for test in tests]
    yield P, [Cell(test.p_value, "p") if test else None for test in tests]


def _build_notes(context: ReportContext, comparison: ModelComparison) -> Iterator[Text]:
    models, displayed_keys = comparison.columns, {row.term for row in comparison.rows}
    designs = {compared.name: compared.model.design for compared in models}
    style = JournalStyle(context)
    yield from style.build_reference_notes(designs, frozenset().union(*displayed_keys))
    terms = (term for design in designs.values() for term in design.formula.terms)
    yield from style.build_unit_notes(term for term in terms if term.keys in displayed_keys)
    if hidden := _group_hidden_terms(comparison).get((True,) * len(models)):
        qualifier = ", but in every model" if comparison.others else ""
        yield f"Not shown{qualifier}: {format_list(map(context.format_term, hidden))}."
    cells = (pair for row in comparison.rows for pair in zip(models, row.indices, strict=True))
    if any(i is not None and np.isnan(compared.model.coef[i]) for compared, i in cells):
        yield DASH_NOTE
    if any(compared.test and not np.isnan(compared.test.p_value) for compared in models):
        base = get_base_model_name(context)
        yield f"The extra terms are those by which a column’s model and {base} differ."
    if any(m.model.estimation == "reml" for m in models):
        yield "The estimates are by REML, and the likelihoods are of maximum-likelihood refits."
    if len(models) > 1 and any(compared.has_quasi_likelihood for compared in models):
        yield "AIC and BIC cannot rank a count model of a 0/1 or fractional response."
    if any("s" in m.model.fit_statistics and m.spec.resolved.roles.weights for m in models):
        yield format_markup("With weights, *S* is for a row of weight 1.")
    linear = (compared for compared in models if "r_squared" in compared.model.fit_statistics)
    if uncentred := [
        compared.name for compared in linear if not compared.model.parameters.has_constant
    ]:
        yield f"With no constant, R² is about zero, not the mean, for {format_list(uncentred)}."
