"""The models of the other responses that `optimize` names."""

from collections.abc import Mapping

from reportgen.config.schema import Config
from reportgen.errors import ReportError, attach_config_key
from reportgen.formula.names import NameResolver, normalize_name
from reportgen.formula.parsing import parse_formula

MAX_GOALS = 30  # every step of the search predicts each response
# These keys describe one report's own model, and do not apply to another response's.
_REPORT_KEYS = (
    "optimize",
    "focal_predictor",
    "subgroups",
    "mediators",
    "compare",
    "steps",
    "predict",
    "validation",
    "inverse_prediction",
)


def _is_response(key: str, formula: str, names: NameResolver) -> bool:
    """Return whether `key` names the response of `formula`, or the only column in it."""
    response = parse_formula(formula, names, ()).response
    columns = response.expression.columns
    spellings = (response.name, *(columns if len(columns) == 1 else ()))
    return normalize_name(key.strip("`")) in map(normalize_name, spellings)


def add_goal_formulas(config: Config, formulas: Mapping[str, str], names: NameResolver) -> Config:
    """Give each goal of `config` the one of `formulas` for its response, with headers in `names`.

    One response's config then defines the whole optimisation, so that `verify` can repeat it.
    """
    goals = dict(config.optimize)
    for key, goal in config.optimize.items():
        with attach_config_key("formula"):
            formula = next((f for f in formulas.values() if _is_response(key, f, names)), None)
        goals[key] = goal.model_copy(update={"formula": goal.formula or formula})
    return config.model_copy(update={"optimize": goals})


def build_goal_configs(config: Config, names: NameResolver) -> dict[str, Config]:
    """Return a config for each goal of `config` that has another formula, with headers in `names`.

    Raises:
        ReportError: If there are too many goals, or a key is not the response of its formula.
    """
    if len(config.optimize) > MAX_GOALS:
        raise ReportError(
            f"`optimize` has {len(config.optimize):,} goals, over the limit of {MAX_GOALS}. Keep "
            "those that matter most.",
            key=("optimize",),
        )
    defaults = {key: Config.model_fields[key].default for key in _REPORT_KEYS}
    configs = {}
    for key, goal in config.optimize.items():
        formula = goal.formula or config.formula
        with attach_config_key("optimize", key):
            if not _is_response(key, formula, names):
                raise ReportError(
                    f'"{key}" is not the response of {formula}. List several responses with '
                    "commas, as in `yield, purity ~ time`, or give this goal its own `formula`."
                )
            report_columns = parse_formula(config.formula, names, ()).columns
            for name in parse_formula(formula, names, ()).predictor_columns:
                if name not in report_columns:
                    raise ReportError(
                        f'"{name}" is not in the report\'s formula, so the report cannot show its '
                        "best setting. Add it to that formula."
                    )
        if formula != config.formula:
            configs[key] = config.model_copy(update=defaults | {"formula": formula})
    return configs
