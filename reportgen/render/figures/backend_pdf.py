"""A matplotlib renderer that draws directly on a page of the report's PDF.

Passing figures to WeasyPrint as SVG is slower (see docs/development.md), and WeasyPrint would lay
out their text one character at a time.
"""

import math
from typing import Any, Protocol

from matplotlib.font_manager import FontProperties
from matplotlib.path import Path

from reportgen.render.figures.backend_base import VectorRenderer, encode_png, extract_vertices

Matrix = tuple[float, float, float, float, float, float]


class PdfPage(Protocol):
    """A drawing surface. Coordinates are in points, and y increases upwards."""

    def draw_path(self, operators: str, stroke_opacity: float, fill_opacity: float) -> None:
        """Append the PDF path `operators`, drawn with `stroke_opacity` and `fill_opacity`."""

    def draw_text(
        self, text: str, families: tuple[str, ...], size: float, bold: bool, matrix: Matrix
    ) -> None:
        """Draw `text` at the text `matrix`, in the font given by `families`, `size` and `bold`."""

    def draw_image(
        self, png: bytes, left: float, bottom: float, width: float, height: float
    ) -> None:
        """Draw `png` in the rectangle given by `left`, `bottom`, `width` and `height`."""


class PdfRenderer(VectorRenderer):
    """A renderer that forwards paths, text and images to a `PdfPage`."""

    def __init__(self, width: float, height: float, page: PdfPage) -> None:
        super().__init__(width, height)
        self._page = page

    def flipy(self) -> bool:
        """Return False: y increases upwards."""
        return False

    def draw_path(self, gc: Any, path: Path, transform: Any, rgbFace: Any = None) -> None:
        """Stroke `path` under `transform` in the style `gc`, and fill it with `rgbFace`."""
        points, starts = extract_vertices(path, transform)
        if not len(points):
            return
        path_template = "".join("%g %g m\n" if start else "%g %g l\n" for start in starts.tolist())
        *stroke, stroke_opacity = gc.get_rgb()
        *fill, fill_opacity = rgbFace or (0, 0, 0, 1)
        width, dashes = gc.get_linewidth(), gc.get_dashes()[1] or ()
        graphics_state = "{:.4f} {:.4f} {:.4f} RG {:.4f} {:.4f} {:.4f} rg".format(*stroke, *fill)
        graphics_state += (
            f" {width:.3g} w 1 j {int(not dashes)} J [{' '.join(map(str, dashes))}] 0 d"
        )
        paint_operator = "S" if not rgbFace else "B" if width else "f"
        path_data = path_template % tuple(points.round(2).ravel().tolist())
        operators = f"{graphics_state}\n{path_data}{paint_operator}"
        self._page.draw_path(operators, stroke_opacity, fill_opacity)

    def draw_text(
        self,
        gc: Any,
        x: float,
        y: float,
        s: str,
        prop: FontProperties,
        angle: float,
        ismath: Any = False,
        mtext: Any = None,
    ) -> None:
        """Draw `s` at (`x`, `y`) in the font `prop`, rotated by `angle` degrees.

        `gc`, `ismath` and `mtext` are ignored.
        """
        cos, sin = (round(f(math.radians(angle)), 5) for f in (math.cos, math.sin))
        matrix = cos, sin, -sin, cos, round(float(x), 2), round(float(y), 2)
        bold = prop.get_weight() == "bold"
        self._page.draw_text(s, tuple(prop.get_family()), prop.get_size(), bold, matrix)

    def draw_image(self, gc: Any, x: float, y: float, im: Any, transform: Any = None) -> None:
        """Draw the RGBA array `im` at (`x`, `y`), scaled by `transform`. `gc` is ignored."""
        self._page.draw_image(encode_png(im), x, y, *transform.transform((1, 1)))
