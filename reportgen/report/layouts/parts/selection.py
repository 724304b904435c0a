"""The Methods clause and the Results paragraph on the selection of terms."""

from collections.abc import Iterator

from reportgen.document.text import Text
from reportgen.formatting import format_list
from reportgen.report.context import ReportContext
from reportgen.report.layouts.base import (
    MethodsClause,
    MethodsSlot,
)
from reportgen.report.prose.selection import describe_selection

_CRITERION_NAMES = {"aicc": "AICc", "bic": "BIC"}


def iter_clauses(context: ReportContext) -> Iterator[MethodsClause]:
    """Yield the clause on the candidates and the rule by which `context` selected terms."""
    path = context.analysis.selection
    assert path
    setting, terms = path.setting, path.full_model.design.formula.terms
    enter, remove = map(context.format_probability, setting.get_thresholds(context.config.alpha))
    thresholds = {
        "forward": f"{enter} to enter",
        "backward": f"{remove} to remove",
        "stepwise": f"{enter} to enter and {remove} to remove",
    }
    rule = _CRITERION_NAMES.get(
        setting.criterion, f"p-values, with a threshold of {thresholds[setting.method]}"
    )
    text = (
        f"Its terms were chosen from {format_list(map(context.format_plain_term, terms), 20)} by "
        f"{setting.method} selection on {rule}. The intervals and tests do not allow for that "
        "selection, and so are optimistic."
    )
    yield MethodsClause(MethodsSlot.MODEL, text)


def iter_paragraphs(context: ReportContext) -> Iterator[Text]:
    """Yield the steps of the selection in `context`."""
    if path := context.analysis.selection:
        yield describe_selection(context, path)
