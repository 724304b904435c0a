"""The bar chart of the variables' shares of R²."""

from collections.abc import Iterator

from reportgen.document.plots import Axis, Figure, HorizontalBars, Panel
from reportgen.report.context import ReportContext
from reportgen.report.prose.wording import format_modelled_response

_MAX_BARS = 12


def build_importance_figure(context: ReportContext) -> Iterator[Figure]:
    """Yield the largest shares of R² in `context` as sorted bars, if it has several variables."""
    importance = context.analysis.importance
    if not importance or len(importance.variables) < 2 or not importance.total:
        return
    labels = tuple(map(context.get_label, importance.variables[:_MAX_BARS]))
    shares = importance.shares[:_MAX_BARS]
    bars = HorizontalBars(100 * shares, tuple(f"{share:.1%}" for share in shares))
    notes = ["A share is the variable’s mean gain over all orders of entry (its Shapley value)."]
    if importance.order_count:
        notes = ["A share is the variable’s mean gain over random orders of entry."]
    if len(labels) < len(importance.variables):
        notes.append(f"Shown are the {len(labels)} largest of {len(importance.variables):,}.")
    yield Figure(
        "importance-plot",
        f"Each variable’s share of the explained variation in {format_modelled_response(context)}",
        f"A bar for each variable. {labels[0]} has the largest share, at {bars.labels[0]}.",
        (Panel(Axis("Share of the explained variation (%)"), Axis("", labels), (bars,)),),
        columns=1,
        shape="list",
        notes=tuple(notes),
    )
