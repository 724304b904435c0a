"""The pairs of config keys that cannot be used together, each with its reason."""

from reportgen.config.schema import Config
from reportgen.errors import ReportError
from reportgen.immutable import immutable


@immutable
class IncompatibleKeys:
    """Two top-level keys, as a config spells them. `reason` is a clause that follows a colon."""

    first: str
    second: str
    reason: str


INCOMPATIBLE_KEYS = (
    IncompatibleKeys("baseline", "survey", "the drift tests do not allow for a survey's design"),
    IncompatibleKeys(
        "steps",
        "selection",
        "the first sets the order of the terms, and the second chooses them from the data",
    ),
    IncompatibleKeys("mediators", "survey", "the resamples would not follow the survey's design"),
    IncompatibleKeys("mediators", "selection", "the paths must be fixed before they are tested"),
    IncompatibleKeys(
        "mediators",
        "subgroups",
        "a subgroup's effect would be the direct one alone, so write the moderator in the formulas",
    ),
    IncompatibleKeys("survey", "weights", "the sampling weights go under `survey`"),
    IncompatibleKeys("survey", "frequencies", "each row of a survey is one sampled unit"),
    IncompatibleKeys("survey", "standard_errors", "the survey's design sets the standard errors"),
    IncompatibleKeys("survey", "bootstrap", "the resamples would not follow the survey's design"),
    IncompatibleKeys("survey", "validate", "the test rows would not follow the survey's design"),
    *(
        IncompatibleKeys("survey", key, "its criterion assumes a simple random sample")
        for key in ("selection", "best_subsets", "box_cox")
    ),
    IncompatibleKeys(
        "bootstrap", "selection", "the intervals would not allow for the choice of the terms"
    ),
    *(
        IncompatibleKeys("imputation", key, reason)
        for key, reason in {
            "selection": "each completed data set would choose its own terms",
            "best_subsets": "each completed data set would choose its own terms",
            "box_cox": "the imputed values assume the response's present scale",
            "compare": "the imputed values assume the main model, and would favour it",
            "validate": "the imputed values of the test rows would depend on their responses",
            "bootstrap": "every resample would need its own imputations",
            "mediators": "the imputed values assume only the model of the response",
            "importance": "its shares of R² have no rule for pooling",
            "optimize": "its limit on extrapolation would rest on imputed values",
            "inverse_prediction": "its limits have no rule for pooling",
            "survey": "the imputation models do not allow for a survey's design",
            "frequencies": "each observation that a row counts needs its own imputed value",
            "repeated": "the imputation models treat the rows as independent",
            "time": "the imputation models treat the rows as independent",
        }.items()
    ),
)


def _list_active_keys(config: Config) -> set[str]:
    return {
        field.alias or name
        for name, field in Config.model_fields.items()
        if (value := getattr(config, name)) and value != field.default
    }


def is_key_compatible(config: Config, key: str) -> bool:
    """Return whether `key` could be added to `config`, so that advice may propose it."""
    keys = _list_active_keys(config) | {key}
    return not any({pair.first, pair.second} <= keys for pair in INCOMPATIBLE_KEYS)


def check_key_compatibility(config: Config) -> None:
    """Raise a ReportError that names both keys if `config` sets an incompatible pair.

    A key that needs `time` is incompatible with its absence.
    """
    active_keys = _list_active_keys(config)
    is_rolling = config.validation and config.validation.rolling
    for key, is_set in ((("baseline",), config.baseline), (("validate", "rolling"), is_rolling)):
        if is_set and not config.time:
            raise ReportError(
                f"`{key[-1]}` needs the order of the rows. Add `time`, with the column of dates or "
                "periods, as in `time: day`.",
                key=key,
            )
    for pair in INCOMPATIBLE_KEYS:
        if {pair.first, pair.second} <= active_keys:
            raise ReportError(
                f"`{pair.first}` cannot be combined with `{pair.second}`: {pair.reason}. "
                "Remove one of the two.",
                key=(pair.first,),
            )
    _check_inference_settings(config, active_keys)


def _check_inference_settings(config: Config, active_keys: set[str]) -> None:
    """Raise a ReportError if any of `active_keys` conflicts with a value in `config`."""
    if config.imputation and "drift" in config.fail_on:
        raise ReportError(
            "`imputation` cannot be combined with `fail_on: drift`: the drift tests would treat "
            "imputed values as observed. Remove one of the two.",
            key=("fail_on",),
        )
    if config.survey and "drift" in config.fail_on:
        raise ReportError(
            "`survey` cannot be combined with `fail_on: drift`: the drift tests do not allow for "
            "the survey's design. Remove one of the two.",
            key=("fail_on",),
        )
    if isinstance(config.standard_errors, str):  # HC errors can serve a mediation's direct effect
        resampling_keys = {"bootstrap"} if config.standard_errors != "classical" else set()
    else:
        resampling_keys = {"bootstrap", "mediators"} if len(config.clusters) != 1 else set()
    for key in sorted(resampling_keys & active_keys):
        raise ReportError(
            f"`{key}` cannot be combined with this `standard_errors`: it resamples rows, or "
            "the clusters of one column under `standard_errors: {cluster: COLUMN}`. Remove one of "
            "the two.",
            key=(key,),
        )
