"""The wording of the assumption checks of linear and generalised linear models."""

from reportgen.analysis.model_checking.recommendations import find_most_redundant_term
from reportgen.diagnostics.checks.base import UNTESTED
from reportgen.diagnostics.checks.calibration import Calibration
from reportgen.diagnostics.checks.clusters import MIN_CLUSTERS, MIN_CLUSTERS_PER_VALUE, ClusterCount
from reportgen.diagnostics.checks.collinearity import Collinearity
from reportgen.diagnostics.checks.constant_variance import ConstantVariance
from reportgen.diagnostics.checks.dispersion import Dispersion
from reportgen.diagnostics.checks.independence import Independence
from reportgen.diagnostics.checks.linearity import Linearity
from reportgen.diagnostics.checks.normality import MAX_SMALL_SAMPLE, Normality
from reportgen.diagnostics.checks.outliers import Outliers
from reportgen.diagnostics.checks.sample_size import SampleSize
from reportgen.diagnostics.checks.separation import SeparatedRows
from reportgen.diagnostics.checks.zero_counts import ZeroCounts
from reportgen.diagnostics.influence import Influence
from reportgen.diagnostics.residual_groupings import MIN_STD_ERROR_RATIO
from reportgen.document.text import Text, format_markup, join_text
from reportgen.formatting import format_count, format_list
from reportgen.models.capabilities import get_leverage_unavailable_reason
from reportgen.report.context import ReportContext, get_statistic_header
from reportgen.report.findings.check_summaries import (
    INSUFFICIENT_DATA,
    CheckSummary,
    format_check_evidence,
    format_check_p_value,
    summarize_check,
)
from reportgen.report.prose.wording import format_sentence


@summarize_check.register
def _summarize_constant_variance(result: ConstantVariance, context: ReportContext) -> CheckSummary:
    evidence = format_check_evidence(context, "Breusch–Pagan χ²", result.check)
    if context.model.scale.has_link:
        return CheckSummary(
            "The spread is proportional to the mean",
            "The spread is not proportional to the mean",
            evidence,
            test=result.check,
        )
    return CheckSummary(
        "The spread does not change significantly",
        "The spread of the residuals changes",
        evidence,
        test=result.check,
    )


@summarize_check.register
def _summarize_normality(result: Normality, context: ReportContext) -> CheckSummary:
    skewness = context.format_number(result.skewness, "statistic")
    kurtosis = context.format_number(result.kurtosis, "statistic")
    moments = f"skewness {skewness}, excess kurtosis {kurtosis}"
    has_row_list = context.diagnostics.find(Influence) is not None
    is_small_sample = context.model.n <= MAX_SMALL_SAMPLE
    impact = (
        "affects tests and intervals" if is_small_sample else "mainly affects prediction intervals"
    )
    return CheckSummary(
        "The residuals look normal",
        "The residuals are not normal" + ("" if result.is_handled else f", which {impact}"),
        format_check_evidence(
            context, format_markup("Anderson–Darling *A*²"), result.check, moments
        ),
        f"Look at the normal plot{' and the unusual rows' if has_row_list else ''}.",
        result.check,
    )


@summarize_check.register
def _summarize_calibration(result: Calibration, context: ReportContext) -> CheckSummary:
    return CheckSummary(
        "The fitted probabilities match the observed shares",
        "The fitted probabilities differ from the observed shares",
        format_check_evidence(context, "Hosmer–Lemeshow χ²", result.check),
        "Look at the calibration plot and the binned residuals.",
        result.check,
    )


@summarize_check.register
def _summarize_zero_counts(result: ZeroCounts, context: ReportContext) -> CheckSummary:
    return CheckSummary(
        "There is no excess of zeros",
        "There are more zeros than the model expects",
        format_markup(
            "{} observed and {} expected, {}.",
            context.format_number(result.observed, "integer"),
            context.format_number(result.expected, "integer"),
            format_check_p_value(context, result.check.p_value),
        ),
        "Look for a predictor that marks the rows which cannot have an event.",
        result.check,
    )


@summarize_check.register
def _summarize_cluster_count(result: ClusterCount, context: ReportContext) -> CheckSummary:
    if rare := result.rare_value:
        name = context.format_plain_variable(rare.variable)
        clusters = format_count(rare.cluster_count, "cluster")
        return CheckSummary(
            "",
            f"One value of {name} occurs in only {clusters}, too few for a reliable standard error",
            f"{format_count(result.count, 'cluster')} in all. Each value of {name} should occur in "
            f"{MIN_CLUSTERS_PER_VALUE} or more.",
            "Do not rely on its test or interval.",
        )
    return CheckSummary(
        "There are enough clusters",
        f"With only {result.count} clusters, the standard errors tend to be too small",
        f"{format_count(result.count, 'cluster')}; {MIN_CLUSTERS} or more are needed.",
        "Treat borderline tests with caution.",
    )


