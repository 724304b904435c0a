"""The base class and helpers of the SVG and PDF renderers."""

import copy
import io
import math
from typing import Any

import numpy as np
from matplotlib.backend_bases import RendererBase
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from matplotlib.transforms import IdentityTransform
from numpy.typing import NDArray
from PIL import Image

from reportgen.arrays import FloatArray

_MAX_CACHE_SIZE = 5_000
_text_size_cache: dict[tuple[str, int], tuple[float, float, float]] = {}
_label_line_cache: dict[tuple[object, ...], list[tuple[float, float, str]]] = {}


class VectorRenderer(RendererBase):
    """A matplotlib renderer in points, with text layout cached across instances."""

    def __init__(self, width: float, height: float) -> None:
        super().__init__()
        self.width, self.height = width, height
        self._text_gc = self.new_gc()

    def get_canvas_width_height(self) -> tuple[float, float]:
        """Return the canvas size in points."""
        return self.width, self.height

    def option_scale_image(self) -> bool:
        """Return True: `draw_image` scales the image itself."""
        return True

    def get_text_width_height_descent(
        self, s: str, prop: FontProperties, ismath: Any
    ) -> tuple[float, float, float]:
        """Measure `s` in the font `prop`, ignoring `ismath`."""
        # matplotlib caches sizes per renderer, and each picture has a new renderer.
        key = s, hash(prop)
        if len(_text_size_cache) > _MAX_CACHE_SIZE:
            _text_size_cache.clear()
        if key not in _text_size_cache:
            _text_size_cache[key] = text_to_path.get_text_width_height_descent(s, prop, False)
        return _text_size_cache[key]

    def draw_label(self, text: Text) -> None:
        """Draw `text` as `Text.draw` does, but cache the layout, because panels repeat labels."""
        font, angle = text.get_fontproperties(), text.get_rotation()
        alignment = text.get_horizontalalignment(), text.get_verticalalignment()
        key = text.get_text(), hash(font), angle, text.get_rotation_mode(), alignment
        if len(_label_line_cache) > _MAX_CACHE_SIZE:
            _label_line_cache.clear()
        if key not in _label_line_cache:
            _label_line_cache[key] = _LineRecorder().record_lines(text)
        left, bottom = text.get_transform().transform(text.get_unitless_position()).tolist()
        if not math.isfinite(left + bottom):
            return
        for x, y, line in _label_line_cache[key]:
            baseline = self.height - (y + bottom) if self.flipy() else y + bottom
            self.draw_text(self._text_gc, x + left, baseline, line, font, angle, mtext=text)


class _LineRecorder(VectorRenderer):
    def __init__(self) -> None:
        super().__init__(0, 0)
        self._lines: list[tuple[float, float, str]] = []

    def record_lines(self, text: Text) -> list[tuple[float, float, str]]:
        """Return (x, y, string) for each line of `text`, relative to the position of `text`."""
        at_origin = copy.copy(text)
        at_origin.set_position((0, 0))
        at_origin.set_transform(IdentityTransform())
        at_origin.draw(self)
        return self._lines

    def draw_text(self, gc: Any, x: float, y: float, s: str, *args: Any, **kwargs: Any) -> None:
        self._lines.append((x, -y, s))


def extract_vertices(path: Path, transform: Any) -> tuple[FloatArray, NDArray[np.bool_]]:
    """Return the finite vertices of `path` under `transform`, and a mask of subpath starts.

    The path must consist of straight segments, as every path from `Painter` does.
    """
    points = transform.transform(path.vertices)
    is_finite = np.isfinite(points).all(axis=1)
    starts = np.asarray(path.codes) == Path.MOVETO
    starts[1:] |= ~is_finite[:-1]
    return points[is_finite], starts[is_finite]


def encode_png(pixels: NDArray[np.uint8]) -> bytes:
    """Encode the RGBA array `pixels`, whose first row is the bottom one, as PNG."""
    file = io.BytesIO()
    Image.fromarray(pixels[::-1]).save(file, format="png", compress_level=3)
    return file.getvalue()
