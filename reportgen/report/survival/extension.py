"""The report of a survival time."""

from collections.abc import Iterator, Sequence
from types import ModuleType
from typing import ClassVar

from reportgen.document.tables import Column, Entry
from reportgen.document.text import Text
from reportgen.report.context import ReportContext
from reportgen.report.response import FigureBuilder, ResponseReport
from reportgen.report.survival import layout, sections
from reportgen.report.survival.plots import build_kaplan_meier_figure
from reportgen.report.survival.wording import describe_survival_conventions


class SurvivalReport(ResponseReport):
    """Reports survival curves in place of means."""

    section_builders = sections.BUILDERS
    layout_part: ClassVar[ModuleType] = layout
    lead_figure_extra_lines = 5  # it is taller, and has the numbers at risk

    def get_lead_figure_builder(self) -> FigureBuilder:
        """Return the function that plots the Kaplan–Meier curves."""
        return build_kaplan_meier_figure

    def describe_conventions(self, context: ReportContext) -> Iterator[Text]:
        """Yield the conventions of the model and the curves of `context`."""
        return describe_survival_conventions(context)

    def build_level_mean_columns(
        self, context: ReportContext, means: Sequence[Entry]
    ) -> list[Column]:
        """Return the column of `means`, which are shares of the rows of `context`."""
        return [Column("Share with the event", "share", means)]
