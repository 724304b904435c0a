"""The context passed to every section, and shared table column builders."""

from collections.abc import Hashable, Sequence
from datetime import datetime
from functools import cached_property

import numpy as np

from reportgen.analysis.core import Analysis
from reportgen.analysis.effects.scales import Interval
from reportgen.analysis.findings.registry import Findings
from reportgen.analysis.row_table import get_column_values
from reportgen.arrays import FloatArray, IntArray, find_largest_indices
from reportgen.config.schema import Config
from reportgen.data.dataset import NumericColumn, to_categorical
from reportgen.diagnostics.base import Diagnostics
from reportgen.document.plots import Panel
from reportgen.document.sanitization import truncate_name
from reportgen.document.tables import ArrayEntries, Cell, Column
from reportgen.document.text import Text, format_markup
from reportgen.formatting import NumberKind, NumberStyle, format_list, format_percent
from reportgen.formula.coding import ModelColumn
from reportgen.formula.design import Design
from reportgen.formula.sample import Sample
from reportgen.formula.terms import Term
from reportgen.formula.variables import FormulaVariable
from reportgen.immutable import immutable
from reportgen.inference.base import Inference
from reportgen.inference.estimates import EstimateTable, JointTest
from reportgen.models.base import FittedModel
from reportgen.models.capabilities import HasErrorVariance
from reportgen.monitoring.records import RunComparison
from reportgen.nouns import Noun

P, F, N = (format_markup(f"*{letter}*") for letter in "pFn")
_RESCALING_PREFIXES = {"center": "centred ", "standardize": "standardised "}
_DEGREE_NAMES = {"1": "linear", "2": "quadratic", "3": "cubic"}


