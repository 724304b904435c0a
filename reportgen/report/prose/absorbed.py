"""Sentences specific to models with absorbed factors."""

from collections.abc import Iterator

from reportgen.document.text import Text, format_markup
from reportgen.formatting import format_count, format_list
from reportgen.models.base import FittedModel
from reportgen.report.context import ReportContext


def format_absorbed_factors(
    context: ReportContext, model: FittedModel, with_level_counts: bool = False
) -> str:
    """List the absorbed factors of `model`, with the labels of `context`.

    With `with_level_counts`, the result is like "worker (545 levels) and year (8 levels)".
    """
    names = []
    for term, codes in zip(model.design.formula.absorbed, model.design.absorbed, strict=True):
        name = context.format_plain_term(term)
        if with_level_counts:
            name += f" ({format_count(int(codes.max()) + 1, 'level')})"
        names.append(name)
    return format_list(names)


def describe_singletons(context: ReportContext) -> Iterator[str]:
    """Yield sentences that count the rows of `context` that an absorbed level leaves out."""
    dropped = context.analysis.sample.dropped
    if row_count := sum(len(d.rows) for d in dropped if d.reason == "singleton"):
        verb = "is" if row_count == 1 else "are each"
        yield (
            f"Left out: {context.row_noun.format_count(row_count)} that {verb} alone in an "
            "absorbed level."
        )
    if row_count := sum(len(d.rows) for d in dropped if d.reason == "zero_level"):
        rows = context.row_noun.format_count(row_count)
        yield f"Left out: {rows} in absorbed levels whose responses are all 0."


def describe_absorption_conventions(context: ReportContext) -> Iterator[Text]:
    """Yield the Methods paragraph on absorbed effects, if the model of `context` has any."""
    model = context.model
    if not model.parameters.absorbed_rank:
        return
    cluster_note: Text = " Clustered errors do not count a factor that is nested in the clusters."
    if model.test_df is None:
        cluster_note = format_markup(
            " Clustered errors have the factor *G*/(*G* − 1), without fixest’s (*n* − 1)/(*n* − "
            "*K*)."
        )
    measures: Text = format_markup(
        "The within *R*², the overall test, VIF and standardised coefficients"
    )
    if model.scale.has_link:
        measures = "The deviance explained, the overall test and VIF"
    is_discrete = model.family.response_type.is_discrete
    yield format_markup(
        "**Absorbed effects.** As in R’s fixest, rows that are alone in a level{} are left out, "
        "repeatedly. The parameters counted are the coefficients, the constant and all but one "
        "level of each factor that no other determines: {} here.{} "
        "{} are of what the absorbed effects leave. Durbin–Watson is also "
        "tried on the rows sorted by the largest factor, and the worse result is given.",
        ", or in a level with only zeros," if is_discrete else "",
        f"{model.parameters.rank:,}",
        cluster_note if context.inference.clustering.count else "",
        measures,
    )
