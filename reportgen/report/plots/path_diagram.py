"""The path diagram of a mediation analysis."""

import math
from collections.abc import Iterator

from reportgen.analysis.mediation.estimation import Mediation
from reportgen.analysis.mediation.paths import PathEdge
from reportgen.document.plots import Arrow, Axis, Diagram, DiagramNode, Figure, Panel
from reportgen.document.sanitization import truncate_name
from reportgen.formatting import format_list
from reportgen.inference.estimates import EstimateTable
from reportgen.report.context import ReportContext
from reportgen.report.prose.mediation import list_node_labels

_MAX_SERIAL_MEDIATORS = 4
_MAX_LEVEL_LINES, _MAX_INTERACTION_LINES = 3, 2
_LINE_HEIGHT, _ROW_HEIGHT, _SINGLE_HEIGHT, _SERIAL_HEIGHT = 9.0, 36.0, 100.0, 62.0  # in points


def build_path_diagram(context: ReportContext) -> Iterator[Figure]:
    """Yield the path diagram of `context`, if it has mediators and their arrows are legible."""
    mediation = context.analysis.mediation
    if mediation is None or (
        mediation.is_serial and len(mediation.mediators) > _MAX_SERIAL_MEDIATORS
    ):
        return
    labels = list_node_labels(context, mediation)
    arrows = tuple(
        Arrow(
            edge.source_node,
            edge.target_node,
            tuple(_iter_arrow_lines(context, mediation, edge)),
            dashed=not edge.has_significant_coefficient,
        )
        for edge in mediation.edges
    )
    positions, height = _position_nodes(mediation, max(len(arrow.lines) for arrow in arrows))
    nodes = tuple(DiagramNode(label, x, y) for label, (x, y) in zip(labels, positions, strict=True))
    steps = (f"{labels[a.source]} to {labels[a.target]}, {', '.join(a.lines)}" for a in arrows)
    yield Figure(
        "path-diagram",
        f"Paths from {labels[0]} to {labels[-1]}",
        f"A path diagram with these arrows: {'; '.join(steps)}.",
        (Panel(Axis(""), Axis(""), (Diagram(nodes, arrows, height),)),),
        columns=1,
        notes=tuple(_iter_notes(context, mediation, arrows)),
    )


def _position_nodes(
    mediation: Mediation, line_count: int
) -> tuple[list[tuple[float, float]], float]:
    """Return each node's position in the unit square, and the height for labels of `line_count`."""
    count = len(mediation.mediators)
    if mediation.is_serial or count == 1:  # on an arc, so that no arrow crosses a node
        angles = [math.pi * i / (count + 1) for i in range(count + 2)]
        top = max(map(math.sin, angles))
        positions = [((1 - math.cos(angle)) / 2, math.sin(angle) / top) for angle in angles]
        return positions, _SINGLE_HEIGHT + _SERIAL_HEIGHT * (count - 1) * (1 + line_count / 4) / 2
    direct_row = (count + 1) // 2  # the direct arrow takes a row among the mediators
    rows = [row for row in range(count + 1) if row != direct_row]
    level = 1 - direct_row / count
    positions = [(0.0, level), *((0.5, 1 - row / count) for row in rows), (1.0, level)]
    return positions, (count + 1) * (_ROW_HEIGHT + _LINE_HEIGHT * line_count)


def _iter_arrow_lines(
    context: ReportContext, mediation: Mediation, edge: PathEdge
) -> Iterator[str]:
    """Yield the effects along `edge`, and then the coefficients that moderate them."""
    if len(edge.average) == 1:
        yield _format_coefficient(context, edge.average)
    elif len(edge.average) <= _MAX_LEVEL_LINES:
        for level, estimates in zip(mediation.levels, edge.average.split_rows(), strict=True):
            yield f"{truncate_name(level or '')}: {_format_coefficient(context, estimates)}"
    indices, design = edge.interaction_indices, edge.equation.model.design
    if len(indices) > _MAX_INTERACTION_LINES:
        yield f"varies with {format_list(map(context.get_label, edge.moderators))}"
        return
    for i in indices:
        name = context.format_coefficient_name(design.get_model_column(i))
        yield (
            f"{name}: "
            f"{_format_coefficient(context, edge.equation.inference.coefficients.take([i]))}"
        )


def _format_coefficient(context: ReportContext, estimates: EstimateTable) -> str:
    value, error = float(estimates.estimate[0]), float(estimates.std_error[0])
    style = context.number_style
    text = (
        style.format_two_decimals(value, error)
        if style.apa
        else style.format_to_precision(value, error, 2)
    )
    return f"{text}*" if estimates.significant[0] else text


def _iter_notes(
    context: ReportContext, mediation: Mediation, arrows: tuple[Arrow, ...]
) -> Iterator[str]:
    edge = mediation.direct_edge
    yield "Coefficients are unstandardised, and adjusted for the other terms of their model."
    if edge.levels:
        label = context.format_plain_variable(edge.source)
        yield f"Those of {label} are against {truncate_name(edge.levels[edge.reference_index])}."
    if mediation.moderators:
        yield "A moderated path shows its average, and then its interaction."
    yield f"An asterisk marks significance at {context.alpha_text}."
    if any(arrow.dashed for arrow in arrows):
        yield "A dashed arrow has no significant coefficient."
