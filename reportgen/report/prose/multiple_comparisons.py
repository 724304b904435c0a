"""Phrases that name the configured adjustment for multiple comparisons."""

from reportgen.analysis.effects.engine import MAX_LEVELS_COMPARED
from reportgen.formatting import format_list
from reportgen.report.context import ReportContext


def compares_with_reference(context: ReportContext) -> bool:
    """Return whether the report of `context` compares each level only with the reference."""
    return context.config.multiple_comparisons == "dunnett"


def format_adjustment(context: ReportContext) -> str:
    """Return the method of `context` as a noun phrase, such as "Tukey’s adjustment"."""
    if (method := context.config.multiple_comparisons) == "none":
        return "no adjustment for multiple comparisons"
    return f"{method.capitalize()}’s adjustment"


def format_interval_method(adjustment: str) -> str:
    """Return the name of the method that adjusts the intervals under `adjustment`."""
    return "Bonferroni’s method" if adjustment == "Holm" else f"{adjustment}’s method"


def describe_holm_decisions(adjustment: str) -> str:
    """Return a sentence, with a leading space, if `adjustment` is Holm's; otherwise ""."""
    if adjustment != "Holm":
        return ""
    return " Significance is judged by Holm’s method, which is less conservative."


def describe_method(context: ReportContext) -> str:
    """Return the sentence of the Methods section on the adjustment of `context`."""
    match method := context.config.multiple_comparisons:
        case "none":
            return "Pairs of levels are not adjusted for multiple comparisons."
        case "dunnett":
            return (
                "Comparisons with the reference are adjusted by Dunnett’s method, within each set."
            )
        case "holm":
            return (
                "Pairs of levels are adjusted by Holm’s method, with Bonferroni intervals, within "
                "each set."
            )
    return f"Pairs of levels are adjusted by {method.capitalize()}’s method, within each set."


def format_table_note(context: ReportContext) -> str:
    """Return the markup of the note on the adjustment of `context`, for a table of contrasts."""
    match method := context.config.multiple_comparisons:
        case "none":
            return "Neither *p* nor the intervals are adjusted for multiple comparisons."
        case "holm":
            return (
                "Holm’s method adjusts *p*, and Bonferroni’s the intervals, in each set of levels."
            )
    return f"{method.capitalize()}’s method adjusts *p* and the intervals in each set of levels."


def describe_visit_adjustment(context: ReportContext) -> str:
    """Return the note on the adjustment of `context`, for several comparisons at each time."""
    if (method := context.config.multiple_comparisons) == "none":
        return "Nothing is adjusted for the number of comparisons or of times."
    name = method.capitalize()
    note = f"{name}’s method adjusts for the comparisons at each time, not across times."
    return f"{note} The intervals are Bonferroni’s." if method == "holm" else note


def describe_unadjusted_p_values(context: ReportContext) -> str:
    """Return a table's note on why its p-values differ from the comparisons of `context`.

    Return "" if the report adjusts no comparison.
    """
    effects, focal = context.analysis.effects, context.analysis.focal_effect
    if (
        effects.model.is_exact
        or context.config.multiple_comparisons == "none"
        or context.analysis.event_study
        or context.config.mediators
    ):
        return ""
    labels = [
        context.get_label(name)
        for name, predictor in effects.predictors.items()
        if 2 < len(predictor.levels) <= MAX_LEVELS_COMPARED and not effects.is_covariate(name)
    ]
    if focal and focal.adjustment:
        labels = [context.get_label(focal.predictor.name)]
    if not labels:
        return ""
    return (
        "These results are not adjusted for multiple comparisons, unlike those "
        f"reported elsewhere for the levels of {format_list(labels, 4)}, which have "
        f"{format_adjustment(context)}."
    )
