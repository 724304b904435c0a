"""The validation section: predictive accuracy on held-out rows."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import singledispatch

import numpy as np

from reportgen.analysis.findings.validation import find_validation_accuracy
from reportgen.analysis.validation.base import Validation
from reportgen.analysis.validation.means import MeanValidation
from reportgen.arrays import FloatArray
from reportgen.document.plots import Axis, Figure, Layer, Line, Panel, Points
from reportgen.document.report import Block, Notice, Paragraph
from reportgen.document.tables import Cell, Column, Table
from reportgen.document.text import Text, format_markup, join_text, to_plain_text
from reportgen.formatting import NumberKind
from reportgen.formula.variables import FormulaVariable
from reportgen.immutable import immutable
from reportgen.report.context import ReportContext
from reportgen.report.findings.base import describe_findings
from reportgen.report.plots.scatter_panels import MAX_POINTS, BinnedYValues, build_density_layer

TITLE = "Validation"
MetricSpec = tuple[Text, NumberKind, str]  # a column's header and kind, and its note
_METRIC_SPECS: dict[str, MetricSpec] = {
    "median_absolute_error": (
        "Median error",
        "rough",
        "Half of the absolute errors are below their median.",
    ),
    "rmse": ("RMSE", "rough", "RMSE is the root mean square error."),
    "mae": ("MAE", "rough", "MAE is the mean absolute error."),
    "mape": ("MAPE", "share", "MAPE is the mean absolute error as a share of the observed value."),
    "r_squared": (format_markup("*R*²"), "share", "*R*² is about the tested rows’ own mean."),
    "coverage": ("Coverage", "share", "Coverage is the share inside their prediction intervals."),
    "auc": ("AUC", "unit", "AUC is the area under the ROC curve, within any folds."),
    "brier": (
        "Brier score",
        "unit",
        "The Brier score is the mean squared error of the probabilities.",
    ),
}


@immutable
class ValidationDisplay:
    """How the table and the plot show one validation.

    Attributes:
        metrics: The columns of the table, by metric. One that the validation lacks is left out.
        labels: The labels of the axes of `points`, which are predicted and then observed values.
        note: How to read the plot.
        origin: The date from which `points` count days, if they are dates.
        original_response: The response of the metrics that start with "response_", if any do.
    """

    metrics: Mapping[str, MetricSpec]
    points: tuple[FloatArray, FloatArray]
    labels: tuple[str, str]
    note: str
    origin: datetime | None = None
    original_response: FormulaVariable | None = None


@singledispatch
def build_display(validation: Validation, context: ReportContext) -> ValidationDisplay:
    """Return how `context` shows `validation`. Each type of validation registers a function."""
    raise NotImplementedError(f"no display is registered for {type(validation).__name__}")


def build_calibration_display(
    metrics: Mapping[str, MetricSpec], points: tuple[FloatArray, FloatArray]
) -> ValidationDisplay:
    """Return the display of `metrics`, and of `points` that are probabilities and their shares."""
    note = "Each point is a group of rows with similar probabilities. On the line, they are right."
    return ValidationDisplay(metrics, points, ("Predicted probability", "Observed share"), note)


@build_display.register
def _build_mean_display(validation: MeanValidation, context: ReportContext) -> ValidationDisplay:
    if validation.is_binary:
        return build_calibration_display(_METRIC_SPECS, validation.calibration)
    response, origin = validation.back_transform.response, validation.back_transform.origin
    name = _format_response(context, context.model.design.formula.response)
    points = validation.predicted, validation.observed
    if validation.has_response_metrics or origin:
        name = (
            response.format_label(context.get_label)
            if origin
            else _format_response(context, response)
        )
        points = validation.response_predicted, validation.response_observed
    return ValidationDisplay(
        _METRIC_SPECS,
        points,
        (f"Predicted {name}", f"Observed {name}"),
        "On the line, a prediction is exact.",
        origin,
        response if validation.has_response_metrics else None,
    )


def build_blocks(context: ReportContext) -> Iterator[Block]:
    """Yield the validation summary, metrics table and plot, if `context` has validation results."""
    validation = context.analysis.validation
    if validation is None:
        return
    summary = describe_findings(context, find_validation_accuracy(context.analysis))
    yield Paragraph(join_text([summary, *_describe_method(context, validation)]))
    yield from map(Notice, validation.notices)
    if len(validation.observed):
        display = build_display(validation, context)
        yield _build_metrics_table(context, validation.metrics, display)
        yield _build_validation_figure(context, display, to_plain_text(summary))


def _describe_method(context: ReportContext, validation: Validation) -> Iterator[str]:
    if validation.split.kind != "file" and validation.split.fold_names:
        subject = "Each refit" if len(validation.split.fold_names) > 1 else "The refit"
        selection_clause = ", and selected its own terms" if context.config.selection else ""
        rows_clause = "left out the rows that it was tested on"
        if validation.split.kind == "rolling":
            rows_clause = "used only the rows before the block that it was tested on"
        yield (
            f"{subject} {rows_clause}{selection_clause}. "
            f"The model in the rest of this report is fitted to all the {context.noun.plural}."
        )
    time_columns = context.analysis.inputs.reader.time_columns
    if time_columns and time_columns.lag_units:
        yield "The lagged values are the observed ones, in the tested rows too."
    if context.analysis.inputs.resolved.roles.weights:
        yield "Every tested row counts equally, whatever its weight."


def _format_response(context: ReportContext, response: FormulaVariable) -> str:
    column = response.expression.column
    return (
        context.get_label_with_unit(column) if column else response.format_label(context.get_label)
    )


def _build_metrics_table(
    context: ReportContext, metrics: Mapping[str, float], display: ValidationDisplay
) -> Table:
    labels_by_prefix = {
        "": _format_response(context, context.model.design.formula.response) + context.event_suffix
    }
    if display.original_response:
        labels_by_prefix["response_"] = _format_response(context, display.original_response)
    specs = {name: spec for name, spec in display.metrics.items() if name in metrics}

    def get_value(prefix: str, name: str) -> float | None:
        if name == "mape" and display.original_response and not prefix:
            return None  # it is defined in the response's own units only
        return metrics.get(prefix + name, metrics[name])

    columns = (
        Column(header, kind, [Cell(get_value(prefix, name), kind) for prefix in labels_by_prefix])
        for name, (header, kind, _) in specs.items()
    )
    return Table(
        "validation",
        f"Predictions of {context.noun.plural} that were not fitted",
        (
            Column("Response", "text", list(labels_by_prefix.values())),
            Column("Rows", "integer", [metrics["n"]] * len(labels_by_prefix)),
            *columns,
        ),
        tuple(format_markup(note) for _, _, note in specs.values() if note),
    )


def _build_validation_figure(
    context: ReportContext, display: ValidationDisplay, summary: str
) -> Figure:
    (x, y), labels, origin, notes = display.points, display.labels, display.origin, [display.note]
    limits = np.array([min(x.min(), y.min()), max(x.max(), y.max())])
    use_density = len(x) > MAX_POINTS
    if use_density:
        notes.append("Darker cells hold more rows.")
    data_layer: Layer = build_density_layer(x, BinnedYValues(y)) if use_density else Points(x, y)
    x_axis, y_axis = (Axis(label, included_values=tuple(limits), origin=origin) for label in labels)
    return Figure(
        "validation-plot",
        f"Observed against predicted, on {context.noun.plural} that were not fitted",
        f"{labels[1]} against {labels[0][0].lower()}{labels[0][1:]}. {summary}",
        (Panel(x_axis, y_axis, (data_layer, Line(limits, limits, role="reference"))),),
        columns=2,
        notes=tuple(notes),
    )
