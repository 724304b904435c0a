"""A matplotlib renderer for the inline SVG of the HTML page.

matplotlib's SVG backend gives each element an id, a style and a transform. The ids would collide on
a page with several figures, and the other attributes only increase the file size.
"""

import base64
from functools import cache
from html import escape
from typing import Any

import numpy as np
from matplotlib.colors import to_hex
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path

from reportgen.render.figures import theme
from reportgen.render.figures.backend_base import VectorRenderer, encode_png, extract_vertices
from reportgen.render.figures.fonts import FAMILY

_ANCHORS = {"center": ("middle", 0.5), "right": ("end", 1.0)}
_PATH_COMMANDS = np.array(["L%g %g", "M%g %g", "H%g"], object)
_to_hex = cache(to_hex)


class SvgRenderer(VectorRenderer):
    """A renderer that collects SVG elements. Text anchors preserve alignment in fallback fonts."""

    def __init__(self, width: float, height: float) -> None:
        super().__init__(width, height)
        self.elements: list[str] = []

    def to_svg(self) -> str:
        """Return the <svg> element with everything drawn so far."""
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{self.width:g}pt" '
            f'height="{self.height:g}pt" viewBox="0 0 {self.width:g} {self.height:g}" '
            f'font-family="{FAMILY}" fill="{theme.TEXT_COLOUR}" stroke-linecap="round" '
            f'stroke-linejoin="round">{"".join(self.elements)}</svg>'
        )

    def draw_path(self, gc: Any, path: Path, transform: Any, rgbFace: Any = None) -> None:
        """Stroke `path` under `transform` in the style `gc`, and fill it with `rgbFace`."""
        points, starts = extract_vertices(path, transform)
        points = (points * (1, -1) + (0, self.height)).round(2)
        is_horizontal = ~starts & (points[:, 1] == np.roll(points[:, 1], 1))
        coordinate_mask = np.column_stack([np.ones(len(points), bool), ~is_horizontal])
        path_template = "".join(_PATH_COMMANDS[starts + 2 * is_horizontal])
        path_data = path_template % tuple(points[coordinate_mask].tolist())
        attributes = _format_paint("fill", rgbFace) if rgbFace else ' fill="none"'
        if width := gc.get_linewidth():
            attributes += f'{_format_paint("stroke", gc.get_rgb())} stroke-width="{width:.3g}"'
        if dashes := gc.get_dashes()[1]:
            attributes += f' stroke-linecap="butt" stroke-dasharray="{" ".join(map(str, dashes))}"'
        self.elements.append(f'<path d="{path_data}"{attributes}/>')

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

        The artist `mtext` supplies the anchor. `gc` and `ismath` are ignored.
        """
        attributes = f' font-size="{prop.get_size():g}"'
        if prop.get_weight() == "bold":
            attributes += ' font-weight="bold"'
        if len(families := prop.get_family()) > 1:
            attributes += f' font-family="{escape(",".join(families))}"'
        if angle:
            attributes += f' transform="rotate({-angle:g} {x:.2f} {y:.2f})"'
        if mtext and mtext.get_horizontalalignment() in _ANCHORS:
            anchor, fraction = _ANCHORS[mtext.get_horizontalalignment()]
            x += fraction * self.get_text_width_height_descent(s, prop, False)[0]
            attributes += f' text-anchor="{anchor}"'
        self.elements.append(f'<text x="{x:.2f}" y="{y:.2f}"{attributes}>{escape(s)}</text>')

    def draw_image(self, gc: Any, x: float, y: float, im: Any, transform: Any = None) -> None:
        """Draw the RGBA array `im` at (`x`, `y`), scaled by `transform`. `gc` is ignored."""
        width, height = transform.transform((1, 1))
        self.elements.append(
            f'<image x="{x:.2f}" y="{self.height - y - height:.2f}" width="{width:.2f}" '
            f'height="{height:.2f}" preserveAspectRatio="none" style="image-rendering:pixelated" '
            f'href="data:image/png;base64,{base64.b64encode(encode_png(im)).decode()}"/>'
        )


def _format_paint(attribute: str, colour: tuple[float, float, float, float]) -> str:
    opacity = f' {attribute}-opacity="{colour[3]:g}"' if colour[3] < 1 else ""
    return f' {attribute}="{_to_hex(colour)}"{opacity}'
