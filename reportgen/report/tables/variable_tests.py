"""The table of joint tests of all the terms that contain a variable."""

import math
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

from reportgen.diagnostics.deviance import DevianceAnalysis
from reportgen.diagnostics.effect_sizes import compute_partial_eta_squared
from reportgen.diagnostics.sums_of_squares import Anova
from reportgen.diagnostics.term_tests import TermTests
from reportgen.document.tables import Column, Table
from reportgen.document.text import Text
from reportgen.formatting import format_list
from reportgen.formula.terms import Term
from reportgen.immutable import immutable
from reportgen.inference.estimates import JointTest
from reportgen.models.capabilities import HasVarianceParameters
from reportgen.report.context import (
    P,
    ReportContext,
    build_df_column,
    get_statistic_header,
)
from reportgen.report.prose.likelihood import describe_wald_tests, format_test_method
from reportgen.report.sections.anova import MAX_PRINTED_TERMS

_MAX_TESTS = 50


@immutable
class VariableTestTableBuilder:
    """Builds the table of joint tests by variable."""

    context: ReportContext

    def build_tests_table(self) -> Iterator[Table]:
        """Yield the table of joint tests by variable, unless it would repeat the tests by term."""
        effects, get_label = self.context.analysis.effects, self.context.get_label
        has_single_terms = all(len(p.terms) == 1 for p in effects.predictors.values())
        if has_single_terms and not effects.outer_hypotheses:
            return
        interactions = [names for names in effects.effect_tests if len(names) > 1]
        interacting_names = {name for names in interactions for name in names}
        rows = []
        for name, test in effects.variable_tests.items():
            suffix = ", in all its terms" if name in interacting_names else ""
            if not self._is_in_term_table([name], test):
                rows.append((get_label(name) + suffix, test))
        variable_count = len(rows)
        for names, test in effects.effect_tests.items():
            if names[0] in interacting_names and not self._is_in_term_table(names, test):
                suffix = ", main effect" if len(names) == 1 else ""
                rows.append((" × ".join(map(get_label, names)) + suffix, test))
        if not rows:
            return
        notes: list[Text] = ["A variable’s test is of every term that holds it."]
        test_count = sum(names[0] in interacting_names for names in effects.effect_tests)
        if len(rows) < len(effects.variable_tests) + test_count:
            notes.append("A test that equals that of a single term, above, is not repeated.")
        has_effect_rows = len(rows) > variable_count
        if outer_names := format_list(map(get_label, effects.outer_hypotheses)):
            notes.append(f"The test of {outer_names} instead averages the levels nested in it.")
        if any(label.endswith(", main effect") for label, _ in rows):
            notes.append(
                "A main effect is averaged over other factors, with numbers at their means."
            )
        if deviance := self.context.diagnostics.find(DevianceAnalysis):
            note = f"Tests are {format_test_method(deviance)}."
            if has_effect_rows and deviance.uses_likelihood_ratio:
                note += " An effect inside a higher interaction has a Wald test."
            if effects.outer_hypotheses and deviance.uses_likelihood_ratio:
                note += " A test that averages nested levels is a Wald test."
            notes.append(note)
        inference = self.context.inference
        if not inference.traits.has_decomposition:
            notes += describe_wald_tests(inference)
        elif inference.traits.tests_note:
            notes.append(inference.traits.tests_note)
        tests = [test for _, test in rows]
        effect_sizes = [compute_partial_eta_squared(inference, t) if t.df else None for t in tests]
        columns = [
            Column("Test" if interactions else "Variable", "text", [name for name, _ in rows]),
            Column(self.context.df_header, "integer", [test.df for test in tests]),
            Column(get_statistic_header(tests[0]), "f", [test.statistic for test in tests]),
            Column(P, "p", [test.p_value for test in tests]),
        ]
        if isinstance(self.context.model, HasVarianceParameters) or (
            tests[0].df_error is not None and not inference.traits.has_decomposition
        ):
            columns.insert(2, build_df_column(self.context, [t.df_error for t in tests], "Error "))
        if any(size is not None for size in effect_sizes):
            columns.append(Column("Partial η²", "unit", effect_sizes))
        yield Table(
            "variables",
            "Tests of the variables",
            tuple(columns),
            tuple(notes),
            frozenset({variable_count} if has_effect_rows and variable_count else ()),
            row_limit=_MAX_TESTS,
        )

    def _is_in_term_table(self, names: Collection[str], test: JointTest) -> bool:
        """Return whether the table of the terms prints `test` for the columns `names`."""
        return any(
            {*term.columns} == {*names}
            and term_test is not None
            and term_test.df == test.df
            and math.isclose(term_test.statistic, test.statistic, rel_tol=1e-6)
            for term, term_test in self._printed_term_tests
        )

    @cached_property
    def _printed_term_tests(self) -> list[tuple[Term, JointTest | None]]:
        sections, diagnostics = self.context.config.sections, self.context.diagnostics
        terms = self.context.model.design.formula.terms
        if (sections and "anova" not in sections) or len(terms) > MAX_PRINTED_TERMS:
            return []
        tests: Sequence[JointTest | None] = []
        if table := diagnostics.find(Anova) or diagnostics.find(DevianceAnalysis):
            tests = [row.test for row in table.terms]
        elif term_tests := diagnostics.find(TermTests):
            tests = term_tests.tests
        return list(zip(terms, tests, strict=False))
