"""The Methods clauses, table of estimates and figures of any regression."""

import sys
from collections.abc import Iterator
from dataclasses import replace

from reportgen.analysis.findings.evidence import list_crossed_interactions
from reportgen.document.plots import Figure
from reportgen.document.text import Text, format_markup
from reportgen.formatting import format_list
from reportgen.models.capabilities import HasVarianceParameters
from reportgen.report.context import ReportContext
from reportgen.report.findings.interactions import format_interaction_name
from reportgen.report.layouts.base import Exhibit, MethodsClause, MethodsSlot, Position, Priority
from reportgen.report.plots.effects import EffectPlotBuilder
from reportgen.report.plots.forest import build_forest_plot
from reportgen.report.prose.apa import list_entered_names
from reportgen.report.prose.likelihood import get_overall_test_name
from reportgen.report.prose.multiple_comparisons import format_interval_method
from reportgen.report.prose.wording import EffectFormatter
from reportgen.report.sections.coefficients import describe_standard_errors
from reportgen.report.tables.estimates import build_estimates_table
from reportgen.version import VERSION

_MAX_NAMES = 20


def iter_clauses(context: ReportContext) -> Iterator[MethodsClause]:
    """Yield the default clause of each slot for `context`, except that on missing data."""
    name = f"{context.model.label} {'model' if context.model.estimation else 'regression'}"
    yield MethodsClause(MethodsSlot.MODEL, describe_model(context, name))
    for text in _describe_weighting(context):
        yield MethodsClause(MethodsSlot.DESIGN, text)
    if not context.model.is_exact:
        yield MethodsClause(MethodsSlot.ESTIMATES, _describe_estimates(context))
        yield MethodsClause(MethodsSlot.ERRORS, _describe_errors(context))
        yield MethodsClause(MethodsSlot.MULTIPLICITY, _describe_multiplicity(context))
    yield MethodsClause(MethodsSlot.SOFTWARE, _describe_software(context))


def iter_exhibits(context: ReportContext) -> Iterator[Exhibit]:
    """Yield the table of estimates for `context`, and the figures of its effects."""
    model, response = context.model, EffectFormatter(context).response
    content = "the estimates of the model"
    yield Exhibit(
        "estimates", build_estimates_table, content, Priority.ESSENTIAL, Position.ESTIMATES
    )
    if model.is_exact or not model.parameters.df_model:
        return
    noun = "probability" if model.scale.terminology.in_percent else "values"
    content = f"the fitted {noun} of {response}"
    yield Exhibit(
        "effect-plot",
        _build_effect_figure,
        content,
        Priority.DEFAULT,
        Position.ESTIMATES,
        in_brief=True,
    )
    has_several_ratios = model.scale.has_coefficient_ratios and model.parameters.df_model > 2
    if has_several_ratios and not context.analysis.effects.focal_predictor:
        content = f"the {model.scale.terminology.ratio}s"
        yield Exhibit("forest-plot", build_forest_plot, content, Priority.OPTIONAL)


def _build_effect_figure(context: ReportContext) -> Iterator[Figure]:
    """Yield the first page's figure, with a caption that names its variables.

    In a paper, the plot of a model's only interaction replaces it, significant or not, unless
    that interaction is between covariates.
    """
    plots, effects = EffectPlotBuilder(context), context.analysis.effects
    interactions = list_crossed_interactions(effects)
    is_moderation = len(interactions) == 1 and not effects.is_covariate(*interactions[0])
    if is_moderation and context.config.effective_layout == "paper":
        yield from (f for f in plots.build_interaction_figures() if f.name == "interaction-1")
    for figure in plots.build_overview_figure():
        names = (name for p in figure.panels for name in (p.x.label, p.legend_title) if name)
        labels = format_list(dict.fromkeys(names))
        yield replace(figure, caption=format_markup("{}, by {}", figure.caption, labels))


