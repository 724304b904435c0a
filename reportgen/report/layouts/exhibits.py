"""Choose a layout's tables and figures, and refer to them in the text."""

from collections.abc import Iterable, Iterator, Sequence

from reportgen.document.plots import Figure
from reportgen.document.tables import Table
from reportgen.formatting import format_list
from reportgen.immutable import immutable
from reportgen.report.context import ReportContext
from reportgen.report.layouts.base import Exhibit, Priority
from reportgen.report.layouts.capitalization import capitalize_labels
from reportgen.report.layouts.decimals import round_table

_MAX_FIGURES_WITH_OPTIONAL = 2


@immutable
class BuiltExhibit:
    """An exhibit and the block that it built."""

    exhibit: Exhibit
    block: Table | Figure


@immutable
class ExhibitSelection:
    """The admitted exhibits in print order, and the requested ones that exceeded a limit."""

    tables: Sequence[BuiltExhibit]
    figures: Sequence[BuiltExhibit]
    omitted: Sequence[Exhibit]

    def describe_references(self) -> Iterator[str]:
        """Yield a sentence that refers to the tables by number, and one for the figures."""
        for noun, verb, items in (
            ("Table", "gives", self.tables),
            ("Figure", "shows", self.figures),
        ):
            clauses = [
                f"{noun} {number} {f'{verb} ' if number == 1 else ''}{item.exhibit.content}"
                for number, item in enumerate(items, 1)
            ]
            if clauses:
                yield f"{', and '.join(filter(None, (', '.join(clauses[:-1]), clauses[-1])))}."

    def describe_omissions(self) -> Iterator[str]:
        """Yield a sentence that names the omitted exhibits, if there are any."""
        if contents := dict.fromkeys(exhibit.content for exhibit in self.omitted):
            yield f"This layout has no room for {format_list(contents)}; the full layout has."


def select_exhibits(
    context: ReportContext, exhibits: Iterable[Exhibit], max_tables: int, max_figures: int
) -> ExhibitSelection:
    """Build `exhibits` for `context`, and admit the first `max_tables` and `max_figures`."""
    tables: list[BuiltExhibit] = []
    figures: list[BuiltExhibit] = []
    omitted, names = [], set()
    for exhibit in exhibits:
        if (block := _build_block(context, exhibit)) is None or block.name in names:
            continue
        names.add(block.name)
        block = capitalize_labels(context, block)
        if isinstance(block, Table):
            admitted, limit, block = tables, max_tables, round_table(block, context.number_style)
        elif exhibit.priority == Priority.OPTIONAL:
            admitted, limit = figures, min(max_figures, _MAX_FIGURES_WITH_OPTIONAL)
        else:
            admitted, limit = figures, max_figures
        if len(admitted) < limit:
            admitted.append(BuiltExhibit(exhibit, block))
        elif exhibit.priority <= Priority.REQUESTED:
            omitted.append(exhibit)
    for admitted in (tables, figures):
        admitted.sort(key=lambda item: item.exhibit.position)
    return ExhibitSelection(tables, figures, omitted)


def _build_block(context: ReportContext, exhibit: Exhibit) -> Table | Figure | None:
    blocks = (block for block in exhibit.build(context) if isinstance(block, Table | Figure))
    return next((block for block in blocks if exhibit.block_name in ("", block.name)), None)
