"""Resolution of a config's column names to the table's headers."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from reportgen.analysis.inputs.comparison_specs import ComparisonSpec, resolve_comparison_specs
from reportgen.analysis.inputs.focal_predictor import resolve_focal_predictor
from reportgen.analysis.inputs.imputation import ImputationColumns, resolve_imputation_columns
from reportgen.analysis.inputs.repeated_measures import resolve_repeated_measures
from reportgen.analysis.inputs.subgroups import resolve_subgroups
from reportgen.analysis.inputs.weight_expressions import WeightExpressions
from reportgen.config.schema import Config
from reportgen.config.settings import VariableConfig
from reportgen.data.concatenation import FILE_COLUMN
from reportgen.errors import ReportError, attach_config_key
from reportgen.formula.design import ColumnRoles
from reportgen.formula.expressions import Expression
from reportgen.formula.names import NameResolver
from reportgen.formula.parsing import parse_formula
from reportgen.formula.terms import Formula
from reportgen.formula.variables import FormulaVariable
from reportgen.immutable import immutable
from reportgen.models.options import RepeatedMeasures

if TYPE_CHECKING:
    from reportgen.formula.survey_design import SurveyColumns


@immutable
class ResolvedConfig:
    """The settings of a config that refer to columns, with the names resolved to exact headers."""

    formula: Formula
    comparison_specs: Mapping[str, ComparisonSpec]
    where: Expression | None
    roles: ColumnRoles
    clusters: tuple[str, ...]
    id: str | None
    by: tuple[str, ...]
    at: Mapping[str, tuple[str, ...]]  # the values at which effects are shown
    describe_by: str | None = None
    folds: str | None = None
    holdout: Expression | None = None
    shared_columns: tuple[str, ...] = ()  # required columns of models that use the same rows
    repeated: RepeatedMeasures | None = None
    focal_predictor: str | None = None  # a column in the terms of the main model's formula
    subgroups: tuple[FormulaVariable, ...] = ()
    describe: tuple[str, ...] = ()
    survey: "SurveyColumns | None" = None
    mediators: tuple[Formula, ...] = ()
    time: str | None = None
    imputation: ImputationColumns | None = None

    @property
    def repeated_columns(self) -> tuple[str, ...]:
        return (self.repeated.subject, self.repeated.time) if self.repeated else ()

    @property
    def required_columns(self) -> list[str]:
        """The columns in which a fitted row must have a value."""
        roles = (self.roles.weights, self.roles.frequencies, self.roles.trials, *self.clusters)
        imputed = self.imputation.predictors if self.imputation else ()
        columns = tuple(name for name in self.formula.columns if name not in imputed)
        columns += (*filter(None, roles), *self.repeated_columns)
        columns += (*(self.survey.names if self.survey else ()), *self.shared_columns)
        columns += tuple(name for formula in self.mediators for name in formula.columns)
        return [*columns, *filter(None, [self.time])]


def resolve_column(names: NameResolver, name: str | None, *key: str) -> str | None:
    """Return the header in `names` for `name`, which is the config's value at `key`."""
    with attach_config_key(*key):
        return None if name is None else names.resolve_setting(name)


def resolve_weights(
    config: Config, names: NameResolver, expressions: WeightExpressions
) -> str | None:
    """Return the weight column of `config`: a header in `names`, or one of `expressions`."""
    key = ("survey", "weights") if config.survey else ("weights",)
    with attach_config_key(*key):
        return config.weight_column and expressions.resolve_name(config.weight_column, names)


def resolve_config(
    config: Config,
    names: NameResolver,
    variables: Mapping[str, VariableConfig],
    weight_by: str | None,
    weight_expressions: WeightExpressions,
) -> ResolvedConfig:
    """Resolve the column names in `config` and `variables` against `names`.

    `weight_by` is the file's own frequency column, and `weight_expressions` the computed weights.
    """
    weights = resolve_weights(config, names, weight_expressions)
    survey = None
    if config.survey:
        from reportgen.analysis.inputs.survey import resolve_survey_columns

        survey = resolve_survey_columns(config.survey, names)
    frequencies = resolve_column(names, config.frequencies, "frequencies") or weight_by
    cluster_names = (
        resolve_column(names, name, "standard_errors", "cluster") for name in config.clusters
    )
    clusters = tuple(dict.fromkeys(filter(None, cluster_names)))
    row_id = resolve_column(names, config.data.id, "data", "id")
    by = tuple(
        dict.fromkeys(filter(None, (resolve_column(names, name, "by") for name in config.by)))
    )
    describe_by = resolve_column(names, config.describe_by, "describe_by")
    with attach_config_key("describe"):
        describe = tuple(dict.fromkeys(map(names.resolve_setting, config.describe)))
    folds, holdout = _resolve_validation_split(config, names)
    trials = resolve_column(names, config.trials, "trials")
    reserved = set(filter(None, (weights, frequencies, trials, *clusters, row_id, *by, folds)))
    repeated = resolve_repeated_measures(config, names)
    subjects = [repeated.subject] if repeated else []
    reserved.update(subjects, survey.names if survey else ())
    time = resolve_column(names, config.time, "time")
    reserved.update(filter(None, [time]))
    if config.data.is_concatenated:
        reserved.add(FILE_COLUMN)
    with attach_config_key("formula"):
        formula = parse_formula(config.formula, names, reserved)
    comparisons = resolve_comparison_specs(config, names, reserved, weight_expressions)
    imputation = resolve_imputation_columns(config, names, formula, reserved)
    with attach_config_key("where"):
        where = Expression.parse(names.encode(config.where), names) if config.where else None

    mediators: tuple[Formula, ...] = ()
    if config.mediators:
        from reportgen.analysis.inputs.mediators import resolve_mediator_formulas

        mediators = resolve_mediator_formulas(config, names, formula, reserved)
    formulas = (
        formula,
        *(spec.formula for spec in comparisons.values() if spec.formula),
        *mediators,
    )
    factors = {v.expression.column for f in formulas for v in f.evaluated_variables if v.factor}
    declared_factors = {name for name, v in variables.items() if v.declared_kind == "categorical"}
    references = {
        n: v.get_level_name(v.reference) for n, v in variables.items() if v.reference is not None
    }
    roles = ColumnRoles(
        weights,
        frequencies,
        references,
        frozenset(filter(None, factors - declared_factors)),
        trials,
        has_sampling_weights=survey is not None,
    )
    return ResolvedConfig(
        formula=formula,
        comparison_specs=comparisons,
        where=where,
        roles=roles,
        clusters=clusters,
        id=row_id,
        by=by,
        at={name: tuple(map(v.get_level_name, v.at)) for name, v in variables.items() if v.at},
        describe_by=describe_by,
        describe=describe,
        folds=folds,
        holdout=holdout,
        repeated=repeated,
        subgroups=resolve_subgroups(config, names, formula),
        focal_predictor=resolve_focal_predictor(config, names, formula),
        survey=survey,
        mediators=mediators,
        time=time,
        imputation=imputation,
    )


def _resolve_validation_split(
    config: Config, names: NameResolver
) -> tuple[str | None, Expression | None]:
    """Return the fold column and the holdout condition. At most one is set."""
    setting = config.validation
    if setting and setting.holdout:
        with attach_config_key("validate", "holdout"):
            condition = Expression.parse(names.encode(setting.holdout), names)
            if not condition.columns:
                raise ReportError("holdout takes a condition on columns, such as year >= 2024.")
            return None, condition
    folds = setting.folds if setting and isinstance(setting.folds, str) else None
    return resolve_column(names, folds, "validate", "folds"), None
