"""The inputs of one report, and the reading of the columns that its config uses."""

from collections.abc import Mapping
from dataclasses import field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from reportgen.analysis.inputs.column_specs import (
    apply_file_frequencies,
    build_new_data_specs,
    check_fitted_sentinel_values,
    get_file_frequency_column,
)
from reportgen.analysis.inputs.column_types import choose_column_specs
from reportgen.analysis.inputs.inverse_prediction import InverseTarget, resolve_inverse_target
from reportgen.analysis.inputs.new_data import (
    NewDataReader,
    read_prediction_data,
    read_test_data,
)
from reportgen.analysis.inputs.optimized_responses import build_goal_configs
from reportgen.analysis.inputs.resolution import (
    ResolvedConfig,
    resolve_column,
    resolve_config,
    resolve_weights,
)
from reportgen.analysis.inputs.weight_expressions import WeightExpressions
from reportgen.config.report_key import ReportKey
from reportgen.config.schema import Config
from reportgen.config.settings import VariableConfig
from reportgen.config.sources import DataSource
from reportgen.data.dataset import (
    Column,
    Dataset,
    OpenTable,
)
from reportgen.data.sources import open_table
from reportgen.document.sheet import UserSheet
from reportgen.errors import ReportError, attach_config_key
from reportgen.formatting import format_count
from reportgen.formula.names import NameResolver
from reportgen.formula.sample import Sample, select_rows
from reportgen.formula.terms import Formula
from reportgen.immutable import immutable
from reportgen.models.registry import get_family
from reportgen.nouns import OBSERVATION, ROW, Noun

if TYPE_CHECKING:
    from reportgen.analysis.inputs.time_columns import TimeColumns
    from reportgen.formula.survey_design import SurveyDesign
    from reportgen.formula.time_index import TimeIndex


@immutable
class Inputs:
    """The config and data of one report. It is picklable, so it can be sent to a worker process."""

    config: Config
    resolved: ResolvedConfig
    dataset: Dataset
    reader: NewDataReader
    new_rows: Dataset | None = None
    new_rows_sha256: str | None = None  # of `new_rows` and `test_rows`, before grouping
    levels: tuple[str, ...] = ()  # this group's level of each `by` column
    sheet: UserSheet | None = None  # the full prediction table, if a scored copy is saved
    test_rows: Dataset | None = None
    # The predictors' means over all groups.
    pooled_means: Mapping[str, float] = field(default_factory=dict)
    # The rows of the prediction table that are in no group. Only the largest group has them.
    ungrouped_sheet: UserSheet | None = None
    inverse_target: InverseTarget | None = None
    # For each key under `optimize` whose formula is not the report's, that model's inputs.
    other_responses: Mapping[str, "Inputs"] = field(default_factory=dict)
    survey_design: "SurveyDesign | None" = None  # of the whole table, in every group
    stale_at: str = ""  # the last time in the data, if this group's rows stopped well before it

    @property
    def group(self) -> str | None:
        return ReportKey(levels=self.levels).group

    @property
    def observation_noun(self) -> Noun:
        """What sentences call the observations that a model is fitted to."""
        if forms := self.config.observation_name:
            if noun := Noun(*forms) if len(forms) == 2 else Noun.from_plural(forms[0]):
                return noun
            raise ReportError(
                f'"{forms[0]}" is not a regular plural. Write the plural, such as patients, or '
                "both forms, such as [larva, larvae].",
                key=("observation_name",),
            )
        is_for_readers = self.config.layout != "full" or self.config.style == "apa"
        return OBSERVATION if is_for_readers or self.resolved.roles.frequencies else ROW

    @property
    def row_noun(self) -> Noun:
        """What sentences call the table's rows, which are observations unless they have counts."""
        return ROW if self.resolved.roles.frequencies else self.observation_noun

    @property
    def time_index(self) -> "TimeIndex | None":
        return self.reader.time_columns.index if self.reader.time_columns else None

    def add_lags(self, rows: Dataset) -> Dataset:
        """Return the new `rows` with their lags, which come from the data and from each other."""
        if (time_columns := self.reader.time_columns) is None:
            return rows
        return time_columns.add_to_new_rows(rows, self.dataset, self.resolved.formula.columns)

    def select_sample(self) -> Sample:
        """Return the complete rows that the config selects, with trials and frequencies applied."""
        resolved, excluded = self.resolved, self.config.exclude_rows
        sample = select_rows(
            self.dataset,
            resolved.required_columns,
            resolved.where,
            excluded,
            resolved.roles.weights,
        )
        if resolved.roles.trials:
            sample = sample.drop_zero_trials(resolved.roles.trials)
        if resolved.roles.frequencies:
            sample = sample.expand_frequencies(resolved.roles.frequencies)
        return sample

    def build_comparison_inputs(self, formula: Formula) -> tuple["Inputs", dict[str, "Inputs"]]:
        """Return the inputs of the report's model, and those of each compared model by name.

        `formula` is that of the report's model, after any selection. All models use the same rows,
        except those with a different `where`.
        """
        resolved, specs = self.resolved, self.resolved.comparison_specs
        configs = {name: self.config.with_comparison_model(name) for name in specs}
        same_row_models = [name for name in specs if configs[name].where == self.config.where]
        shared_columns = (
            *resolved.required_columns,
            *(column for name in same_row_models for column in specs[name].columns),
        )
        others = {}
        for name, spec in specs.items():
            family = configs[name].family
            accepts_trials = family is None or get_family(family).response_type.has_trials
            trials = resolved.roles.trials if accepts_trials else None
            model_settings = replace(
                resolved,
                formula=spec.formula or formula,
                where=spec.where,
                roles=replace(resolved.roles, weights=spec.weights, trials=trials),
                survey=resolved.survey if configs[name].survey else None,
                clusters=spec.clusters,
                shared_columns=shared_columns if name in same_row_models else (),
            )
            others[name] = replace(self, config=configs[name], resolved=model_settings)
        base_settings = replace(resolved, formula=formula, shared_columns=shared_columns)
        return replace(self, resolved=base_settings), others

    def needs_ungrouped_sheet(self, path: Path) -> bool:
        """Return whether this report writes `ungrouped_sheet` to `path`.

        An empty sheet is written only over an earlier one, whose rows would otherwise be stale.
        """
        sheet = self.ungrouped_sheet
        return sheet is not None and (len(sheet) > 0 or path.exists())


