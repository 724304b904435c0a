"""Sentences on drift, shared by the report, the terminal summary and the index page."""

import math
from collections.abc import Iterator

from reportgen.document.sanitization import truncate_name
from reportgen.document.snapshot import Snapshot
from reportgen.formatting import format_count, format_list, format_significant
from reportgen.monitoring.records import (
    MIN_ROWS_FOR_MEAN_TEST,
    ChangedVariable,
    DriftResult,
    ErrorVarianceTest,
    MeanShiftTest,
    RelationshipTest,
    RunComparison,
)
from reportgen.report.context import ReportContext

_MAX_VARIABLES_DESCRIBED = 3
_MAX_EXPONENT = 700
_EXACT_FIT_RATIO = 1e5  # an error this many times the previous S means that S was rounding error


def format_drift_alerts(context: ReportContext, changes: RunComparison) -> list[str]:
    """Return a message for each drift alert in `changes`, with the labels of `context`.

    Each message states what changed and by how much.
    """
    if (drift := changes.drift) is None:
        return []
    alerts, since = [], f"since {drift.since}"
    shift, relationship = drift.mean_shift, drift.relationship_change
    if (
        shift
        and relationship
        and shift.row_count == drift.tested_rows
        and _is_mean_shift(relationship)
    ):
        shift = None  # the message on the relationship states it
    if shift:
        rows = _format_tested_rows(drift)
        if shift.row_count < drift.tested_rows:
            rows = f"On the latest {format_count(shift.row_count, 'row')},"
        alerts.append(
            f"The level has shifted {since}. {rows} {_describe_mean_shift(context, shift)}."
        )
    # A shift in only the latest rows also changes the coefficients and errors of all the new ones.
    if relationship and not (shift and not relationship.variables):
        details = _describe_relationship_drift(context, drift, relationship)
        alerts.append(f"The relationship has moved {since}. {details}")
    if (variance_test := drift.error_increase) and not shift:
        details = _describe_error_growth(context, drift, variance_test)
        alerts.append(f"The errors have grown {since}. {details}")
    if drift.has_row_count_drop and changes.before:
        has_requested_count = bool(changes.before.rows_wanted)
        current, previous = (
            _format_usable_rows(snapshot, has_requested_count)
            for snapshot in (changes.after, changes.before)
        )
        alerts.append(
            f"The usable rows have fallen to {current}, from {previous} on {changes.before.date}."
        )
    return alerts


def _is_mean_shift(relationship: RelationshipTest) -> bool:
    """Return whether the mean error is a large part of the change in `relationship`."""
    return abs(relationship.excess) > relationship.gap_in_units / 2


def format_baseline_name(drift: DriftResult) -> str:
    """Return the name, without an article, of the model that `drift` tested."""
    return "baseline model" if drift.is_fixed else "last model"


def _describe_error_growth(
    context: ReportContext, drift: DriftResult, variance_test: ErrorVarianceTest
) -> str:
    if variance_test.after > _EXACT_FIT_RATIO * variance_test.before:
        return f"The fit was exact, and now S is {_format_number(variance_test.after)}."
    ratio = format_significant(variance_test.after / variance_test.before, 2)
    text = f"{_format_tested_rows(drift)} they are {ratio} times as large"
    if not context.model.scale.has_link:
        after = _format_error_size(context, variance_test.after)
        before = _format_error_size(context, variance_test.before)
        text += f": about {after}, against {before}"
    return f"{text}."


def _format_usable_rows(snapshot: Snapshot, has_requested_count: bool) -> str:
    total_count = snapshot.rows_wanted if has_requested_count else snapshot.rows_read
    return f"{snapshot.rows_used:,} of {total_count:,}"


def _format_number(value: float) -> str:
    return format_significant(value, 3)


def _format_tested_rows(drift: DriftResult) -> str:
    if drift.is_fixed:
        return f"On the latest {format_count(drift.tested_rows, 'row')},"
    noun = "new row" if drift.appended else "row"
    return f"On the {format_count(drift.tested_rows, noun)} tested,"


def _describe_relationship_drift(
    context: ReportContext, drift: DriftResult, relationship: RelationshipTest
) -> str:
    sentences = [
        _describe_variable_drift(context, variable)
        for variable in relationship.variables[:_MAX_VARIABLES_DESCRIBED]
    ]
    if other_labels := [
        context.get_label(variable.name)
        for variable in relationship.variables[_MAX_VARIABLES_DESCRIBED:]
    ]:
        sentences.append(f"The effect of {format_list(other_labels)} has changed too.")
    gap = _format_error_size(context, relationship.gap_in_units)
    error_text = f"the {format_baseline_name(drift)} is off by {gap}"
    if relationship.gap < _EXACT_FIT_RATIO:
        error_text += f", or {format_significant(relationship.gap, 2)} times its usual error"
    if _is_mean_shift(relationship):
        error_text = f"{_describe_mean_shift(context, relationship)}; {error_text}"
    return " ".join([*sentences, f"{_format_tested_rows(drift)} {error_text}."])


def _format_error_size(context: ReportContext, size: float) -> str:
    """Format the positive `size` of an error in the modelled response, in the response's units."""
    scale = context.model.scale
    if scale.is_logged_response and scale.to_natural_log:
        log_ratio = size * scale.to_natural_log
        if log_ratio < math.log(2):
            return _format_percentage(math.expm1(log_ratio))
        return f"a factor of {_format_number(_compute_exponential(log_ratio))}"
    if scale.terminology.in_percent:
        return f"{format_significant(100 * size, 2)} percentage points"
    return f"{_format_number(size)} {context.response_difference_unit}".rstrip()


