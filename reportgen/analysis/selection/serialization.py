"""Serialisation of stepwise selection and best subsets for the results JSON."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from reportgen.analysis.effects.engine import Effects
from reportgen.analysis.model_serialization import serialize_model
from reportgen.analysis.records import Json, serialize_test
from reportgen.diagnostics.base import Diagnostics
from reportgen.formula.design import Design

if TYPE_CHECKING:
    from reportgen.analysis.selection.best_subsets import Subset
    from reportgen.analysis.selection.stepwise import SelectionPath


def serialize_selection(
    path: "SelectionPath | None", full_diagnostics: Diagnostics, at: Mapping[str, tuple[str, ...]]
) -> Json:
    """Return the "selection" key, unless `path` is None.

    `full_diagnostics` describes the full model, whose effects are evaluated at the values in `at`.
    """
    if path is None:
        return {}
    terms = path.full_model.design.formula.terms
    steps = [
        {
            "action": step.action,
            "term": terms[step.term].name,
            **serialize_test(step.test),
            "summary": summary,
        }
        for step, summary in zip(path.steps, path.summaries[1:], strict=True)
    ]
    return {"selection": {"start": serialize_model(Effects(full_diagnostics, at)), "steps": steps}}


def serialize_best_subsets(subsets: "Sequence[Subset] | None", design: Design) -> Json:
    """Return the "best_subsets" key, unless `subsets` is None. `design` names the terms."""
    if subsets is None:
        return {}
    terms = design.formula.terms
    records = [
        {"terms": [terms[i].name for i in subset.terms], **subset.summary, "cp": subset.cp}
        for subset in subsets
    ]
    return {"best_subsets": records}
