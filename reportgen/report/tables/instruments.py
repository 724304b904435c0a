"""The tables of an instrumental-variable model: its three fits side by side, and its tests."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from reportgen.diagnostics.instruments import MIN_FIRST_STAGE_F, InstrumentTests
from reportgen.document.tables import Cell, Column, Entry, Table
from reportgen.document.text import Text, format_markup
from reportgen.immutable import immutable
from reportgen.inference.base import Inference
from reportgen.inference.estimates import JointTest
from reportgen.report.context import P, ReportContext
from reportgen.report.prose.absorbed import format_absorbed_factors
from reportgen.report.prose.instruments import format_confidence_set
from reportgen.report.sections.coefficients import describe_standard_errors
from reportgen.report.tables.journal import DASH, DASH_NOTE, JournalStyle

_MAX_COEFFICIENTS, _MAX_FIRST_STAGES = 30, 4
_MIN_FIXED_POINT_ERROR = 1e-5


@immutable
class _Fit:
    """One column of the table. `strength` is a first stage's F."""

    header: str
    spanner: str
    inference: Inference
    strength: float | None = None


def build_stages_table(context: ReportContext) -> Iterator[Table]:
    """Yield least squares, each first stage and two-stage least squares for `context`."""
    if (tests := context.diagnostics.find(InstrumentTests)) is None:
        return
    design, style = tests.model.design, JournalStyle(context)
    labels, response = context.get_coefficient_labels(design), context.response_label
    stages = tests.first_stages[:_MAX_FIRST_STAGES]
    fits = [
        _Fit(response, "Least squares", tests.least_squares),
        *(_Fit(labels[s.index], "First stage", s.inference, s.test.statistic) for s in stages),
        _Fit(response, "Two-stage least squares", context.inference),
    ]
    rows = _list_rows(context, tests)
    stub: list[Entry] = [entry for _, label in rows for entry in (label, "")]
    columns = [
        Column("Term", "text", [*stub, format_markup("First-stage *F*"), format_markup("*N*")])
    ]
    for fit in fits:
        entries = [cell for name, _ in rows for cell in _build_cells(style, fit.inference, name)]
        entries += [Cell(fit.strength, "statistic"), Cell(tests.model.n, "integer")]
        columns.append(Column(fit.header, "rough", entries, fit.spanner))
    notes = list(_iter_notes(context, tests))
    if any(entry == DASH for column in columns for entry in column.entries):
        notes.append(DASH_NOTE)
    first_stage_design = stages[0].inference.model.design
    designs = {"the model": design, "the first stage": first_stage_design}
    notes += style.build_reference_notes(designs, design.factors)
    notes += style.build_unit_notes((*design.formula.terms, *design.formula.instruments))
    yield Table(
        "instruments",
        "Least squares, the first stage and two-stage least squares",
        tuple(columns),
        (*notes, *style.significance_notes),
        rules_above=frozenset({len(stub)}),
        paired_rows=len(rows),
        row_limit=_MAX_COEFFICIENTS + 2,
        row_groups=[*[""] * len(stub), None, None],
    )


def _list_rows(context: ReportContext, tests: InstrumentTests) -> list[tuple[str, str]]:
    """Return each coefficient's name and label: instrumented, instruments, then the others."""
    design, first_stage = tests.model.design, tests.first_stages[0].inference.model.design
    own, first = (
        list(zip(d.coefficient_names, context.get_coefficient_labels(d), strict=True))
        for d in (design, first_stage)
    )
    instruments = [
        i for t in tests.model.instrument_terms for i in first_stage.term_coefficients[t]
    ]
    constant_count = int(design.formula.intercept)
    rows = [
        *(own[stage.index] for stage in tests.first_stages),
        *(first[i] for i in instruments),
        *own[constant_count:],
        *own[:constant_count],
    ]
    return list(dict(rows).items())


