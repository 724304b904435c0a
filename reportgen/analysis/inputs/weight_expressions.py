"""Weights that are computed from other columns, as in `weights: 1 / conc^2`."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from reportgen.config.schema import Config
from reportgen.data.dataset import Dataset, NumericColumn
from reportgen.errors import ReportError, attach_config_key
from reportgen.formula.expressions import Evaluator, Expression
from reportgen.formula.names import NameResolver
from reportgen.immutable import immutable


@immutable
class WeightExpressions:
    """The expressions of a config's weights. Each becomes a column that is named by its text."""

    expressions: Mapping[str, Expression]

    @classmethod
    def from_config(cls, config: Config, names: NameResolver) -> "WeightExpressions":
        """Parse each `weights` in `config` that has an operator and is not a header in `names`."""
        configs = (config, *map(config.with_comparison_model, config.compare))
        texts = (
            c.weights for c in configs if c.weights and not names.has_name(c.weights.strip("`"))
        )
        with attach_config_key("weights"):
            expressions = {
                text: Expression.parse(names.encode(text), names)
                for text in texts
                if re.search(r"[-+*/^(]", text)
            }
            for text, expression in expressions.items():
                if not expression.columns:
                    raise ReportError(f'"{text}" names no column. Write, for example, 1 / x^2.')
        return cls(expressions)

    def resolve_name(self, spelling: str, names: NameResolver) -> str:
        """Return the name of the column, computed or in `names`, for the setting `spelling`."""
        return spelling if spelling in self.expressions else names.resolve_setting(spelling)

    def list_source_columns(self, column_names: Iterable[str]) -> list[str]:
        """Return `column_names`, with each computed one replaced by the columns that it needs."""
        groups = (
            self.expressions[name].columns if name in self.expressions else (name,)
            for name in column_names
        )
        return list(dict.fromkeys(name for group in groups for name in group))

    def add_columns(self, dataset: Dataset) -> Dataset:
        """Return `dataset` with each weight whose columns it has.

        A weight is missing where one of those is, and infinite where it is otherwise undefined.
        """
        columns = dict(dataset.columns)
        for text, expression in self.expressions.items():
            if not all(name in columns for name in expression.columns):
                continue
            evaluator = Evaluator(dataset.columns.__getitem__)
            with attach_config_key("weights"):
                values = evaluator.evaluate_numeric(expression)
                if evaluator.transforms:
                    raise ReportError(
                        f'"{text}" depends on the other rows, so it cannot weight a new one. Use '
                        "arithmetic, and functions such as sqrt(x)."
                    )
            is_missing = np.any([columns[name].missing for name in expression.columns], axis=0)
            values = np.where(is_missing, np.nan, np.where(np.isnan(values), np.inf, values))
            columns[text] = NumericColumn(values, "Computed")
        return replace(dataset, columns=columns)