@summarize_check.register
def _summarize_separated_rows(result: SeparatedRows, context: ReportContext) -> CheckSummary:
    return CheckSummary(
        "",
        "Some coefficients have no finite estimate",
        f"The model predicts {context.row_noun.format_count(result.row_count)} perfectly.",
        f"Merge the level that sets those {context.row_noun.plural} apart with another, or remove "
        "its term.",
    )


@summarize_check.register
def _summarize_sample_size(result: SampleSize, context: ReportContext) -> CheckSummary:
    parameters = context.model.parameters
    if counts := result.event_counts:
        noun = "event" if counts.limiting_count == counts.events else "non-event"
        slopes = format_count(parameters.df_model, "slope")
        return CheckSummary(
            f"There are enough {noun}s",
            f"There are few {noun}s for a model of this size",
            f"{format_count(counts.limiting_count, noun)} for {slopes}.",
            f"Aim for {counts.min_count:,} or more, or remove terms.",
        )
    estimated = format_count(parameters.rank - parameters.absorbed_rank, "coefficient")
    if parameters.absorbed_rank:
        estimated += f" and {format_count(parameters.absorbed_rank, 'absorbed effect')}"
    return CheckSummary(
        "The design is balanced"
        if result.is_designed
        else f"There are enough {context.noun.plural}",
        f"There are few {context.noun.plural} for a model of this size",
        f"{context.noun.format_count(result.row_count)} for {estimated}.",
        f"Aim for {context.noun.format_count(result.min_rows)} or more, or remove terms from the "
        "formula.",
    )


@summarize_check.register
def _summarize_dispersion(result: Dispersion, context: ReportContext) -> CheckSummary:
    dispersion = result.check
    direction, error_bias = ("more", "small") if dispersion.effect_size > 1 else ("less", "large")
    fail_message = f"The response varies {direction} than the model assumes"
    if not context.model.options.cov_type.is_robust:
        fail_message += f", so the standard errors are too {error_bias}"
    if (theta := context.model.fit_statistics.get("theta")) is None:
        evidence = format_check_evidence(context, "Pearson χ²/df", dispersion)
    else:
        ratio = context.format_number(dispersion.effect_size, "f")
        evidence = f"θ = {context.format_number(theta)}; Pearson χ²/df = {ratio}."
    return CheckSummary(
        "The counts vary as the model expects",
        fail_message,
        evidence,
        test=dispersion if theta is None else UNTESTED,
    )


@summarize_check.register
def _summarize_linearity(checks: Linearity, context: ReportContext) -> CheckSummary:
    fail_message, details = "The model misses a curve or an interaction", []
    if checks.curved_variable and checks.curvature.is_significant:
        name = context.format_plain_variable(checks.curved_variable)
        fail_message = f"The residuals follow a curve in {name}"
        p = format_check_p_value(context, checks.curvature.p_value)
        details.append(format_markup("Curve in {}: {}.", name, p))
    if checks.factor_column and checks.as_factor.get_status() == "concern":
        name = context.get_label(checks.factor_column)
        fail_message = (
            f"The {checks.factor_level_count} values of {name} fit much better as a factor than "
            "as a line"
        )
        p = format_check_p_value(context, checks.as_factor.p_value)
        details.append(format_markup("Levels of {}: {}.", name, p))
    statistic_symbol = get_statistic_header(context.inference.overall_test)
    reset = format_check_evidence(
        context, format_markup("RESET {}", statistic_symbol), checks.reset
    )
    if context.diagnostics.conditional is not context.diagnostics and not details:
        reset = format_check_evidence(context, "Strongest curve: χ²", checks.curvature)
        reset = reset if checks.curved_variable else "No numeric predictor can be tested."
    evidence = join_text(details if details and reset == INSUFFICIENT_DATA else [reset, *details])
    advice = "Look at the residuals against each predictor."
    return CheckSummary(
        "The residuals show no significant curvature",
        fail_message,
        evidence,
        advice,
        checks.reset
        if context.diagnostics.conditional is context.diagnostics
        else checks.curvature,
    )