def _build_cells(style: JournalStyle, inference: Inference, name: str) -> tuple[Entry, Entry]:
    """Return the estimate and standard error of the coefficient `name` in `inference`."""
    names, table = inference.model.parameters.names, inference.coefficients
    if name not in names:
        return None, None
    if np.isnan(table.estimate[index := names.index(name)]):
        return DASH, None
    estimate = style.build_number_cell(table.estimate[index], table.p_value[index])
    error = style.build_number_cell(std_error := table.std_error[index], bracketed=True)
    if error.decimals is None and std_error > _MIN_FIXED_POINT_ERROR:
        decimals = max(0, 2 - math.floor(math.log10(std_error)))  # three digits of the error
        return replace(estimate, decimals=decimals), replace(error, decimals=decimals)
    return estimate, error


def _iter_notes(context: ReportContext, tests: InstrumentTests) -> Iterator[Text]:
    errors, auxiliary_errors = (
        describe_standard_errors(context, inference).removesuffix(";")
        for inference in (context.inference, tests.least_squares)
    )
    if errors == auxiliary_errors:
        yield f"{errors} are in parentheses. Each column is headed by its response."
    else:
        yield (
            f"{auxiliary_errors} are in parentheses, except that two-stage least squares has "
            f"{errors[0].lower()}{errors[1:]}. Each column is headed by its response."
        )
    if len(tests.first_stages) > _MAX_FIRST_STAGES:
        yield f"The first {_MAX_FIRST_STAGES} of {len(tests.first_stages)} first stages are shown."
    if tests.model.parameters.absorbed_rank:
        factors = format_absorbed_factors(context, tests.model)
        yield f"Every column has fixed effects for {factors}."


def build_instrument_tests_table(context: ReportContext, tests: InstrumentTests) -> Table:
    """Build the table of `tests`, with the labels of `context`."""
    labels = context.get_coefficient_labels(tests.model.design)
    rows: list[tuple[str, str, JointTest]] = []
    for stage in tests.first_stages:
        rows.append(
            ("First stage", f"The instruments do not predict {labels[stage.index]}", stage.test)
        )
    for stage, test in zip(tests.first_stages, tests.conditional_tests, strict=False):
        hypothesis = f"They predict nothing that is particular to {labels[stage.index]}"
        rows.append(("Sanderson–Windmeijer", hypothesis, test))
    rows.append(("Wu–Hausman", "Least squares is consistent", tests.wu_hausman))
    notes: list[Text] = [
        format_markup(
            "Strength is judged by an *F* of {} or more, and not by its *p*-value.",
            str(MIN_FIRST_STAGE_F),
        )
    ]
    if tests.sargan:
        rows.append(("Sargan", "The instruments give the same estimate", tests.sargan))
    else:
        notes.append("The model is just identified, so there is no test of over-identification.")
    if robust_test := tests.robust_overidentification:
        rows.append(("Hansen, Wald form", "The instruments give the same estimate", robust_test))
        notes.append("Sargan’s test assumes classical errors; the others allow for these errors.")
    if result := tests.anderson_rubin:
        label = labels[tests.first_stages[0].index]
        rows.append(("Anderson–Rubin", f"The coefficient of {label} is 0", result.test(0)))
        notes.append(
            f"The Anderson–Rubin {context.confidence_level} confidence set, which is valid with "
            "weak "
            f"instruments, includes {format_confidence_set(result)}."
        )
    names, hypotheses, results = zip(*rows, strict=True)
    if any(test.df_error is None for test in results):
        notes.insert(0, format_markup("Sargan’s statistic is χ², and the others are *F*."))
        statistic_header: Text = "Statistic"
    else:
        statistic_header = format_markup("*F*")
    return Table(
        "instrument-tests",
        "Tests of the instruments",
        (
            Column("Test", "text", names),
            Column("Null hypothesis", "text", hypotheses),
            Column(statistic_header, "statistic", [test.statistic for test in results]),
            Column(context.df_header, "integer", [test.df for test in results]),
            Column(
                format_markup("Error {}", context.df_header),
                "integer",
                [test.df_error for test in results],
            ),
            Column(P, "p", [test.p_value for test in results]),
        ),
        tuple(notes),
    )