@immutable
class ReportContext:
    """An analysis, with the labels and number formatting used to report it."""

    analysis: Analysis
    changes: RunComparison | None = None
    include_all_rows: bool = False  # build rows beyond a table's row limit, for the workbook

    @property
    def config(self) -> Config:
        return self.analysis.config

    @property
    def model(self) -> FittedModel:
        return self.analysis.model

    @property
    def inference(self) -> Inference:
        return self.analysis.inference

    @property
    def diagnostics(self) -> Diagnostics:
        return self.analysis.diagnostics

    @property
    def visit_variables(self) -> tuple[str, ...]:
        """The arm and the time, if the visits section reports their cells; otherwise empty."""
        visit_effects, sections = self.analysis.visit_effects, self.config.sections
        if not (visit_effects and visit_effects.arm) or (sections and "visits" not in sections):
            return ()
        time = self.analysis.effects.predictors.get(visit_effects.schedule.setting.time)
        return (visit_effects.arm.name, time.name) if time and time.is_factor else ()

    @property
    def has_overview(self) -> bool:
        """Whether `sections` allows the overview, whose figure other sections do not repeat."""
        return not self.config.sections or "overview" in self.config.sections

    @property
    def noun(self) -> Noun:
        """What sentences call the observations, such as "rows" or "patients"."""
        return self.analysis.inputs.observation_noun

    @property
    def row_noun(self) -> Noun:
        """What sentences call the table's rows; as `noun`, unless each row has a frequency."""
        return self.analysis.inputs.row_noun

    @cached_property
    def effect_panels(self) -> dict[Hashable, list[Panel]]:
        """The panels built so far, because the overview and the effects section both need them."""
        return {}

    @cached_property
    def findings(self) -> Findings:
        return Findings(self.analysis)

    @property
    def is_short_layout(self) -> bool:
        """Whether the layout is `paper` or `brief`."""
        return self.config.effective_layout != "full"

    @cached_property
    def number_style(self) -> NumberStyle:
        return NumberStyle(self.config.style == "apa", self.config.alpha, self.is_short_layout)

    @property
    def confidence_level(self) -> str:
        """The confidence level as text, such as "95%"."""
        return format_percent(1 - self.config.alpha)

    @property
    def alpha_text(self) -> str:
        """The significance level as text, such as "α = 0.05"."""
        return f"α = {self.format_probability(self.config.alpha)}"

    def format_probability(self, probability: float) -> str:
        """Format `probability` without rounding, and without a leading zero in APA style."""
        text = np.format_float_positional(probability)
        return text.lstrip("0") if self.number_style.apa else text

    def format_number(self, value: float, kind: NumberKind = "rough") -> str:
        """Format `value` by the rounding rule for `kind`."""
        return self.number_style.format(float(value), kind)

    def format_p_value(self, value: float) -> Text:
        """Format the p-value `value` as a clause, such as "*p* = 0.012"."""
        return format_markup("*p* {}", self.number_style.format_p_clause(float(value)))

    def format_percentage(self, proportion: float) -> str:
        """Format `proportion` as a percentage. In APA style it has the digits of an R²."""
        is_concise = self.is_short_layout or self.number_style.apa
        return NumberStyle(is_concise=is_concise).format(proportion, "share")

    def format_test(self, test: JointTest) -> Text:
        """Format the statistic, degrees of freedom and p-value of the F or χ² test `test`."""
        if test.bootstrap_p_value is not None:
            return format_markup("bootstrap {}", self.format_p_value(test.p_value))
        df_text = f"{test.df}"
        if test.df_error is not None:
            df_text += f", {format_df(test.df_error)}"
        statistic, p = self.format_number(test.statistic, "f"), self.format_p_value(test.p_value)
        return format_markup("{}({}) = {}, {}", get_statistic_header(test), df_text, statistic, p)

    @property
    def df_header(self) -> Text:
        return format_markup("*df*") if self.number_style.apa else "DF"

    @property
    def robust_errors_name(self) -> str:
        """The name of HC standard errors: "robust" in a GLM, whose variance is never constant."""
        return (
            "heteroscedasticity-consistent"
            if isinstance(self.model, HasErrorVariance)
            else "robust"
        )

    def get_label(self, column: str) -> str:
        """Return the label of `column`, or its name if it has none, truncated for display."""
        dataset = self.analysis.inputs.dataset
        dataset_column = dataset.columns.get(column) or dataset.groupings[column]
        return truncate_name(dataset_column.label or column)

    def get_date_origin(self, column: str | None) -> datetime | None:
        """Return the date from which `column` counts days, or None if it is not a date column."""
        dataset_column = self.analysis.inputs.dataset.columns.get(column or "")
        return dataset_column.origin if isinstance(dataset_column, NumericColumn) else None

    def get_unit(self, column: str | None) -> str:
        """Return the unit of `column` ("days since <origin>" for dates), or "" if it has none."""
        if origin := self.get_date_origin(column):
            time_format = " %H:%M" if origin.hour or origin.minute else ""
            return f"days since {origin:%Y-%m-%d{time_format}}"
        dataset_column = self.analysis.inputs.dataset.columns.get(column or "")
        return (dataset_column and dataset_column.unit) or ""

    def get_label_with_unit(self, column: str) -> str:
        """Return the label of `column`, followed by its unit in parentheses if it has one."""
        return _append_unit(self.get_label(column), self.get_unit(column))

    def format_variable(self, variable: FormulaVariable) -> str:
        """Format `variable` with column labels, parenthesised if needed inside a term."""
        if variable.call and variable.call[0] in _RESCALING_PREFIXES and variable.call[1].column:
            return self.format_plain_variable(variable)
        label = variable.format_label(self.get_label)
        return f"({label})" if variable.needs_parentheses else label

    def format_plain_variable(self, variable: FormulaVariable) -> str:
        """Format `variable` for the overview, with words for rescaling and basis functions."""
        function = variable.call[0] if variable.call else ""
        prefix = _RESCALING_PREFIXES.get(function, "")
        prefix = "the curve in " if function in ("poly", "bs", "cr") else prefix
        return prefix + variable.without_stateful_transforms.format_label(self.get_label)

    def format_plain_term(self, term: Term) -> str:
        """Format `term` as the product of its variables, each by `format_plain_variable`."""
        return " × ".join(map(self.format_plain_variable, term.variables))

    def format_term(self, term: Term) -> str:
        """Format `term` as the product of its variables, each by `format_variable`."""
        return " × ".join(map(self.format_variable, term.variables))

    @cached_property
    def response_label(self) -> str:
        response = self.analysis.design.formula.modelled_variable
        return self.generic_response or response.format_label(self.get_label) + self.event_suffix

    @cached_property
    def generic_response(self) -> str:
        """The family's name for the response, unless the config gives its column a label."""
        scale = self.model.scale
        column = self.analysis.inputs.dataset.columns.get(scale.response.expression.column or "")
        labels = [variable.label for variable in self.config.variables.values() if variable.label]
        is_labelled = column is not None and column.label in labels
        return "" if is_labelled else scale.terminology.unlabelled_response

    @property
    def event_suffix(self) -> str:
        """The modelled level or pair of levels, as " (level)"; "" for other responses."""
        if qualifier := self.model.scale.response_qualifier:
            return f" ({qualifier})"
        outcomes = self.model.design.outcomes
        if outcomes and self.is_short_layout and outcomes.event.lower() in ("yes", "true"):
            return ""
        if (
            outcomes
            and outcomes.event.isdigit()
            and self.model.scale.terminology.unlabelled_response
        ):
            return ""  # the label names the event, and its code adds nothing
        return f" ({truncate_name(outcomes.event)})" if outcomes else ""

    @property
    def _response_column(self) -> str | None:
        return self.analysis.design.formula.response.expression.column

    @property
    def response_difference_unit(self) -> str:
        """The unit of a difference between two response values."""
        column = self._response_column
        return "days" if self.get_date_origin(column) else self.get_unit(column)

    @property
    def response_axis_label(self) -> str:
        return _append_unit(self.response_label, self.get_unit(self._response_column))

    def format_coefficient_name(self, column: ModelColumn) -> str:
        """Format the name of the design matrix column `column`, with levels in parentheses."""

        def format_part(variable: FormulaVariable, part: str) -> str:
            label = self.format_variable(variable)
            is_condition = part == "True" and not variable.expression.column
            if (
                variable.call
                and variable.call[0] == "poly"
                and self.is_short_layout
                and part.isdigit()
            ):
                label = variable.without_stateful_transforms.format_label(self.get_label)
                part = _DEGREE_NAMES.get(part, f"degree {part}")
            if is_condition or not part:
                return label
            return f"{label} ({truncate_name(part)})"

        return " × ".join(format_part(variable, part) for variable, part in column.parts)

    def get_coefficient_labels(self, design: Design) -> list[str]:
        """Return the label of each coefficient of `design`, including the constant."""
        labels = [self.format_coefficient_name(column) for column in design.coding.columns]
        labels = ["Constant", *labels] if design.formula.intercept else labels
        outcomes = map(truncate_name, design.equations)
        return [f"{outcome}: {label}" for outcome in outcomes for label in labels] or labels

    def get_coefficient_term_labels(self, design: Design) -> list[str]:
        """Return, for each coefficient of `design`, the label of the term it belongs to."""
        terms = list(map(self.format_term, design.formula.terms))
        labels = [terms[column.term] for column in design.coding.columns]
        labels = ["Constant", *labels] if design.formula.intercept else labels
        return labels * design.equation_count

    def select_largest(self, values: FloatArray, row_limit: int) -> IntArray:
        """Return the indices of the `row_limit` largest `values`, in descending order of value.

        If `include_all_rows` is set, return every index.
        """
        return find_largest_indices(values, len(values) if self.include_all_rows else row_limit)

    def get_row_names(self, indices: IntArray) -> list[str]:
        """Return the IDs of the sample rows at `indices`, or row numbers without an ID column."""
        sample, id_column = self.analysis.sample, self.analysis.inputs.resolved.id
        dataset_indices = sample.locate(indices)
        row_numbers = [str(number) for number in sample.dataset.row_numbers[dataset_indices]]
        if id_column is None:
            return row_numbers
        if self.get_date_origin(id_column):
            ids = list(map(str, get_column_values(sample.take(indices), id_column)))
        else:
            column = to_categorical(sample.dataset.columns[id_column].take(dataset_indices))
            ids = [column.levels[code] if code >= 0 else "" for code in column.codes]
        return [
            truncate_name(row_id) or f"row {number}"
            for row_id, number in zip(ids, row_numbers, strict=True)
        ]

    def format_rows(self, indices: IntArray) -> str:
        """Format the sample rows at `indices` as a phrase, such as "rows 7 (P07) and 9 (P09)"."""
        row_numbers = self.analysis.inputs.dataset.row_numbers[self.analysis.sample.locate(indices)]
        pairs = zip(row_numbers, self.get_row_names(indices), strict=True)
        items = [f"{n}" if name in (f"{n}", f"row {n}") else f"{n} ({name})" for n, name in pairs]
        noun = "rows" if len(items) > 1 else "row"
        return f"{noun} {format_list(items)}"

    def format_row(self, index: int) -> str:
        """Format the sample row at `index` as a phrase, such as "row 7 (P07)"."""
        return self.format_rows(np.array([index]))


