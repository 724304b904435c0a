"""The Methods clause of the bootstrap."""

from collections.abc import Iterator

from reportgen.document.text import format_markup
from reportgen.inference.bootstrap import BootstrapInference
from reportgen.inference.bootstrap_intervals import INTERVAL_NAMES
from reportgen.report.context import ReportContext
from reportgen.report.layouts.base import MethodsClause, MethodsSlot


def iter_clauses(context: ReportContext) -> Iterator[MethodsClause]:
    """Yield the resampling of `context`, and the intervals and tests that rest on it."""
    if not isinstance(inference := context.inference, BootstrapInference):
        return
    text = format_markup(
        "Intervals were {} bootstrap intervals, from {} resamples of {} (seed {}), and *p*-values "
        "were found by inverting them. Joint tests and any adjusted comparisons were Wald tests "
        "with the bootstrap covariance. Tests were two-sided at {}.",
        INTERVAL_NAMES[inference.settings.interval],
        f"{inference.settings.resamples:,}",
        inference.resamples.describe_units(context.noun.plural),
        str(inference.settings.seed),
        context.alpha_text,
    )
    yield MethodsClause(MethodsSlot.ERRORS, text, is_override=True)
