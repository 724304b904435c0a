"""One file per figure and per named panel, at a journal's column width."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, count
from pathlib import Path

from reportgen.config.formats import FIGURE_PLACEHOLDER
from reportgen.document.font_metrics import estimate_text_width
from reportgen.document.plots import Figure
from reportgen.document.report import Report
from reportgen.errors import FormatUnavailableError
from reportgen.render.figures.drawing import preload_canvas, render_figure
from reportgen.render.figures.layout import MAX_Y_LABEL_FRACTION, compute_min_width
from reportgen.render.figures.theme import TICK_SIZE

_ONE_COLUMN_WIDTH, _TWO_COLUMN_WIDTH = (millimetres * 72 / 25.4 for millimetres in (85, 175))
_DPI = 300
_MAX_NAME_BYTES = 60


def render_report(report: Report, target: Path) -> dict[Path, bytes]:
    """Render the figures of `report` and return them by path, using `target` as the pattern."""
    figures = [block for block in report.iter_blocks() if isinstance(block, Figure)]
    if not figures:
        raise FormatUnavailableError(
            "the report has no figure. Add a section with one, such as residual_plots, to "
            "`sections`, or remove this output."
        )
    files = {}
    for figure in (*figures, *_iter_named_panels(figures)):
        path = target.with_name(target.name.replace(FIGURE_PLACEHOLDER, figure.name))
        files[path] = _render_standalone(figure, target.suffix)
    return files


def preload_resources() -> None:
    """Initialize the figure canvas."""
    preload_canvas()


def _iter_named_panels(figures: list[Figure]) -> Iterator[Figure]:
    used_names = {figure.name.casefold() for figure in figures}  # macOS and Windows ignore case
    for figure in figures:
        for panel in (panel for panel in figure.panels if panel.name):
            tokens = re.findall(r"\w+", unicodedata.normalize("NFC", panel.name)) or ["panel"]
            slug = "-".join(tokens).encode()[:_MAX_NAME_BYTES].decode(errors="ignore")
            suffixes = chain([""], (f"-{number}" for number in count(2)))
            names = (f"{figure.name}-{slug}{suffix}" for suffix in suffixes)
            name = next(name for name in names if name.casefold() not in used_names)
            used_names.add(name.casefold())
            yield replace(figure, name=name, panels=(panel,))


def _render_standalone(figure: Figure, suffix: str) -> bytes:
    first, *others = figure.panels
    label_width = TICK_SIZE * max(map(estimate_text_width, first.y.categories), default=0)
    is_wide = (
        others
        or first.text_columns
        or max(compute_min_width(first), label_width / MAX_Y_LABEL_FRACTION) > _ONE_COLUMN_WIDTH
    )
    shape = "grid" if figure.shape == "strip" and not others else figure.shape
    resized = replace(figure, columns=min(figure.columns, len(figure.panels)), shape=shape)
    return render_figure(
        resized, suffix[1:].lower(), _TWO_COLUMN_WIDTH if is_wide else _ONE_COLUMN_WIDTH, _DPI
    )
