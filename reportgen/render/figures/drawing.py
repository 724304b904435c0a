"""Entry points for drawing figures: inline SVG, PDF page content, and SVG, PDF or PNG files."""

import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import matplotlib
import numpy as np

from reportgen.document.plots import Axis, Density, Figure, Labels, Panel
from reportgen.render.figures import theme
from reportgen.render.figures.backend_pdf import PdfPage, PdfRenderer
from reportgen.render.figures.backend_svg import SvgRenderer
from reportgen.render.figures.canvas import Canvas
from reportgen.render.figures.layout import Picture, layout_rows, stack_rows

_REPRODUCIBLE_METADATA = {
    "svg": dict.fromkeys(("Date", "Creator", "Format", "Type")),
    "pdf": {"CreationDate": None},
    "png": {},
}
_RC_PARAMS: dict[Any, object] = {
    "svg.hashsalt": "reportgen",
    "svg.image_inline": True,
    "svg.id": None,
    "svg.fonttype": "path",
    "pdf.fonttype": 42,
    "pdf.use14corefonts": False,
    "text.usetex": False,
    "text.parse_math": False,
    "path.sketch": None,
    "path.effects": [],
    "savefig.bbox": None,
}
_canvas_lock = threading.Lock()
_get_canvas = cache(Canvas)


def measure_figure(figure: Figure) -> tuple[float, float]:
    """Return the width and height of `figure` in inches."""
    return theme.WIDTH / 72, stack_rows(layout_rows(figure)).height / 72


def render_figure(
    figure: Figure, file_format: str, width: float = theme.WIDTH, png_dpi: int = 200
) -> bytes:
    """Render `figure` as a self-contained file, `width` points wide.

    `file_format` is "svg", "pdf" or "png". `png_dpi` applies only to PNG.
    """
    file = io.BytesIO()
    with _acquire_canvas(stack_rows(layout_rows(figure, width))) as canvas:
        canvas.mpl_figure.savefig(
            file,
            format=file_format,
            dpi=png_dpi if file_format == "png" else 72,
            metadata=_REPRODUCIBLE_METADATA[file_format],
            facecolor="white",  # keeps the figure legible on a dark background
            transparent=False,
        )
    return file.getvalue()


def render_inline_svg(picture: Picture) -> str:
    """Render `picture` as an <svg> element whose text is laid out by the browser."""
    renderer = SvgRenderer(picture.width, picture.height)
    with _acquire_canvas(picture) as canvas:
        canvas.draw(renderer)
    return renderer.to_svg()


def draw_on_pdf(picture: Picture, page: PdfPage) -> None:
    """Draw `picture` on `page`."""
    with _acquire_canvas(picture) as canvas:
        canvas.draw(PdfRenderer(picture.width, picture.height, page))


def preload_canvas() -> None:
    """Draw a dummy panel, to construct the axes and ticks and load the fonts and PNG encoder."""
    middle = np.array([0.5])
    layers = Density(np.ones((2, 2), int), (0, 1), (0, 1)), Labels(middle, middle, ("1",))
    panel = Panel(Axis("x"), Axis("y"), layers, "Title")
    render_inline_svg(layout_rows(Figure("", "", "", (panel,)))[0])


@contextmanager
def _override_rc_params() -> Iterator[None]:
    """Apply `_RC_PARAMS` temporarily.

    rc_context would copy all 300 parameters for each panel, which costs 10% of a batch's time.
    """
    saved_params = {key: matplotlib.rcParams[key] for key in _RC_PARAMS}
    matplotlib.rcParams.update(_RC_PARAMS)
    try:
        yield
    finally:
        matplotlib.rcParams.update(saved_params)


@contextmanager
def _acquire_canvas(picture: Picture) -> Iterator[Canvas]:
    with _canvas_lock, _override_rc_params(), warnings.catch_warnings():
        # The PDF writer reports characters that no font has.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        _get_canvas().set_picture(picture)
        yield _get_canvas()
