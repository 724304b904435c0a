"""The settings of each compared model, with column names resolved to the table's headers."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from reportgen.analysis.inputs.weight_expressions import WeightExpressions
from reportgen.config.schema import Config
from reportgen.errors import ReportError
from reportgen.formula.expressions import Expression
from reportgen.formula.names import NameResolver
from reportgen.formula.parsing import parse_formula
from reportgen.formula.terms import Formula
from reportgen.immutable import immutable


@immutable
class ComparisonSpec:
    """The resolved settings of one model under `compare`."""

    formula: Formula | None  # None to inherit the report's formula, after any selection
    where: Expression | None
    weights: str | None
    clusters: tuple[str, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that must not be missing, apart from those of an inherited formula."""
        formula_columns = self.formula.columns if self.formula else ()
        return (*formula_columns, *filter(None, (self.weights, *self.clusters)))


def resolve_comparison_specs(
    config: Config,
    names: NameResolver,
    reserved: Collection[str],
    weight_expressions: WeightExpressions,
) -> dict[str, ComparisonSpec]:
    """Resolve each model under `compare` in `config` against the headers in `names`.

    A `.` in a formula does not expand to the `reserved` columns. `weight_expressions` has the
    computed weights.
    """
    specs = {}
    for name in config.compare:
        model_config, formula = config.with_comparison_model(name), None
        with attach_model_name(name):
            weight_column = model_config.weight_column
            weights = (
                weight_expressions.resolve_name(weight_column, names) if weight_column else None
            )
            clusters = tuple(dict.fromkeys(map(names.resolve_setting, model_config.clusters)))
            if model_config.formula != config.formula or isinstance(config.compare[name], str):
                formula = parse_formula(
                    model_config.formula, names, {*reserved, weights or "", *clusters}
                )
            where = None
            if model_config.where:
                where = Expression.parse(names.encode(model_config.where), names)
        specs[name] = ComparisonSpec(formula, where, weights, clusters)
    return specs


@contextmanager
def attach_model_name(name: str) -> Iterator[None]:
    """Attribute a `ReportError` to the compared model `name`, even for an inherited setting."""
    try:
        yield
    except ReportError as error:
        message = f'in the compared model "{name}", {error.message}'
        raise ReportError(message, error.location, key=("compare", name)) from None
