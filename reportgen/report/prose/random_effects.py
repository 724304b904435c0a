"""Names and sentences for the random terms of a mixed model."""

from collections.abc import Iterator

from reportgen.diagnostics.variance_components import Component
from reportgen.document.text import Text, format_markup
from reportgen.formula.random_design import RandomDesign
from reportgen.models.capabilities import HasVarianceParameters
from reportgen.nouns import find_group_noun
from reportgen.report.context import ReportContext
from reportgen.report.prose.likelihood import get_overall_test_name


def format_grouping(context: ReportContext, random: RandomDesign) -> str:
    """Format the grouping of `random` with the labels of `context`."""
    return context.format_plain_term(random.term.group)


def format_group_count(context: ReportContext, random: RandomDesign) -> str:
    """Count the groups of `random` with its label in `context`, as in "160 schools"."""
    *outer_columns, column = random.term.group.columns
    noun = find_group_noun(context.get_label(column))
    # The ids of a:b are things of kind b only if b has no fixed or random effect of its own.
    design = context.model.design
    is_crossing = outer_columns and (
        column in design.formula.predictor_columns
        or any(other.term.group.columns == (column,) for other in design.random)
    )
    if noun and not is_crossing:
        return noun.format_count(random.level_count)
    return f"{random.level_count:,} groups of {format_grouping(context, random)}"


def list_effect_labels(context: ReportContext, random: RandomDesign) -> list[str]:
    """Return "intercept" or "slope of x" for each effect of `random`, labelled by `context`."""
    labels = []
    for column in random.coding.columns:
        noun = "effect" if any(level for _, level in column.parts) else "slope"
        labels.append(f"{noun} of {context.format_coefficient_name(column)}")
    return ["intercept", *labels] if random.term.intercept else labels


def format_component(context: ReportContext, component: Component) -> str:
    """Format `component` as its grouping and its effect, with the labels of `context`."""
    random = component.effects.design
    effect = list_effect_labels(context, random)[component.index]
    return f"{format_grouping(context, random)}: {effect}"


def _describe_link_conventions(context: ReportContext) -> Iterator[Text]:
    averaged = (
        "Marginal effects"
        if context.analysis.effects.has_balanced_means
        else "Means and marginal effects"
    )
    yield format_markup(
        "**Scale.** Coefficients and their ratios are conditional: they compare rows with the "
        "same random effects. {} are averaged over the distribution of the random effects, and "
        "so describe the whole population.",
        averaged,
    )
    residual_variance = (
        "log(1 + 1/mean + 1/θ)" if "theta" in context.model.fit_statistics else "log(1 + 1/mean)"
    )
    if context.model.family.response_type.has_trials:
        residual_variance = "π²/3"
    yield format_markup(
        "**Tests.** Coefficients have Wald *z* tests, and terms have {} tests. For the ICC and "
        "*R*², the variance of a row on the link’s scale is {}.",
        get_overall_test_name(context),
        residual_variance,
    )


def describe_mixed_conventions(context: ReportContext) -> Iterator[Text]:
    """Yield the Methods items on the random terms of the model of `context`."""
    if isinstance(context.model, HasVarianceParameters):
        yield format_markup(
            "**Degrees of freedom.** Every *t* and *F* test has Satterthwaite’s, from the "
            "observed information of the variance parameters, as in R’s lmerTest."
        )
    if context.model.scale.has_link:
        yield from _describe_link_conventions(context)
    yield format_markup(
        "**Fit.** Marginal and conditional *R*² are Nakagawa’s, with Johnson’s extension to "
        "random slopes. AIC and BIC count the variance parameters."
    )
    yield format_markup(
        "**Checks.** Fitted values and residuals include each group’s conditional modes. The "
        "tests of linearity and variance hold those fixed."
    )
