"""The table of predictions, with the values of the predictors beside them."""

from collections.abc import Iterator
from dataclasses import replace

from reportgen.document.tables import Table
from reportgen.document.text import to_plain_text
from reportgen.report.context import ReportContext
from reportgen.report.layouts.base import Exhibit
from reportgen.report.response import get_response_report
from reportgen.report.sections import predictions

_MAX_INPUT_COLUMNS = 4


def iter_exhibits(_: ReportContext) -> Iterator[Exhibit]:
    """Yield the table of predictions, for both layouts."""
    yield Exhibit("predictions", _build_table, "the predictions", in_brief=True)


def _build_table(context: ReportContext) -> Iterator[Table]:
    """Yield the last table of the predictions section, which is on the response's own scale."""
    builders = get_response_report(context.model).section_builders
    build_blocks = builders.get("predictions", predictions.build_blocks)
    inputs, *_, table = (b for b in build_blocks(context) if isinstance(b, Table))
    stub, *results = (column for column in table.columns if to_plain_text(column.header) != "SE")
    input_columns = inputs.columns[1:] if len(inputs.columns) <= _MAX_INPUT_COLUMNS + 1 else ()
    yield replace(table, columns=(stub, *input_columns, *results))