def format_predictors(context: ReportContext) -> str:
    """List the predictors and interactions of `context`, with any covariates after the others."""
    effects, is_apa = context.analysis.effects, context.number_style.apa
    interactions = list_crossed_interactions(effects)
    focal = effects.focal_predictor
    moderators = {name for names in interactions if focal and focal.name in names for name in names}
    columns = list(context.model.design.formula.predictor_columns)
    primary = [c for c in columns if not focal or c == focal.name or c in moderators]

    def format_group(names: list[str]) -> str:
        entered = (text for name in names for text in list_entered_names(context, name))
        # Last, "the logarithm of a" cannot be read as "the logarithm of a and b".
        texts = sorted(dict.fromkeys(entered), key=lambda text: text.startswith("the logarithm"))
        included = [group for group in interactions if set(group) <= set(names)]
        if len(included) == 1 and len(names) == len(texts) == 2:
            texts.append("their interaction")
        else:
            texts += [f"the {format_interaction_name(context, n)} interaction" for n in included]
        return format_list(texts, _MAX_NAMES, serial_comma=is_apa)

    covariates = [column for column in columns if column not in primary]
    if any(not (set(g) <= set(primary) or set(g) <= set(covariates)) for g in interactions):
        primary, covariates = columns, []
    adjustment = f", adjusted for {format_group(covariates)}," if covariates else ""
    return (format_group(primary) or "a constant") + adjustment


def describe_model(context: ReportContext, name: str) -> str:
    """Return the opening sentence of Methods for `context`, whose model is called `name`."""
    model, response = context.model, EffectFormatter(context).response
    if model.scale.is_logged_response:
        response = f"the logarithm of {response}"
    article = "An" if name[0] in "aeiou" else "A"
    # What follows a comma in the estimator's name repeats the model's label.
    estimator = model.engine.estimator.partition(",")[0]
    if model.scale.has_link and model.scale.has_observed_mean:
        estimator += f", with a {model.scale.link_name} link"
    return (
        f"{article} {name} of {response} on {format_predictors(context)} was fitted by {estimator}."
    )


def _describe_weighting(context: ReportContext) -> Iterator[Text]:
    roles = context.analysis.inputs.resolved.roles
    if roles.trials:
        yield f"The response was the number of events out of {context.get_label(roles.trials)}."
    if offsets := context.model.design.formula.offsets:
        yield f"The offset was {' + '.join(map(context.format_plain_variable, offsets))}."
    if roles.weights and context.config.weights:
        yield f"The {context.noun.plural} were weighted by {context.get_label(roles.weights)}."
    if roles.frequencies:
        yield f"Each record was counted as often as {context.get_label(roles.frequencies)} states."


def _describe_estimates(context: ReportContext) -> str:
    scale = context.model.scale
    quantity = "Estimates are reported"
    if ratio := scale.terminology.ratio:
        name = "ratios of geometric means" if scale.is_logged_response else f"{ratio}s"
        quantity = f"Effects are reported as {name},"
    elif scale.is_linear_probability:
        quantity = "Effects on the probability of the outcome are reported"
    return f"{quantity} with {context.confidence_level} confidence intervals (CI)."


def _describe_errors(context: ReportContext) -> str:
    errors = describe_standard_errors(context, context.inference).removesuffix(";")
    errors = errors if errors.startswith("Newey") else errors[0].lower() + errors[1:]
    df_clause = ""
    if isinstance(context.model, HasVarianceParameters):
        df_clause = " and Satterthwaite’s degrees of freedom"
    elif df_name := context.inference.traits.df_name:
        df_clause = f", and {df_name} degrees of freedom"
    text = f"Tests were two-sided at {context.alpha_text}, with {errors}{df_clause}."
    if get_overall_test_name(context) == "likelihood-ratio":
        text += (
            " Single estimates had Wald intervals and tests, and whole terms had likelihood-ratio "
            "tests."
        )
    return text


def _describe_multiplicity(context: ReportContext) -> str:
    """Name the adjustment that the comparisons of levels have, if Results can state one."""
    effects = next(iter(context.analysis.effects.equations.values()), context.analysis.effects)
    adjustments = {
        context.get_label(name): level_effects.adjustment
        for name, predictor in effects.predictors.items()
        if predictor.is_factor and not effects.is_covariate(name)
        for level_effects in effects.level_effects[name]
        if level_effects.adjustment
    }
    if not adjustments:
        return "No adjustment was made for multiple comparisons."
    adjustment = next(iter(adjustments.values()))
    method = f"{adjustment}’s method"
    if (interval_method := format_interval_method(adjustment)) != method:
        method += f", with intervals by {interval_method}"
    return (
        f"Comparisons between the levels of {format_list(adjustments)} were adjusted for "
        f"multiplicity by {method}; other tests were not adjusted."
    )


def _describe_software(context: ReportContext) -> str:
    library = context.model.engine.name.partition(".")[0]
    engine = "" if library == "reportgen" else f" and {library} {sys.modules[library].__version__}"
    return f"The analysis used reportgen {VERSION}{engine}."
