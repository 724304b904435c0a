"""The summary of an assumption check (result, evidence and advice), dispatched on its class."""

from dataclasses import replace
from functools import singledispatch
from importlib import import_module

import numpy as np

from reportgen.diagnostics.base import CheckResult
from reportgen.diagnostics.checks.base import CHECK_ALPHA, UNTESTED, Check
from reportgen.document.text import Text, format_markup
from reportgen.immutable import immutable
from reportgen.report.context import ReportContext

INSUFFICIENT_DATA = "Too few observations, or distinct values, to test."


@immutable
class CheckSummary:
    """The messages of one assumption check, for each status that it can have."""

    pass_message: str
    fail_message: str
    evidence: Text
    advice: Text = ""  # used if the concern has no recommended setting
    test: Check = UNTESTED  # the test whose p-value `evidence` quotes

    def describe_status(self, status: str) -> str:
        """Return the sentence for `status`; "" if the check was not run."""
        if status == "ok" and self.test.is_borderline:
            return "There is some sign of a departure, but too little for a concern."
        return {
            "ok": f"{self.pass_message}.",
            "slight": "A departure is detectable, but too small to matter.",
            "handled": f"{self.fail_message}, which the standard errors allow for.",
            "concern": f"{self.fail_message}.",
        }.get(status, "")


@singledispatch
def summarize_check(result: CheckResult, context: ReportContext) -> CheckSummary:
    """Word the check `result` for `context`. Each class of check registers its own function."""
    raise NotImplementedError(f"no wording is registered for the check {result.name}")


def build_check_summary(result: CheckResult, context: ReportContext) -> CheckSummary:
    """Return the wording of the check `result` for `context`.

    A check that few reports have names, as `summary_module`, the module that registers it. That is
    imported before the dispatch, which would otherwise find the wording of a base class.
    """
    import_module(f"{__package__}.{getattr(result, 'summary_module', 'common_checks')}")
    return summarize_check(result, context)


def format_check_p_value(context: ReportContext, value: float) -> Text:
    """Format the p-value `value` without rounding it across the checks' significance level."""
    return format_markup(
        "*p* {}", replace(context.number_style, alpha=CHECK_ALPHA).format_p_clause(float(value))
    )


def format_check_evidence(
    context: ReportContext, statistic_name: Text, check: Check, details: str = ""
) -> Text:
    """Format `check` for `context` as a sentence, after `statistic_name` and before `details`."""
    if np.isnan(check.p_value):
        return INSUFFICIENT_DATA
    value = context.format_number(check.statistic, "statistic")
    return format_markup(
        "{} = {}, {}{}.",
        statistic_name,
        value,
        format_check_p_value(context, check.p_value),
        f"; {details}" if details else "",
    )
