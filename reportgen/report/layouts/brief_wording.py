"""A brief's sentences on the findings whose first-page wording has statistical terms."""

from collections.abc import Iterator

import numpy as np

from reportgen.analysis.findings.associations import (
    Association,
    InconclusiveAssociations,
    Moderation,
)
from reportgen.analysis.findings.checks import FailedCheck
from reportgen.analysis.findings.fit import (
    FittedAccuracy,
    LinearProbability,
    OverallFit,
    PredictedFit,
    ResidualSpread,
)
from reportgen.analysis.findings.focal import FocalAnswer, OmittedInteraction
from reportgen.analysis.findings.influence import SensitivityToRows
from reportgen.analysis.findings.random_effects import GroupedDesign, RandomSlope, VarianceShares
from reportgen.analysis.findings.validation import ValidationAccuracy
from reportgen.analysis.findings.visits import FinalDifferences, RepeatedDesign
from reportgen.analysis.findings.warnings import Selection
from reportgen.analysis.validation.means import MeanValidation
from reportgen.document.sanitization import truncate_name
from reportgen.document.text import Text
from reportgen.formatting import format_list, format_significant
from reportgen.inference.estimates import EstimateTable
from reportgen.report.findings.base import (
    describe_for_brief,
    render_brief_sentences,
    render_sentences,
)
from reportgen.report.findings.check_summaries import build_check_summary
from reportgen.report.findings.conclusions import format_pair, format_predictor_name
from reportgen.report.layouts.levels import format_level_phrase
from reportgen.report.prose.wording import EffectFormatter, attach_unit

_RANGES_TOO_NARROW = "The ranges may be too narrow."
_CONSEQUENCES = {
    "instrument_strength": "The estimates and their ranges may be badly wrong.",
    "linearity": "The model runs too high for some values and too low for others.",
    "constant_variance": "The ranges may be too narrow or too wide.",
    "independence": _RANGES_TOO_NARROW,
    "dispersion": "The ranges cannot be relied on.",
    "clusters": _RANGES_TOO_NARROW,
    "collinearity": "Their separate effects are uncertain.",
    "influence": "Check that the data there are right.",
    "amount_of_data": "The results could change with more data.",
}


def _format_share(fraction: float) -> str:
    """Format `fraction` as a whole percentage, unless that would be 0% or 100%."""
    if 0 < fraction < 0.005:
        return "under 1%"
    return "over 99%" if 0.995 <= fraction < 1 else f"{fraction:.0%}"


def _describe_comparison(
    formatter: EffectFormatter, estimates: EstimateTable, level: str, baseline: str
) -> str:
    """Return a sentence on `estimates`, which compare the phrases `level` and `baseline`."""
    change, word = formatter.format_change(estimates), formatter.get_comparison_word(estimates)
    verdict = "" if estimates.significant[0] else " That difference could be due to chance."
    return (
        f"{level[0].upper()}{level[1:]}, {formatter.subject_and_verb} {change} {word} "
        f"{baseline}.{verdict}"
    )


@render_brief_sentences.register
def _describe_answer(finding: FocalAnswer, formatter: EffectFormatter) -> Iterator[Text]:
    focal, predictor = finding.focal, finding.focal.predictor
    label = formatter.context.get_label(predictor.name)
    if predictor.cuts or not (finding.changes or finding.verdict.is_tested):
        yield from render_sentences(finding, formatter)
        return
    for i, change in finding.changes.items():
        if focal.has_levels:
            values = (focal.level_values[indices[i]] for indices in focal.pairs)
            level, baseline = (format_level_phrase(formatter, predictor, v) for v in values)
            yield _describe_comparison(formatter, change.estimates, level, baseline)
            continue
        yield (
            f"For {formatter.format_increment(focal.increment, predictor, label)}, "
            f"{formatter.subject_and_verb}{' on average' if predictor.shape == 'curve' else ''} "
            f"{formatter.format_change(change.estimates)}."
        )
        if not change.is_significant:
            yield "That change could be due to chance."
    if not finding.changes or len(finding.changes) < finding.change_count:
        verb = "show that" if finding.verdict.is_significant else "do not settle whether"
        yield f"Overall, the data {verb} {formatter.response} varies with {label}."
    elif focal.has_levels and focal.mean_comparisons and np.isfinite(focal.means.estimate).all():
        means = (
            f"{formatter.format_mean(focal.means, i)} "
            f"{format_level_phrase(formatter, predictor, value)}"
            for i, value in enumerate(focal.level_values)
        )
        quantity = formatter.terminology.mean.removeprefix("adjusted ")
        subject = f"{quantity} {formatter.exposure}".strip()
        yield f"Other things being equal, the {subject} is {format_list(means)}."
    if names := dict.fromkeys(name for names in finding.interactions for name in names):
        labels = format_list(map(formatter.context.get_label, names))
        yield f"This is an average: the effect depends on {labels}."


