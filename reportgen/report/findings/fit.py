"""Sentences on goodness of fit and predictive precision."""

from collections.abc import Iterator

import numpy as np

from reportgen.analysis.findings.fit import (
    FewWholeValues,
    FittedAccuracy,
    LinearProbability,
    OverallFit,
    PredictedFit,
    ResidualSpread,
)
from reportgen.document.text import Text, format_markup, join_text
from reportgen.formatting import format_significant
from reportgen.models.glm.base import HasDeviance
from reportgen.models.qr_model import HasSumsOfSquares
from reportgen.report.context import ReportContext
from reportgen.report.findings.base import (
    render_apa_sentences,
    render_brief_sentences,
    render_paper_sentences,
    render_sentences,
)
from reportgen.report.findings.conclusions import format_significance
from reportgen.report.prose.absorbed import describe_singletons, format_absorbed_factors
from reportgen.report.prose.likelihood import (
    describe_accuracy,
    describe_explained_deviance,
    format_apa_fit,
    get_overall_test_name,
)
from reportgen.report.prose.wording import EffectFormatter, attach_unit, format_modelled_response


def format_rows_used(context: ReportContext) -> str:
    """Format the number of rows fitted in `context`, and the number read if that is larger."""
    sample = context.model.design.sample
    used_count, read_count = sample.distinct_row_count, len(sample.dataset)
    rows = context.row_noun.format_count(used_count)
    if read_count > used_count:
        rows += f" (of {read_count:,} read)"
    if used_count == len(sample):
        return rows
    return f"{context.noun.format_count(len(sample))} in {rows}"


@render_sentences.register
def _describe_overall_fit(finding: OverallFit, formatter: EffectFormatter) -> Iterator[Text]:
    context, model, verdict = formatter.context, formatter.context.model, finding.verdict
    if isinstance(model, HasSumsOfSquares):
        yield from _describe_explained_variance(context, finding.strength)
    elif isinstance(model, HasDeviance):
        yield from describe_explained_deviance(context, format_rows_used(context))
    elif not model.design.formula.random:  # the finding on the groupings introduces a mixed model
        response, rows = formatter.response, format_rows_used(context)
        yield f"A {model.label} regression of {response} was fitted to {rows}."
    focal = context.analysis.focal_effect
    if verdict.is_tested and (focal is None or focal.has_covariates):  # else it is the focal test
        yield format_markup(
            "At {} the overall {} test {} the hypothesis that no predictor {} it: {}.",
            context.alpha_text,
            get_overall_test_name(context),
            "rejects" if verdict.is_significant else "does not reject",
            "has an effect on" if model.design.formula.instruments else "is associated with",
            context.format_test(verdict.test),
        )
    yield from describe_singletons(context)


def _is_main_effect_test(context: ReportContext) -> bool:
    """Return whether the overall test of `context` is also stated for its only predictor.

    A single slope is stated with its own t or z test instead.
    """
    predictors, parameters = context.analysis.effects.predictors, context.model.parameters
    if len(predictors) != 1 or not parameters.has_constant or context.config.focal_predictor:
        return False
    (predictor,) = predictors.values()
    return predictor.is_factor or predictor.shape == "curve"


@render_apa_sentences.register
def _describe_apa_overall_fit(finding: OverallFit, formatter: EffectFormatter) -> Iterator[Text]:
    context, verdict = formatter.context, finding.verdict
    summary, subject = context.inference.fit_statistics, "The model"
    if context.analysis.mediation:
        subject = f"The model of {context.response_label}"
    fit: Text = ""
    if (within := summary.get("r_squared_within")) is not None:
        subject = "Given the fixed effects, the model"
        fit = format_markup("within *R*² = {}", context.format_number(within, "share"))
    elif isinstance(context.model, HasSumsOfSquares):
        values = (
            context.format_number(summary[k], "share") for k in ("r_squared", "r_squared_adj")
        )
        fit = format_markup("*R*² = {}, adjusted *R*² = {}", *values)
    elif isinstance(context.model, HasDeviance):
        fit = format_apa_fit(context)
    if verdict.is_tested and not _is_main_effect_test(context):
        statistics = join_text([context.format_test(verdict.test), fit], ", ")
        yield format_markup("{} {}, {}.", subject, format_significance(verdict), statistics)
    elif fit:
        yield format_markup("{} gave {}.", subject, fit)


@render_sentences.register
def _describe_linear_probability(
    _: LinearProbability, formatter: EffectFormatter
) -> Iterator[Text]:
    has_absorbed_effects = formatter.context.model.parameters.absorbed_rank
    yield format_markup(
        "The response is 0 or 1, so this straight line models the probability of a 1, in "
        "percentage points, and can stray outside 0 to 100%{}.",
        "" if has_absorbed_effects else format_markup("; `family: logistic` cannot"),
    )