def read_inputs(
    config: Config,
    table: OpenTable | None = None,
    predict: OpenTable | None = None,
    test: OpenTable | None = None,
) -> Inputs:
    """Read the columns that `config` uses from its data, prediction and test sources.

    `table`, `predict` and `test` override those sources.
    """
    with attach_config_key("data"):
        table = table or open_table(config.data)
    names = NameResolver(
        table.headers, hint=table.header_hint, aliases=table.aliases, formula=config.formula
    )
    variables = {
        resolve_column(names, name, "variables", name) or name: variable
        for name, variable in config.variables.items()
    }
    weight_expressions = WeightExpressions.from_config(config, names)
    weights = resolve_weights(config, names, weight_expressions)
    weight_by = get_file_frequency_column(config, table, weights)
    resolved = resolve_config(config, names, variables, weight_by, weight_expressions)
    column_specs = choose_column_specs(resolved, names, variables, weight_expressions)
    computed_names = {*names.time_terms, *weight_expressions.expressions}
    with attach_config_key("data"):
        dataset = table.read(
            {name: spec for name, spec in column_specs.items() if name not in computed_names},
            {
                *resolved.formula.columns,
                *filter(None, (resolved.roles.weights, resolved.roles.frequencies, *resolved.by)),
                *filter(None, [resolved.roles.trials]),
                *resolved.repeated_columns,
            },
        )
    if config.exclude_rows and (last_row := max(config.exclude_rows)) > len(dataset):
        count_text = format_count(len(dataset), "data row")
        raise ReportError(
            f"there is no row {last_row}: {dataset.name} has {count_text}. "
            "Rows are counted from 1, below the header.",
            key=("exclude_rows",),
        )
    dataset = _apply_labels_and_units(dataset, variables)
    time_columns: TimeColumns | None = None
    if resolved.time or names.time_terms:
        from reportgen.analysis.inputs.time_columns import add_time_columns

        dataset, time_columns = add_time_columns(
            dataset, names.time_terms, column_specs, resolved.time, resolved.by, resolved.formula
        )
        dataset = _apply_labels_and_units(dataset, variables)
        if config.baseline and time_columns.index:
            with attach_config_key("baseline", "until"):
                time_columns.index.parse_end_time(Sample(dataset), config.baseline.until)
    dataset = weight_expressions.add_columns(dataset)
    conditions = [resolved.where, *(spec.where for spec in resolved.comparison_specs.values())]
    check_fitted_sentinel_values(config, conditions, dataset, column_specs)
    if weight_by:
        dataset = apply_file_frequencies(weight_by, dataset)
    dataset = time_columns.sort_rows(dataset) if time_columns else dataset
    reader = NewDataReader(
        build_new_data_specs(resolved.formula, resolved.roles, dataset, column_specs),
        weight_expressions,
        time_columns,
    )
    auxiliary_columns = [*filter(None, (resolved.roles.weights, resolved.id, *resolved.by))]
    column_names = [*resolved.formula.input_columns, *auxiliary_columns]
    new_rows, sheet = read_prediction_data(config, predict, reader, column_names, names)
    column_names = [
        *resolved.required_columns,
        *auxiliary_columns,
        *(resolved.where.columns if resolved.where else ()),
    ]
    test_rows = read_test_data(config, test, reader, column_names)
    external_datasets = (new_rows if isinstance(config.predict, DataSource) else None, test_rows)
    sha256 = "".join(rows.sha256 for rows in external_datasets if rows) or None
    inputs = Inputs(config, resolved, dataset, reader, new_rows, sha256, (), sheet, test_rows)
    inputs = replace(
        inputs, inverse_target=resolve_inverse_target(config, names, resolved.formula, reader)
    )
    goal_configs = build_goal_configs(config, names)
    inputs = replace(
        inputs, other_responses={key: read_inputs(c, table) for key, c in goal_configs.items()}
    )
    if resolved.survey:
        from reportgen.formula.survey_design import build_survey_design

        return replace(inputs, survey_design=build_survey_design(dataset, resolved.survey))
    return inputs


def _apply_labels_and_units(dataset: Dataset, variables: Mapping[str, VariableConfig]) -> Dataset:
    columns = {
        name: _apply_label_and_unit(c, variables.get(name)) for name, c in dataset.columns.items()
    }
    return replace(dataset, columns=columns)


def _apply_label_and_unit(column: Column, variable: VariableConfig | None) -> Column:
    if variable is None:
        return column
    return replace(column, label=variable.label or column.label, unit=variable.unit or column.unit)
