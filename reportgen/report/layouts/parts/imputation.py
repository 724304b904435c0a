"""The Methods clause, tables and figure of multiple imputation."""

from collections.abc import Iterator

from reportgen.document.text import join_text
from reportgen.report.context import ReportContext
from reportgen.report.layouts.base import Exhibit, MethodsClause, MethodsSlot, Position, Priority
from reportgen.report.layouts.parts.sample import describe_missing_data
from reportgen.report.plots.imputation import build_imputed_values_figure
from reportgen.report.prose.imputation import describe_imputation_method
from reportgen.report.tables.imputation import build_complete_case_table, build_patterns_table


def iter_clauses(context: ReportContext) -> Iterator[MethodsClause]:
    """Yield the clause on the rows that `context` leaves out and the values that it imputes."""
    assert context.analysis.imputation is not None
    sentences = describe_imputation_method(context, context.analysis.imputation)
    text = join_text([describe_missing_data(context), *sentences])
    yield MethodsClause(MethodsSlot.MISSING_DATA, text, is_override=True)


def iter_exhibits(context: ReportContext) -> Iterator[Exhibit]:
    """Yield the complete-case estimates, missing patterns and imputed values of `context`."""
    imputation = context.analysis.imputation
    assert imputation is not None
    content = "the pooled estimates beside those of the complete cases"
    yield Exhibit("complete-cases", build_complete_case_table, content)
    yield Exhibit(
        "imputed-values",
        lambda context: build_imputed_values_figure(context, imputation),
        "the observed and imputed values",
        Priority.DEFAULT,
    )
    yield Exhibit(
        "missing-patterns",
        lambda context: build_patterns_table(context, imputation),
        "the patterns of missing values",
        Priority.OPTIONAL,
        Position.SAMPLE,
    )
