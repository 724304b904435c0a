"""The sections that a survival time builds in its own way."""

from collections.abc import Iterator
from dataclasses import replace

from reportgen.document.report import Block
from reportgen.document.tables import Table
from reportgen.report.context import ReportContext
from reportgen.report.response import BlockBuilder
from reportgen.report.sections import predictions
from reportgen.report.survival.wording import get_summary


def _omit_section(_: ReportContext) -> Iterator[Block]:
    yield from ()


def _build_predictions(context: ReportContext) -> Iterator[Block]:
    """Yield the usual blocks, with the predictions named as probabilities of survival."""
    period = "to each row’s time"
    if get_summary(context).response.start:
        period = "between each row’s start and end times"
    caption = f"Predicted probability of survival {period}"
    note = "The fit is the probability of no event, and CI is its confidence interval."
    for block in predictions.build_blocks(context):
        if isinstance(block, Table) and block.name == "predictions":
            block = replace(block, caption=caption, notes=(note,))
        yield block


BUILDERS: dict[str, BlockBuilder] = {
    "scatterplots": _omit_section,
    "predictions": _build_predictions,
}
