"""Coordinates of known values in inline SVG, in the report's PDF and in a standalone PDF."""

import base64
import io
import re
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path

import numpy as np
import pdfplumber
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.colors import to_rgb
from PIL import Image
from pypdf import PdfReader

from reportgen.document.plots import (
    Axis,
    Bars,
    Contours,
    Density,
    Intervals,
    Line,
    Panel,
    Points,
    ReferenceLine,
    Region,
)
from reportgen.render import render_report
from reportgen.render.figures import theme
from reportgen.render.figures.drawing import measure_figure, render_figure
from reportgen.render.figures.scales import build_x_scale
from tests.render import gallery
from tests.render.editable_fixtures import build_long_table, build_report
from tests.render.figure_parsing import (
    parse_html_figure,
    parse_report_pdf,
    parse_standalone_pdf,
    render_in_report,
)
from tests.render.gallery import build_figure

BLUE, ORANGE = (series.colour for series in theme.SERIES[:2])
X, Y = np.array([10.0, 20, 45]), np.array([300.0, 900, 500])
X_AXIS, Y_AXIS = Axis("Across", included_values=(0, 50)), Axis("Up", included_values=(0, 1000))


@pytest.fixture(params=[parse_html_figure, parse_report_pdf, parse_standalone_pdf])
def parse_figure(request):
    return request.param


def draw_layers(parse_figure, *layers):
    """Return the parsed drawing and a function that maps its points to (x / 10, y / 200)."""
    drawing = parse_figure(build_figure(Panel(X_AXIS, Y_AXIS, layers)))
    (low,) = {"200", "250"} & {word for word, *_ in drawing.labels}
    x, y = (
        drawing.build_inverse_scale(0, {"10": 1, "40": 4}),
        drawing.build_inverse_scale(1, {low: int(low) / 200, "1000": 5}),
    )
    return drawing, lambda points: np.column_stack([x(points[:, 0]), y(points[:, 1])])


def expect_points(x, y):
    return pytest.approx(np.column_stack([x, y]) / (10, 200), abs=0.01)


def test_points_lines_and_reference_lines_are_at_data_coordinates(parse_figure):
    flagged = Points(X[:1] + 5, Y[:1], flagged=True)
    line = Line(X, Y[::-1], 2, Y[::-1] - 100, Y[::-1] + 50)
    drawing, to_data = draw_layers(parse_figure, ReferenceLine(y=700), line, Points(X, Y), flagged)
    assert to_data(np.array([dot[0] for dot in drawing.get_stroked(BLUE)])) == expect_points(X, Y)
    (diamond,) = drawing.get_filled(theme.FLAGGED_COLOUR)
    assert to_data(diamond[:4].mean(axis=0)[None]) == expect_points([15], [300])
    (curve,), (band,) = (
        find(theme.SERIES[2].colour) for find in (drawing.get_stroked, drawing.get_filled)
    )
    assert to_data(curve) == expect_points(X, Y[::-1])
    assert to_data(band[:6]) == expect_points([*X, *X[::-1]], [400, 800, 200, 350, 950, 550])
    rules = [to_data(rule)[:, 1] for rule in drawing.get_stroked(theme.RULE_COLOUR)]
    assert any(levels == pytest.approx([3.5, 3.5], abs=0.01) for levels in rules)


def test_intervals_have_connecting_line_only_if_connected(parse_figure):
    connected = Intervals(X, Y, Y - 100, Y + 50, 1, connected=True)
    drawing, to_data = draw_layers(parse_figure, connected, Intervals(X + 2, Y, Y - 50, Y + 50))
    *whiskers, link = sorted(drawing.get_stroked(ORANGE), key=len)
    assert to_data(np.vstack(whiskers)) == expect_points(
        np.repeat(X, 2), [200, 350, 800, 950, 400, 550]
    )
    assert to_data(link) == expect_points(X, Y)
    assert {len(shape) for shape in drawing.get_stroked(BLUE)} == {2}


@pytest.mark.parametrize(("base", "bottoms"), [(None, [0, 0]), (np.array([600, 100]), [600, 100])])
def test_bars_start_at_base(parse_figure, base, bottoms):
    drawing, to_data = draw_layers(parse_figure, Bars(X, np.array([300.0, 500]), base))
    bars = drawing.get_filled(theme.BAR_COLOUR)
    assert to_data(np.array([bar.min(axis=0) for bar in bars])) == expect_points(X[:2], bottoms)
    tops = np.add(bottoms, [300, 500])
    assert to_data(np.array([bar.max(axis=0) for bar in bars])) == expect_points(X[1:], tops)


def test_region_is_clipped_to_axes(parse_figure):
    drawing, to_data = draw_layers(
        parse_figure, Region(20, np.inf, "Clear"), Region(70, 90, "Outside")
    )
    (shade,) = drawing.get_filled(theme.RULE_COLOUR)
    assert to_data(np.array([shade.min(axis=0), shade.max(axis=0)])) == expect_points(
        [20, 52.5], [-50, 1050]
    )
    assert {"Clear", "Outside"} & {word for word, *_ in drawing.labels} == {"Clear"}


