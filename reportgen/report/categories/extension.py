"""The report of a response with categories."""

from collections.abc import Iterator, Mapping, Sequence
from types import ModuleType
from typing import ClassVar

from reportgen.document.tables import Column, Entry
from reportgen.document.text import Text
from reportgen.report.categories import layout, sections, wording
from reportgen.report.categories.plots import build_overview_figure
from reportgen.report.context import ReportContext
from reportgen.report.response import FigureBuilder, ResponseReport


class CategoryReport(ResponseReport):
    """Reports probabilities of the categories in place of means."""

    section_builders = sections.BUILDERS
    section_titles: ClassVar[Mapping[str, str]] = {"scatterplots": "Observed shares"}
    layout_part: ClassVar[ModuleType] = layout

    def get_lead_figure_builder(self) -> FigureBuilder:
        """Return the function that plots the probabilities."""
        return build_overview_figure

    def describe_conventions(self, context: ReportContext) -> Iterator[Text]:
        """Yield the conventions of the model of `context`."""
        return wording.describe_conventions(context)

    def build_level_mean_columns(
        self, context: ReportContext, means: Sequence[Entry]
    ) -> list[Column]:
        """Return no column, because `means` of category codes describe nothing in `context`."""
        return []