def to_float_list(values: FloatArray | IntArray) -> list[float]:
    """Convert the array `values` to a list of Python numbers."""
    entries: list[float] = values.tolist()
    return entries


def build_data_column(context: ReportContext, sample: Sample, name: str) -> Column:
    """Build a table column of the values of column `name` in `sample`, labelled by `context`."""
    cells = get_column_values(sample, name)
    if isinstance(cells, list):
        return Column(context.get_label(name), "text", list(map(truncate_name, cells)))
    return Column(context.get_label_with_unit(name), "number", ArrayEntries(cells))


def format_df(df: float, thousands: str = "") -> str:
    """Format `df` as an integer if it is one, else to one decimal, with a `thousands` separator."""
    return f"{df:{thousands}.1f}".removesuffix(".0")


def build_df_column(
    context: ReportContext, values: Sequence[float | None], prefix: str = ""
) -> Column:
    """Build a column of the degrees of freedom `values`, to one decimal unless all are whole.

    Its header is `prefix` followed by the df header of `context`.
    """
    is_whole = all(abs(v - round(v)) < 0.05 for v in values if v is not None and np.isfinite(v))
    cells = [Cell(value, decimals=0 if is_whole else 1) for value in values]
    return Column(format_markup("{}{}", prefix, context.df_header), "statistic", cells)


