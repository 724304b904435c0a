"""The table of the focal predictor: its levels, and its crude and adjusted effects."""

from collections.abc import Iterator, Sequence

import numpy as np

from reportgen.analysis.effects.scales import (
    Interval,
    transform_differences,
    transform_log_ratios,
    transform_means,
)
from reportgen.analysis.focal.focal_effect import FocalEffect
from reportgen.arrays import FloatArray, IntArray
from reportgen.document.tables import Cell, Column, Entry, Table
from reportgen.document.text import Text, format_markup
from reportgen.immutable import immutable
from reportgen.inference.estimates import EstimateTable
from reportgen.report.context import N, P, ReportContext, to_float_list
from reportgen.report.prose.average_changes import describe_cohens_d
from reportgen.report.prose.unit_counts import find_unit_counter
from reportgen.report.prose.wording import EffectFormatter


@immutable
class _FocalRowGroup:
    """The rows of one quantity, under `heading`. `factor` converts `interval` to percentages."""

    heading: str
    labels: Sequence[str]
    interval: Interval
    p_values: FloatArray
    factor: int = 1


def build_focal_table(context: ReportContext) -> Iterator[Table]:
    """Yield the table of the focal predictor of `context`, if that has estimates."""
    focal, formatter = context.analysis.focal_effect, EffectFormatter(context)
    if focal is None or not focal.has_changes or context.analysis.mediation:
        return
    groups = list(_iter_row_groups(formatter, focal))
    stub: list[Entry] = []
    for group in groups:
        stub += [group.heading, *(Cell(label, indented=True) for label in group.labels)]

    def stack_groups(parts: Sequence[FloatArray]) -> list[float]:
        """Concatenate one array for each group, with NaN on the heading rows."""
        return to_float_list(np.concatenate([np.append(np.nan, part) for part in parts]))

    def build_estimate_column(header: str, attribute: str, spanner: str = "") -> Column:
        parts = [(group, getattr(group.interval, attribute)) for group in groups]
        errors = stack_groups([g.factor * g.interval.get_precision(v) for g, v in parts])
        entries = [
            entry for group, values in parts for entry in (np.nan, *_build_entries(values, group))
        ]
        return Column(header, "number", entries, spanner, errors)

    notes, effect_size_columns = list(_iter_notes(formatter, focal)), []
    if not context.is_short_layout and focal.predictor.is_factor:
        cohens_d = focal.effects.compute_cohens_d(focal.adjusted)
        if cohens_d is not None:  # the model has no link, so the last group is `focal.adjusted`
            values = np.concatenate([np.full(len(stub) - len(cohens_d), np.nan), cohens_d])
            effect_size_columns = [Column(format_markup("*d*"), "statistic", to_float_list(values))]
            notes.append(describe_cohens_d(formatter))
    label, spanner = context.get_label(focal.predictor.name), f"{context.confidence_level} CI"
    yield Table(
        "focal-effect",
        f"The effect of {label} on {formatter.response}",
        (
            Column("Quantity", "text", stub),
            *(
                _iter_observed_columns(context, focal, groups[0], len(stub))
                if focal.has_levels
                else ()
            ),
            build_estimate_column("Estimate", "estimate"),
            build_estimate_column("Lower", "low", spanner),
            build_estimate_column("Upper", "high", spanner),
            Column(P, "p", stack_groups([group.p_values for group in groups])),
            *effect_size_columns,
        ),
        tuple(notes),
        frozenset(i for i, entry in enumerate(stub) if i and isinstance(entry, str)),
    )


def _build_entries(values: FloatArray, group: _FocalRowGroup) -> list[Entry]:
    """Return `values` of `group`, with one decimal if its percentages are not all small."""
    limits = np.abs([group.interval.low, group.interval.estimate, group.interval.high])
    values = group.factor * values
    has_one_decimal = group.factor == 100 and np.nanmax(limits, initial=0) >= 0.01
    return [Cell(v, decimals=1) if has_one_decimal else v for v in to_float_list(values)]


