"""The missing data section: what was imputed, and how the complete cases alone compare."""

from collections.abc import Iterator

from reportgen.document.report import Block
from reportgen.report.context import ReportContext

TITLE = "Missing data"


def build_blocks(context: ReportContext) -> Iterator[Block]:
    """Yield the tables and the figure of the imputation of `context`, if it has one."""
    if (imputation := context.analysis.imputation) is None:
        return
    from reportgen.report.plots.imputation import build_imputed_values_figure
    from reportgen.report.tables import imputation as tables

    yield tables.build_missing_values_table(context, imputation)
    yield from tables.build_patterns_table(context, imputation)
    yield from tables.build_complete_case_table(context)
    yield from build_imputed_values_figure(context, imputation)