def test_band_role_omits_curve_and_preserves_nan_gaps():
    x = np.arange(5) * 10.0
    low = np.array([100, 200, np.nan, 300, 400])
    drawing, to_data = draw_layers(parse_html_figure, Line(x, low + 1e6, 0, low, low + 100, "band"))
    assert [to_data(part)[:2] for part in drawing.get_filled(theme.RULE_COLOUR)] == [
        expect_points([0, 10], [100, 200]),
        expect_points([30, 40], [300, 400]),
    ]
    assert not drawing.get_stroked(BLUE)


def test_contours_match_levels_and_darken_with_z(parse_figure):
    x, y = np.linspace(0, 50, 11), np.linspace(0, 1000, 21)
    z = 6000 + x + y[:, None] / 25
    z[15:, :4] = np.nan
    drawing, to_data = draw_layers(parse_figure, Contours(x, y, z))

    def compute_heights(points):
        return 6000 + to_data(points) @ (10, 8)

    levels = [compute_heights(line) for line in drawing.get_stroked(theme.CONTOUR_COLOUR)]
    assert max(np.ptp(level) for level in levels) < 0.1
    assert {round(level[0], -1) for level in levels} == set(range(6010, 6090, 10))
    bands = [
        (compute_heights(c).mean(), fill, to_data(c))
        for _, fill, c in drawing.shapes
        if fill and fill[0] == "#"
    ]
    bands = sorted(
        (b for b in bands if b[1] not in ("#ffffff", theme.TEXT_COLOUR)), key=lambda b: b[0]
    )
    greys = [np.dot(to_rgb(fill), (0.3, 0.59, 0.11)) for _, fill, _ in bands]
    assert len(set(greys)) == 9
    assert greys == sorted(greys, reverse=True)
    vertices = np.vstack([vertices for *_, vertices in bands])
    assert not ((vertices[:, 0] < 1.4) & (vertices[:, 1] > 3.8)).any()
    if parse_figure is parse_html_figure:
        for level in range(6020, 6080, 10):
            assert compute_heights(np.array([drawing.find_label(str(level))])) == pytest.approx(
                level, abs=4
            )


def test_density_first_row_is_at_bottom():
    lower_left = Density(np.array([[50, 0], [0, 0]]), (0, 50), (0, 1000))
    figure = build_figure(Panel(X_AXIS, Y_AXIS, (lower_left,)))
    pictures = [Image.open(io.BytesIO(render_figure(figure, "png")))]
    for contents in (render_in_report(figure, ".pdf"), render_figure(figure, "pdf")):
        with pdfplumber.open(io.BytesIO(contents)) as pdf:
            (image,) = pdf.pages[0].images
            box = [image[side] for side in ("x0", "top", "x1", "bottom")]
            pictures.append(pdf.pages[0].crop(box).to_image().original)
    (inline,) = re.findall('base64,([^"]+)', render_in_report(figure, ".html").decode())
    pictures.append(Image.open(io.BytesIO(base64.b64decode(inline))))
    for picture in pictures:
        red, _, blue, opacity = np.array(picture.convert("RGBA"), int).T
        columns, rows = np.nonzero((blue > red + 60) & (opacity > 0))
        assert np.mean(columns + 0.5) < picture.width / 2
        assert np.mean(rows + 0.5) > 0.55 * picture.height


def test_forest_plot_has_log_scale_and_first_category_on_top(parse_figure):
    drawing = parse_figure(build_figure(gallery.build_forest_panel(), columns=1, shape="list"))
    power = drawing.build_inverse_scale(0, {"0.5": 0.5, "2": 2}, np.log)
    assert power(drawing.find_label("1")[0]) == pytest.approx(0, abs=0.01)
    *whiskers, open_ended, first, second, third = drawing.get_stroked(BLUE)
    dots = np.array([first[0], second[0], third[0]])
    assert np.exp(power(dots[:, 0])) == pytest.approx([0.5, 1.2, 4], rel=0.01)
    assert np.exp(power(whiskers[0][:, 0])) == pytest.approx([0.5 / 1.6, 0.8], rel=0.01)
    assert 4.2 < np.exp(power(open_ended[1, 0])) < 5
    assert dots[:, 1] == pytest.approx(
        [drawing.find_label(n)[1] for n in ("Smoker", "Age", "Ward")], abs=2
    )
    assert dots[0, 1] > dots[2, 1]


