"""Editable Word tables with horizontal rules only."""

from collections.abc import Iterator
from html import escape

from reportgen.document.sanitization import sanitize_text
from reportgen.document.tables import Table
from reportgen.document.text import to_plain_text
from reportgen.formatting import NumberStyle
from reportgen.render.docx.styles import TABLE_STYLES
from reportgen.render.docx.xml import (
    KEEP_WITH_NEXT,
    TWIPS_PER_POINT,
    build_border,
    build_paragraph,
    build_runs,
)
from reportgen.render.page_text import (
    NO_BREAK_SPACE,
    find_keep_with_next_rows,
    find_spanning_rows,
    is_long_editable_table,
)
from reportgen.render.table_layout import (
    COLUMN_GAP,
    INDENT,
    ColumnLayout,
    TableLayout,
    split_at_best_size,
)

_WIDTH_TOLERANCE = 1.03  # widths are estimates, and Word breaks a number that does not fit
_CELL_MARGIN = 0.48  # em
_HEAVY_RULE, _LIGHT_RULE, _HAIRLINE_RULE = 8, 4, 2  # eighths of a point
_CENTRED, _RIGHT = '<w:jc w:val="center"/>', '<w:jc w:val="right"/>'


def layout_table(table: Table, style: NumberStyle, text_twips: int) -> list[TableLayout]:
    """Format `table` in the number `style` and split it to fit the text width `text_twips`."""
    available_width = text_twips / TWIPS_PER_POINT / _WIDTH_TOLERANCE
    return split_at_best_size(
        table, style, {size: available_width / size - COLUMN_GAP for size in TABLE_STYLES}
    )


def _to_twips(part: TableLayout, em: float) -> int:
    return round(em * part.font_size * TWIPS_PER_POINT)


def build_table_xml(part: TableLayout, has_note: bool) -> str:
    """Return the <w:tbl> for `part`. If `has_note`, keep its last row with the next paragraph."""
    widths = [
        _to_twips(part, (column.width + COLUMN_GAP) * _WIDTH_TOLERANCE) for column in part.columns
    ]
    margin = _to_twips(part, _CELL_MARGIN)
    margins = "".join(f'<w:{s} w:w="{margin}" w:type="dxa"/>' for s in ("left", "right"))
    grid = "".join(f'<w:gridCol w:w="{width}"/>' for width in widths)
    title = escape(sanitize_text(to_plain_text(part.table.caption))[:255])
    borders = build_border("top", _HEAVY_RULE) + build_border("bottom", _HEAVY_RULE)
    rows = "".join((*_build_header_rows(part, widths), *_build_body_rows(part, widths, has_note)))
    return (
        f'<w:tbl><w:tblPr><w:tblW w:w="{sum(widths)}" w:type="dxa"/>'
        f"<w:tblBorders>{borders}</w:tblBorders>"
        f'<w:tblCellMar>{margins}</w:tblCellMar><w:tblCaption w:val="{title}"/></w:tblPr>'
        f"<w:tblGrid>{grid}</w:tblGrid>{rows}</w:tbl>"
    )


def _build_header_rows(part: TableLayout, widths: list[int]) -> Iterator[str]:
    def build_header_cell(
        content: str, paragraph_properties: str, width: int, ruled: bool, span: int = 1
    ) -> str:
        cell_properties = _build_grid_span(span)
        if ruled:
            cell_properties += f"<w:tcBorders>{build_border('bottom', _LIGHT_RULE)}</w:tcBorders>"
        cell_properties += '<w:vAlign w:val="bottom"/>'
        return _build_cell(
            part, content, KEEP_WITH_NEXT + paragraph_properties, width, cell_properties
        )

    if part.spanners:
        cells, start = [], 0
        for text, count in part.spanners:
            width = sum(widths[start : start + count])
            cells.append(build_header_cell(build_runs(text), _CENTRED, width, bool(text), count))
            start += count
        yield _build_row(cells, header=True)
    headers = [
        build_header_cell(
            build_runs(c.header),
            _RIGHT if c.numeric else _build_indent(part, c.apart),
            width,
            ruled=True,
        )
        for c, width in zip(part.columns, widths, strict=True)
    ]
    yield _build_row(headers, header=True)


def _build_body_rows(part: TableLayout, widths: list[int], has_note: bool) -> Iterator[str]:
    row_count, is_long = len(part.columns[0].cells), is_long_editable_table(part)
    keep_with_next_rows, spanning = find_keep_with_next_rows(part), find_spanning_rows(part)
    for i in range(row_count):
        keep_with_next = has_note if i == row_count - 1 else i in keep_with_next_rows or not is_long
        row_properties = _build_grid_span(len(widths)) if i in spanning else ""
        if i > 0 and i in part.table.rules_above:
            border = build_border("top", _HAIRLINE_RULE, "777777")
            row_properties += f"<w:tcBorders>{border}</w:tcBorders>"
        cell_widths = [sum(widths)] if i in spanning else widths
        cells = []
        for column, width in zip(part.columns, cell_widths, strict=False):
            paragraph_properties = _build_alignment(part, column, i)
            if keep_with_next:
                paragraph_properties = KEEP_WITH_NEXT + paragraph_properties
            cell_properties = row_properties
            # The label cell spans both rows of a pair.
            if column is part.columns[0] and i < 2 * part.table.paired_rows:
                merge = "<w:vMerge/>" if i % 2 else '<w:vMerge w:val="restart"/>'
                cell_properties = merge + row_properties
            content = _build_cell_content(column, i)
            cells.append(_build_cell(part, content, paragraph_properties, width, cell_properties))
        yield _build_row(cells)


def _build_grid_span(column_count: int) -> str:
    return f'<w:gridSpan w:val="{column_count}"/>' if column_count > 1 else ""


def _build_cell_content(column: ColumnLayout, row: int) -> str:
    cell = column.cells[row]
    text = to_plain_text(cell.text).replace(" ", NO_BREAK_SPACE) if cell.numeric else cell.text
    return build_runs(text, "Strong" if cell.strong else "")


def _build_alignment(part: TableLayout, column: ColumnLayout, row: int) -> str:
    # An indent aligns the decimal points. A decimal tab would depend on the reader's locale.
    if column.numeric:
        return f'<w:ind w:right="{_to_twips(part, column.pads[row])}"/>{_RIGHT}'
    return _build_indent(part, column.apart or column.cells[row].indented)


def _build_indent(part: TableLayout, indented: bool) -> str:
    return f'<w:ind w:left="{_to_twips(part, INDENT)}"/>' if indented else ""


def _build_row(cells: list[str], header: bool = False) -> str:
    repeated = "<w:tblHeader/>" if header else ""
    return f"<w:tr><w:trPr><w:cantSplit/>{repeated}</w:trPr>{''.join(cells)}</w:tr>"


def _build_cell(
    part: TableLayout, content: str, paragraph_properties: str, width: int, cell_properties: str
) -> str:
    properties = f'<w:tcPr><w:tcW w:w="{width}" w:type="dxa"/>{cell_properties}</w:tcPr>'
    style = TABLE_STYLES[part.font_size].replace(" ", "")
    return f"<w:tc>{properties}{build_paragraph(style, content, paragraph_properties)}</w:tc>"
