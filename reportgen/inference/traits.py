"""What a method of inference says about itself, so that no report states what is false under it."""

from collections.abc import Collection, Sequence

from reportgen.document.text import Text
from reportgen.immutable import immutable

LIKELIHOOD_STATISTICS = frozenset({"log_likelihood", "aic", "aicc", "bic"})
PRESS_STATISTICS = frozenset({"press", "r_squared_pred"})


@immutable(kw_only=True)
class InferenceTraits:
    """The names of a method of inference, and the parts of a report that hold under it.

    The defaults are those of classical inference on one fit to independent rows.

    Attributes:
        errors_name: The adjective before "standard errors", such as "design-based". If it is
            empty, the model's covariance type names them.
        errors_detail: The words after the name of the standard errors, with their leading space or
            comma, such as ", pooled over 20 imputations".
        covariance_name: The adjective before "covariance" if every joint test is a Wald test on a
            covariance that is not the classical one. It rules out likelihood-ratio tests and
            ratios of mean squares.
        tests_note: A sentence that completes the notes of a table of joint tests.
        checks_note: Sentences on the data that the checks are of, if not the data of the estimates.
        df_name: The possessive before "degrees of freedom", if each estimate has its own.
        conventions: The paragraphs of Methods, each with a bold heading.
        has_decomposition: Whether sums of squares and deviances divide among the terms. If not,
            a table of the terms' tests replaces the analysis of variance or deviance.
        has_test_statistics: Whether a p-value comes from the estimate over its standard error.
        has_prediction_intervals: Whether the error variance describes a new row.
        has_row_influence: Whether the residual and leverage of a single row describe the data.
        omitted_statistics: The fit statistics that are not reported, by their JSON keys.
        omitted_checks: The modules of `diagnostics/checks/` that do not apply.
        omitted_sections: The sections that do not apply.
    """

    errors_name: str = ""
    errors_detail: str = ""
    covariance_name: str = ""
    tests_note: Text = ""
    checks_note: str = ""
    df_name: str = ""
    conventions: Sequence[Text] = ()
    has_decomposition: bool = True
    has_test_statistics: bool = True
    has_prediction_intervals: bool = True
    has_row_influence: bool = True
    omitted_statistics: Collection[str] = ()
    omitted_checks: Collection[str] = ()
    omitted_sections: Collection[str] = ()
