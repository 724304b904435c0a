"""booktabs tables, each in a file that another document can input."""

import math
from collections.abc import Iterator

from reportgen.document.font_metrics import estimate_text_width
from reportgen.document.tables import FormattedCell, Table
from reportgen.document.text import Text, to_plain_text
from reportgen.formatting import NumberStyle
from reportgen.render.latex.scripts import build_script_definitions
from reportgen.render.latex.text import to_latex
from reportgen.render.page_text import (
    find_keep_with_next_rows,
    find_spanning_rows,
    format_note,
    is_long_editable_table,
    make_statistics_nonbreaking,
)
from reportgen.render.table_layout import (
    COLUMN_GAP,
    INDENT,
    ColumnLayout,
    TableLayout,
    split_at_best_size,
)

_FONT_SIZES = (9, 8.4, 7.8)  # points
_COLUMN_TOLERANCE = 1.5  # points per column; offset by gaps that are not scaled up
_FONT_WIDTH_RATIO = 1.15  # Latin Modern relative to the Times that the layout assumes
# The same ratio for digits, with corrections in em for other characters, for decimal alignment.
_DIGIT_RATIO = 1.028
_EXTRA_WIDTH = {"×": 0.15, "⁻": 0.23, "%": 0.08, ")": 0.05, "†": -0.06}
_CONTINUED = r"\tablename~\thetable{} (continued)"


def render_table_file(table: Table, style: NumberStyle, text_points: float) -> str:
    """Return the LaTeX source of `table` in the number `style`, for text `text_points` wide."""
    available_width = (text_points - _COLUMN_TOLERANCE) / _FONT_WIDTH_RATIO
    parts = split_at_best_size(table, style, {size: available_width / size for size in _FONT_SIZES})
    text = to_latex(make_statistics_nonbreaking(format_note(table, style.apa)))
    lines: list[str] = []
    for part in parts:
        format_part = _format_longtable if is_long_editable_table(part) else _format_floating_table
        lines += format_part(part, text if part.last else "")
    body = "".join(line + "\n" for line in lines)
    scripts = build_script_definitions(body)
    packages = ["amssymb", "array", "booktabs", "graphicx", "longtable"]
    fonts = (
        r"% and \usepackage{fontspec}, with lualatex or xelatex."
        if scripts
        else r"% and, with pdflatex, \usepackage[T1]{fontenc} \usepackage{lmodern}"
    )
    return f"% Needs \\usepackage{{{','.join(packages)}}}\n{fonts}\n{scripts}{body}"


def _format_floating_table(part: TableLayout, note_text: str) -> Iterator[str]:
    yield r"\begin{table}"
    yield (
        rf"\noindent{{\small {_CONTINUED}}}\par" if part.continued else _format_caption(part.table)
    )
    yield r"\smallskip" + _format_font_setup(part)
    yield rf"\sbox0{{\begin{{tabular}}{{{_format_column_types(part, fixed=False)}}}"
    yield from _format_header(part)
    yield from _format_rows(part, long=False)
    yield r"\bottomrule"
    yield r"\end{tabular}}"
    yield r"\noindent\ifdim\wd0>\linewidth\resizebox{\linewidth}{!}{\usebox0}\else\usebox0\fi\par"
    if note_text:
        yield rf"\smallskip{{\raggedright {note_text}\par}}"
    yield r"\end{table}"


def _format_longtable(part: TableLayout, note_text: str) -> Iterator[str]:
    continued = rf"\multicolumn{{{len(part.columns)}}}{{@{{}}l}}{{\rlap{{{_CONTINUED}}}}}\\[2pt]"
    yield r"\begingroup" + _format_font_setup(part)
    yield r"\setlength{\LTleft}{0pt}\setlength{\LTcapwidth}{\linewidth}\setlength{\LTpost}{3pt}"
    if part.continued:
        yield r"\addtocounter{table}{-1}% every longtable steps the counter"
    # Fixed widths align the header with the body in a single LaTeX pass.
    yield rf"\begin{{longtable}}{{{_format_column_types(part, fixed=True)}}}"
    yield continued if part.continued else _format_caption(part.table) + r"\\"
    header = list(_format_header(part))
    yield from (*header, r"\endfirsthead", continued, *header, r"\endhead")
    yield from (r"\bottomrule", r"\endfoot", *_format_rows(part, long=True), r"\end{longtable}")
    if note_text:
        yield rf"{{\parskip=0pt\raggedright\noindent {note_text}\par}}"
    yield r"\endgroup\medskip"


def _format_font_setup(part: TableLayout) -> str:
    font = rf"\fontsize{{{part.font_size}}}{{{part.font_size + 2.5:g}}}\selectfont"
    return rf"{font}\setlength{{\tabcolsep}}{{{COLUMN_GAP * part.font_size / 2:g}pt}}"


def _format_caption(table: Table) -> str:
    return rf"\caption{{{to_latex(table.caption)}}}\label{{tab:{table.name}}}"


