"""The parts of the short layouts, and the conditions under which each applies."""

from collections.abc import Callable, Iterator
from importlib import import_module
from types import ModuleType
from typing import Any

from reportgen.analysis.core import Analysis
from reportgen.document.text import Text
from reportgen.report.context import ReportContext
from reportgen.report.layouts.base import Exhibit, MethodsClause
from reportgen.report.response import get_response_report

# Each key names a module of `parts/`, which is imported if its condition holds. The module defines
# any of `iter_clauses`, `iter_exhibits` and `iter_paragraphs`. A part can override earlier ones.
# The part "response" is the module that the kind of response names.
PARTS: dict[str, Callable[[Analysis], object]] = {
    "regression": lambda _: True,
    "sample": lambda _: True,
    "moderation": lambda _: True,
    "absorbed": lambda analysis: analysis.design.formula.absorbed,
    "instruments": lambda analysis: analysis.design.formula.instruments,
    "random_effects": lambda analysis: analysis.design.formula.random,
    "focal": lambda analysis: analysis.focal_effect,
    "event_study": lambda analysis: analysis.event_study,
    "visits": lambda analysis: analysis.visit_effects,
    "response": lambda _: True,
    "selection": lambda analysis: analysis.selection,
    "unadjusted": lambda analysis: analysis.unadjusted,
    "steps": lambda analysis: analysis.steps,
    "comparison": lambda analysis: analysis.comparison,
    "subgroups": lambda analysis: analysis.subgroups,
    "time": lambda analysis: analysis.config.time,
    "validation": lambda analysis: analysis.validation,
    "survey": lambda analysis: analysis.config.survey,
    "bootstrap": lambda analysis: analysis.config.bootstrap,
    "imputation": lambda analysis: analysis.imputation,
    "predictions": lambda analysis: analysis.predictions,
    "mediation": lambda analysis: analysis.mediation,
    "experiments": lambda analysis: analysis.coded_model,
    "optimum": lambda analysis: analysis.optimum,
    "importance": lambda analysis: analysis.importance,
    "inverse_prediction": lambda analysis: analysis.inverse_predictions,
    "requested_tables": lambda _: True,
}


def collect_clauses(context: ReportContext) -> list[MethodsClause]:
    """Return the Methods clauses for `context` in slot order, without the overridden ones."""
    clauses: list[MethodsClause] = []
    for clause in _call_parts(context, "iter_clauses"):
        if clause.is_override:
            clauses = [other for other in clauses if other.slot != clause.slot]
        clauses.append(clause)
    return sorted(clauses, key=lambda clause: clause.slot)


def collect_exhibits(context: ReportContext) -> list[Exhibit]:
    """Return the last exhibit with each key for `context`, by priority and then in part order."""
    exhibits = {exhibit.key: exhibit for exhibit in _call_parts(context, "iter_exhibits")}
    return sorted(exhibits.values(), key=lambda exhibit: exhibit.priority)


def collect_paragraphs(context: ReportContext) -> list[Text]:
    """Return the paragraphs that the parts of `context` add to Results, after the findings."""
    return list(_call_parts(context, "iter_paragraphs"))


def _call_parts(context: ReportContext, function_name: str) -> Iterator[Any]:
    for name, applies in PARTS.items():
        part = _load_part(context, name) if applies(context.analysis) else None
        if function := getattr(part, function_name, None):
            yield from function(context)


def _load_part(context: ReportContext, name: str) -> ModuleType | None:
    if name == "response":
        return get_response_report(context.model).layout_part
    return import_module(f"{__package__}.parts.{name}")
