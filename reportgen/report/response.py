"""The extension point at which a kind of response changes the report."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from types import ModuleType
from typing import ClassVar

from reportgen.document.plots import Figure
from reportgen.document.report import Block
from reportgen.document.tables import Column, Entry
from reportgen.document.text import Text
from reportgen.models.base import FittedModel
from reportgen.report.context import ReportContext

BlockBuilder = Callable[[ReportContext], Iterable[Block]]
FigureBuilder = Callable[[ReportContext], Iterator[Figure]]


class ResponseReport:
    """What a report has for its kind of response. The defaults suit one that has a mean.

    Attributes:
        section_builders: The functions that replace `build_blocks`, by section name.
        section_titles: The titles that replace the usual ones, by section name.
        layout_part: The module with its clauses and exhibits for `paper` and `brief`.
        lead_figure_extra_lines: The lines of the first page that its figure takes, beyond those
            of an effect plot.
    """

    section_builders: ClassVar[Mapping[str, BlockBuilder]] = {}
    section_titles: ClassVar[Mapping[str, str]] = {}
    layout_part: ClassVar[ModuleType | None] = None
    lead_figure_extra_lines: ClassVar[int] = 0

    def get_lead_figure_builder(self) -> FigureBuilder | None:
        """Return the function that builds the first page's figure, if the response has its own."""
        return None

    def describe_conventions(self, context: ReportContext) -> Iterator[Text]:
        """Yield the bullet points that the Methods section of `context` adds."""
        yield from ()

    def build_level_mean_columns(
        self, context: ReportContext, means: Sequence[Entry]
    ) -> list[Column]:
        """Return the columns for `means`, the mean of `Design.y` at each level in `context`."""
        per_trial = " per trial" if context.model.design.trials is not None else ""
        return [Column(f"Mean of {context.response_label}{per_trial}", "rough", means)]


def get_response_report(model: FittedModel) -> ResponseReport:
    """Return the report's extension for the response of `model`."""
    return model.family.response_type.resolve_extension("report", ResponseReport)()