@render_sentences.register
def _describe_few_whole_values(
    finding: FewWholeValues, formatter: EffectFormatter
) -> Iterator[Text]:
    low, high = (formatter.context.format_number(finding.values[i], "integer") for i in (0, -1))
    yield format_markup(
        "The response takes only {} whole values, from {} to {}, which this model treats as "
        "amounts; if they are ratings, `family: ordinal` uses only their order.",
        str(len(finding.values)),
        low,
        high,
    )


@render_paper_sentences.register
@render_brief_sentences.register
def _omit_few_whole_values(_: FewWholeValues, __: EffectFormatter) -> Iterator[Text]:
    yield from ()


def _describe_explained_variance(context: ReportContext, strength: str) -> Iterator[Text]:
    model, summary = context.model, context.inference.fit_statistics
    if not model.parameters.df_model:
        yield f"The model holds only a constant, fitted to {format_rows_used(context)}."
        return
    r_squared = summary.get("r_squared_within", summary["r_squared_adj"])
    verdict = f", a {strength} relationship" if strength else ""
    response_text = format_modelled_response(context)
    if model.design.formula.offsets:
        response_text += " beyond its offset"
    if not model.parameters.has_constant:
        response_text += " about zero"
    if model.parameters.absorbed_rank:
        yield format_markup(
            "Across {}, the effects of {} are absorbed. The predictors account for {} of the "
            "variation that these leave in {} (the within *R*²){}.",
            format_rows_used(context),
            format_absorbed_factors(context, model, with_level_counts=True),
            context.format_percentage(r_squared),
            response_text,
            verdict,
        )
    else:
        yield format_markup(
            "Across {}, the model accounts for {} of the variation in {} (adjusted *R*² = {}){}.",
            format_rows_used(context),
            context.format_percentage(summary["r_squared"]),
            response_text,
            context.format_number(r_squared, "share"),
            verdict,
        )


@render_sentences.register
def _describe_fitted_accuracy(
    finding: FittedAccuracy, formatter: EffectFormatter
) -> Iterator[Text]:
    yield from describe_accuracy(formatter.context, finding.discrimination)


@render_sentences.register
def _describe_residual_spread(
    finding: ResidualSpread, formatter: EffectFormatter
) -> Iterator[Text]:
    context, s, scale = formatter.context, finding.residual_sd, formatter.context.model.scale
    is_weighted = context.model.design.weights is not None
    subject = f"A{context.noun.indefinite[1:]}"
    if is_weighted and not context.model.design.has_sampling_weights:
        subject += " of average weight"
    symbol = "" if is_weighted else format_markup("*S* = ")
    if scale.to_natural_log:
        factor = format_significant(
            float(np.exp(s * scale.to_natural_log)), 3 + max(0, -int(np.log10(s)))
        )
        yield format_markup(
            "{} is typically within a factor of {} of its fitted value ({}{} in logs).",
            subject,
            factor,
            symbol,
            format_significant(s, 3),
        )
    else:
        size = attach_unit(
            format_significant(s, 3),
            context.response_difference_unit.replace("%", "percentage points"),
        )
        yield format_markup(
            "{} typically lies about {}{} from its fitted value.", subject, symbol, size
        )
    if context.model.design.formula.random:
        yield "That is within a known group; the errors are larger for a new one."
    if context.model.parameters.absorbed_rank:
        percentage = context.format_percentage(context.inference.fit_statistics["r_squared"])
        yield (
            f"With the absorbed effects, the model accounts for {percentage} of all the variation."
        )


@render_sentences.register
def _describe_predicted_fit(finding: PredictedFit, formatter: EffectFormatter) -> Iterator[Text]:
    context, parameters = formatter.context, formatter.context.model.parameters
    value, noun = context.format_number(finding.r_squared, "share"), context.noun
    match finding.outlook:
        case "undefined":
            yield format_markup(
                "Predicted *R*² is undefined, because some {} cannot be predicted from the others.",
                context.noun.singular,
            )
            return
        case "validated":
            yield format_markup(
                "Predicted *R*², which leaves out one {} at a time{}, is {}{}.",
                context.noun.singular,
                " and keeps the selected terms" if context.config.selection else "",
                value,
                " on a log scale" if context.model.scale.is_logged_response else "",
            )
            return
        case "dependent":
            yield format_markup(
                "Predicted *R*² is {}, which may be optimistic, since the {} are not independent.",
                value,
                noun.plural,
            )
            return
        case "no_better":
            baseline = "their mean" if parameters.has_constant else "zero"
            verdict = f"the model predicts new {noun.plural} no better than {baseline} does"
        case "shrinks":
            verdict = f"the model will explain noticeably less of new {noun.plural} than of these"
        case "holds":
            verdict = f"the model should do about as well on new {noun.plural} like these"
            if context.inference.clustering.count and not parameters.absorbed_rank:
                verdict += ", in the same clusters"
    if parameters.absorbed_rank:
        verdict += ", for levels that it has seen"
    yield format_markup("Predicted *R*² is {}, so {}.", value, verdict)
