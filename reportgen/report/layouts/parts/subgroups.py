"""The Methods clause, forest plot and table of the subgroup analysis."""

from collections.abc import Iterator

from reportgen.formatting import format_list
from reportgen.report.context import ReportContext
from reportgen.report.layouts.base import (
    Exhibit,
    MethodsClause,
    MethodsSlot,
)
from reportgen.report.plots.subgroups import build_subgroup_figures
from reportgen.report.tables.subgroups import build_subgroup_table


def iter_clauses(context: ReportContext) -> Iterator[MethodsClause]:
    """Yield the clause that names the subgroups of `context`."""
    names = (context.format_plain_variable(s.variable) for s in context.analysis.subgroups)
    text = (
        f"The effect was also estimated in subgroups defined by {format_list(names, 20)}, and "
        "differences between subgroups were tested by adding one interaction at a time."
    )
    yield MethodsClause(MethodsSlot.ANALYSES, text)


def iter_exhibits(context: ReportContext) -> Iterator[Exhibit]:
    """Yield the forest plot of `context`, or the table if one plot cannot show every effect."""
    is_one_plot = len(list(build_subgroup_figures(context))) == 1
    build = build_subgroup_figures if is_one_plot else build_subgroup_table
    yield Exhibit("subgroups", build, "the effect in each subgroup")
