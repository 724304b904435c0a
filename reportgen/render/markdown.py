"""GitHub-flavoured Markdown, with figures as SVG files in an asset directory."""

import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from reportgen.document.plots import Figure
from reportgen.document.report import Block, Bullets, Equation, Heading, Notice, Paragraph, Report
from reportgen.document.sanitization import sanitize_spans, split_paragraphs
from reportgen.document.tables import Column, FormattedCell, Table, format_column
from reportgen.document.text import Span, Text, format_markup, join_text, to_plain_text
from reportgen.render.asset_paths import get_asset_directory
from reportgen.render.page_text import format_byline, format_note, get_caption_label

# Markup anywhere in a line, with GitHub's maths, mentions, :emoji: and bare links.
_INLINE_MARKUP = re.compile(r"[\\`*_\[\]|~$#@]|[<&](?! )|:(?=[^\s])|(?<=www)\.", re.IGNORECASE)
_BLOCK_START = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+>=]))")
_EMPHASIS_MARKUP = {"italic": ("*", "em"), "bold": ("**", "strong"), "code": ("`", "code")}


def render_report(report: Report, target: Path) -> dict[Path, bytes]:
    """Render `report` and return the contents of `target` and of each figure file, by path."""
    asset_directory = get_asset_directory(target)
    front_matter = (report.subtitle, format_byline(report), *split_paragraphs(report.description))
    chunks = [f"# {format_inline(report.title)}", *map(_format_line, front_matter)]
    files: dict[Path, bytes] = {}
    for section in report.sections:
        chunks.append(f"## {format_inline(section.title)}")
        for block in section.blocks:
            chunks += _format_block(block, report, asset_directory)
            if isinstance(block, Figure):
                from reportgen.render.figures.drawing import render_figure

                files[asset_directory / f"{block.name}.svg"] = render_figure(block, "svg")
    return {target: ("\n\n".join(filter(None, chunks)) + "\n").encode(), **files}


def format_inline(text: Text) -> str:
    """Convert `text` to inline Markdown, escaping every character that could be read as markup."""
    parts = [Span(" "), *sanitize_spans(text), Span(" ")]
    return "".join(map(_format_span, parts, parts[1:], parts[2:])).strip()


def _format_span(previous: Span, span: Span, following: Span) -> str:
    stripped = span.text.strip()
    if span.emphasis == "plain" or not stripped:
        return _escape_markup(span.text)
    left, _, right = span.text.partition(stripped)
    delimiter, tag = _EMPHASIS_MARKUP[span.emphasis]
    # Asterisks need an adjacent letter or an outer space; HTML tags have no such restriction.
    can_open = previous.emphasis == "plain" and (stripped[0].isalnum() or previous.text[-1] == " ")
    can_close = following.emphasis == "plain" and (
        stripped[-1].isalnum() or following.text[0] == " "
    )
    if span.emphasis == "code" and not re.search("[`|]", stripped) and previous.emphasis != "code":
        return f"{left}{delimiter}{stripped}{delimiter}{right}"
    if span.emphasis != "code" and can_open and can_close:
        return f"{left}{delimiter}{_escape_markup(stripped)}{delimiter}{right}"
    return f"{left}<{tag}>{_escape_markup(stripped)}</{tag}>{right}"


def _escape_markup(text: str) -> str:
    return _INLINE_MARKUP.sub(r"\\\g<0>", text)


def _format_line(text: Text) -> str:
    """Format `text` for the start of a line, where a hyphen or a number would begin a list."""
    return _BLOCK_START.sub(r"\1\\", format_inline(text))


def _format_block(block: Block, report: Report, asset_directory: Path) -> Iterator[str]:
    match block:
        case Paragraph():
            yield _format_line(block.text)
        case Heading():
            yield f"### {format_inline(block.text)}"
        case Bullets():
            yield "\n".join(f"- {_format_line(item)}" for item in block.items)
        case Notice():
            yield f"> {_format_line(block.text)}"
        case Equation():
            yield _format_line(join_text((block.left, "=", *block.terms)))
        case Table():
            yield from (_format_caption(block, report), _format_table(block, report))
            yield _format_line(format_note(block, report.numbers.apa))
        case Figure():
            url = quote(f"{asset_directory.name}/{block.name}.svg")
            image = f"![{format_inline(block.alt)}]({url})"
            caption = _format_caption(block, report)
            yield from (caption, image) if report.numbers.apa else (image, caption)
            yield _format_line(format_note(block, report.numbers.apa))


def _format_caption(block: Table | Figure, report: Report) -> str:
    name = f"{get_caption_label(block)} {report.get_block_numbers()[block.name]}"
    if report.numbers.apa:
        return f"**{name}**\n\n{_format_line(format_markup('*{}*', to_plain_text(block.caption)))}"
    return f"**{name}.** {format_inline(block.caption)}"


def _format_table(table: Table, report: Report) -> str:
    columns = [_format_column(column, report) for column in table.truncated.columns]
    return "\n".join(f"| {' | '.join(row)} |" for row in zip(*columns, strict=True))


def _format_column(column: Column, report: Report) -> list[str]:
    """Return the header, delimiter and body cells, padded so that the source text is aligned."""
    header = format_inline(join_text((column.spanner, column.header), ": "))
    cells = list(map(_format_cell, format_column(column, report.numbers)))
    width = min(max(4, len(header), *map(len, cells)), 40)
    pad, rule = (str.ljust, ":{}") if column.kind == "text" else (str.rjust, "{}:")
    return [pad(text, width) for text in (header, rule.format("-" * (width - 1)), *cells)]


def _format_cell(cell: FormattedCell) -> str:
    text = format_inline(format_markup("**{}**", cell.text) if cell.strong else cell.text)
    return f"&emsp;{text}" if cell.indented else text
