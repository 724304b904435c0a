"""A results section in APA 7 style: the model, the main effects, then the interactions."""

from collections.abc import Iterator

from reportgen.analysis.findings.associations import Association, InconclusiveAssociations
from reportgen.analysis.findings.base import Finding
from reportgen.analysis.findings.conclusions import has_likelihood_ratio_tests
from reportgen.analysis.findings.evidence import assess_predictors, list_crossed_interactions
from reportgen.analysis.findings.identification import EmptyCells
from reportgen.analysis.findings.main_effects import iter_main_effect_details
from reportgen.analysis.findings.registry import Topic
from reportgen.document.text import Text, format_markup, join_text
from reportgen.formatting import format_count, format_list
from reportgen.report.context import ReportContext
from reportgen.report.findings.base import describe_in_apa_style
from reportgen.report.findings.conclusions import format_predictor_name
from reportgen.report.findings.interactions import format_interaction_name
from reportgen.report.prose.absorbed import format_absorbed_factors
from reportgen.report.prose.hierarchical_regression import describe_steps
from reportgen.report.prose.wording import EffectFormatter

_MAX_VARIABLES = 20
_DROP_REASON_PHRASES = {
    "missing": "with a missing value",
    "excluded": "excluded by the analyst",
    "singleton": "alone in a level of a fixed effect",
    "zero_level": "in a level of a fixed effect whose responses were all 0",
}


def build_results_paragraphs(context: ReportContext) -> list[Text]:
    """Build the paragraphs of the APA results section from the findings of `context`."""
    findings = context.findings
    effects = findings.get(Topic.EFFECT, Topic.REMARK)
    empty_cells = [finding for finding in effects if isinstance(finding, EmptyCells)]
    opening = _describe_specification(context)
    topics = [Topic.WARNING, Topic.CAVEAT, Topic.FIT]
    topics.insert(0 if context.analysis.effects.focal_predictor else len(topics), Topic.ANSWER)
    sentences = [
        *_describe_dropped_rows(context),
        describe_in_apa_style(context, empty_cells),
        *_describe_sample(context),
        describe_in_apa_style(context, findings.get(*topics)),
        *describe_main_effects(context, effects),
        describe_in_apa_style(context, (f for f in effects if not isinstance(f, EmptyCells))),
    ]
    if steps := context.analysis.steps:
        transition = "The results that follow are for the final step."
        paragraphs = [[opening, *describe_steps(context, steps)], [transition, *sentences]]
    else:
        paragraphs = [[opening, *sentences]]
    paragraphs.append([describe_in_apa_style(context, findings.get(Topic.INTERACTION))])
    return [text for text in map(join_text, paragraphs) if text]


def _describe_specification(context: ReportContext) -> Text:
    model, formatter = context.model, EffectFormatter(context)
    design, cov_type = model.design, model.options.cov_type
    entered = (list_entered_names(context, name) for name in design.formula.predictor_columns)
    predictors = list(dict.fromkeys(name for names in entered for name in names))
    if interactions := list_crossed_interactions(context.analysis.effects):
        is_single_interaction = (
            predictors == list(map(context.get_label, interactions[0])) and len(predictors) == 2
        )
        names = (f"the {format_interaction_name(context, n)} interaction" for n in interactions)
        predictors += ["their interaction"] if is_single_interaction else names
    error_phrase = {
        "classical": "",
        "cluster": " with standard errors clustered by "
        + " and ".join(map(context.get_label, cov_type.clusters)),
        "hac": " with Newey–West standard errors",
    }.get(cov_type.kind, f" with {context.robust_errors_name} ({cov_type.kind}) standard errors")
    traits = context.inference.traits
    if traits.errors_name:
        error_phrase = f" with {traits.errors_name} standard errors"
    adjectives = "weighted " if design.weights is not None else ""
    if design.width > 1:
        adjectives += "multiple "
    if model.scale.is_logged_response:
        response = f"the logarithm of {formatter.response}"
    else:
        response = f"{formatter.response} {formatter.exposure}".strip()
    return format_markup(
        "A {}{} regression{} (*N* = {}) predicted {} from {}.",
        adjectives,
        model.label,
        error_phrase,
        context.format_number(model.n, "integer"),
        response,
        format_list(predictors, 14, serial_comma=True) or "a constant",
    )


