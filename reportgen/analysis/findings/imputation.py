"""Findings on the imputed values, and on how the complete cases alone compare."""

from collections.abc import Iterator, Sequence

import numpy as np

from reportgen.analysis.core import Analysis
from reportgen.analysis.findings.base import Finding
from reportgen.analysis.findings.conclusions import judge_test
from reportgen.analysis.imputation.completion import Imputation
from reportgen.immutable import immutable

_HIGH_MISSING_INFORMATION = 0.5


@immutable
class ImputedData(Finding):
    """The results are pooled over `imputation`.

    `missing_information` is the largest fraction of missing information of a term's coefficient.
    """

    imputation: Imputation
    missing_information: float

    kind = "imputation"
    is_warning = True

    @property
    def variables(self) -> Sequence[str]:
        return self.imputation.predictors

    @property
    def has_high_missing_information(self) -> bool:
        return self.missing_information > _HIGH_MISSING_INFORMATION


@immutable
class UnconvergedImputation(Finding):
    """The chain was still strongly autocorrelated after `cycle_count` cycles."""

    cycle_count: int

    kind = "imputation_not_converged"
    is_warning = True


@immutable
class CompleteCaseComparison(Finding):
    """The predictors whose significance differs in the `row_count` complete cases.

    Attributes:
        gained: Those that are significant in the complete cases only.
        lost: Those that are significant in the pooled analysis only.
        untested: Those that only the pooled analysis can test.
    """

    row_count: int
    gained: Sequence[str]
    lost: Sequence[str]
    untested: Sequence[str]

    kind = "complete_cases"


def find_imputed_data(analysis: Analysis) -> Iterator[Finding]:
    """Yield the imputation of `analysis`."""
    fractions, parameters = analysis.inference.missing_information, analysis.model.parameters
    assert analysis.imputation is not None
    assert fractions is not None
    fractions = fractions[parameters.get_indices(parameters.non_aliased_terms)]
    yield ImputedData(analysis.imputation, float(np.fmax.reduce(fractions, initial=np.nan)))


def find_unconverged_imputation(analysis: Analysis) -> Iterator[Finding]:
    """Yield a warning if the chain of `analysis` did not become stationary."""
    assert analysis.imputation is not None
    if not analysis.imputation.chain.is_stationary:
        yield UnconvergedImputation(analysis.imputation.chain.burn_in)


def find_complete_case_differences(analysis: Analysis) -> Iterator[Finding]:
    """Compare the test of each predictor of `analysis` with that in its complete cases."""
    if (fit := analysis.complete_case_fit) is None or fit.effects.model.is_exact:
        return
    gained, lost, untested = [], [], []
    for name, test in analysis.effects.variable_tests.items():
        pooled = judge_test(analysis.effects, test)
        complete = judge_test(fit.effects, fit.effects.variable_tests[name])
        if pooled.is_nonsignificant and complete.is_significant:
            gained.append(name)
        elif pooled.is_significant and complete.is_nonsignificant:
            lost.append(name)
        elif np.isnan(fit.effects.variable_tests[name].p_value) and not np.isnan(test.p_value):
            untested.append(name)
    yield CompleteCaseComparison(fit.effects.model.n, gained, lost, untested)
