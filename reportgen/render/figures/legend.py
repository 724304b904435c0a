"""Legend layout: to the right of a wide panel, or above a narrow one."""

from reportgen.document.font_metrics import estimate_text_width
from reportgen.document.plots import Panel
from reportgen.immutable import immutable
from reportgen.render.figures.scales import wrap_text
from reportgen.render.figures.theme import LINE_HEIGHT, TICK_SIZE

KEY_LENGTH, KEY_WIDTH = 16.0, 19.0
_MAX_SIDE_WIDTH = 110.0


@immutable
class LegendLine:
    """A line of text. The offsets lead from the legend's top left to the start of the baseline."""

    text: str
    x_offset: float
    y_offset: float
    series: int | None = None  # the series whose key precedes the text


@immutable
class Legend:
    """A laid-out legend and the space that it occupies outside the axes."""

    lines: tuple[LegendLine, ...] = ()
    side_width: float = 0  # to the right of the axes
    top_height: float = 0  # above the axes


def layout_side_legend(panel: Panel) -> Legend:
    """Lay out the legend of `panel` as a column to the right of the axes."""
    lines, y_offset = [], 0.0
    for series, name in _list_entries(panel, panel.legend_title):
        indent = 0.0 if series is None else KEY_WIDTH
        for i, text in enumerate(wrap_text(name, _MAX_SIDE_WIDTH - indent, TICK_SIZE).split("\n")):
            y_offset += 8.5 if i else LINE_HEIGHT + 1
            lines.append(LegendLine(text, indent, y_offset, None if i else series))
    max_width = max(line.x_offset + TICK_SIZE * estimate_text_width(line.text) for line in lines)
    return Legend(tuple(lines), side_width=max_width + 6)


def layout_top_legend(panel: Panel, available_width: float) -> Legend:
    """Lay out the legend of `panel` above the axes, in rows at most `available_width` wide."""
    lines, x_offset, y_offset = [], 0.0, LINE_HEIGHT - 4
    for series, name in _list_entries(panel, panel.legend_title and f"{panel.legend_title}:"):
        indent = 0.0 if series is None else KEY_WIDTH
        text = wrap_text(name, available_width - indent, TICK_SIZE, max_lines=1)
        width = indent + TICK_SIZE * estimate_text_width(text)
        if x_offset and x_offset + width > available_width:
            x_offset, y_offset = 0.0, y_offset + LINE_HEIGHT
        lines.append(LegendLine(text, x_offset + indent, y_offset, series))
        x_offset += width + 6
    return Legend(tuple(lines), top_height=y_offset + 5)


def _list_entries(panel: Panel, title: str) -> list[tuple[int | None, str]]:
    """Return (series index, label) pairs, preceded by (None, `title`) if there is a title.

    A series with an empty label is left out.
    """
    entries: list[tuple[int | None, str]] = [e for e in enumerate(panel.legend) if e[1]]
    return [(None, title), *entries] if title else entries