def list_entered_names(context: ReportContext, column: str) -> list[str]:
    """Name `column` with its transformations, so that a reader can reproduce the model."""
    effects = context.analysis.effects
    predictor, label = effects.predictors[column], context.get_label(column)
    for evidence in assess_predictors(effects):
        if evidence.composite and column in evidence.composite.expression.columns:
            return [format_predictor_name(context, evidence)]
    if predictor.shape in ("factor", "binary", "linear", "log") and not predictor.cuts:
        return [f"the logarithm of {label}" if predictor.shape == "log" else label]
    formula = context.model.design.formula
    variables = [v for v in formula.variables if column in v.expression.columns]
    calls = {variable.call[0] for variable in variables if variable.call}
    bases = (v for v in variables if v.call and v.call[0] in ("bs", "cr", "poly"))
    if basis := next(bases, None):  # its argument can be an expression, such as log(x)
        label = basis.without_stateful_transforms.format_label(context.get_label)
    if calls & {"bs", "cr"}:
        return [f"{label} (as a spline)"]
    if "poly" in calls:
        return [f"{label} (as a polynomial)"]
    return list(map(context.format_plain_variable, variables))


def _describe_dropped_rows(context: ReportContext) -> Iterator[str]:
    dropped = context.analysis.sample.dropped
    row_counts = {
        phrase: sum(len(d.rows) for d in dropped if d.reason == reason)
        for reason, phrase in _DROP_REASON_PHRASES.items()
    }
    if clauses := [
        f"{context.row_noun.format_count(row_count)} {phrase}"
        for phrase, row_count in row_counts.items()
        if row_count
    ]:
        yield f"The analysis left out {format_list(clauses, serial_comma=True)}."


def _describe_sample(context: ReportContext) -> Iterator[str]:
    model, design = context.model, context.model.design
    if model.parameters.absorbed_rank:
        factors = format_absorbed_factors(context, model, with_level_counts=True)
        yield f"Fixed effects were included for {factors}."
    if design.trials is not None:
        events = format_count(int(design.y.sum()), "event")
        trials = format_count(int(design.trials.sum()), "trial")
        yield f"The {context.noun.format_count(model.n)} held {events} in {trials}."


def describe_main_effects(context: ReportContext, findings: list[Finding]) -> Iterator[Text]:
    """Describe the `_MAX_VARIABLES` strongest variables of `findings`, in formula order."""
    effects = context.analysis.effects
    stated_names = {
        name
        for finding in findings
        if isinstance(finding, Association | InconclusiveAssociations)
        for name in finding.variables
    }
    if (focal := effects.focal_predictor) and not (focal.cuts or focal.shape == "curve"):
        stated_names.discard(focal.name)  # the answer has stated its overall effect
    stated = [e for e in assess_predictors(effects) if e.predictor.name in stated_names]
    strongest = {evidence.predictor.name: evidence for evidence in stated[:_MAX_VARIABLES]}
    interacting_names = {name for names in list_crossed_interactions(effects) for name in names}
    if not interacting_names.isdisjoint(strongest):
        is_factor = [effects.predictors[name].is_factor for name in interacting_names]
        methods = []
        if any(is_factor):
            methods.append("averaged over the levels of interacting factors")
        if not all(is_factor):
            methods.append("evaluated at the means of interacting numeric predictors")
        yield f"Main effects were {format_list(methods)}."
        if has_likelihood_ratio_tests(effects):
            yield "Those inside an interaction have Wald tests."
    for name in filter(strongest.__contains__, effects.predictors):
        yield describe_in_apa_style(context, iter_main_effect_details(effects, strongest[name]))
    if len(stated) > len(strongest):
        yield "The table of coefficients gives the remaining predictors."
