"""Assemble the report's sections in the configured order."""

from dataclasses import replace
from importlib import import_module
from operator import attrgetter
from types import ModuleType
from typing import get_args

from reportgen.analysis.findings.registry import Topic
from reportgen.analysis.findings.warnings import ANALYST_DROP_REASONS
from reportgen.analysis.notices.general import (
    describe_dropped_rows,
    list_incomplete_row_notices,
    list_input_notices,
    list_selection_notices,
)
from reportgen.config.schema import SectionName
from reportgen.document.report import Block, Notice, Paragraph, Section
from reportgen.document.text import Text
from reportgen.models.base import FittedModel
from reportgen.report.context import ReportContext
from reportgen.report.findings.base import describe_with_title
from reportgen.report.response import get_response_report

DEFAULT_ORDER: tuple[SectionName, ...] = get_args(SectionName)
# By default, a section is imported only if the attribute of `Analysis` named here is not empty.
_SECTION_RESULTS = {
    "importance": "importance",
    "inverse_prediction": "inverse_predictions",
    "optimum": "optimum",
    "experiment": "coded_model",
    "descriptives": "descriptives",
    "mediation": "mediation",
    "visits": "visit_effects",
    "selection": "selection",
    "random_effects": "design.formula.random",
    "box_cox": "box_cox",
    "best_subsets": "best_subsets",
    "steps": "steps",
    "comparison": "comparison",
    "validation": "validation",
    "predictions": "predictions",
}


def build_sections(context: ReportContext) -> tuple[Section, ...]:
    """Build the sections that the config of `context` selects, omitting empty ones.

    Each section is a module of `sections` with a `TITLE` and `build_blocks(context)`. It is empty
    if it names as `REQUIRES` a capability that the model lacks. Mandatory notices are prepended to
    the first section. If every section is empty, the first is kept with a placeholder paragraph.
    Without `sections`, a `layout` other than "full" is built by its module of `layouts`.
    """
    if (layout := context.config.effective_layout) != "full":
        return tuple(import_module(f"{__package__}.layouts.{layout}").build_sections(context))
    default_names = (
        name
        for name in DEFAULT_ORDER
        if name not in _SECTION_RESULTS or attrgetter(_SECTION_RESULTS[name])(context.analysis)
    )
    names = dict.fromkeys(context.config.sections or default_names)
    modules = {name: import_module(f"{__package__}.sections.{name}") for name in names}
    sections = [
        Section(name, _get_title(module, context), _build_blocks(module, context))
        for name, module in modules.items()
    ]
    placeholder = replace(
        sections[0], blocks=(Paragraph("This section does not apply to this analysis."),)
    )
    first, *rest = [section for section in sections if section.blocks] or [placeholder]
    return replace(first, blocks=(*_build_mandatory_notices(context), *first.blocks)), *rest


def _build_blocks(module: ModuleType, context: ReportContext) -> tuple[Block, ...]:
    if (name := module.__name__.rpartition(".")[2]) in context.inference.traits.omitted_sections:
        return ()
    if build := get_response_report(context.model).section_builders.get(name):
        return tuple(build(context))
    applies = isinstance(context.model, getattr(module, "REQUIRES", FittedModel))
    return tuple(module.build_blocks(context)) if applies else ()


def _get_title(module: ModuleType, context: ReportContext) -> str:
    """Return `module.get_title(context)` if the section defines it, otherwise `module.TITLE`."""
    name = module.__name__.rpartition(".")[2]
    if title := get_response_report(context.model).section_titles.get(name):
        return title
    return str(module.get_title(context) if hasattr(module, "get_title") else module.TITLE)


def _build_mandatory_notices(context: ReportContext) -> list[Notice]:
    """Build the notices that must appear whichever sections are selected.

    Excluded and filtered rows are always reported here. Other notices are included only if the
    sections that normally report them are not selected.
    """
    analysis, section_names = context.analysis, set(context.config.sections or DEFAULT_ORDER)

    def describe_topic(topic: Topic) -> list[Text]:
        return [describe_with_title(context, finding) for finding in context.findings.get(topic)]

    notices = describe_topic(Topic.SAMPLE)
    if "data" not in section_names:
        other_drops = (d for d in analysis.sample.dropped if d.reason not in ANALYST_DROP_REASONS)
        notices += (describe_dropped_rows(analysis, dropped) for dropped in other_drops)
        notices += list_input_notices(analysis)
    if section_names.isdisjoint({"overview", "data"}):
        notices += list_incomplete_row_notices(analysis, context.get_label)
    if "overview" not in section_names:
        notices += describe_topic(Topic.WARNING)
    if section_names.isdisjoint({"overview", "selection"}):
        notices += list_selection_notices(analysis)
    return [Notice(notice) for notice in notices]
