"""The best subsets section: the best models of each size."""

from collections.abc import Iterator

from reportgen.analysis.selection.best_subsets import Subset
from reportgen.document.report import Block, Paragraph
from reportgen.document.tables import Cell, Column, Table
from reportgen.document.text import format_markup
from reportgen.formatting import format_list
from reportgen.formula.terms import Term
from reportgen.report.context import ReportContext
from reportgen.report.sections.summary import build_metric_columns, filter_available_metrics

TITLE = "Best subsets"
_MAX_NAMED_TERMS = 8
_METRIC_NAMES = ("r_squared", "r_squared_adj", "r_squared_within", "r_squared_pred", "s")


def build_blocks(context: ReportContext) -> Iterator[Block]:
    """Yield the lowest-Cp summary and the table of subsets, if `context` has subset results."""
    subsets = context.analysis.best_subsets
    if not subsets:
        return
    terms = context.analysis.design.formula.terms
    best = min(subsets, key=lambda subset: subset.cp)
    yield Paragraph(
        format_markup(
            "The lowest Mallows’ *C*p, {}, belongs to the model with {}. The best of many models "
            "fits these rows better than it will fit new ones.",
            context.format_number(best.cp, "statistic"),
            format_list((context.format_term(terms[i]) for i in best.terms), 22),
        )
    )
    absorbed_rank = context.model.parameters.absorbed_rank
    notes = [
        format_markup(
            "A *C*p near the number of coefficients{} suggests that no needed term is missing.",
            f", with the {absorbed_rank:,} absorbed effects," if absorbed_rank else "",
        )
    ]
    if len(terms) > _MAX_NAMED_TERMS:
        notes.append(
            format_markup(
                "Terms: {}.",
                "; ".join(f"{i}, {context.format_term(t)}" for i, t in enumerate(terms, 1)),
            )
        )
    yield Table(
        "best-subsets",
        format_markup("The two models of each size with the highest *R*², keeping hierarchy"),
        (
            Column("Size", "index", [len(subset.terms) for subset in subsets]),
            Column(
                "Terms",
                "text",
                [Cell(_format_subset(context, terms, s), strong=s is best) for s in subsets],
            ),
            *build_metric_columns(
                [s.summary for s in subsets], filter_available_metrics(context.model, _METRIC_NAMES)
            ),
            Column(format_markup("*C*p"), "statistic", [subset.cp for subset in subsets]),
        ),
        tuple(notes),
    )


def _format_subset(context: ReportContext, terms: tuple[Term, ...], subset: Subset) -> str:
    """List the terms of `subset`, by number if there are more than `_MAX_NAMED_TERMS` `terms`."""
    is_numbered = len(terms) > _MAX_NAMED_TERMS
    return ", ".join(
        str(i + 1) if is_numbered else context.format_term(terms[i]) for i in subset.terms
    )
