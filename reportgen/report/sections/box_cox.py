"""The Box–Cox section: a recommended power transformation of the response."""

from collections.abc import Iterator

import numpy as np

from reportgen.analysis.model_checking.box_cox import BoxCox
from reportgen.document.plots import Axis, Figure, Layer, Line, Panel, ReferenceLine
from reportgen.document.report import Block, Paragraph
from reportgen.formatting import NumberKind
from reportgen.report.context import ReportContext

TITLE = "Box–Cox transformation"
_SIMPLE_POWERS = {
    0.0: "the logarithm",
    0.5: "the square root",
    -0.5: "the inverse square root",
    -1.0: "the inverse",
    2.0: "the square",
    -2.0: "the inverse square",
}


def build_blocks(context: ReportContext) -> Iterator[Block]:
    """Yield the estimated power and its profile likelihood plot, if `context` has them."""
    box_cox = context.analysis.box_cox
    if box_cox is None:
        return
    kind: NumberKind = "ratio" if box_cox.ci_high - box_cox.ci_low < 0.1 else "statistic"
    power, low, high = (
        context.format_number(v, kind) for v in (box_cox.power, box_cox.ci_low, box_cox.ci_high)
    )
    estimate_sentence = (
        f"The most likely power of {context.response_label} is λ = {power}, "
        f"with a {context.confidence_level} confidence interval "
        f"from {low or 'below −2'} to {high or 'above 2'}."
    )
    yield Paragraph(
        f"{estimate_sentence} {_recommend_power(box_cox)} "
        "This is advice: the model in this report is unchanged."
    )
    limit_lines = [
        ReferenceLine(x=limit, dashed=True)
        for limit in (box_cox.ci_low, box_cox.ci_high)
        if not np.isnan(limit)
    ]
    layers: tuple[Layer, ...] = (
        ReferenceLine(y=box_cox.cutoff, dashed=True),
        *limit_lines,
        Line(box_cox.powers, box_cox.log_likelihood),
    )
    yield Figure(
        "box-cox",
        "Profile likelihood of the power",
        f"The log-likelihood against the power λ. {estimate_sentence}",
        (Panel(Axis("Power λ"), Axis("Log-likelihood − maximum"), layers),),
        columns=2,
        notes=("The dashed lines mark the confidence interval.",),
    )


def _recommend_power(box_cox: BoxCox) -> str:
    def is_in_interval(power: float) -> bool:
        return not (power < box_cox.ci_low or power > box_cox.ci_high)

    if is_in_interval(1):
        return "The interval holds 1, so no transformation is called for."
    nearest = min(
        [1.0, *_SIMPLE_POWERS],
        key=lambda power: (not is_in_interval(power), abs(power - box_cox.power)),
    )
    if nearest == 1:
        return "That is close to 1, so a transformation would change little."
    location = "in the interval" if is_in_interval(nearest) else "to it"
    return f"The nearest simple power {location} is {_SIMPLE_POWERS[nearest]}."
