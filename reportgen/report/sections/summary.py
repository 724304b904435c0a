"""The model summary section: goodness-of-fit metrics."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from reportgen.analysis.notices.general import list_summary_notices
from reportgen.diagnostics.base import Diagnostics
from reportgen.diagnostics.variance_components import InterceptOnlyFit
from reportgen.document.report import Block, Notice
from reportgen.document.tables import Column, Table
from reportgen.document.text import Text, format_markup
from reportgen.formatting import NumberKind
from reportgen.models.base import FitStatistics, FittedModel
from reportgen.models.capabilities import get_leverage_unavailable_reason
from reportgen.models.random_effects import HasRandomEffects
from reportgen.report.context import N, ReportContext
from reportgen.report.plots.glm import build_goodness_of_fit_figures

TITLE = "Model summary"
METRIC_FORMATS: dict[str, tuple[Text, NumberKind]] = {
    "n": (N, "integer"),
    "events": ("Events", "integer"),
    "s": (format_markup("*S*"), "number"),
    "r_squared": (format_markup("*R*²"), "share"),
    "r_squared_adj": (format_markup("Adjusted *R*²"), "share"),
    "r_squared_within": (format_markup("Within *R*²"), "share"),
    "icc": ("ICC", "unit"),
    "r_squared_marginal": (format_markup("Marginal *R*²"), "share"),
    "r_squared_conditional": (format_markup("Conditional *R*²"), "share"),
    "press": ("PRESS", "number"),
    "r_squared_pred": (format_markup("Predicted *R*²"), "share"),
    "log_likelihood": ("Log-likelihood", "statistic"),
    "deviance": ("Deviance", "statistic"),
    "r_squared_mcfadden": (format_markup("McFadden’s *R*²"), "share"),
    "deviance_explained": ("Deviance explained", "share"),
    "auc": ("AUC", "unit"),
    "concordance": ("Concordance", "unit"),
    "brier": ("Brier", "unit"),
    "dispersion": ("Dispersion", "ratio"),
    "theta": ("θ", "rough"),
    "aic": ("AIC", "statistic"),
    "aicc": ("AICc", "statistic"),
    "bic": ("BIC", "statistic"),
}


_REML_NOTE = "The likelihood is REML’s, which cannot compare different fixed terms."
_LIKELIHOOD_METRICS = ("log_likelihood", "aic", "bic")
_METRIC_NOTES: dict[str, Text] = {
    "r_squared_mcfadden": format_markup(
        "McFadden’s *R*² is the share of the null deviance explained."
    ),
    "auc": "AUC is the probability that a row with the event is ranked above one without it.",
    "concordance": "The concordance is Harrell’s, within any strata.",
    "brier": "The Brier score is the mean squared error of the fitted probabilities.",
    "dispersion": "The dispersion is Pearson’s χ² over its degrees of freedom.",
    "theta": "The variance is μ + μ²/θ.",
}


def build_blocks(context: ReportContext) -> Iterator[Block]:
    """Yield the summary table, its notices and any goodness-of-fit figures for `context`."""
    yield build_summary_table(context.diagnostics, "summary", "Model summary")
    yield from map(Notice, list_summary_notices(context.model))
    for figure in build_goodness_of_fit_figures(context):
        if len(context.inference.fits) > 1:
            figure = replace(figure, notes=(*figure.notes, "This is the first completed data set."))
        yield figure


def build_summary_table(diagnostics: Diagnostics, name: str, caption: str) -> Table:
    """Build a one-row table of the fit metrics in `diagnostics`, with `name` and `caption`."""
    model = diagnostics.model
    if model.is_exact:
        note: Text = "The fit is exact, so the other measures are undefined."
        return Table(
            name, caption, build_metric_columns([diagnostics.summary], ["n", "r_squared"]), (note,)
        )
    if isinstance(model, HasRandomEffects):
        return _build_mixed_summary_table(model, diagnostics.find(InterceptOnlyFit), name, caption)
    summary = diagnostics.summary
    metric_names = [n for n in filter_available_metrics(model, METRIC_FORMATS) if n in summary]
    if "s" not in model.fit_statistics:
        names = [name for name in metric_names if name != "aicc"]
        notes = tuple(_METRIC_NOTES[name] for name in names if name in _METRIC_NOTES)
        notes += (_REML_NOTE,) if model.estimation == "reml" else ()
        return Table(name, caption, build_metric_columns([summary], names), notes)
    press_note = format_markup(
        " PRESS sums the squared errors of predicting each row from the others, and gives "
        "predicted *R*²."
    )
    within_note = format_markup(
        " Within *R*² is of what the absorbed effects leave; the others include them."
    )
    note = format_markup(
        "*S* is the standard deviation of the errors.{}{}{}",
        within_note if model.parameters.absorbed_rank else "",
        press_note if "press" in metric_names else "",
        ""
        if model.parameters.has_constant
        else format_markup(" *R*² is about zero, not the mean."),
    )
    return Table(name, caption, build_metric_columns([summary], metric_names), (note,))


def _build_mixed_summary_table(
    model: HasRandomEffects, null_fit: InterceptOnlyFit | None, name: str, caption: str
) -> Table:
    """Build the metrics of `model`, in a row below those of its `null_fit` if it has one."""
    fits = [null_fit.model, model] if null_fit else [model]
    summaries = [{k: v for k, v in fit.fit_statistics.items() if not math.isnan(v)} for fit in fits]
    notes: list[Text] = [
        format_markup(
            "The ICC is the random intercepts’ share of the variance that the fixed terms leave{}. "
            "Marginal *R*² is of the fixed terms, and conditional *R*² adds the random ones.",
            "" if "icc" in summaries[-1] else ", and is undefined with random slopes",
        )
    ]
    if model.scale.has_link:
        notes.append("These shares are on the scale of the link.")
    if null_fit:
        notes.append("The null model has only a constant and random intercepts.")
    if model.estimation == "reml":
        notes.append(_REML_NOTE)
        if null_fit:
            summaries[0] = {k: v for k, v in summaries[0].items() if k not in _LIKELIHOOD_METRICS}
    names = [n for n in METRIC_FORMATS if n != "aicc" and any(n in s for s in summaries)]
    notes += [_METRIC_NOTES[n] for n in names if n in _METRIC_NOTES]
    stub = [Column("Model", "text", ["Null", "Fitted"])] if null_fit else []
    return Table(name, caption, (*stub, *build_metric_columns(summaries, names)), tuple(notes))


def filter_available_metrics(model: FittedModel, metric_names: Iterable[str]) -> list[str]:
    """Return the names in `metric_names` that apply to `model`."""
    available = set(model.fit_statistics)
    if "s" in available:  # a least-squares fit
        available.discard("aic")  # AICc is reported instead
        if not get_leverage_unavailable_reason(model):
            available |= {"press", "r_squared_pred"}
    return [name for name in metric_names if name in available]


def build_metric_columns(
    summaries: Sequence[FitStatistics], metric_names: Sequence[str]
) -> tuple[Column, ...]:
    """Build a column for each of `metric_names`, with one row for each of `summaries`."""
    return tuple(Column(*METRIC_FORMATS[n], [s.get(n) for s in summaries]) for n in metric_names)
