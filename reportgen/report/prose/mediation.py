"""Phrases that the text, tables and diagram of a mediation analysis share."""

from reportgen.analysis.mediation.estimation import MediatedEffect, Mediation
from reportgen.document.sanitization import truncate_name
from reportgen.formatting import format_list
from reportgen.inference.bootstrap_intervals import INTERVAL_NAMES
from reportgen.report.context import ReportContext
from reportgen.report.prose.wording import EffectFormatter

_MAX_TERMS = 20


def list_node_labels(context: ReportContext, mediation: Mediation) -> list[str]:
    """Return the labels in `context` of the focal predictor, mediators and outcome."""
    variables = [mediation.direct_edge.source, *mediation.mediators]
    return [*map(context.format_plain_variable, variables), context.response_label]


def format_path(context: ReportContext, effect: MediatedEffect) -> str:
    """Format the mediators of `effect`, as in "worry and then sleep"."""
    return " and then ".join(map(context.format_plain_variable, effect.through))


def format_condition(
    context: ReportContext, mediation: Mediation, effect: MediatedEffect, verb: str
) -> str:
    """Format the moderators' values for `effect` with `verb`, as in "age is 40"; "" for none."""
    moderators = [mediation.moderators[name] for name in effect.at]
    return EffectFormatter(context).format_condition(moderators, [*effect.at.values()], verb)


def format_contrast(context: ReportContext, mediation: Mediation, level: str) -> str:
    """Format the comparison of `level` of the focal predictor with its reference."""
    edge, formatter = mediation.direct_edge, EffectFormatter(context)
    predictor = context.analysis.effects.focal_predictor
    names = (level, edge.levels[edge.reference_index])
    if not edge.source.expression.column:  # a condition
        return f"{context.format_plain_variable(edge.source)} being {names[0]} against {names[1]}"
    return " against ".join(formatter.format_level(predictor, name) for name in names)


def format_moderator_change(context: ReportContext, index: MediatedEffect) -> str:
    """Format the change in the moderator of `index`, as in "per unit of age"."""
    assert index.moderator
    label = context.get_label(index.moderator.name)
    if index.moderator_level is None:
        return f"per unit of {label}"
    reference = truncate_name(index.moderator.reference or index.moderator.levels[0])
    return f"for {label} {truncate_name(index.moderator_level)} against {reference}"


def describe_resampling(context: ReportContext, mediation: Mediation) -> str:
    """Return the intervals of the indirect effects, and their resamples, as a noun phrase."""
    settings = mediation.resamples.settings
    units = mediation.resamples.by_equation[0].describe_units(context.noun.plural)
    return (
        f"{INTERVAL_NAMES[settings.interval]} bootstrap intervals, from "
        f"{settings.resamples:,} resamples of {units}"
    )


def describe_causal_assumption(context: ReportContext, mediation: Mediation) -> str:
    """Return the sentence on what the effects of `mediation` assume."""
    focal, *mediators, response = list_node_labels(context, mediation)
    middle = mediators[0] if len(mediators) == 1 else "the mediators"
    return (
        f"These are causal effects only if {format_list([focal, middle, response])} occur in that "
        "order, and nothing outside the models confounds any two of them."
    )


def describe_mediation_method(context: ReportContext, mediation: Mediation) -> str:
    """Return sentences, in the past tense, on the models and intervals of `mediation`."""
    mediators_by_terms: dict[str, list[str]] = {}
    for mediator, equation in zip(mediation.mediators, mediation.equations, strict=False):
        terms = map(context.format_plain_term, equation.model.design.formula.terms)
        names = mediators_by_terms.setdefault(format_list(terms, _MAX_TERMS), [])
        names.append(context.format_plain_variable(mediator))
    models = "; ".join(
        f"{format_list(names, _MAX_TERMS)} {'were each' if len(names) > 1 else 'was'} regressed "
        f"on {terms}"
        for terms, names in mediators_by_terms.items()
    )
    intervals = describe_resampling(context, mediation)
    return (
        f"For the mediation analysis, {models}. Indirect effects were the products of the "
        f"coefficients along each path, with {intervals} (seed "
        f"{mediation.resamples.settings.seed})."
    )
