"""The tables and figures of the config keys that need no Methods clause."""

from collections.abc import Iterator

from reportgen.report.context import ReportContext
from reportgen.report.layouts.base import (
    Exhibit,
)
from reportgen.report.sections import best_subsets, box_cox, coefficients


def iter_exhibits(context: ReportContext) -> Iterator[Exhibit]:
    """Yield the exhibits of `hypotheses`, `best_subsets` and `box_cox` in `context`."""
    if context.config.hypotheses:
        content = "the tests of the stated hypotheses"
        yield Exhibit("hypotheses", coefficients.build_blocks, content, block_name="hypotheses")
    yield Exhibit("best-subsets", best_subsets.build_blocks, "the best subsets of terms")
    yield Exhibit("box-cox", box_cox.build_blocks, "the Box–Cox profile")
