"""Drawing primitives (lines, markers and text) on a matplotlib renderer.

Each call emits one path instead of one artist per point, which reduces file size and time.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from matplotlib.backend_bases import RendererBase
from matplotlib.colors import to_rgb
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.transforms import Transform

from reportgen.arrays import FloatArray
from reportgen.immutable import immutable
from reportgen.render.figures.backend_base import VectorRenderer
from reportgen.render.figures.scales import Scale

Box = tuple[float, float, float, float]  # left, bottom, right, top
parse_colour = cache(to_rgb)


@immutable
class Painter:
    """Draws one panel. Coordinates are in points from the figure's lower left corner."""

    renderer: RendererBase
    to_pixels: Transform
    text: Text
    box: Box  # the axes
    x: Scale
    y: Scale

    def to_points(
        self, x: FloatArray | Sequence[float], y: FloatArray | Sequence[float]
    ) -> FloatArray:
        """Convert the data coordinates `x` and `y` to an (n, 2) array of figure coordinates."""
        left, bottom, right, top = self.box
        points = np.empty((len(x), 2))
        points[:, 0] = left + self.x.normalize(x) * (right - left)
        points[:, 1] = bottom + self.y.normalize(y) * (top - bottom)
        return points

    def clip_points(self, points: FloatArray) -> FloatArray:
        """Clip `points` to the axes."""
        return np.asarray(points.clip(self.box[:2], self.box[2:]))

    def draw_lines(
        self,
        lines: FloatArray | Sequence[FloatArray],
        colour: str,
        width: float,
        dashes: tuple[float, ...] = (),
        fill: tuple[float, float, float, float] | None = None,
        opacity: float = 1,
    ) -> None:
        """Draw `lines`, each an (n, 2) array of vertices, as one path.

        `colour`, `width`, `dashes` and `opacity` describe the stroke. `fill` is an RGBA colour.
        """
        is_array = getattr(lines, "ndim", 0) == 3  # fast path for thousands of markers
        sizes = [np.shape(lines)[1]] * len(lines) if is_array else list(map(len, lines))
        lengths = np.array(sizes, int)
        if not lengths.any():
            return
        codes = np.full(lengths.sum(), Path.LINETO)
        codes[(lengths.cumsum() - lengths)[lengths > 0]] = Path.MOVETO
        vertices = np.reshape(lines, (-1, 2)) if is_array else np.concatenate(lines)
        path = Path(vertices.round(2), codes)
        path.should_simplify = False
        context = self.renderer.new_gc()
        context.set_foreground((*parse_colour(colour), opacity), isRGBA=True)
        context.set_linewidth(width)
        context.set_snap(False)
        context.set_capstyle("butt" if dashes else "round")
        if dashes:
            context.set_dashes(0, dashes)
        self.renderer.draw_path(context, path, self.to_pixels, fill)
        context.restore()

    def draw_markers(
        self,
        points: FloatArray,
        colour: str,
        shape: FloatArray | None,
        radius: float,
        opacity: float = 1,
    ) -> None:
        """Draw a marker of `colour` and `radius` at each finite row of `points`.

        `shape` is a unit polygon, or None for a dot. `opacity` applies only to dots.
        """
        points = points[np.isfinite(points).all(axis=1), None]
        if shape is None:  # a dot is the round cap of a very short line
            self.draw_lines(
                points + np.array([[0, 0], [0.02, 0]]), colour, 2 * radius, opacity=opacity
            )
        else:
            self.draw_lines(
                points + radius * shape, "#ffffff", 0.3, fill=(*parse_colour(colour), 1)
            )

    def draw_text(
        self, text: str, x: float, y: float, size: float, weight: str = "normal", angle: float = 0
    ) -> None:
        """Draw `text` with its baseline starting at (`x`, `y`).

        `size` and `weight` select the font, and `angle` is the rotation in degrees.
        """
        self.text.set_text(text)
        self.text.set_position((x, y))
        self.text.set_fontsize(size)
        self.text.set_fontweight(weight)
        self.text.set_rotation(angle)
        self.draw_label(self.text)

    def draw_label(self, text: Text) -> None:
        """Draw the matplotlib artist `text`, using the renderer's layout cache if it has one."""
        if isinstance(self.renderer, VectorRenderer):
            self.renderer.draw_label(text)
        else:
            text.draw(self.renderer)


def has_overlap(a: Box, b: Box) -> bool:
    """Return whether the boxes `a` and `b` intersect."""
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]


def mix_with_white(colour: str, white_share: float) -> str:
    """Return the hexadecimal `colour`, lightened by mixing in `white_share` of white."""
    channels = (value + white_share * (1 - value) for value in parse_colour(colour))
    return "#" + "".join(f"{round(255 * value):02x}" for value in channels)
