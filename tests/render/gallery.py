"""Synthetic figures that cover the layer types, axis types and figure shapes."""

from dataclasses import replace
from datetime import datetime

import numpy as np

from reportgen.document.plots import (
    Axis,
    Bars,
    Contours,
    Figure,
    Intervals,
    Line,
    Panel,
    Points,
    ReferenceLine,
    Region,
)

RNG = np.random.default_rng(0)
X = np.linspace(0, 10, 41)
NOISE = RNG.normal(size=41)
NEIGHBOURHOODS = [
    "Bloomington Heights",
    "Brookside",
    "Clear Creek",
    "Iowa DOT and Rail Road",
    "Veenker",
]


def build_figure(*panels, **fields):
    return replace(Figure("figure", "Caption", "Alt text", panels, columns=2), **fields)


def build_category_names(count):
    return tuple(f"{NEIGHBOURHOODS[i % len(NEIGHBOURHOODS)]} {i}" for i in range(count))


def build_means_layer(categories, series=0, **fields):
    position = np.arange(len(categories)) + 0.06 * series
    estimate = 20 + 3 * np.sin(1.7 * position + 2 * series) + 2 * series
    return Intervals(position, estimate, estimate - 1, estimate + 1, series, **fields)


def build_factor_panel(categories):
    return Panel(
        Axis("Neighbourhood", categories), Axis("Price ($1,000)"), (build_means_layer(categories),)
    )


def build_slope_panel(label, size=1.0, series=0):
    y = 20 + size * (X - 5)
    return Panel(Axis(label), Axis("Price ($1,000)"), (Line(X, y, series, y - 1, y + 1),))


def build_contour_panel():
    y = np.linspace(100, 200, 31)
    z = 80 - (X - 6) ** 2 - ((y[:, None] - 140) / 12) ** 2 + (X - 6) * (y[:, None] - 140) / 20
    z[X + (y[:, None] - 100) / 10 < 3] = np.nan
    points = Points(np.array([2.0, 8, 5, 10]), np.array([180.0, 120, 150, 200]))
    return Panel(Axis("Time (h)"), Axis("Temperature"), (Contours(X, y, z), points))


def build_interaction_panel():
    doses = ("Placebo", "Low dose", "High dose")
    layers = tuple(build_means_layer(doses, series, connected=True) for series in range(3))
    legend = ("Under 40", "From 40 to 65, with or without earlier treatment", "Over 65")
    return Panel(Axis("Treatment", doses), Axis("Score"), layers, "", legend, "Age group")


def build_date_panel(days):
    layers = (
        Line(X * days / 10, 0 * X, low=0 * X - 2, high=0 * X + 2, role="band"),
        Points(X * days / 10, NOISE),
        Line(X * days / 10, np.sin(X) / 3, role="smooth"),
    )
    return Panel(Axis("Date", origin=datetime(2021, 11, 20, 9)), Axis("Residual"), layers)


def build_forest_panel():
    ratios = np.array([0.5, 1.2, 4.0])
    layer = Intervals(np.arange(3.0), ratios, ratios / 1.6, ratios * [1.6, 1.6, np.inf], 0, True)
    return Panel(
        Axis("Odds ratio", log=True),
        Axis("", ("Smoker", "Age", "Ward")),
        (ReferenceLine(x=1), layer),
    )


def build_rootogram_panel():
    expected, observed = np.sqrt([30, 40, 25, 10, 4]), np.sqrt([45, 28, 22, 12, 0])
    bars = Bars(np.arange(6) - 0.5, observed, expected - observed)
    layers = (bars, ReferenceLine(y=0), Line(np.arange(5.0), expected, 1))
    return Panel(Axis("Count", integer_ticks=True), Axis("√Rows"), layers)


def build_johnson_neyman_panel():
    panel = build_slope_panel("Moderator")
    regions = (Region(-np.inf, 2, "Significant"), Region(6.5, np.inf, "Significant"))
    diagonal = Line(X, 16 + X / 2, role="reference")
    return replace(panel, layers=(*regions, *panel.layers, diagonal))


def build_all_figures():
    two_series = replace(
        build_slope_panel("Age"),
        layers=build_slope_panel("").layers + build_slope_panel("", -0.3, 1).layers,
    )
    two_series = replace(two_series, legend=("Women", "Men"), legend_title="Sex")
    figures = [
        build_figure(
            build_slope_panel("Living area"),
            build_factor_panel(("No", "Yes")),
            two_series,
            shape="strip",
        ),
        build_figure(
            build_factor_panel(build_category_names(28)),
            build_slope_panel("Area"),
            build_slope_panel("Age", -0.2),
            build_slope_panel("Lot"),
            shape="strip",
        ),
        build_figure(build_slope_panel("Area"), shape="strip"),
        build_figure(build_interaction_panel(), two_series, columns=1),
        build_figure(build_contour_panel(), build_interaction_panel()),
        build_figure(*map(build_date_panel, (0.4, 9, 70, 500, 3000, 40000)), columns=3),
        build_figure(build_forest_panel(), columns=1, shape="list"),
        build_figure(build_rootogram_panel(), build_johnson_neyman_panel()),
        build_figure(
            build_slope_panel("Age"),
            build_factor_panel(build_category_names(28)),
            build_factor_panel(build_category_names(45)),
            build_factor_panel(build_category_names(5)),
            columns=3,
        ),
    ]
    return [replace(figure, name=f"figure-{i}") for i, figure in enumerate(figures)]
