"""Sentences about models fitted by maximum likelihood."""

from collections.abc import Iterator

import numpy as np

from reportgen.diagnostics.checks.calibration import Calibration
from reportgen.diagnostics.checks.dispersion import Dispersion
from reportgen.diagnostics.count_distribution import QuantileResiduals
from reportgen.diagnostics.deviance import DevianceAnalysis
from reportgen.document.sanitization import truncate_name
from reportgen.document.text import Text, format_markup
from reportgen.formatting import format_count, format_significant
from reportgen.inference.base import Inference
from reportgen.inference.likelihood_ratio import MAX_REFIT_COST, LikelihoodRatioInference
from reportgen.inference.restricted_fits import RestrictedFitInference
from reportgen.report.context import ReportContext
from reportgen.report.prose.absorbed import format_absorbed_factors
from reportgen.report.prose.wording import EffectFormatter


def describe_explained_deviance(context: ReportContext, rows_text: str) -> Iterator[Text]:
    """Yield sentences on the response and the explained deviance of the model of `context`.

    `rows_text` is the formatted number of rows used.
    """
    model, formatter = context.model, EffectFormatter(context)
    summary = context.inference.fit_statistics
    design, events = model.design, int(model.design.y.sum())
    name = context.format_plain_variable(design.formula.response)
    if design.trials is not None:
        trials = int(design.trials.sum())
        response_summary = (
            f"{name} counts {format_count(events, 'event')} in {format_count(trials, 'trial')}"
        )
        response_summary += f" ({_format_percent(events / trials)})"
    elif formatter.terminology.in_percent:
        if design.formula.response.expression.column:
            name += f" is {truncate_name(design.outcomes.event) if design.outcomes else 1}"
        percentage = _format_percent(events / model.n)
        response_summary = (
            f"the event ({name}) occurs {format_count(events, 'time')} ({percentage})"
        )
    else:
        response_summary = f"{name} averages {format_significant(float(design.y.mean()), 3)}"
    if design.weights is not None:
        response_summary += ", before weighting"
    if design.weights is not None and model.options.survey:
        mean = float(np.average(design.y_per_trial, weights=design.prior_weights))
        is_share = formatter.terminology.in_percent
        weighted = _format_percent(mean) if is_share else format_significant(mean, 3)
        response_summary += f", and the weighted {'share' if is_share else 'mean'} is {weighted}"
    yield f"Across {rows_text}, {response_summary}."
    modelled = formatter.terminology.modelled_quantity.format(formatter.exposure)
    if not model.parameters.df_model:
        yield f"The {model.family.label} regression of {modelled} holds only a constant."
        return
    explained_fraction = summary.get(
        "r_squared_mcfadden", summary.get("deviance_explained", np.nan)
    )
    qualifier = format_markup(" (McFadden’s *R*²)") if "r_squared_mcfadden" in summary else ""
    if model.parameters.absorbed_rank:
        factors = format_absorbed_factors(context, model, with_level_counts=True)
        qualifier = f" that is left once the effects of {factors} are absorbed"
    yield format_markup(
        "A {} regression of {} accounts for {} of the deviance{}.",
        model.family.label,
        modelled,
        context.format_percentage(explained_fraction),
        qualifier,
    )


def _format_percent(fraction: float) -> str:
    """Format `fraction` as a percentage, with enough decimals not to round it to 0% or 100%."""
    distance_to_bound = min(fraction, 1 - fraction) or 1
    decimals = max(1, -1 - int(np.floor(np.log10(distance_to_bound))))
    return f"{fraction:.{decimals}%}"


def get_overall_test_name(context: ReportContext) -> Text:
    """Return "F", "Wald" or "likelihood-ratio" for the overall test in `context`."""
    if context.inference.overall_test.df_error is not None:
        return format_markup("*F*")
    inference = context.inference
    if isinstance(inference, RestrictedFitInference) and inference.uses_likelihood_ratio:
        return "likelihood-ratio"
    return "likelihood-ratio" if isinstance(inference, LikelihoodRatioInference) else "Wald"


def describe_accuracy(context: ReportContext, rating: str) -> Iterator[Text]:
    """Yield sentences on the in-sample accuracy and dispersion of the model of `context`.

    `rating` is the word for its AUC, if it has one.
    """
    model, summary = context.model, context.inference.fit_statistics
    if not model.parameters.df_model:
        yield f"With no predictor, the model cannot tell one {context.noun.singular} from another."
        return
    if "auc" in summary:
        yield (
            f"A{context.noun.indefinite[1:]} with the event has a higher fitted probability than "
            "one without it "
            f"{context.format_percentage(summary['auc'])} of the time (the AUC), "
            f"which is {rating} discrimination."
        )
        brier = context.format_number(summary["brier"], "unit")
        null_brier = context.format_number(summary["null_brier"], "unit")
        yield (
            f"The Brier score is {brier}, against {null_brier} with no predictors; lower is better."
        )
    elif not model.df_residual:
        yield (
            f"The model has a coefficient for every {context.noun.singular}, so it fits them all "
            "exactly."
        )
        return
    else:
        mean_error = format_significant(summary["mean_absolute_error"], 3)
        unit = " events" if model.design.trials is not None else ""
        yield f"On average {context.noun.indefinite} lies {mean_error}{unit} from its fitted value."
        if "theta" in summary:
            variance_ratio = format_significant(
                1 + float(model.design.y.mean()) / summary["theta"], 3
            )
            yield (
                f"With θ = {format_significant(summary['theta'], 3)}, a count of average size has "
                f"{variance_ratio} times the variance of a Poisson count."
            )
        elif model.test_df is not None and model.design.weights is None:
            percentage = f"{summary['dispersion'] ** 0.5:.0%}"
            yield f"The SD about a fitted mean is {percentage} of that mean."
        elif dispersion := _format_dispersion(context):
            yield f"The dispersion is {dispersion}, where the model assumes 1."
    if context.config.validation is None:
        yield (
            f"These measures are of the fitted {context.noun.plural}, so they flatter the model "
            "somewhat."
        )


