"""The Methods items of a repeated-measures model."""

from collections.abc import Iterator

from reportgen.document.text import Text, format_markup
from reportgen.formatting import format_list
from reportgen.models.repeated.base import HasRepeatedMeasures
from reportgen.report.context import ReportContext

_MAX_LISTED_TIMES = 12


def describe_repeated_conventions(
    context: ReportContext, model: HasRepeatedMeasures
) -> Iterator[Text]:
    """Yield the Methods items on the covariance of `model`, with the labels of `context`."""
    schedule = model.schedule
    structure = {
        "unstructured": "Each time has its own variance, and each pair its own correlation.",
        "compound_symmetry": "All times share one variance, and all pairs one correlation.",
        "ar1": "All times share one variance, and the correlation falls by one factor at each "
        f"step of {format_list(schedule.times, _MAX_LISTED_TIMES)}, however long the step is.",
    }[schedule.structure_name]
    yield format_markup("**Covariance.** {} Different subjects are independent.", structure)
    yield format_markup(
        "**Degrees of freedom.** Every *t* and *F* test has Satterthwaite’s, from the observed "
        "information of the covariance parameters, as in R’s mmrm. No Kenward–Roger correction "
        "is made."
    )
    if schedule.missing_count:
        yield format_markup(
            "**Missing measurements.** Every observed row is used, and none is imputed. The "
            "estimates are valid if whether a measurement is missing depends only on the "
            "predictors and on the subject’s observed responses (missing at random)."
        )
    yield format_markup(
        "**Fit.** AIC and BIC count the coefficients and the covariance parameters, as R’s gls "
        "does. mmrm counts only the latter under REML, so its values are lower."
    )
    yield format_markup(
        "**Checks.** They use normalised residuals: what the subject’s earlier residuals leave of "
        "each one, over its SD. Under the model these are independent and standard normal."
    )
