"""The methods section: estimator, conventions that differ between programs, and provenance."""

import platform
import sys
from collections.abc import Iterator

from reportgen.diagnostics.deviance import DevianceAnalysis
from reportgen.diagnostics.sums_of_squares import Anova
from reportgen.document.report import Block, Bullets, Paragraph
from reportgen.document.text import Text, format_markup, join_text
from reportgen.formatting import format_list
from reportgen.models.capabilities import get_leverage_unavailable_reason
from reportgen.models.repeated.base import HasRepeatedMeasures
from reportgen.report.context import ReportContext
from reportgen.report.prose import absorbed
from reportgen.report.prose.likelihood import describe_likelihood_conventions
from reportgen.report.prose.multiple_comparisons import describe_method
from reportgen.report.prose.random_effects import describe_mixed_conventions
from reportgen.report.prose.repeated_measures import describe_repeated_conventions
from reportgen.report.response import get_response_report
from reportgen.report.sections.anova import ADJUSTMENT_DESCRIPTIONS
from reportgen.report.sections.coefficients import describe_standard_errors
from reportgen.version import VERSION

_FOCAL_NOTE = "The focal predictor’s overall estimates leave every other column as observed."
TITLE = "Methods"
_MAX_FORMULA_LENGTH = 400
_LIBRARIES = ("statsmodels", "numpy", "scipy", "pandas", "patsy")


def build_blocks(context: ReportContext) -> Iterator[Block]:
    """Yield the estimation method, conventions, data checksum and versions for `context`."""
    analysis, model = context.analysis, context.model
    weights = analysis.inputs.resolved.roles.weights
    method = model.engine.estimator + (
        f", weighted by {context.get_label(weights)}" if weights else ""
    )
    if trials := analysis.inputs.resolved.roles.trials:
        method += f", of events out of {context.get_label(trials)}"
    formula = model.design.formula.text
    if len(formula) > _MAX_FORMULA_LENGTH:
        formula = formula[:_MAX_FORMULA_LENGTH].rpartition(" + ")[0] + " + …"
    fit_text = format_markup(
        "The model `{}` was fitted to {} by {}. {}",
        formula,
        context.noun.format_count(model.n),
        method,
        model.engine.description,
    )
    test_text = (
        f"{describe_standard_errors(context, context.inference)} tests of coefficients are "
        f"two-sided, at {context.alpha_text}, and are not adjusted for multiple comparisons."
    )
    yield Paragraph(fit_text if model.is_exact else join_text([fit_text, test_text]))
    if conventions := tuple(_describe_conventions(context)):
        yield Bullets(conventions)
    dataset = analysis.inputs.dataset
    versions = format_list(f"{name} {sys.modules[name].__version__}" for name in _LIBRARIES)
    yield Paragraph(format_markup("Data: {}, with SHA-256 `{}`.", dataset.name, dataset.sha256))
    yield Paragraph(
        f"Made by reportgen {VERSION} on Python {platform.python_version()}, with {versions}. "
        "patsy parsed the formula and chose the contrasts; reportgen computed the tests and "
        "diagnostics from the fit."
    )


def _describe_conventions(context: ReportContext) -> Iterator[Text]:
    traits = context.inference.traits
    yield from traits.conventions
    if mediation := context.analysis.mediation:
        from reportgen.report.prose.mediation import describe_mediation_method

        yield format_markup(
            "**Mediation.** {} Every other section describes the model of {}, in which the effect "
            "of the focal predictor is the direct one.",
            describe_mediation_method(context, mediation),
            context.response_label,
        )
    yield from get_response_report(context.model).describe_conventions(context)
    if context.config.time:
        from reportgen.report.prose.time_order import describe_time_order

        yield format_markup("**Time.** {}", " ".join(describe_time_order(context)))
    if context.model.design.formula.instruments:
        from reportgen.report.prose.instruments import describe_instrument_conventions

        yield from describe_instrument_conventions(context)
    if imputation := context.analysis.imputation:
        from reportgen.report.prose.imputation import describe_imputation_conventions

        yield from describe_imputation_conventions(context, imputation)
    if not traits.has_decomposition or context.model.design.formula.instruments:
        yield from absorbed.describe_absorption_conventions(context)
        yield from _describe_coding_conventions(context)
    elif anova := context.diagnostics.find(Anova):
        yield from _describe_least_squares_conventions(context, anova)
    elif deviance := context.diagnostics.find(DevianceAnalysis):
        yield from absorbed.describe_absorption_conventions(context)
        yield from _describe_coding_conventions(context)
        yield from describe_likelihood_conventions(context, deviance)
    elif isinstance(context.model, HasRepeatedMeasures):
        yield from describe_repeated_conventions(context, context.model)
        yield from _describe_coding_conventions(context)
    elif context.model.design.formula.random:
        yield from _describe_coding_conventions(context)
        yield from describe_mixed_conventions(context)
    else:
        yield from _describe_coding_conventions(context)


