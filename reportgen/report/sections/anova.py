"""The analysis of variance section, or analysis of deviance for a GLM."""

from collections.abc import Iterator

from reportgen.analysis.notices.general import list_anova_notices
from reportgen.diagnostics.base import Diagnostics
from reportgen.diagnostics.deviance import DevianceAnalysis
from reportgen.diagnostics.sums_of_squares import Anova, AnovaRow
from reportgen.diagnostics.term_tests import TermTests
from reportgen.document.report import Block, Notice
from reportgen.document.tables import Cell, Column, Entry, Table
from reportgen.document.text import Text, format_markup
from reportgen.formatting import format_count
from reportgen.formula.design import Design
from reportgen.inference.base import Inference
from reportgen.inference.estimates import JointTest
from reportgen.models.capabilities import HasVarianceParameters
from reportgen.report.context import F, P, ReportContext, build_df_column, get_statistic_header
from reportgen.report.prose.likelihood import (
    describe_wald_tests,
    format_test_method,
    get_overall_test_name,
)

TITLE = "Analysis of variance"
MAX_PRINTED_TERMS = 50
ADJUSTMENT_DESCRIPTIONS = {
    "III": "for all other terms (Type III, sum-to-zero coding)",
    "II": "for the terms that do not contain it (Type II)",
    "as_coded": "for all other terms, as the coefficients code them",
}


def get_title(context: ReportContext) -> str:
    """Return the section title for the model of `context`."""
    if context.diagnostics.find(TermTests):
        is_mixed = context.model.design.formula.random or context.model.options.repeated
        return "Tests of the fixed effects" if is_mixed else "Tests of the terms"
    return "Analysis of deviance" if context.diagnostics.find(DevianceAnalysis) else TITLE


def build_blocks(context: ReportContext) -> Iterator[Block]:
    """Yield the tests of the terms for `context`, or a notice if the fit is exact."""
    if context.model.is_exact:
        yield Notice("The fit is exact, so there is no error to test the terms against.")
    else:
        yield from build_term_test_blocks(context, context.diagnostics, "anova", get_title(context))


def build_term_test_blocks(
    context: ReportContext, diagnostics: Diagnostics, name: str, caption: str
) -> Iterator[Block]:
    """Yield the ANOVA or deviance table of `diagnostics`, then its notices.

    `name` and `caption` identify the table, and `context` supplies the labels.
    """
    if anova := diagnostics.find(Anova):
        yield build_anova_table(context, anova, name, caption)
    elif deviance := diagnostics.find(DevianceAnalysis):
        yield _build_deviance_table(
            context,
            deviance,
            diagnostics.inference.overall_test,
            name,
            caption,
        )
    elif table := diagnostics.find(TermTests):
        yield _build_term_tests_table(context, diagnostics.inference, table, name, caption)
    yield from map(Notice, list_anova_notices(diagnostics))


def _build_term_tests_table(
    context: ReportContext, inference: Inference, table: TermTests, name: str, caption: str
) -> Table:
    tests, design = table.tests, inference.model.design
    columns = [
        Column("Term", "text", list(map(context.format_term, design.formula.terms))),
        Column(context.df_header, "integer", [test.df for test in tests]),
        Column(get_statistic_header(tests[0]), "f", [test.statistic for test in tests]),
        Column(P, "p", [test.p_value for test in tests]),
    ]
    notes: list[Text] = [f"Each term is adjusted {ADJUSTMENT_DESCRIPTIONS[table.ss_type]}."]
    if tests[0].df_error is not None:
        columns.insert(2, build_df_column(context, [test.df_error for test in tests], "Error "))
    if inference.traits.covariance_name:
        notes += describe_wald_tests(inference)
    elif isinstance(inference.model, HasVarianceParameters):
        notes.append("The error degrees of freedom are Satterthwaite’s.")
    else:
        notes.append(format_markup("These are {} tests.", get_overall_test_name(context)))
    notes += build_interaction_notes(design, table.ss_type)
    return Table(name, caption, tuple(columns), tuple(notes))


def _build_deviance_table(
    context: ReportContext,
    deviance: DevianceAnalysis,
    overall_test: JointTest,
    name: str,
    caption: str,
) -> Table:
    model, summary = deviance.model, deviance.model.fit_statistics
    terms = [Cell(context.format_term(term), indented=True) for term in model.design.formula.terms]
    tests = [overall_test, *(row.test for row in deviance.terms)]
    null_deviance = summary["null_deviance"]
    deviances = [
        max(null_deviance - summary["deviance"], 0),
        *(row.seq_deviance for row in deviance.terms),
    ]
    total_df = model.df_residual + model.parameters.df_model
    df_values = [test.df for test in tests] + [model.df_residual, total_df]
    notes: list[Text] = []
    if deviance.can_refit:
        notes.append("A term’s deviance is what it removes after those above it.")
    if model.parameters.absorbed_rank:
        notes.append("The total is what the absorbed effects leave.")
    adjustment = ADJUSTMENT_DESCRIPTIONS[deviance.ss_type]
    notes.append(f"Each term is tested {format_test_method(deviance)}, adjusted {adjustment}.")
    notes += build_interaction_notes(model.design, deviance.ss_type)
    uses_wald = not deviance.uses_likelihood_ratio
    traits = deviance.inference.traits
    if uses_wald and not traits.covariance_name:
        notes.append("The regression’s test is by likelihood ratio.")
    statistic_header: Text = "Wald χ²" if uses_wald else "LR χ²"
    if overall_test.df_error is not None:
        statistic_header = format_markup("Wald *F*") if uses_wald else F
    if traits.tests_note:
        notes.append(traits.tests_note)
    return Table(
        name,
        caption,
        (
            Column("Source", "text", ["Regression", *terms, "Residual", "Total"]),
            Column(context.df_header, "integer", df_values),
            Column("Deviance", "f", [*deviances, summary["deviance"], null_deviance]),
            Column(
                statistic_header,
                "f",
                [*(t.statistic for t in tests), None, None],
            ),
            Column(P, "p", [*(test.p_value for test in tests), None, None]),
        ),
        tuple(notes),
        rules_above=frozenset({len(tests), len(tests) + 1}),
        row_limit=MAX_PRINTED_TERMS,
        row_groups=[None, *[""] * len(terms), None, None],
    )


