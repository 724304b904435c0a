"""The regression equation section, with enough digits to reproduce the fitted values."""

from collections.abc import Iterator

import numpy as np

from reportgen.diagnostics.rounding import find_required_digits
from reportgen.document.report import Block, Equation, Paragraph
from reportgen.formatting import MINUS, format_list, format_significant
from reportgen.formula.functions import Rescaling
from reportgen.report.context import ReportContext
from reportgen.report.prose.wording import EffectFormatter

TITLE = "Regression equation"
MAX_TERMS, _MIN_DIGITS = 25, 6


def build_blocks(context: ReportContext) -> Iterator[Block]:
    """Yield the equation for `context` and notes on its coding, or the reason it is omitted."""
    model, design = context.model, context.model.design
    if model.parameters.df_model >= MAX_TERMS or len(model.parameters.aliased_indices) == len(
        model.coef
    ):
        return
    if model.parameters.nonfinite_indices:
        yield Paragraph("There is no equation, because some coefficients have no finite estimate.")
        return
    rescalings = {k: t for k, t in design.transforms.items() if isinstance(t, Rescaling)}
    digits = find_required_digits(context.model, _MIN_DIGITS)
    if digits is None or len(rescalings) < len(design.transforms):
        reason = (
            "the terms nearly cancel" if digits is None else "a curve’s basis cannot be written out"
        )
        yield Paragraph(
            f"No printed equation would reproduce the fitted values, because {reason}. "
            "The predict setting gives them for any row."
        )
        return
    yield build_equation(context, digits)
    notes = []
    if any(not factor.sum_coded for factor in design.factors.values()):
        notes.append("A level or a condition counts as 1 where it holds, and as 0 elsewhere.")
    if any(factor.sum_coded for factor in design.factors.values()):
        notes.append(
            "A level of a sum-coded factor counts as 1, and the omitted level as −1 in each."
        )
    if date_columns := [name for name in design.formula.columns if context.get_date_origin(name)]:
        date_list = format_list(map(context.get_label_with_unit, date_columns))
        notes.append(f"Dates count as follows: {date_list}.")
    for code, rescaling in rescalings.items():
        name = design.formula.response.expression.names.decode(code, context.get_label)
        scale_clause = ""
        if rescaling.scale != 1:
            scale_clause = f" and divides by {format_significant(rescaling.scale, digits)}"
        centre = format_significant(rescaling.centre, rescaling.compute_centre_digits(digits))
        notes.append(f"Here {name} subtracts {centre}{scale_clause}.")
    if notes:
        yield Paragraph(" ".join(notes))


def build_equation(context: ReportContext, digits: int) -> Equation:
    """Build the fitted equation of the model of `context`, to `digits` significant digits."""
    design = context.model.design
    names = context.get_coefficient_labels(design)
    if design.formula.intercept:
        names[0] = ""
    terms: list[str] = []
    for estimate, name in zip(context.inference.coefficients.estimate.tolist(), names, strict=True):
        if not np.isnan(estimate):
            if terms:
                sign = f"{MINUS} " if estimate < 0 else "+ "
            else:
                sign = MINUS if estimate < 0 else ""
            magnitude = format_significant(abs(estimate), digits)
            terms.append(f"{sign}{magnitude} × {name}" if name else sign + magnitude)
    terms += [f"+ {context.format_variable(offset)}" for offset in design.formula.offsets]
    terms += [f"+ effect of {context.format_term(term)}" for term in design.formula.absorbed]
    groups = dict.fromkeys(context.format_term(term.group) for term in design.formula.random)
    terms += [f"+ random part for {group}" for group in groups]
    return Equation(
        EffectFormatter(context).terminology.equation_lhs.format(context.response_label),
        tuple(terms),
    )
