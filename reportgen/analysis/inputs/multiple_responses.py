"""Expansion of a formula such as `units, cost ~ price` into one config for each response.

Later stages handle only single-response configs.
"""

from collections.abc import Iterator, Mapping

from reportgen.analysis.inputs.groups import iter_groups
from reportgen.analysis.inputs.loading import Inputs, read_inputs
from reportgen.analysis.inputs.optimized_responses import add_goal_formulas
from reportgen.config.report_key import ReportKey, can_have_multiple_responses
from reportgen.config.schema import Config
from reportgen.config.settings import ComparisonModelConfig
from reportgen.data.dataset import OpenTable
from reportgen.data.sources import open_table
from reportgen.errors import ReportError, attach_config_key
from reportgen.formula.names import NameResolver
from reportgen.formula.responses import split_by_response


def read_responses(
    config: Config,
    table: OpenTable | None = None,
    predict: OpenTable | None = None,
    test: OpenTable | None = None,
) -> dict[str | None, Inputs | ReportError]:
    """Read the inputs for each response of `config`. A single response has the key None.

    With several responses, one that cannot be read maps to its error, and the others are
    unaffected. `table`, `predict` and `test` override the configured sources.
    """
    with attach_config_key("data"):
        table = table or open_table(config.data)
    configs = {}
    if can_have_multiple_responses(config.formula):
        configs = _split_config_by_response(config, table)
    if len(configs) < 2:
        return {None: read_inputs(config, table, predict, test)}
    by_response: dict[str | None, Inputs | ReportError] = {}
    for response, response_config in configs.items():
        try:
            by_response[response] = read_inputs(response_config, table, predict, test)
        except ReportError as error:
            by_response[response] = error
    first, *others = by_response.values()
    if isinstance(first, ReportError) and all(str(other) == str(first) for other in others):
        raise first
    return by_response


def iter_report_inputs(
    responses: Mapping[str | None, Inputs | ReportError], named: bool = False
) -> Iterator[tuple[ReportKey, Inputs | ReportError]]:
    """Yield the key and inputs of the report for each group of each of `responses`.

    A response that could not be read yields its error once, with no group. If `named`, the key
    includes the response's name even when there is only one response.
    """
    for response, inputs in responses.items():
        if isinstance(inputs, ReportError):
            yield ReportKey(response), inputs
        else:
            name = response or (inputs.resolved.formula.response.name if named else None)
            yield from ((ReportKey(name, group.levels), group) for group in iter_groups(inputs))


def _split_config_by_response(config: Config, table: OpenTable) -> dict[str, Config]:
    names = NameResolver(
        table.headers, hint=table.header_hint, aliases=table.aliases, formula=config.formula
    )
    with attach_config_key("formula"):
        formulas = split_by_response(config.formula, names)
    config = add_goal_formulas(config, formulas, names)

    def select_response(
        name: str, model: str | ComparisonModelConfig, response: str
    ) -> str | ComparisonModelConfig:
        if isinstance(model, ComparisonModelConfig):
            formula = model.formula and select_response(name, model.formula, response)
            return model.model_copy(update={"formula": formula})
        with attach_config_key("compare", name):
            return split_by_response(model, names).get(response, model)

    return {
        response: config.model_copy(
            update={
                "formula": formula,
                "compare": {
                    n: select_response(n, text, response) for n, text in config.compare.items()
                },
            }
        )
        for response, formula in formulas.items()
    }
