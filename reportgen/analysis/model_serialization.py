"""Serialisation of a fitted model and its diagnostics for the results JSON."""

import numpy as np

from reportgen.analysis.effects.engine import Effects
from reportgen.analysis.effects.scales import compute_coefficient_ratios
from reportgen.analysis.effects.serialization import (
    serialize_differences_in_differences,
    serialize_effects,
)
from reportgen.analysis.random_effects_serialization import serialize_random_terms
from reportgen.analysis.records import Json, build_records, get_estimate_columns, serialize_test
from reportgen.diagnostics.base import Diagnostics
from reportgen.diagnostics.deviance import DevianceAnalysis
from reportgen.diagnostics.effect_sizes import standardize_coefficients
from reportgen.diagnostics.influence import Influence
from reportgen.diagnostics.sums_of_squares import Anova, AnovaRow
from reportgen.diagnostics.term_tests import TermTests
from reportgen.diagnostics.variance_inflation import compute_gvif, compute_vif
from reportgen.models.base import FittedModel
from reportgen.models.repeated.base import HasRepeatedMeasures


def serialize_model(effects: Effects) -> Json:
    """Serialise the fitted model of `effects`, with its diagnostics and effects."""
    model, diagnostics = effects.model, effects.diagnostics
    serialize_response = model.family.response_type.resolve_extension(
        "serialization", _serialize_nothing
    )
    return {
        "family": model.family.name,
        "engine": model.engine.name,
        "response": model.design.formula.response.name,
        "terms": [term.name for term in model.design.formula.terms],
        "summary": diagnostics.summary,
        "coefficients": serialize_coefficients(diagnostics),
        **_serialize_absorbed_effects(effects),
        **_serialize_instruments(diagnostics),
        **_serialize_residual_covariance(model),
        **serialize_random_terms(diagnostics),
        **_serialize_analysis_of_variance(diagnostics.find(Anova)),
        **_serialize_analysis_of_deviance(diagnostics),
        **_serialize_term_tests(diagnostics),
        **serialize_effects(effects),
        **serialize_response(effects),
        **_serialize_influence(diagnostics.find(Influence)),
        "checks": {
            key: entry for check in diagnostics.checks for key, entry in check.serialize().items()
        },
    }


def serialize_coefficients(diagnostics: Diagnostics) -> list[Json]:
    """Serialise the coefficient table of the model in `diagnostics`."""
    model, inference = diagnostics.model, diagnostics.inference
    coefficients = inference.coefficients
    columns = get_estimate_columns(coefficients) | {"vif": inference.average_over_fits(compute_vif)}
    if (missing_information := inference.missing_information) is not None:
        columns["fraction_missing_information"] = missing_information
    if (ratios := compute_coefficient_ratios(model.scale, coefficients)) is not None:
        columns |= {"ratio": ratios.estimate, "ratio_low": ratios.low, "ratio_high": ratios.high}
    if (beta := standardize_coefficients(diagnostics.inference)) is not None:
        columns["beta"] = beta.estimate
    columns |= {m.key: m.values for m in diagnostics.inference.coefficient_measures}
    if outcomes := model.design.equations:
        width = model.design.matrix_width
        columns["outcome"] = np.repeat(np.array(outcomes, object), width)
    return build_records(name=model.parameters.names, **columns)


def _serialize_nothing(_: Effects) -> Json:
    return {}


def _serialize_absorbed_effects(effects: Effects) -> Json:
    design = effects.model.design
    if not design.formula.absorbed:
        return {}
    names = [term.name for term in design.formula.absorbed]
    levels = [int(codes.max()) + 1 for codes in design.absorbed]
    return {
        "absorbed": build_records(name=names, levels=levels),
        "differences_in_differences": serialize_differences_in_differences(effects),
    }


def _serialize_instruments(diagnostics: Diagnostics) -> Json:
    if not diagnostics.model.design.formula.instruments:
        return {}
    from reportgen.analysis.instruments_serialization import serialize_instruments

    return serialize_instruments(diagnostics)


def _serialize_residual_covariance(model: FittedModel) -> Json:
    if not isinstance(model, HasRepeatedMeasures):
        return {}
    times, matrix = list(model.schedule.times), model.residual_covariance.tolist()
    return {"residual_covariance": {"times": times, "matrix": matrix}}


def _serialize_analysis_of_variance(anova: Anova | None) -> Json:
    if anova is None:
        return {}
    model = anova.model
    gvif = compute_gvif(model, list(model.design.coding.term_columns))
    entries: Json = {"anova": _serialize_anova(anova, gvif)}
    if model.options.cov_type.is_robust:
        rows = zip(model.design.formula.terms, anova.terms, strict=True)
        entries["wald"] = {
            "regression": serialize_test(anova.regression.test),
            "terms": [{"term": term.name, **serialize_test(row.test)} for term, row in rows],
        }
    return entries