@summarize_check.register
def _summarize_independence(independence: Independence, context: ReportContext) -> CheckSummary:
    noun = context.row_noun.plural
    pass_message = f"Neighbouring {noun} show no significant correlation"
    fail_message = f"The residuals of neighbouring {noun} are correlated"
    evidence = format_check_evidence(
        context, format_markup("Durbin–Watson *d*"), independence.durbin_watson
    )
    if context.model.options.time:
        pass_message = (
            f"{noun[0].upper()}{noun[1:]} that are adjacent in time show no significant correlation"
        )
        fail_message = f"The residuals of {noun} that are adjacent in time are correlated"
    if not independence.has_serial_test:
        pass_message = "No other variable groups the residuals"
        evidence = "Tested by each unused variable whose values repeat, and by pairs of factors."
    if independence.unit:
        name = context.format_plain_term(independence.unit)
        pass_message = f"Successive {noun} of the same {name} show no significant correlation"
        fail_message = f"The residuals of successive {noun} of the same {name} are correlated"
    if not independence.is_order_known:
        has_frequencies = context.analysis.inputs.resolved.roles.frequencies
        reason = "stand for several each" if has_frequencies else "are sorted by the response"
        evidence = f"The {noun} {reason}, so their order says nothing."
    if (grouping := independence.grouping) and grouping.status == independence.status:
        name = format_list(map(context.get_label, grouping.columns))
        fail_message = f"The {context.noun.plural} with the same {name} resemble each other"
        correlation = context.format_number(grouping.check.effect_size, "unit")
        group_evidence = format_markup(
            "Intraclass correlation by {}: {}, {}.",
            name,
            correlation,
            format_check_p_value(context, grouping.check.p_value),
        )
        if grouping.std_error_ratio >= MIN_STD_ERROR_RATIO:
            ratio = context.format_number(grouping.std_error_ratio, "statistic")
            widening = f"Clustering makes a standard error {ratio} times as large."
            group_evidence = join_text([group_evidence, widening])
        is_serial_tested = independence.durbin_watson != UNTESTED
        evidence = join_text([group_evidence, evidence]) if is_serial_tested else group_evidence
    consequence = "The standard errors may be too small."
    if context.model.design.formula.response_lags and independence.serial_status == "concern":
        consequence = (
            "With an earlier value of the response as a predictor, this biases the coefficients, "
            "which no choice of standard errors corrects."
        )
    return CheckSummary(
        pass_message,
        fail_message,
        evidence,
        consequence,
        independence.durbin_watson if independence.is_order_known else UNTESTED,
    )


@summarize_check.register
def _summarize_collinearity(result: Collinearity, context: ReportContext) -> CheckSummary:
    if not result.vif_by_term:
        return CheckSummary("", "", "VIF needs a constant and a main effect.")

    def format_term(term: int) -> str:
        return format_list(map(context.get_label, context.model.design.formula.terms[term].columns))

    max_vif_term, max_vif = max(result.vif_by_term.items(), key=lambda pair: pair[1])
    is_collinear = result.status == "concern"
    removable_term = (
        find_most_redundant_term(context.analysis.effects) if is_collinear else max_vif_term
    )
    return CheckSummary(
        "The predictors are distinct enough",
        "Predictors overlap, so their separate coefficients are unstable",
        f"Largest VIF of a main effect: {context.format_number(max_vif, 'statistic')} "
        f"({format_term(max_vif_term)}).",
        f"Remove {format_term(removable_term)} from the formula, or combine it with those that "
        "it tracks.",
    )


@summarize_check.register
def _summarize_outliers(result: Outliers, context: ReportContext) -> CheckSummary:
    if reason := get_leverage_unavailable_reason(context.model):
        return CheckSummary("", "", format_sentence(reason))
    if not context.model.df_residual:
        return CheckSummary("", "", INSUFFICIENT_DATA)
    row_index = result.influential_index
    distance = context.format_number(
        context.diagnostics.get(Influence).cooks_distance[row_index], "ratio"
    )
    evidence: Text = f"Largest Cook’s distance {distance}, in {context.format_row(row_index)}."
    if (dispersion := context.diagnostics.find(Dispersion)) and dispersion.check.effect_size > 1.2:
        evidence = format_markup("{} It is judged after division by the dispersion.", evidence)
    if result.check.is_significant:
        row, p = (
            context.format_row(result.outlier_index),
            format_check_p_value(context, result.check.p_value),
        )
        evidence = format_markup("{} Outlier in {}: Bonferroni {}.", evidence, row, p)
    flagged_row = context.format_row(result.suspect_index)
    problem = "moves the fit strongly" if result.has_dominant_row else "lies far from the fit"
    pass_message = (
        "No run is an outlier"
        if context.diagnostics.get(SampleSize).is_designed
        else f"No {context.noun.singular} dominates the fit"
    )
    return CheckSummary(pass_message, f"R{flagged_row[1:]} {problem}", evidence)
