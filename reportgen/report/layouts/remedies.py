"""The recommendations of a failed check as statistical methods, without config keys."""

from reportgen.analysis.findings.checks import FailedCheck
from reportgen.analysis.model_checking.config_change import Recommendation
from reportgen.formatting import format_list
from reportgen.models.registry import get_family
from reportgen.report.context import ReportContext
from reportgen.report.findings.checks import assumes_time_order

_TERM_NOTATION = {"`": "", "^2": "²", "^3": "³", ":": " × "}


def describe_remedies(context: ReportContext, finding: FailedCheck) -> str:
    """Return a sentence on the recommendations of `finding`; "" if it has none."""
    if finding.possible_cause == "dominant_row":
        return f"The influential {context.noun.singular} may be the cause."
    remedies = [_format_remedy(context, item) for item in finding.recommendations]
    if not remedies:
        return ""
    condition = ""
    if assumes_time_order(finding, context):
        condition = f", if the {context.noun.plural} are in time order"
    return f"A possible remedy is {', or '.join(remedies)}{condition}."


def _format_term(term: str) -> str:
    for code, notation in _TERM_NOTATION.items():
        term = term.replace(code, notation)
    return term[2:-1] if term.startswith("I(") else term


def _format_remedy(context: ReportContext, recommendation: Recommendation) -> str:
    """Format `recommendation` as an infinitive, such as "to add the term x²"."""
    match recommendation.kind, recommendation.value:
        case "add_term", str(term):
            return f"to add the term {_format_term(term)}"
        case "random_term", str(term):
            grouping = _format_term(term.removeprefix("(1 | ").removesuffix(")"))
            return f"to add a random intercept for {grouping}"
        case "replace_term", {"term": str(term), "with": str(replacement)}:
            return f"to replace {_format_term(term)} by {_format_term(replacement)}"
        case "response", str(response):
            function = "logarithm" if response.startswith("log(") else "square root"
            return f"to model the {function} of {context.response_label}"
        case "as_factor", str(name):
            return f"to treat {context.get_label(name)} as categorical"
        case "family", str(name):
            return f"to fit a {get_family(name).label} model"
        case "standard_errors", str(estimator):
            return f"to use robust ({estimator}) standard errors"
        case "standard_errors", {"hac": _}:
            return "to use Newey–West standard errors"
        case "standard_errors", {"cluster": str() | list() as columns}:
            names = [columns] if isinstance(columns, str) else columns
            return f"to cluster the standard errors by {format_list(map(context.get_label, names))}"
        case "exclude_rows", _:
            return f"to exclude that {context.noun.singular}, if it is an error"
        case "bootstrap", _:
            return "to use bootstrap intervals"
        case "compare", _:
            return "to fit the early and the late follow-up separately"
    raise NotImplementedError(f"no wording for a recommendation of kind {recommendation.kind}")