def _describe_least_squares_conventions(context: ReportContext, anova: Anova) -> Iterator[Text]:
    model = context.model
    yield from absorbed.describe_absorption_conventions(context)
    software_note = (
        "With interactions, Minitab’s Regression adjusts under 0/1 coding (adjusted_ss: as_coded), "
        "SPSS’s GLM gives Type III, and R’s car::Anova defaults to Type II."
        if model.design.has_factor_interaction
        else "R’s anova() tests the sequential sums, so its p-values can differ."
    )
    yield format_markup(
        "**Sums of squares.** Sequential sums follow the written order of the terms. Each *F* test "
        "is of a term adjusted {}. {}",
        ADJUSTMENT_DESCRIPTIONS[anova.ss_type],
        software_note,
    )
    if (covariance_name := anova.inference.traits.covariance_name) and anova.ss_type == "II":
        yield format_markup(
            "**Wald tests.** They test the same hypotheses as the Type II sums of squares. R’s "
            "car::Anova re-weights those hypotheses by the {} covariance, so its tests of "
            "terms inside an interaction differ.",
            covariance_name,
        )
    yield from _describe_coding_conventions(context)
    yield format_markup(
        "**Fit.** AICc and BIC count the error variance as a parameter, as R’s AIC and BIC do; "
        "SPSS drops constant terms, so only differences agree. Negative adjusted and predicted "
        "*R*² are shown as they are, where Minitab prints 0."
    )
    if not get_leverage_unavailable_reason(model):
        yield format_markup(
            "**Residuals.** The standardised residual is R’s rstandard and SPSS’s studentized "
            "residual; the deleted residual is R’s rstudent. Rows are flagged by Minitab’s rules. "
            "SPSS centres leverage, so its values are lower by 1/*n*."
        )
    yield format_markup(
        "**Checks.** Breusch–Pagan is Koenker’s studentised form. RESET adds the squares and "
        "cubes of the fits. The Durbin–Watson *p* is two-sided and by the normal approximation, "
        "where R’s dwtest defaults to one side.{}",
        " With several absorbed factors it is an upper bound."
        if get_leverage_unavailable_reason(model)
        else "",
    )


def _describe_coding_conventions(context: ReportContext) -> Iterator[Text]:
    model = context.model
    if any(factor.sum_coded for factor in model.design.factors.values()):
        yield format_markup(
            "**Sum coding.** A level’s coefficient is its distance from the average of the levels."
        )
    if not all(factor.sum_coded for factor in model.design.factors.values()):
        yield format_markup(
            "**Factors.** Levels are compared with the reference that the coefficient table shows: "
            "the first, unless one is set. SPSS’s GLM takes the last."
        )
    variables = context.analysis.effects.predictors.values()
    if any(p.is_factor or p.interacting_variables or p.shape == "curve" for p in variables):
        yield format_markup(
            "**Effects.** {}{} {}",
            _describe_effect_averaging(context),
            f" {_FOCAL_NOTE}" if context.analysis.focal_effect else "",
            describe_method(context),
        )


def _describe_effect_averaging(context: ReportContext) -> str:
    effects = context.analysis.effects
    mean = "weighted mean" if context.config.weight_column else "mean"
    grid = f"those of R’s emmeans, with every number at its {mean} and factors averaged equally."
    if not effects.has_means:
        return f"Comparisons and slopes are {grid}"
    if effects.has_balanced_means:
        return f"Means, comparisons and slopes are {grid}"
    text = (
        f"An adjusted mean is the {mean} of the predictions for the {context.noun.plural}, with "
        "the "
        "variable set to one value in all of them (standardisation). Other columns stay as "
        "observed, except "
        f"those that interact or are nested with it: such a number is at its {mean}, and the "
        f"levels of such a factor have equal weight. Comparisons and slopes are {grid}"
    )
    if effects.scale.has_link:
        text += " They are on the link’s scale, while means are averaged on the response’s"
        is_wald = context.inference.traits.has_test_statistics
        text += ", with errors by the delta method." if is_wald else "."
    return text