def format_apa_fit(context: ReportContext) -> Text:
    """Format the fit statistics of the model of `context` in APA style."""
    summary = context.inference.fit_statistics
    if "auc" in summary:
        r_squared, auc = (
            context.format_number(summary[name], "unit") for name in ("r_squared_mcfadden", "auc")
        )
        return format_markup("McFadden’s *R*² = {}, AUC = {}", r_squared, auc)
    explained_fraction = context.format_number(summary["deviance_explained"], "unit")
    qualifier = " within the fixed effects" if context.model.parameters.absorbed_rank else ""
    fit = f"share of deviance explained{qualifier} = {explained_fraction}"
    if "theta" in summary:
        return f"{fit}, θ = {context.format_number(summary['theta'], 'statistic')}"
    dispersion = _format_dispersion(context)
    return f"{fit}, dispersion = {dispersion}" if dispersion else fit


def _format_dispersion(context: ReportContext) -> str:
    """Format the dispersion check's estimate, which weights and separated rows do not distort.

    Return "" if there is none, or if the response is binary.
    """
    dispersion = context.diagnostics.find(Dispersion)
    if dispersion is None or context.model.design.y.max() <= 1:
        return ""
    ratio = dispersion.check.effect_size
    return context.format_number(ratio, "statistic") if np.isfinite(ratio) else ""


def format_test_method(table: DevianceAnalysis) -> str:
    """Return a phrase that names the test used in the deviance `table`."""
    if table.uses_likelihood_ratio:
        if table.model.test_df is not None:
            return "by the change in deviance over the Pearson dispersion"
        return "by likelihood ratio"
    if covariance_name := table.inference.traits.covariance_name:
        return f"by Wald’s test with the {covariance_name} covariance"
    return (
        "by Wald’s test (refits are too slow where rows × coefficients × terms passes "
        f"{MAX_REFIT_COST:,})"
    )


def describe_wald_tests(inference: Inference) -> list[Text]:
    """Return the notes of a table of the Wald tests of `inference`; none if it is classical."""
    traits = inference.traits
    if not traits.covariance_name:
        return []
    note = f"These are Wald tests with the {traits.covariance_name} covariance."
    return [note, traits.tests_note] if traits.tests_note else [note]


def describe_likelihood_conventions(
    context: ReportContext, table: DevianceAnalysis
) -> Iterator[Text]:
    """Yield the Methods paragraphs for the model of `context` and its deviance `table`."""
    model, diagnostics = table.model, context.diagnostics
    interval_note = (
        " Intervals are Wald intervals, as R’s confint.default gives; its confint profiles the "
        "likelihood, and differs a little."
    )
    if model.test_df is not None:
        interval_note = " Intervals are Wald intervals on the t distribution."
    yield format_markup(
        "**Tests.** Terms and variables are tested {}.{}",
        format_test_method(table),
        interval_note if table.inference.traits.has_test_statistics else "",
    )
    if model.test_df is not None:
        yield format_markup(
            "**Dispersion.** The variance is φμ², with φ estimated as Pearson’s χ² over the "
            "residual degrees of freedom, as in R’s glm. The log-likelihood takes φ as the mean "
            "deviance, and AIC counts it."
        )
    elif not model.is_discrete:
        yield format_markup(
            "**Amounts.** The estimates need only the mean to be right, and the robust "
            "errors assume no variance function. There is no likelihood, and so no AIC. Residuals "
            "are standardised by Pearson’s dispersion."
        )
    if "theta" in model.fit_statistics:
        yield format_markup(
            "**θ.** The variance is μ + μ²/θ, with θ by maximum likelihood. Errors and tests hold "
            "it fixed, as R’s glm.nb does, and AIC counts it. Stata’s alpha is 1/θ."
        )
    if model.design.weights is not None and model.test_df is not None:
        yield format_markup("**Weights.** They divide each row’s variance, as in R’s glm.")
    elif model.design.weights is not None:
        yield format_markup("**Weights.** They multiply each row’s log-likelihood, as in R’s glm.")
    quantile_note = (
        " Quantile residuals are randomised, with a fixed seed." if model.is_discrete else ""
    )
    if not model.leverage_unavailable_reason:
        yield format_markup(
            "**Residuals.** The standardised residual is the deviance residual of R’s rstandard, "
            "the "
            "deleted one is Williams’ approximation, and Cook’s distance is R’s. DFFITS and "
            "DFBETAS "
            "are one-step approximations.{}",
            quantile_note if diagnostics.find(QuantileResiduals) is not None else "",
        )
    calibration_note = (
        " Hosmer–Lemeshow takes up to ten groups, each expecting five events and five non-events."
    )
    dispersion_note = " Overdispersion must show in both Pearson’s χ² and Dean’s score test."
    yield format_markup(
        "**Checks.** Linearity is judged on the scale of the link, by {}score tests of the square "
        "and cube of the linear predictor, and of each number’s square.{}{}",
        "" if model.has_exact_distribution else "robust ",
        calibration_note if diagnostics.find(Calibration) else "",
        dispersion_note if diagnostics.find(Dispersion) else "",
    )
