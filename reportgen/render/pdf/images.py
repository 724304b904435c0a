"""Figures as WeasyPrint images that draw directly on the PDF content stream.

This is the only module that uses WeasyPrint's private drawing API. tests/render/test_drawing.py
parses its output.
"""

import io
from functools import lru_cache
from hashlib import sha256
from typing import Any

from PIL import Image
from tinycss2.color5 import parse_color
from weasyprint.css.properties import INITIAL_VALUES
from weasyprint.draw.text import draw_first_line
from weasyprint.images import RasterImage
from weasyprint.matrix import Matrix as TextMatrix
from weasyprint.svg.text import Style, TextBox
from weasyprint.text.line_break import create_layout

from reportgen.immutable import immutable
from reportgen.render.figures import fonts, theme
from reportgen.render.figures.backend_pdf import Matrix
from reportgen.render.figures.drawing import draw_on_pdf
from reportgen.render.figures.layout import Picture

_PIXELS_PER_POINT = 96 / 72
_TEXT_COLOUR = parse_color(theme.TEXT_COLOUR)


@immutable
class VectorImage:
    """An implementation of WeasyPrint's image interface for a `Picture`."""

    picture: Picture

    def get_intrinsic_size(self, resolution: float, font_size: float) -> tuple[float, float, float]:
        """Return (width, height, ratio) in CSS pixels, ignoring `resolution` and `font_size`."""
        width, height = self.picture.width, self.picture.height
        return width * _PIXELS_PER_POINT, height * _PIXELS_PER_POINT, width / height

    def draw(self, stream: Any, width: float, height: float, style: Any) -> None:
        """Draw on `stream`, scaled to `width` and `height`, with the fonts of `style`."""
        stream.transform(a=width / self.picture.width, d=-height / self.picture.height, f=height)
        draw_on_pdf(self.picture, _StreamPage(stream, style.font_config))


@immutable
class _StreamPage:
    """A `PdfPage` that writes to a WeasyPrint content stream."""

    stream: Any
    font_config: Any

    def draw_path(self, operators: str, stroke_opacity: float, fill_opacity: float) -> None:
        with self.stream.stacked():
            self.stream.set_alpha(stroke_opacity, stroke=True)
            self.stream.set_alpha(fill_opacity)
            self.stream.stream.append(operators.encode())

    def draw_text(
        self, text: str, families: tuple[str, ...], size: float, bold: bool, matrix: Matrix
    ) -> None:
        line = _layout_text_line(text, families, size, bold, self.font_config)
        self.stream.set_color(_TEXT_COLOUR)
        self.stream.begin_text()
        draw_first_line(self.stream, line, "none", "none", TextMatrix(*matrix))
        self.stream.end_text()

    def draw_image(
        self, png: bytes, left: float, bottom: float, width: float, height: float
    ) -> None:
        image = RasterImage(Image.open(io.BytesIO(png)), sha256(png).hexdigest()[:32], png)
        with self.stream.stacked():
            self.stream.transform(d=-1, e=left, f=bottom + height)
            image.draw(self.stream, width, height, {"image_rendering": "pixelated"})


@lru_cache(maxsize=512)
def _layout_text_line(
    text: str, families: tuple[str, ...], size: float, bold: bool, font_config: Any
) -> Any:
    """Lay out one line with Pango. Cached, because panels repeat the same labels."""
    text = fonts.replace_missing_characters(text, set())
    weight = 700 if bold and not fonts.find_upright_only_characters(text) else 400
    style = Style(INITIAL_VALUES, font_family=list(families), font_size=size, font_weight=weight)
    style.font_config = font_config
    return TextBox(create_layout(text, style, None, None, 0), style)