@render_brief_sentences.register
def _describe_final_differences(
    finding: FinalDifferences, formatter: EffectFormatter
) -> Iterator[Text]:
    time = f"{formatter.context.get_label(finding.time_column)} ({truncate_name(finding.time)})"
    for i, comparison in enumerate(finding.comparisons):
        level, baseline = format_pair(formatter, comparison)
        opening = "" if i else f"at the last {time}, "
        yield _describe_comparison(
            formatter, comparison.change.estimates, f"{opening}for {level}", f"for {baseline}"
        )


@render_brief_sentences.register
def _describe_omitted_interaction(
    finding: OmittedInteraction, formatter: EffectFormatter
) -> Iterator[Text]:
    focal_label, covariate_label = map(formatter.context.get_label, finding.variables)
    yield (
        f"The effect of {focal_label} depends on {covariate_label}, so a single number is only a "
        "summary."
    )


@render_brief_sentences.register
def _describe_association(finding: Association, formatter: EffectFormatter) -> Iterator[Text]:
    yield describe_for_brief(formatter.context, finding.details)


@render_brief_sentences.register
def _describe_moderation(detail: Moderation, formatter: EffectFormatter) -> Iterator[Text]:
    labels = format_list(map(formatter.context.get_label, detail.moderator_names), 4)
    yield f"Its association with {formatter.response} depends on {labels}."


@render_brief_sentences.register
def _describe_inconclusive_associations(
    finding: InconclusiveAssociations, formatter: EffectFormatter
) -> Iterator[Text]:
    labels = (format_predictor_name(formatter.context, evidence) for evidence in finding.evidence)
    yield f"The data do not settle whether {format_list(labels, 6, 'or')} makes a difference."


@render_brief_sentences.register
def _describe_overall_fit(finding: OverallFit, formatter: EffectFormatter) -> Iterator[Text]:
    model, statistics = formatter.context.model, formatter.context.inference.fit_statistics
    if "r_squared" in statistics and model.parameters.df_model and model.parameters.has_constant:
        absorbed = [formatter.context.format_plain_term(t) for t in model.design.formula.absorbed]
        yield (
            f"The model accounts for {_format_share(statistics['r_squared'])} of the variation in "
            f"{formatter.response}{' on a log scale' if model.scale.is_logged_response else ''}"
            f"{f', counting the differences by {format_list(absorbed)}' if absorbed else ''}."
        )
    if finding.verdict.is_nonsignificant and not formatter.context.config.focal_predictor:
        yield "The data do not settle whether the predictors together improve the predictions."


@render_brief_sentences.register
def _describe_variance_shares(finding: VarianceShares, _: EffectFormatter) -> Iterator[Text]:
    if finding.r_squared:
        marginal, conditional = map(_format_share, finding.r_squared)
        yield (
            f"The predictors account for {marginal} of the variation, or {conditional} with the "
            "differences between groups."
        )


@render_brief_sentences.register
def _describe_residual_spread(
    finding: ResidualSpread, formatter: EffectFormatter
) -> Iterator[Text]:
    context, sd = formatter.context, finding.residual_sd
    if context.analysis.validation_metrics.get("n") or context.model.scale.is_linear_probability:
        return
    if log_factor := context.model.scale.to_natural_log:
        digits = 3 + max(0, -int(np.log10(sd)))
        size = f"a factor of {format_significant(float(np.exp(sd * log_factor)), digits)}"
    else:
        size = _format_error(formatter, sd)
    scope = (
        ", within a group that the model has seen" if context.model.design.formula.random else ""
    )
    design = context.model.design
    if design.weights is not None and not design.has_sampling_weights:
        scope += f", for {context.noun.indefinite} of average weight"
    yield f"A prediction is typically off by {size}{scope}."