def build_interaction_notes(design: Design, ss_type: str) -> list[str]:
    """Return a note that lower-order terms are tested where an interacting numeric variable is 0.

    The list is empty if `ss_type` is "II" or no interaction in `design` has a numeric variable.
    """
    numeric_terms = (t for t in design.formula.terms if t.keys - design.factors.keys())
    if ss_type == "II" or not any(len(term.variables) > 1 for term in numeric_terms):
        return []
    return [
        "Beside its interaction with a number, a term is tested where that number is 0; the "
        "tests of the variables are at the means."
    ]


def build_anova_table(context: ReportContext, anova: Anova, name: str, caption: str) -> Table:
    """Build the table of `anova`, with the given `name` and `caption` and labels from `context`."""
    model, traits = anova.model, anova.inference.traits
    terms = zip(model.design.formula.terms, anova.terms, strict=True)
    model_rows: list[tuple[Entry, AnovaRow]] = [("Regression", anova.regression)]
    model_rows += [(Cell(context.format_term(term), indented=True), row) for term, row in terms]
    proportions: list[Entry] = [anova.compute_ss_fraction(row) for _, row in model_rows]
    if anova.absorbed:
        model_rows.insert(0, ("Absorbed effects", anova.absorbed))
        proportions.insert(0, None)
    error_rows: list[tuple[Entry, AnovaRow]] = [("Error", anova.error)]
    if anova.lack_of_fit:
        parts = zip(("Lack of fit", "Pure error"), anova.lack_of_fit, strict=True)
        error_rows += [(Cell(label, indented=True), row) for label, row in parts]
    error_rows.append(("Total", anova.total))
    rows = [row for _, row in model_rows + error_rows]
    sequential_ss = [row.seq_ss for _, row in model_rows] + [row.adj_ss for _, row in error_rows]
    ranks_differ = any(row.df != row.seq_df for row in anova.terms)
    sequential_df = [row.seq_df for _, row in model_rows] + [row.df for _, row in error_rows]
    df_header, leading_row_count = context.df_header, len(model_rows) - len(anova.terms)
    notes: list[Text] = [
        "Seq SS is what a term adds to those above it, and its share is of the regression SS. "
        f"Adj SS is adjusted {ADJUSTMENT_DESCRIPTIONS[anova.ss_type]}."
    ]
    notes += build_interaction_notes(model.design, anova.ss_type)
    if traits.covariance_name:
        notes.append(
            f"Wald tests use the {traits.covariance_name} covariance, so they are not ratios of "
            "mean squares."
        )
        if traits.tests_note:
            notes.append(traits.tests_note)
        if (test := anova.regression.test) and test.df_error and test.df_error != anova.error.df:
            df_text = format_count(int(test.df_error), "degree") + " of freedom"
            notes.append(f"With clusters, their denominator has {df_text}.")
        if anova.lack_of_fit:
            notes.append("The lack-of-fit test is the classical one.")
    df_columns = [Column(df_header, "integer", [row.df for row in rows])]
    if ranks_differ:
        df_columns.insert(0, Column(format_markup("Seq {}", df_header), "integer", sequential_df))
    return Table(
        name,
        caption,
        (
            Column("Source", "text", [label for label, _ in model_rows + error_rows]),
            *df_columns,
            Column("Seq SS", "number", sequential_ss),
            Column("Share", "share", proportions + [None] * len(error_rows)),
            Column("Adj SS", "number", [row.adj_ss for row in rows[:-1]] + [None]),
            Column("Adj MS", "number", [row.adj_ms for row in rows[:-1]] + [None]),
            Column(
                format_markup("Wald *F*") if traits.covariance_name else F,
                "f",
                [row.test.statistic if row.test else None for row in rows],
            ),
            Column(P, "p", [row.p_value for row in rows]),
        ),
        tuple(notes),
        rules_above=frozenset({len(model_rows), len(rows) - 1}),
        row_limit=MAX_PRINTED_TERMS,
        row_groups=[
            *[None] * leading_row_count,
            *[""] * len(anova.terms),
            *[None] * len(error_rows),
        ],
    )