@given(st.floats(-30, 30), st.floats(0.001, 60), st.floats(70, 430))
def test_log_axis_labels_match_tick_values(start, decades, axis_length):
    limits = 10**start, 10 ** (start + decades)
    scale = build_x_scale(Axis("", log=True), limits, axis_length, 100)
    digits = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789", ",")
    label_texts = [re.sub("^10(?=[⁻⁰¹²³⁴-⁹])", "1e", t.replace("×10", "e")) for t in scale.labels]
    assert [float(t.translate(digits)) for t in label_texts] == pytest.approx(scale.ticks, rel=1e-3)
    assert limits[0] <= min(scale.ticks) <= max(scale.ticks) <= limits[1]


@given(st.datetimes(datetime(1800, 1, 1), datetime(2200, 1, 1)), st.floats(-3, 4.7))
def test_date_axis_labels_match_tick_values(origin, log_days):
    scale = build_x_scale(Axis("", origin=origin), (0, 10**log_days), 200, 100)
    assert len(scale.ticks) >= 2
    for tick, label in zip(scale.ticks, scale.labels, strict=True):
        date = origin + timedelta(days=tick, milliseconds=2)
        assert set(label.split()) <= {str(date.day), *f"{date:%Y %b %H:%M %H:%M:%S}".split()}
    assert re.search(r"\d{4}", scale.labels[0])


@pytest.mark.parametrize("fields", [{"columns": 4}, {"columns": 1}, {"shape": "strip"}])
@pytest.mark.parametrize("count", [5, 28, 45])
def test_category_labels_are_complete_and_do_not_overlap(count, fields):
    names = tuple(f"Stone Brook {i}" for i in range(count))
    figure = build_figure(
        gallery.build_factor_panel(names), *map(gallery.build_slope_panel, "abc"), **fields
    )
    with pdfplumber.open(io.BytesIO(render_figure(figure, "pdf"))) as pdf:
        (page,) = pdf.pages
        text = "".join(c["text"] for c in page.chars).replace(" ", "")
        assert "".join(names).replace(" ", "") in text
        assert min(min(c["x0"], c["top"], page.width - c["x1"]) for c in page.chars) > -1
        starts = [c["matrix"][4] for c in page.chars if c["text"] == "S"]
    assert min(b - a for a, b in pairwise(starts)) >= 6.4


@pytest.mark.parametrize("count", [1, 2, 3, 4])
def test_strip_has_fixed_height_and_shared_y_axis(count):
    panels = [gallery.build_slope_panel(f"x{i}", size=4.0 / (1 + i)) for i in range(count)]
    figure = build_figure(*panels, shape="strip")
    assert measure_figure(figure)[1] * 2.54 == pytest.approx(4.5, abs=0.1)
    drawing = parse_html_figure(figure)
    assert [word for word, *_ in drawing.labels].count("Price ($1,000)") == 1
    price = drawing.build_inverse_scale(1, {"20": 20, "40": 40})
    ends = [price(line[-1, 1]) for line in drawing.get_stroked(BLUE)]
    assert ends == pytest.approx([20 + 20 / (1 + i) for i in range(count)], abs=0.05)


def test_tick_labels_share_baseline():
    drawing = parse_html_figure(
        build_figure(gallery.build_factor_panel(("Age", "area", "Lot", "Twelve acres more")))
    )
    assert (
        len({drawing.find_label(word)[1] for word in ("Age", "area", "Lot", "Twelve acres")}) == 1
    )


def test_wide_panel_has_side_legend(parse_figure):
    drawing = parse_figure(
        build_figure(replace(gallery.build_interaction_panel(), legend=("A", "B", "C")), columns=1)
    )
    *data, key = sorted(drawing.get_stroked(ORANGE), key=lambda shape: shape[0, 0])
    assert key[:, 0].min() > np.vstack(data)[:, 0].max()
    assert key[0, 1] == pytest.approx(drawing.find_label("B")[1], abs=2)


@pytest.mark.parametrize(("panels", "expected_pages"), [(8, [False, True]), (20, [True, True])])
def test_grid_is_unbroken_or_repeats_caption_on_each_page(panels, expected_pages):
    figure = build_figure(*(gallery.build_slope_panel("Area") for _ in range(panels)), columns=4)
    (contents,) = render_report(build_report(build_long_table(26), figure), Path("r.pdf")).values()
    pages = [page.extract_text() for page in PdfReader(io.BytesIO(contents)).pages]
    assert ["Area" in page for page in pages] == expected_pages
    assert ["Figure 1" in page for page in pages] == expected_pages


@pytest.mark.parametrize("file_format", ["svg", "png"])
def test_empty_and_constant_layers_render(file_format):
    empty, flat = np.array([]), np.ones((3, 3))
    layers = [Points(empty, empty), Line(X, Y, 0, Y * np.nan, Y), Contours(X, Y, flat)]
    layers += [Contours(X, Y, flat * np.nan), Intervals(X, Y * np.nan, Y * np.nan, Y)]
    panels = (Panel(Axis("x"), Axis("y", log=True), (layer,)) for layer in layers)
    contents = render_figure(build_figure(*panels, columns=3), file_format)
    assert b"nan " not in contents
    assert len(contents) > 2000