def _iter_row_groups(formatter: EffectFormatter, focal: FocalEffect) -> Iterator[_FocalRowGroup]:
    scale, terminology, predictor = focal.effects.scale, formatter.terminology, focal.predictor
    factor, points = (100, " (percentage points)") if terminology.in_percent else (1, "")
    if focal.has_levels:
        levels = [formatter.format_value(predictor, value) for value in focal.level_values]
        mean = (
            terminology.mean if focal.has_covariates else terminology.mean.removeprefix("adjusted ")
        )
        heading = f"{mean.capitalize()} {formatter.exposure}".strip()
        heading += " (%)" if terminology.in_percent else ""
        heading = heading if focal.effects.has_means else "Sample"
        means = transform_means(scale, focal.means)
        yield _FocalRowGroup(heading, levels, means, np.full(len(levels), np.nan), factor)
        pairs = [(levels[i], levels[j]) for i, j in zip(*focal.pairs, strict=True)]
        difference_labels = [f"{level} − {baseline}" for level, baseline in pairs]
        ratio_labels = [f"{level} / {baseline}" for level, baseline in pairs]
    else:
        difference_labels = ratio_labels = [formatter.format_increment(focal.increment, predictor)]
    changes: dict[str, EstimateTable | None] = {"": focal.adjusted}
    if focal.has_covariates:
        changes = {"Crude": focal.crude, "Adjusted": focal.adjusted}
    for adjective, estimates in changes.items():
        if estimates is None:
            continue
        name = f"{adjective} {terminology.ratio or 'difference'}".strip().capitalize()
        heading = f"{name} {terminology.link_scale}"
        interval, p_values = transform_differences(scale, estimates), estimates.p_value
        if terminology.ratio:
            yield _FocalRowGroup(name, ratio_labels, interval, p_values)
        elif scale.has_link:
            yield _FocalRowGroup(heading.strip(), difference_labels, interval, p_values)
        else:
            yield _FocalRowGroup(name + points, difference_labels, interval, p_values, factor)
    if focal.mean_comparisons:
        differences, log_ratios = focal.mean_comparisons
        no_p_values = np.full(len(differences), np.nan)  # the adjusted change is the pair's test
        if not focal.has_levels:
            low, high = (formatter.format_value(predictor, v) for v in focal.level_values)
            difference_labels = ratio_labels = [f"at {high} against {low}"]
        noun = "risk" if terminology.in_percent else "rate" if terminology.is_rate else "mean"
        quantity = f"Standardised {noun}" if focal.has_covariates else noun.capitalize()
        means_name = "adjusted means" if focal.has_covariates else "means"
        heading = f"{quantity} difference{points}"
        if noun == "mean":  # "standardised mean difference" is the name of Cohen's d
            heading = f"Difference of {means_name}"
        interval = Interval.from_estimates(differences)
        yield _FocalRowGroup(heading, difference_labels, interval, no_p_values, factor)
        heading = f"Ratio of {means_name}" if noun == "mean" else f"{quantity} ratio"
        if not (terminology.ratio and np.allclose(log_ratios.estimate, focal.adjusted.estimate)):
            interval = transform_log_ratios(log_ratios)  # under a log link, it can equal the above
            yield _FocalRowGroup(heading, ratio_labels, interval, no_p_values)


def _iter_observed_columns(
    context: ReportContext, focal: FocalEffect, means: _FocalRowGroup, row_count: int
) -> Iterator[Column]:
    """Yield the counts and observed means, which fill only the rows of the first group, `means`."""

    def pad_values(values: FloatArray | IntArray) -> list[float]:
        return [np.nan, *to_float_list(values), *[np.nan] * (row_count - len(values) - 1)]

    observed = focal.observed
    row_header: Text = N
    if counter := find_unit_counter(context):
        design, codes = focal.observed_rows
        unit_counts = counter.count_units(design.sample, codes, len(observed.row_counts))
        yield Column(counter.header, "integer", pad_values(unit_counts))
        row_header = context.noun.plural.capitalize()
    yield Column(row_header, "integer", pad_values(observed.row_counts))
    for header, counts in (("Trials", observed.trial_counts), ("Events", observed.event_counts)):
        if counts is not None:
            yield Column(header, "integer", pad_values(counts))
    if np.allclose(observed.means, means.interval.estimate) and not focal.has_covariates:
        return
    if np.isnan(observed.means).all():
        return
    errors = pad_values(means.factor * means.interval.std_error)
    entries = _build_entries(observed.means, means)
    padded = [np.nan, *entries, *[np.nan] * (row_count - len(entries) - 1)]
    yield Column("Observed", "number", padded, "", errors)


def _iter_notes(formatter: EffectFormatter, focal: FocalEffect) -> Iterator[Text]:
    noun = formatter.context.noun.plural
    if focal.has_covariates:
        yield (
            f"Adjusted estimates are averaged over all the {noun}, with their covariates as "
            "observed."
        )
    if any(p is focal.predictor for group in focal.effects.grid.nested_groups for p in group):
        yield "Nested factors are the exception: their levels have equal weight within a nest."
    if (
        focal.has_levels
        and focal.predictor.name in formatter.context.analysis.sample.dataset.imputed
    ):
        label = formatter.context.get_label(focal.predictor.name)
        yield f"Counts and observed values leave out those whose {label} was imputed."
    if focal.has_covariates and focal.crude is not None:
        yield f"A crude effect is from a fit to the same {noun} without the covariates."
    if focal.has_levels and focal.effects.scale.is_logged_response:
        yield "Means are geometric."
    if focal.has_levels and formatter.context.model.design.weights is not None:
        yield "Estimates are weighted, and counts are not."
    if focal.has_levels and focal.effects.model.parameters.absorbed_rank:
        yield "Absorbed effects leave no adjusted mean to show."
    if focal.adjustment:
        intervals = ", with Bonferroni intervals" if focal.adjustment == "Holm" else ""
        subject = (
            "Only the adjusted"
            if focal.has_covariates
            else "Only the"
            if focal.mean_comparisons
            else "The"
        )
        yield (
            f"{subject} {formatter.terminology.ratio or 'difference'}s allow for multiple "
            f"comparisons, by {focal.adjustment}’s method{intervals}."
        )
    if np.isnan(focal.adjusted.std_error).any():
        yield "A blank marks what the data cannot estimate."
