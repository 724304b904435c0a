"""Parsers for rendered SVG and PDF figures. Data values are recovered from the tick labels."""

import io
import math
import re
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pdfplumber
from matplotlib.colors import to_hex

from reportgen import render as writers
from reportgen.render.figures.drawing import render_figure
from reportgen.render.figures.theme import RULE_COLOUR
from tests.render.editable_fixtures import build_report


@dataclass
class Drawing:
    """A parsed figure. Coordinates are in points, and y increases upwards."""

    labels: list  # (text, centre x, centre y)
    shapes: list  # (stroke colour, fill colour, vertices)

    def find_label(self, text):
        (position,) = [(x, y) for label, x, y in self.labels if label == text]
        return position

    def find_tick(self, text):
        """Return the outer end of the tick mark nearest to the label `text`."""
        marks = [
            ends[1] for ends in self.get_stroked(RULE_COLOUR) if np.ptp(ends, axis=0).sum() < 3
        ]
        return min(marks, key=lambda mark: math.dist(mark, self.find_label(text)))

    def build_inverse_scale(self, dimension, ticks, transform=float):
        """Return a map from page coordinate to data value, given two `ticks` as {label: value}."""
        a, b = (self.find_tick(label)[dimension] for label in ticks)
        low, high = map(transform, ticks.values())
        assert b > a, "values increase to the right and upwards"
        return lambda coordinate: low + (coordinate - a) * (high - low) / (b - a)

    def get_stroked(self, colour):
        return [vertices for stroke, _, vertices in self.shapes if stroke == colour]

    def get_filled(self, colour):
        return [vertices for _, fill, vertices in self.shapes if fill == colour]


def render_in_report(figure, suffix):
    (contents,) = writers.render_report(build_report(figure), Path(f"r{suffix}")).values()
    return contents


def parse_html_figure(figure):
    (svg,) = re.findall("<svg.*?</svg>", render_in_report(figure, ".html").decode(), re.S)
    labels, shapes = [], []
    for element in ElementTree.fromstring(svg):
        if element.tag.endswith("text"):
            x, y, size = (float(element.get(key)) for key in ("x", "y", "font-size"))
            labels.append((element.text, x, 0.3 * size - y))
        for subpath in element.get("d", "").split("M")[1:]:
            vertices = []
            for step in re.split("[LH]", subpath):
                x, *y = map(float, step.split())
                vertices.append((x, -y[0] if y else vertices[-1][1]))
            shapes.append((element.get("stroke"), element.get("fill"), np.array(vertices)))
    return Drawing(labels, shapes)


def parse_report_pdf(figure):
    return _read_pdf(render_in_report(figure, ".pdf"))


def parse_standalone_pdf(figure):
    return _read_pdf(render_figure(figure, "pdf"))


def _read_pdf(contents):
    def get_colour(shape, used, key):
        return to_hex(np.resize(shape[key], 3)) if shape[used] else None

    with pdfplumber.open(io.BytesIO(contents)) as pdf:
        (page,) = pdf.pages
        labels = []
        for word in page.extract_words(return_chars=True, keep_blank_chars=True, x_tolerance=1.5):
            first = word["chars"][0]
            y = first["matrix"][5] + 0.3 * first["size"] - page.height
            labels.append((word["text"], (word["x0"] + word["x1"]) / 2, y))
        shapes = [
            (
                get_colour(shape, "stroke", "stroking_color"),
                get_colour(shape, "fill", "non_stroking_color"),
                np.array(shape["pts"]) * (1, -1),
            )
            for shape in page.lines + page.curves + page.rects
        ]
    return Drawing(labels, shapes)
