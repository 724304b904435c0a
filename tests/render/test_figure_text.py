"""Text in figures with long names stays inside the picture, and no two texts overlap."""

import io
from itertools import combinations

import numpy as np
import pdfplumber
import pytest

from reportgen.document.plots import Axis, Figure, Intervals, Line, Panel
from reportgen.render.figures.drawing import render_figure
from reportgen.render.figures.scales import wrap_text
from tests.parameters import mark_slow_except

WORDS = ["MAXIMUM", "WAGE", "illicit", "little", "household", "income", "of", "(mmHg)", "Women"]


def simulate_name(rng, max_word_count):
    return rng.choice([" ", "_"]).join(rng.choice(WORDS, rng.integers(1, max_word_count + 1)))


def simulate_panel(rng, y_axis):
    legend = tuple(simulate_name(rng, 4) for _ in range(rng.choice([0, 0, 3])))
    if level_count := rng.choice([0, 2, 5]):
        levels = tuple(simulate_name(rng, 4) for _ in range(level_count))
        x_axis, y = Axis(simulate_name(rng, 9), levels), rng.uniform(1e5, 7e5, level_count)
        layer = Intervals(np.arange(level_count, dtype=float), y, 0.9 * y, 1.1 * y)
    else:
        x_axis = Axis(simulate_name(rng, 9))
        layer = Line(np.array([0.0, 10.0 ** rng.integers(7)]), np.array([1e5, 7e5]))
    return Panel(x_axis, y_axis, (layer,), "", legend, simulate_name(rng, 6) if legend else "")


@pytest.mark.parametrize("seed", mark_slow_except(range(4, 12), 4, 5))
@pytest.mark.parametrize("shape", ["strip", "grid"])
def test_long_names_are_neither_clipped_nor_overprinted(shape, seed):
    rng = np.random.default_rng(seed)
    y_axis = Axis(simulate_name(rng, 9))
    panels = tuple(simulate_panel(rng, y_axis) for _ in range(3))
    figure = Figure("figure", "", "", panels, shape=shape)
    with pdfplumber.open(io.BytesIO(render_figure(figure, "pdf"))) as pdf:
        (page,) = pdf.pages
        characters = [c for c in page.chars if c["text"] != " "]
        assert min(min(c["x0"], c["top"], page.width - c["x1"]) for c in characters) > -0.5
    # The bounding box of a slanted character is larger than the character.
    upright = [c for c in characters if abs(c["matrix"][0] * c["matrix"][1]) < 1e-6]
    for a, b in combinations(upright, 2):
        width = min(a["x1"], b["x1"]) - max(a["x0"], b["x0"])
        height = min(a["bottom"], b["bottom"]) - max(a["top"], b["top"])
        assert min(width, height) < 1.6, (a["text"], b["text"], a["x0"], a["top"])


def test_wrap_text_breaks_after_an_underscore():
    assert wrap_text("weekly_alcohol_units", 62, 8.5) == "weekly_alcohol_\nunits"