def _serialize_analysis_of_deviance(diagnostics: Diagnostics) -> Json:
    if (table := diagnostics.find(DevianceAnalysis)) is None:
        return {}
    outcomes = table.model.design.outcomes
    return {
        "event": outcomes and outcomes.event,
        "overall_test": serialize_test(diagnostics.inference.overall_test),
        "term_tests": "likelihood_ratio" if table.uses_likelihood_ratio else "wald",
        "analysis_of_deviance": serialize_anova_rows(diagnostics),
        "separated_count": int(table.model.separated_mask.sum()),
    }


def _serialize_term_tests(diagnostics: Diagnostics) -> Json:
    if diagnostics.find(TermTests) is None:
        return {}
    return {
        "overall_test": serialize_test(diagnostics.inference.overall_test),
        "fixed_effect_tests": serialize_anova_rows(diagnostics),
    }


def _serialize_influence(influence: Influence | None) -> Json:
    if influence is None:
        return {}
    model, unusual = influence.model, np.sort(influence.unusual_indices)
    row_numbers = model.design.sample.row_numbers
    entries: Json = {
        "unusual": build_records(
            row=row_numbers[unusual],
            std_residual=influence.standardised[unusual],
            deleted_residual=influence.compute_deleted_residuals(unusual),
            leverage=model.leverage[unusual],
            cooks_distance=influence.cooks_distance[unusual],
            dffits=influence.compute_dffits(unusual),
            flags=[influence.get_flags(index) for index in unusual],
        ),
        "unusual_count": len(influence.flagged_indices),
    }
    if model.leverage_unavailable_reason:
        rows = influence.largest_residual_indices
        entries["unusual_count"] = None
        entries["largest_residuals"] = build_records(
            row=row_numbers[rows], residual=model.residuals[rows]
        )
    return entries


def serialize_anova_rows(diagnostics: Diagnostics) -> list[Json]:
    """Serialise the analysis of variance or deviance in `diagnostics` as the report prints it.

    With robust standard errors, the tests are Wald tests.
    """
    if table := diagnostics.find(DevianceAnalysis):
        return [
            {"term": term.name, "df": row.test.df, "seq_df": row.seq_df}
            | {"seq_deviance": row.seq_deviance, **serialize_test(row.test)}
            for term, row in zip(table.model.design.formula.terms, table.terms, strict=True)
        ]
    if term_tests := diagnostics.find(TermTests):
        pairs = zip(diagnostics.model.design.formula.terms, term_tests.tests, strict=True)
        return [{"term": term.name, **serialize_test(test)} for term, test in pairs]
    if (anova := diagnostics.find(Anova)) is None:
        return []
    names = (term.name for term in diagnostics.model.design.formula.terms)
    rows = [("Regression", anova.regression), *zip(names, anova.terms, strict=True)]
    rows[:0] = [("Absorbed effects", anova.absorbed)] if anova.absorbed else []
    rows.append(("Error", anova.error))
    rows += zip(("Lack of fit", "Pure error"), anova.lack_of_fit or (), strict=False)
    return [
        {
            "term": name,
            "df": row.df,
            "seq_ss": row.seq_ss,
            "adj_ss": row.adj_ss,
            "adj_ms": row.adj_ms,
        }
        | {"f_value": row.test.statistic if row.test else np.nan, "p_value": row.p_value}
        for name, row in [*rows, ("Total", anova.total)]
    ]


def _serialize_anova(anova: Anova, gvif: list[float]) -> Json:
    lack_of_fit, pure_error = anova.lack_of_fit or (None, None)
    return {
        "adjusted_ss": anova.ss_type,
        **(
            {"absorbed": {"df": absorbed.df, "seq_ss": absorbed.seq_ss}}
            if (absorbed := anova.absorbed)
            else {}
        ),
        "regression": _serialize_anova_row(anova.regression),
        "terms": [
            {
                "term": term.name,
                "seq_df": row.seq_df,
                "seq_ss": row.seq_ss,
                **_serialize_anova_row(row),
            }
            | {
                "partial_eta_squared": anova.compute_partial_eta_squared(row.adj_ss),
                "gvif": inflation,
            }
            for term, row, inflation in zip(
                anova.model.design.formula.terms, anova.terms, gvif, strict=True
            )
        ],
        "error": _serialize_anova_row(anova.error),
        "lack_of_fit": lack_of_fit and _serialize_anova_row(lack_of_fit),
        "pure_error": pure_error and _serialize_anova_row(pure_error),
        "total": _serialize_anova_row(anova.total) | {"adj_ms": None},
    }


def _serialize_anova_row(row: AnovaRow) -> Json:
    return serialize_test(row.classical) | {
        "df": row.df,
        "adj_ss": row.adj_ss,
        "adj_ms": row.adj_ms,
    }
