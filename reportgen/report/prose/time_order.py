"""Sentences of Methods on the order in time, and on lags."""

from collections.abc import Iterator

from reportgen.formatting import format_list
from reportgen.report.context import ReportContext


def describe_time_order(context: ReportContext) -> Iterator[str]:
    """Yield sentences, in the past tense, on the use that `context` made of its `time` column."""
    analysis, noun = context.analysis, context.noun.plural
    time_columns = analysis.inputs.reader.time_columns
    if not (time_columns and (index := time_columns.index)):
        return

    def format_unit(columns: tuple[str, ...]) -> str:
        return f" within each {format_list(map(context.get_label, columns))}" if columns else ""

    time = context.get_label(index.column)
    yield f"The {noun} were ordered by {time}{format_unit(index.unit)}."
    if time_columns.lag_units:
        unit = max(time_columns.lag_units.values(), key=len)
        yield (
            f"Lags were taken{format_unit(unit)} before any {noun} were left out, and counted the "
            f"distinct values of {time}."
        )
    if analysis.options.cov_type.lags and not index.unit:
        times = index.get_times(analysis.sample)
        if (times[1:] == times[:-1]).any():
            yield (
                f"The Newey–West errors summed the scores of {noun} with the same {time}, as "
                "Driscoll and Kraay’s do."
            )
