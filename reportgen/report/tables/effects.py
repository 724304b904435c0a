"""Tables of adjusted means, pairwise comparisons and slopes."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Any

import numpy as np

from reportgen.analysis.effects.curve_increments import choose_curve_increment, compute_step_sizes
from reportgen.analysis.effects.cycles import estimate_cyclic_effects
from reportgen.analysis.effects.engine import MAX_LEVELS_COMPARED, Effects, LevelEffects
from reportgen.analysis.effects.increments import Increment, choose_increment
from reportgen.analysis.effects.predictors import Predictor
from reportgen.analysis.effects.scales import Interval, transform_differences, transform_means
from reportgen.analysis.effects.three_way import MAX_THREE_WAYS
from reportgen.analysis.findings.evidence import assess_predictors
from reportgen.arrays import FloatArray
from reportgen.document.sanitization import truncate_name
from reportgen.document.tables import Cell, Column, Entry, Table
from reportgen.document.text import Text, format_markup
from reportgen.formatting import NumberKind, format_list
from reportgen.immutable import immutable
from reportgen.inference.estimates import EstimateTable
from reportgen.models.capabilities import HasVarianceParameters
from reportgen.report.context import (
    P,
    build_df_column,
    build_estimate_columns,
    to_float_list,
)
from reportgen.report.prose.average_changes import describe_cohens_d
from reportgen.report.prose.averaging import describe_mean_averaging, describe_reference_grid
from reportgen.report.prose.multiple_comparisons import format_table_note
from reportgen.report.prose.wording import EffectFormatter

_MAX_ROWS = 50
_MAX_PAIRS = 21  # all the pairs of seven levels
_StatisticSpec = tuple[Text, NumberKind, Callable[[EstimateTable], FloatArray | None]]
_NESTING_NOTE = "The levels of a nested factor are compared only within each nest."
_BLANK_NOTE = "A blank marks what the data cannot estimate."


@immutable
class _RowGroup:
    """Consecutive table rows under one heading."""

    heading: str
    labels: Sequence[str]
    estimates: EstimateTable
    transformed: Interval
    term: str  # key of `Table.row_groups`: truncation divides the row limit among the terms

    @property
    def row_count(self) -> int:
        return len(self.labels) + (1 if self.heading else 0)


@immutable
class EffectTableBuilder(EffectFormatter):
    """Builds the tables of the effects section.

    Attributes:
        follows_focal_table: Whether to leave out the estimates that the focal table has.
    """

    follows_focal_table: bool = False

    @property
    def effects(self) -> Effects:
        return self.context.analysis.effects

    def build_means_table(self) -> Iterator[Table]:
        """Yield the table of adjusted means.

        The cell means of two interacting factors appear once, under the first in the formula.
        """
        order, groups, shown = list(self.effects.predictors), [], []
        for factor, level_effects in self._iter_level_effects():
            moderator = level_effects.moderator
            is_duplicate = (
                moderator
                and moderator.is_factor
                and order.index(moderator.name) < order.index(factor.name)
            )
            names = {factor.name, moderator and moderator.name}
            if is_duplicate or names == set(self.context.visit_variables):
                continue
            if self._is_in_focal_table(factor, level_effects):
                continue
            shown.append([p.name for p in (factor, moderator) if p])
            transformed = transform_means(self.effects.scale, level_effects.means)
            heading = self._format_heading(factor, level_effects)
            levels = list(map(truncate_name, level_effects.levels))
            term = self._format_term(factor, moderator)
            groups.append(_RowGroup(heading, levels, level_effects.means, transformed, term))
        name = self.response if self.terminology.in_percent else self.axis_label
        caption = f"{self.terminology.mean.capitalize()}s of {name}"
        notes = list(describe_mean_averaging(self.context, shown))
        yield from self._build_table("adjusted-means", caption, ("Level", "Mean"), groups, notes)

    def build_contrasts_table(self) -> Iterator[Table]:
        """Yield the table of pairwise comparisons between factor levels and across thresholds."""
        level_sets = [
            (
                self._format_heading(factor, level_effects),
                self._format_term(factor, level_effects.moderator),
                level_effects,
            )
            for factor, level_effects in self._iter_level_effects()
            if not self.effects.is_covariate(factor.name)
            and not self._has_only_focal_pairs(factor, level_effects)
        ]
        for discontinuity in self.effects.discontinuities:
            if self.effects.is_covariate(*discontinuity.cut.expression.columns):
                continue
            label = self.context.format_plain_variable(discontinuity.cut)
            level_sets.append((label, label, discontinuity.effects))
        caption = f"Pairwise comparisons of {self.response}"
        is_nested = any(p.outer_variables for p in self._non_composite_predictors)
        notes = [_NESTING_NOTE] if is_nested else []
        yield from self._build_pairwise_table("contrasts", caption, level_sets, *notes)

    def _build_pairwise_table(
        self,
        name: str,
        caption: str,
        level_sets: Sequence[tuple[str, str, LevelEffects]],
        *extra_notes: Text,
    ) -> Iterator[Table]:
        """Yield a table of pairwise comparisons; `level_sets` holds (heading, term, effects)."""
        operator = " / " if self.terminology.ratio else " − "
        groups = []
        for heading, term, unoriented in level_sets:
            level_effects = unoriented.orient_to_reference()
            pairs = zip(level_effects.level_indices, level_effects.versus_indices, strict=True)
            labels = [
                truncate_name(level_effects.levels[i])
                + operator
                + truncate_name(level_effects.levels[j])
                for i, j in pairs
            ]
            transformed = transform_differences(self.effects.scale, level_effects.contrasts)
            groups.append(_RowGroup(heading, labels, level_effects.contrasts, transformed, term))
        notes: list[Text] = []
        if any(level_effects.compared_count > 2 for *_, level_effects in level_sets):
            notes.append(format_markup(format_table_note(self.context)))
        if any(len(level_set.levels) > MAX_LEVELS_COMPARED for *_, level_set in level_sets):
            reported = "means" if self.effects.has_means else "coefficients"
            notes.append(
                f"A factor of more than {MAX_LEVELS_COMPARED} levels has only its {reported}."
            )
        statistics = self._test_statistics
        if groups and self.effects.compute_cohens_d(groups[0].estimates) is not None:
            statistics.append((format_markup("*d*"), "statistic", self.effects.compute_cohens_d))
            notes.append(describe_cohens_d(self))
        headers = ("Comparison", self.terminology.ratio.capitalize() or "Difference")
        for table in self._build_table(
            name, caption, headers, groups, [*notes, *extra_notes], statistics
        ):
            yield replace(table, row_limit=_MAX_PAIRS)

    def build_three_way_tables(self) -> Iterator[Table]:
        """Yield a table of simple effects for each reported three-way interaction."""
        three_ways = self.context.analysis.three_way_effects[:MAX_THREE_WAYS]
        for number, three_way in enumerate(three_ways, 1):
            name = f"three-way-effects-{number}"
            focal_label = self.context.get_label(three_way.focal_predictor.name)
            moderator_names = format_list(
                self.context.get_label(p.name) for p in three_way.moderators
            )
            caption = f"Effects of {focal_label} in each cell of {moderator_names}"
            conditions = [
                ", ".join(map(self._format_condition, three_way.moderators, cell))
                for cell in three_way.cells
            ]
            if three_way.level_effects:
                level_sets = [
                    (condition, focal_label, level_effects)
                    for condition, level_effects in zip(
                        conditions, three_way.level_effects, strict=True
                    )
                ]
                notes = describe_reference_grid(self.context, [three_way.names])
                yield from self._build_pairwise_table(name, caption, level_sets, *notes)
            else:
                transformed = transform_differences(self.effects.scale, three_way.slopes)
                heading = self.context.get_label_with_unit(three_way.focal_predictor.name)
                groups = [
                    _RowGroup(heading, conditions, three_way.slopes, transformed, focal_label)
                ]
                yield from self._tabulate_slopes(name, caption, groups, [three_way.names])

    def build_slopes_table(self, names: Collection[str] = ()) -> Iterator[Table]:
        """Yield the table of slopes of numeric predictors that are curved or in an interaction.

        Other slopes equal a coefficient and are omitted, as are the local slopes of a cycle. If
        `names` is not empty, only those predictors are listed, and for one unit.
        """
        groups, shown = [], []
        for predictor in self._non_composite_predictors:
            if not predictor.interacting_variables and predictor.shape != "curve":
                continue
            if predictor.name in estimate_cyclic_effects(self.effects):
                continue
            if names and predictor.name not in names:
                continue
            heading = self.context.get_label_with_unit(predictor.name)
            if increment := None if names else self._choose_ratio_increment(predictor):
                heading += f", for {self.format_increment(increment, predictor)}"
            for slopes in self.effects.list_reported_slopes(predictor.name):
                moderator, estimates = slopes.moderator, slopes.estimates
                is_average = predictor is self.effects.focal_predictor and not moderator
                if increment and is_average and (focal := self.context.analysis.focal_effect):
                    estimates = focal.adjusted
                elif increment:
                    means = np.full(len(estimates), predictor.mean)
                    values = predictor.typical_values if moderator is predictor else means
                    estimates = estimates.scale_by(compute_step_sizes(increment, values))
                if not is_average:
                    shown.append([p.name for p in (predictor, moderator) if p])
                transformed = transform_differences(self.effects.scale, estimates)
                overall_label = (
                    "Overall" if predictor.shape in ("linear", "binary") else "At its mean"
                )
                if predictor is self.effects.focal_predictor:
                    overall_label = f"Averaged over the {self.context.noun.plural}"
                labels = (
                    [self._format_condition(moderator, value) for value in moderator.typical_values]
                    if moderator
                    else [overall_label]
                )
                term = self._format_term(predictor, moderator)
                groups.append(
                    _RowGroup("" if moderator else heading, labels, estimates, transformed, term)
                )
        yield from self._tabulate_slopes("slopes", f"Slopes of {self.response}", groups, shown)

    def _choose_ratio_increment(self, predictor: Predictor) -> Increment | None:
        """Return the increment for the ratios of `predictor`, if it bends sharply within a step."""
        if predictor.shape != "curve" or not self.terminology.ratio:
            return None
        increment = choose_curve_increment(self.effects, predictor)
        return None if increment == choose_increment(predictor) else increment

    def _tabulate_slopes(
        self, name: str, caption: str, groups: list[_RowGroup], shown: Iterable[Collection[str]]
    ) -> Iterator[Table]:
        headers = ("Variable", self.terminology.ratio.capitalize() or "Slope")
        has_increment = any(map(self._choose_ratio_increment, self._non_composite_predictors))
        exception = ", unless another step is given" if has_increment else ""
        notes = [
            f"The rate of change for one unit of the variable{exception}.",
            *describe_reference_grid(self.context, shown),
        ]
        yield from self._build_table(name, caption, headers, groups, notes, self._test_statistics)

    @property
    def _test_statistics(self) -> list[_StatisticSpec]:
        if not self.context.inference.traits.has_test_statistics:
            return [(P, "p", attrgetter("p_value"))]
        letter = format_markup("*{}*", self.context.inference.coefficients.statistic_symbol)
        return [(letter, "statistic", attrgetter("statistic")), (P, "p", attrgetter("p_value"))]

    @property
    def _non_composite_predictors(self) -> list[Predictor]:
        names = {
            f.predictor.name
            for f in assess_predictors(self.context.analysis.effects)
            if not f.composite
        }
        return [predictor for name, predictor in self.effects.predictors.items() if name in names]

    def _iter_level_effects(self) -> Iterator[tuple[Predictor, LevelEffects]]:
        for predictor in self._non_composite_predictors:
            if predictor.is_factor:
                for level_effects in self.effects.level_effects[predictor.name]:
                    moderator_name = level_effects.moderator and level_effects.moderator.name
                    if (predictor.name, moderator_name) != self.context.visit_variables:
                        yield predictor, level_effects

    def _is_in_focal_table(self, factor: Predictor, level_effects: LevelEffects) -> bool:
        """Return whether the focal table has the means in `level_effects`, of `factor`."""
        if not self.follows_focal_table or level_effects.moderator:
            return False
        focal = self.context.analysis.focal_effect
        return focal is not None and focal.predictor is factor

    def _has_only_focal_pairs(self, factor: Predictor, level_effects: LevelEffects) -> bool:
        """Return whether the focal table has every comparison in `level_effects`, of `factor`."""
        focal = self.context.analysis.focal_effect
        if focal is None or not self._is_in_focal_table(factor, level_effects):
            return False
        return len(level_effects.contrasts) <= len(focal.pairs[0])

    def _format_term(self, predictor: Predictor, moderator: Predictor | None) -> str:
        return " by ".join(self.context.get_label(p.name) for p in (predictor, moderator) if p)

    def _format_condition(self, moderator: Predictor, value: float) -> str:
        return f"{self.context.get_label(moderator.name)} = {self.format_value(moderator, value)}"

    def _format_heading(self, factor: Predictor, level_effects: LevelEffects) -> str:
        heading = self.context.get_label(factor.name)
        if moderator := level_effects.moderator:
            heading += f", at {self._format_condition(moderator, level_effects.moderator_value)}"
        return heading

    def _build_table(
        self,
        name: str,
        caption: str,
        headers: tuple[str, str],
        groups: list[_RowGroup],
        notes: Sequence[Text],
        statistics: Sequence[_StatisticSpec] = (),
    ) -> Iterator[Table]:
        is_estimable = [bool(np.isfinite(group.estimates.estimate).any()) for group in groups]
        if not any(is_estimable):
            return
        # Keep a non-estimable group if the next group is listed under its heading.
        heads_next_group = [not group.heading for group in groups[1:]] + [False]
        groups = [
            g for g, *keep in zip(groups, is_estimable, heads_next_group, strict=True) if any(keep)
        ]
        stub: list[Entry] = []
        for group in groups:
            if group.heading:
                stub.append(group.heading)
            stub += [Cell(label, indented=True) for label in group.labels]

        def stack_groups(parts: Iterable[Any]) -> FloatArray:
            """Concatenate one array per group, with NaN on the heading rows."""
            blanks = ([np.nan] if group.heading else [] for group in groups)
            return np.concatenate([np.append(*pair) for pair in zip(blanks, parts, strict=True)])

        transformed = Interval(
            stack_groups(group.transformed.estimate for group in groups),
            stack_groups(group.transformed.std_error for group in groups),
            stack_groups(group.transformed.low for group in groups),
            stack_groups(group.transformed.high for group in groups),
        )
        estimate, error, low, high = build_estimate_columns(self.context, headers[1], transformed)
        columns = [Column(headers[0], "text", stub), estimate]
        # A back-transformed interval is asymmetric, so a standard error does not describe it.
        if self.effects.scale.inverse is None:
            columns.append(error)
        columns += [low, high]
        if isinstance(self.context.model, HasVarianceParameters):
            df = stack_groups(group.estimates.df for group in groups)
            columns.append(build_df_column(self.context, to_float_list(df)))
        for header, kind, get_values in statistics:
            values = stack_groups(get_values(group.estimates) for group in groups)
            columns.append(Column(header, kind, to_float_list(values)))
        if any(np.isnan(group.transformed.low).any() for group in groups):
            notes = [*notes, _BLANK_NOTE]
        rules = frozenset(i for i, entry in enumerate(stub) if i and isinstance(entry, str))
        yield Table(
            name,
            caption,
            tuple(columns),
            tuple(notes),
            rules,
            row_limit=_MAX_ROWS,
            row_groups=[group.term for group in groups for _ in range(group.row_count)],
        )