def _describe_mean_shift(context: ReportContext, test: RelationshipTest | MeanShiftTest) -> str:
    """Return a clause such as "units averages 27% below expected (41.2 against 56.4)".

    The shift is a percentage only for a logged response, or a column with no negative value.
    """
    scale, excess, expected = context.model.scale, test.excess, test.expected
    subject, amount = f"{context.response_label} averages", _format_error_size(context, abs(excess))
    observed, column = expected + excess, scale.response.expression.column
    unit = context.get_unit(column)
    if scale.is_logged_response and scale.to_natural_log:
        subject = f"{scale.response.format_label(context.get_label)} is typically"
        observed, expected, ratio = (
            _compute_exponential(value * scale.to_natural_log)
            for value in (observed, expected, excess)
        )
        amount = _format_percentage(abs(ratio - 1))
    elif scale.terminology.in_percent:
        subject, observed, expected = "the share of events is", 100 * observed, 100 * expected
    elif context.get_date_origin(column):  # its means are days since an origin that may have moved
        expected = math.nan
    elif column and test.is_nonnegative and expected > 0:
        amount = _format_percentage(abs(excess) / expected)
    clause = f"{subject} {amount} {'above' if excess > 0 else 'below'} expected"
    if not math.isfinite(expected):
        return clause
    means = _format_distinct_pair(observed, expected)
    if scale.terminology.in_percent:
        return f"{clause} ({means[0]}% against {means[1]}%)"
    return f"{clause} ({means[0]} against {f'{means[1]} {unit}'.rstrip()})"


def _compute_exponential(value: float) -> float:
    """Return exp(`value`), capped so that it cannot overflow."""
    return math.exp(min(value, _MAX_EXPONENT))


def _format_percentage(fraction: float) -> str:
    return f"{format_significant(100 * fraction, 2)}%"


def _format_distinct_pair(first: float, second: float) -> tuple[str, str]:
    """Format `first` and `second` with the fewest digits, from 3, that distinguish them."""
    for digits in range(3, 10):
        texts = format_significant(first, digits), format_significant(second, digits)
        if texts[0] != texts[1]:
            break
    return texts


def _describe_variable_drift(context: ReportContext, variable: ChangedVariable) -> str:
    label = context.get_label(variable.name)
    if math.isnan(variable.after):
        return f"The effect of {label} has changed."
    before, after = _format_distinct_pair(variable.before, variable.after)
    change = f"went from {before} to {after}"
    if link_scale := context.model.scale.terminology.link_scale:
        change += f" {link_scale}"
    if variable.level:
        pair = f"{truncate_name(variable.level)} less {truncate_name(variable.versus)}"
        return f"For {label}, {pair} {change}."
    return f"The slope of {label} {change}."


def describe_drift_status(drift: DriftResult) -> str:
    """Describe a `drift` result with no alert: what was stable, or why it was not tested."""
    if drift.relationship and drift.from_headlines:
        return "The coefficients that can be compared show no drift."
    rows = f"{format_count(drift.tested_rows, 'new row' if drift.appended else 'row')} tested"
    model = f"model of {drift.since}"
    if drift.is_fixed:
        rows = f"latest {format_count(drift.tested_rows, 'row')}"
        model = f"model of the rows up to {drift.since}"
    accumulates = drift.should_keep_baseline and not drift.is_fixed
    if drift.relationship:
        subject = f"slopes of the {model}" if drift.slopes_only else model
        deferral = " They will be tested again with those that follow." if accumulates else ""
        return f"The {subject} showed no drift on the {rows}.{deferral}"
    if drift.untested == "no_reference":
        return f"Too few rows are from {drift.since} or earlier, so drift was not tested."
    if drift.untested == "unsupported":
        return "This kind of model has no drift test, so the relationship was not tested."
    if drift.untested == "no_model":
        return "History lacks the last model’s coding, so the relationship was not tested."
    if not drift.new_rows:
        noun = f"row after {drift.since}" if drift.is_fixed else "new row"
        return f"There is no {noun} to test for drift."
    if drift.untested == "too_few_clusters":
        reason = "lie in too few clusters"
    else:
        reason = "are too few within the absorbed levels" if drift.slopes_only else "are too few"
    deferral = "; they will be tested with those that follow" if accumulates else ""
    if drift.mean_test and drift.tested_rows >= MIN_ROWS_FOR_MEAN_TEST:
        return (
            f"The {model} showed no shift in level on the {rows}. They {reason} to test the "
            f"relationship{deferral}."
        )
    return (
        f"The new rows that the {format_baseline_name(drift)} can predict {reason} to test the "
        f"relationship{deferral}."
    )


def describe_drift_limitations(context: ReportContext, drift: DriftResult) -> Iterator[str]:
    """Yield sentences on what the `drift` tests excluded, with the labels of `context`."""
    for name, levels in drift.new_levels.items():
        label = context.get_label(name) if name in context.analysis.inputs.dataset.columns else name
        predicate = "is a new level" if len(levels) == 1 else "are new levels"
        yield f"{format_list(map(truncate_name, levels))} {predicate} of {label}."
    if drift.left_out:
        rows = format_count(drift.left_out, "row")
        yield f"The tests leave out {rows} that the {format_baseline_name(drift)} cannot predict."
    if drift.slopes_only and drift.relationship:
        yield "The absorbed effects were fitted anew, so a change in them is not tested."
    if drift.from_headlines and drift.relationship:
        yield (
            "History has the last model’s coefficients but not its coding, so only those that "
            "keep their meaning were tested, on all rows."
        )
