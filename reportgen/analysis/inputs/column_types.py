"""The type in which each column is read, from the uses that a config makes of it."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime

from reportgen.analysis.inputs.column_specs import (
    apply_variable_settings,
    find_id_columns,
)
from reportgen.analysis.inputs.resolution import ResolvedConfig
from reportgen.analysis.inputs.weight_expressions import WeightExpressions
from reportgen.config.settings import VariableConfig
from reportgen.data.dataset import (
    ColumnSpec,
)
from reportgen.formula.names import NameResolver

_EPOCH = datetime(1970, 1, 1)


def choose_column_specs(
    resolved: ResolvedConfig,
    names: NameResolver,
    variables: Mapping[str, VariableConfig],
    weight_expressions: WeightExpressions,
) -> dict[str, ColumnSpec]:
    """Return how to read each column that `resolved` or `weight_expressions` uses.

    `names` has the time terms. A type under `variables` overrides the one that a use implies.
    """
    roles, comparisons = resolved.roles, resolved.comparison_specs
    survey, imputation = resolved.survey, resolved.imputation
    subjects, times = resolved.repeated_columns[:1], resolved.repeated_columns[1:]
    compared_formulas = (spec.formula for spec in comparisons.values() if spec.formula)
    formulas = [resolved.formula, *compared_formulas, *resolved.mediators]
    conditions = [
        c
        for c in (resolved.where, resolved.holdout, *(spec.where for spec in comparisons.values()))
        if c
    ]
    conditions += [v.expression for v in resolved.subgroups if not v.expression.column]
    subgroup_columns = [v.expression.column for v in resolved.subgroups]
    all_clusters = [
        *resolved.clusters,
        *(name for spec in comparisons.values() for name in spec.clusters),
    ]
    all_clusters += survey.groupings if survey else ()
    used = [name for f in formulas for name in f.columns]
    used += [name for condition in conditions for name in condition.columns]
    used += weight_expressions.list_source_columns(weight_expressions.expressions)
    specs = {name: ColumnSpec() for name in used}
    groupings = {name for f in formulas for name in (*f.absorbed_columns, *f.group_columns)}
    groupings.update(filter(None, (v.expression.column for f in formulas for v in f.strata)))
    computed = {
        n
        for f in formulas
        for n in (*f.response.expression.columns, *f.value_columns, *f.instrument_columns)
    }
    computed.update(name for condition in conditions for name in condition.columns)
    specs |= {name: ColumnSpec("group") for name in groupings - computed}
    factors = {v.expression.column for f in formulas for v in f.evaluated_variables if v.factor}
    specs |= {name: ColumnSpec("categorical") for name in specs if name in factors}
    for name in filter(
        None,
        (
            *resolved.by,
            resolved.describe_by,
            resolved.folds,
            *all_clusters,
            *subjects,
            *subgroup_columns,
        ),
    ):
        specs.setdefault(name, ColumnSpec("group"))
    for name in (*times, *resolved.describe, *(imputation.auxiliary if imputation else ())):
        specs.setdefault(name, ColumnSpec())
    if resolved.id:
        specs.setdefault(resolved.id, ColumnSpec("id"))
    for term in names.time_terms.values():
        specs.setdefault(term.name, ColumnSpec())
        specs.setdefault(term.source, ColumnSpec())
    # These are read as dates or numbers, even if they also group or identify the rows.
    calendar_sources = (term.source for term in names.time_terms.values() if not term.lag)
    time_columns = list(filter(None, (resolved.time, *calendar_sources)))
    for name in time_columns:
        if name not in specs or specs[name].kind in ("group", "id"):
            specs[name] = ColumnSpec()
    for name, variable in variables.items():
        if name in specs and (kind := variable.declared_kind):
            is_grouping = kind == "categorical" and specs[name].kind in ("group", "id")
            specs[name] = ColumnSpec(specs[name].kind if is_grouping else kind)
    specs |= {
        name: ColumnSpec("numeric")
        for name in filter(None, (roles.weights, roles.frequencies, roles.trials))
    }
    specs |= {survey.fpc: ColumnSpec("numeric")} if survey and survey.fpc else {}
    specs |= {spec.weights: ColumnSpec("numeric") for spec in comparisons.values() if spec.weights}
    id_columns = {
        *resolved.by,
        *all_clusters,
        *groupings,
        *subjects,
        resolved.id,
        resolved.folds,
        *find_id_columns(formulas, conditions),
    }
    specs = {
        name: apply_variable_settings(spec, variables.get(name), name in id_columns)
        for name, spec in specs.items()
    }
    # A date that is not in a model needs no origin of its own, nor the notice that states one.
    specs |= {
        name: replace(specs[name], origin=_EPOCH) for name in time_columns if name not in used
    }
    return specs