def _format_error(formatter: EffectFormatter, size: float) -> str:
    unit = formatter.context.response_difference_unit.replace("%", "percentage points")
    return attach_unit(format_significant(size, 3), unit)


@render_brief_sentences.register
def _describe_predicted_fit(finding: PredictedFit, formatter: EffectFormatter) -> Iterator[Text]:
    has_groups = (
        formatter.context.inference.clustering.count or formatter.context.model.design.absorbed
    )
    scope = " from the same groups" if has_groups else " like these"
    if finding.outlook == "holds":
        yield f"The model should do about as well on new data{scope}."
    elif finding.outlook == "shrinks":
        yield (
            "On new data, expect the model to account for about "
            f"{_format_share(finding.r_squared)}."
        )
    elif finding.outlook == "no_better":
        yield (
            "On new data, expect the model to do no better than a guess that ignores the "
            "predictors."
        )


@render_brief_sentences.register
def _describe_fitted_accuracy(
    finding: FittedAccuracy, formatter: EffectFormatter
) -> Iterator[Text]:
    context, statistics = formatter.context, formatter.context.inference.fit_statistics
    if context.analysis.validation_metrics.get("n") or not context.model.df_residual:
        return
    if "auc" in statistics:
        yield f"{_describe_auc(statistics['auc'])} That is {finding.discrimination}."
    elif "mean_absolute_error" in statistics:
        yield (
            f"The model is off by {_format_error(formatter, statistics['mean_absolute_error'])} "
            "on average."
        )
    else:
        return
    yield "Expect it to do somewhat worse on new data."


def _describe_auc(auc: float) -> str:
    return (
        "Given one case with the outcome and one without, the model picks the right one "
        f"{_format_share(auc)} of the time; guessing would get 50%."
    )


@render_brief_sentences.register
def _describe_validation(finding: ValidationAccuracy, formatter: EffectFormatter) -> Iterator[Text]:
    validation, metrics = finding.validation, finding.validation.metrics
    if not isinstance(validation, MeanValidation):
        yield from render_sentences(finding, formatter)
        return
    response = formatter.context.model.design.formula.response
    is_plain_response = response.expression.column or validation.has_response_metrics
    if validation.predicts_probabilities and np.isfinite(metrics.get("auc", np.nan)):
        yield f"The model was tested on data that it had not seen. {_describe_auc(metrics['auc'])}"
    elif (
        not validation.predicts_probabilities
        and "median_absolute_error" in metrics
        and is_plain_response
    ):
        unit = formatter.context.get_unit(validation.back_transform.response.expression.column)
        unit = (
            "days" if validation.back_transform.origin else unit.replace("%", "percentage points")
        )
        error = attach_unit(
            format_significant(validation.get_error_metric("median_absolute_error"), 3), unit
        )
        yield f"On data that the model had not seen, half of its predictions were within {error}."
    else:
        yield from render_sentences(finding, formatter)
        return
    if validation.beats_baseline is False:
        yield "Overall, it did no better there than a guess that ignores the predictors."


@render_brief_sentences.register
def _describe_failed_check(finding: FailedCheck, formatter: EffectFormatter) -> Iterator[Text]:
    problem = build_check_summary(finding.result, formatter.context).describe_status("concern")
    yield problem.replace("The residuals", "The errors").replace("the residuals", "the errors")
    yield _CONSEQUENCES.get(finding.kind, "")


@render_brief_sentences.register
def _describe_sensitivity(finding: SensitivityToRows, formatter: EffectFormatter) -> Iterator[Text]:
    rows = formatter.context.format_rows(finding.sensitivity.row_indices)
    yield f"Some results change without {rows}, which have the most influence."


@render_brief_sentences.register
def _describe_selection(_: Selection, __: EffectFormatter) -> Iterator[Text]:
    yield (
        "The predictors were chosen from these same data, so the results look surer than they are."
    )


@render_brief_sentences.register
def _omit_detail(
    _: GroupedDesign | LinearProbability | RandomSlope | RepeatedDesign, __: EffectFormatter
) -> Iterator[Text]:
    yield from ()
