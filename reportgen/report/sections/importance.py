"""The importance section: each variable's Shapley share of R², beside its unique share."""

from collections.abc import Iterator

from reportgen.document.report import Block
from reportgen.document.tables import Column, Table
from reportgen.document.text import Text, format_markup
from reportgen.report.context import ReportContext, to_float_list
from reportgen.report.plots.importance import build_importance_figure
from reportgen.report.plots.lead_figures import is_on_first_page

TITLE = "Relative importance"
_MAX_ROWS = 40


def build_blocks(context: ReportContext) -> Iterator[Block]:
    """Yield the table of shares for `context`, and their chart unless the first page has it."""
    yield from build_importance_table(context)
    if not is_on_first_page(context, build_importance_figure):
        yield from build_importance_figure(context)


def build_importance_table(context: ReportContext) -> Iterator[Table]:
    """Yield the table of each variable's part of R², if `context` has `importance`."""
    importance = context.analysis.importance
    if not (importance and importance.variables):
        return
    r_squared = "within *R*²" if context.model.parameters.absorbed_rank else "*R*²"
    orders = "all orders"
    if importance.order_count:
        orders = f"{importance.order_count:,} random orders"
    notes: list[Text] = [
        format_markup(
            f"A variable’s part is what it adds to {r_squared}, averaged over {orders} of entry, "
            "so "
            "the parts sum to {}. What it adds last is lost when it alone is removed, and is small "
            "for variables that overlap. Neither is a causal effect.",
            context.format_percentage(importance.total),
        )
    ]
    if any(len(term.columns) > 1 for term in context.model.design.formula.terms):
        notes.append("An interaction enters with the last of its variables.")
    yield Table(
        "importance",
        format_markup(f"Each variable’s part of {r_squared}"),
        (
            Column("Variable", "text", list(map(context.get_label, importance.variables))),
            Column(format_markup("Part of *R*²"), "share", to_float_list(importance.r_squared)),
            Column("Share", "share", to_float_list(importance.shares)),
            Column("Added last", "share", to_float_list(importance.unique_r_squared)),
        ),
        tuple(notes),
        row_limit=_MAX_ROWS,
    )