def get_statistic_header(test: JointTest) -> Text:
    """Return the symbol of the statistic of `test`: F if it has denominator df, otherwise χ²."""
    return "χ²" if test.df_error is None else F


def build_statistic_columns(context: ReportContext, estimates: EstimateTable) -> list[Column]:
    """Build the t or z column of `estimates`; none if the p-values of `context` do not use it."""
    if not context.inference.traits.has_test_statistics:
        return []
    header = format_markup("*{}*", estimates.statistic_symbol)
    return [Column(header, "statistic", to_float_list(estimates.statistic))]


def build_estimate_columns(
    context: ReportContext, estimate_header: Text, estimates: Interval
) -> tuple[Column, ...]:
    """Build the estimate, standard error, lower limit and upper limit columns of `estimates`.

    The first is headed `estimate_header`. Each row's standard error determines its displayed
    precision; `context` supplies the confidence level and style.
    """

    def build_column(header: Text, values: FloatArray, spanner: str = "") -> Column:
        precision = ArrayEntries(estimates.get_precision(values))
        return Column(header, "number", ArrayEntries(values), spanner, precision)

    interval_header = f"{context.confidence_level} CI"
    error_header = format_markup("*SE*") if context.number_style.apa else "SE"
    return (
        build_column(estimate_header, estimates.estimate),
        build_column(error_header, estimates.std_error),
        build_column("Lower", estimates.low, interval_header),
        build_column("Upper", estimates.high, interval_header),
    )


def _append_unit(label: str, unit: str) -> str:
    return f"{label} ({unit})" if unit and f"({unit})" not in label else label
