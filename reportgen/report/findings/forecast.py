"""The sentence on a forecast."""

import math
from collections.abc import Iterator

from reportgen.analysis.findings.forecast import Forecast
from reportgen.document.text import Text
from reportgen.report.findings.base import render_sentences
from reportgen.report.prose.wording import EffectFormatter, attach_unit, conjugate_verb


@render_sentences.register
def _describe_forecast(finding: Forecast, formatter: EffectFormatter) -> Iterator[Text]:
    context, series, values = formatter.context, finding.series, finding.values
    response = series.back_transform.response
    subject, multiplier = response.format_label(context.get_label), 1
    unit = context.get_unit(response.expression.column)
    if formatter.terminology.in_percent:
        subject, unit, multiplier = f"the probability of {formatter.response}", "%", 100
    interval = "prediction interval" if values.has_prediction_band else "confidence interval"

    def format_forecast(index: int, interval_name: str) -> str:
        estimate, low, high = (
            multiplier * float(column[index])
            for column in (values.predicted, values.low, values.high)
        )
        time = series.index.format_time(series.rows, values.times[index])
        if not series.index.get_origin(series.rows):
            time = f"{context.get_label(series.index.column)} {time}"
        if not math.isfinite(high - low):
            return f"{attach_unit(context.format_number(estimate), unit)} for {time}"
        decimals = max(1 - math.floor(math.log10(high - low or 1)), 0)
        texts = [context.number_style.format(v, "rough", decimals) for v in (estimate, low, high)]
        return f"{attach_unit(texts[0], unit)} for {time} ({interval_name}{texts[1]} to {texts[2]})"

    text = format_forecast(0, f"{context.confidence_level} {interval} ")
    if len(values.times) > 1:
        text += f", and {format_forecast(-1, '')}"
    yield f"The forecast of {subject} {conjugate_verb(context, 'is')} {text}."