def _format_column_types(part: TableLayout, fixed: bool) -> str:
    def format_column_type(column: ColumnLayout) -> str:
        wraps = any(
            _exceeds_width(c.text, _get_content_width(column))
            for c in column.cells
            if c.wraps or not column.numeric
        )
        gap_width = (COLUMN_GAP + INDENT) * part.font_size
        gap = rf"@{{\hspace{{{gap_width:g}pt}}}}" if column.apart else ""
        if fixed or wraps:
            width = _format_length(part, _get_content_width(column))
            return rf"{gap}>{{{_get_alignment_command(column)}\arraybackslash}}p{{{width}}}"
        return gap + ("r" if column.numeric else "l")

    return f"@{{}}{''.join(map(format_column_type, part.columns))}@{{}}"


def _format_header(part: TableLayout) -> Iterator[str]:
    yield r"\toprule"
    if part.spanners:
        cells, rules, start = [], "", 0
        for text, count in part.spanners:
            end = start + count
            width = sum(c.width for c in part.columns[start:end])
            width += (count - 1) * COLUMN_GAP
            is_first, is_last = start == 0, end == len(part.columns)
            heading = _format_header_cell(part, text, width, r"\centering")
            column_type = ("@{}" if is_first else "") + "c" + ("@{}" if is_last else "")
            cells.append(rf"\multicolumn{{{count}}}{{{column_type}}}{{{heading}}}")
            if text:
                trim = ("" if is_first else "l") + ("" if is_last else "r")
                rules += rf"\cmidrule({trim}){{{start + 1}-{end}}}"
            start = end
        yield " & ".join(cells) + r" \\"
        yield rules
    headers = (
        _format_header_cell(part, c.header, _get_content_width(c), _get_alignment_command(c))
        for c in part.columns
    )
    yield " & ".join(headers) + r" \\"
    yield r"\midrule"


def _format_header_cell(part: TableLayout, text: Text, width: float, alignment: str) -> str:
    if _exceeds_width(text, width):
        length = _format_length(part, width)
        return rf"\parbox[b]{{{length}}}{{{alignment}\strut {to_latex(text)}\strut}}"
    return rf"\mbox{{{to_latex(text)}}}" if " " in to_plain_text(text) else to_latex(text)


def _format_rows(part: TableLayout, long: bool) -> Iterator[str]:
    keep_with_next_rows = find_keep_with_next_rows(part) if long else ()
    spanning = find_spanning_rows(part)
    stub, *others = map(_format_cells, part.columns)
    # A label that wraps extends into the second row of its pair.
    for i in range(0, 2 * part.table.paired_rows, 2):
        if _exceeds_width(part.columns[0].cells[i].text, part.columns[0].width):
            box = rf"\parbox[t]{{\linewidth}}{{\raggedright {stub[i]}\strut}}"
            stub[i] = rf"\raisebox{{0pt}}[\height][\dimexpr\depth-\baselineskip]{{{box}}}"
    for i, cells in enumerate(zip(stub, *others, strict=True)):
        if i > 0 and i in part.table.rules_above:
            yield r"\midrule[0.02em]"
        row = " & ".join(cells)
        if i in spanning:
            row = rf"\multicolumn{{{len(cells)}}}{{@{{}}l}}{{\rlap{{{cells[0]}}}}}"
        yield row + (r" \\*" if i in keep_with_next_rows else r" \\")


def _format_cells(column: ColumnLayout) -> list[str]:
    if not column.numeric:
        return list(map(_format_cell, column.cells))
    pads = [
        pad * _DIGIT_RATIO - _measure_extra_width(cell)
        for cell, pad in zip(column.cells, column.pads, strict=True)
    ]
    min_pad = min(pads, default=0)
    return [
        _format_cell(cell)
        + (rf"\hspace*{{{pad - min_pad:.2f}em}}" if cell.text and pad > min_pad + 0.01 else "")
        for cell, pad in zip(column.cells, pads, strict=True)
    ]


def _measure_extra_width(cell: FormattedCell) -> float:
    if not cell.numeric:
        return 0.0
    return sum(_EXTRA_WIDTH.get(character, 0) for character in to_plain_text(cell.text))


def _format_cell(cell: FormattedCell) -> str:
    text = to_latex(cell.text).replace(" ", "~") if cell.numeric else to_latex(cell.text)
    if cell.strong:
        # Latin Modern's default bold is extended, which would misalign the decimal point.
        text = rf"{{\fontseries{{b}}\selectfont {text}}}"
    return rf"\hangindent{INDENT:g}em\hspace*{{{INDENT:g}em}}{text}" if cell.indented else text


def _get_content_width(column: ColumnLayout) -> float:
    return column.width - INDENT if column.apart else column.width


def _exceeds_width(text: Text, width: float) -> bool:
    return estimate_text_width(to_plain_text(text)) > width + 0.01


def _get_alignment_command(column: ColumnLayout) -> str:
    return r"\raggedleft" if column.numeric else r"\raggedright"


def _format_length(part: TableLayout, width: float) -> str:
    points = width * _FONT_WIDTH_RATIO * part.font_size + _COLUMN_TOLERANCE
    return f"{math.floor(10 * points) / 10}pt"
