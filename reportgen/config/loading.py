"""Load and validate a config file, with errors that give the line number."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import field
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel, ValidationError

from reportgen.config.compatibility import check_key_compatibility
from reportgen.config.schema import Config
from reportgen.config.settings import (
    BaselineConfig,
    BootstrapConfig,
    ComparisonModelConfig,
    ImputationConfig,
    InversePredictionConfig,
    SelectionConfig,
    StandardErrorsConfig,
    SurveyConfig,
    TableSettings,
    ValidationConfig,
    VariableConfig,
)
from reportgen.config.sources import DataSource, PredictSource
from reportgen.config.yaml_parser import YamlDocument
from reportgen.decoding import detect_encoding
from reportgen.errors import ConfigKey, ReportError, format_suggestion
from reportgen.immutable import immutable

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails

MAX_CONFIG_BYTES = 1_000_000
# The equivalents of R and Stata options that users may try.
_FOREIGN_OPTION_HINTS = {
    **dict.fromkeys(
        ("robust", "vce", "vcov", "hetero"),
        "Write `standard_errors: HC1`, which for least squares gives Stata's robust errors, or HC3 "
        "for a small sample.",
    ),
    **dict.fromkeys(("cluster", "clustered"), "Write `standard_errors: {cluster: COLUMN}`."),
    **dict.fromkeys(("boot", "bootstrap"), "Write `bootstrap: true`."),
    **dict.fromkeys(("newey", "hac"), "Write `standard_errors: {hac: LAGS}`."),
    **dict.fromkeys(("subset", "if"), "Write the condition under `where`."),
    **dict.fromkeys(("mice", "impute"), "Write `imputation: true`."),
    "exposure": "Add `+ offset(log(COLUMN))` to the formula.",
    **dict.fromkeys(
        ("pweight", "psu", "svyset"), "Write `survey: {weights: COLUMN, clusters: COLUMN}`."
    ),
    "fweight": "Name the column under `frequencies`.",
    "aweight": "Name the column under `weights`.",
    "offset": "Write `+ offset(x)` in the formula.",
}
_REQUIRED_KEY_EXAMPLES = {"data": "data: results.csv", "formula": "formula: y ~ x + z"}
_NESTED_MODELS: dict[object, type[BaseModel]] = {
    "data": DataSource,
    "predict": PredictSource,
    "validate": ValidationConfig,
    "baseline": BaselineConfig,
    "variables": VariableConfig,
    "selection": SelectionConfig,
    "survey": SurveyConfig,
    "bootstrap": BootstrapConfig,
    "imputation": ImputationConfig,
    "standard_errors": StandardErrorsConfig,
    "compare": ComparisonModelConfig,
    "table": TableSettings,
    "inverse_prediction": InversePredictionConfig,
}
_EXPECTED_TYPES = {
    "model_type": "lines of `key: value`",
    "dict_type": "lines of `name: value`",
    "tuple_type": "a list, such as [a, b]",
    "string_type": "text; put it in quotes if it contains : { } [ or ]",
    "path_type": "a file name; put it in quotes if it starts with {",
    "float_parsing": "a number, with a point for decimals",
    "int_parsing": "an integer",
    "bool_parsing": "true or false",
}


@immutable
class ConfigFile:
    """A validated config with its file path and the line number of each key."""

    path: Path
    config: Config
    lines: Mapping[ConfigKey, int] = field(default_factory=dict)

    @contextmanager
    def locate_errors(self) -> Iterator[None]:
        """Attach the file and line of its config key to any `ReportError` raised in the block."""
        try:
            yield
        except ReportError as error:
            raise _attach_location(error, self.path, self.lines) from None


def _read_document(path: Path) -> YamlDocument:
    # Text pasted from a web page is often indented with no-break spaces, or has invisible ones.
    text = read_text(path, "config", "`reportgen init` writes one").replace("\xa0", " ")
    return YamlDocument(str(path), text.replace("\u200b", ""))


def load_config(path: Path) -> ConfigFile:
    """Read, parse and validate the config file at `path`."""
    document = _read_document(path)
    settings = document.parse()
    try:
        config = make_config(settings, path.parent)
        if not (config.data.path or config.data.url):
            raise ReportError("data has no path or url. Add `path: results.csv`.", key=("data",))
    except ReportError as error:
        raise _attach_location(error, path, document.lines) from None
    return ConfigFile(path, config, document.lines)


def find_referenced_paths(path: Path, *keys: str) -> list[Path]:
    """Return the paths listed under `keys` in the config at `path`, even if it is invalid."""

    def collect_file_names(value: object) -> list[str]:
        if isinstance(value, dict):
            return collect_file_names(value.get("path") or value.get("data"))
        if isinstance(value, list):
            return [name for item in value for name in collect_file_names(item)]
        return [os.path.expandvars(value)] if isinstance(value, str) else []

    try:
        entries = _read_document(path).parse_valid_entries()
    except ReportError:
        return []
    return [path.parent / name for key in keys for name in collect_file_names(entries.get(key))]


def make_config(settings: object, directory: Path = Path()) -> Config:
    """Validate the mapping `settings`, resolving relative paths against `directory`."""
    if not isinstance(settings, dict):
        lines = " and ".join(f"`{line}`" for line in _REQUIRED_KEY_EXAMPLES.values())
        raise ReportError(f"a config must consist of lines of `key: value`, at least {lines}.")
    non_null_settings = {key: value for key, value in settings.items() if value is not None}
    try:
        config = Config.model_validate(non_null_settings, context={"directory": directory})
    except ValidationError as error:
        raise _convert_validation_errors(error.errors(), non_null_settings) from None
    check_key_compatibility(config)
    return config


def read_text(path: Path, file_kind: str, hint: str) -> str:
    """Read the text file at `path`, up to `MAX_CONFIG_BYTES`, with newlines normalised.

    Error messages call the file `file_kind`, and add `hint` if it does not exist.
    """
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_CONFIG_BYTES + 1)
    except FileNotFoundError:
        raise ReportError(f"{file_kind} not found. {hint}.", str(path)) from None
    except OSError as error:
        raise ReportError(f"cannot read the {file_kind}: {error.strerror}.", str(path)) from None
    if len(raw) > MAX_CONFIG_BYTES:
        raise ReportError(
            f"a {file_kind} may contain at most {MAX_CONFIG_BYTES:,} bytes. Is this the data file?",
            str(path),
        )
    text = detect_encoding(raw)
    if text is None:
        raise ReportError(f"this is not a text file. Save the {file_kind} as UTF-8.", str(path))
    return str(text).replace("\r\n", "\n").replace("\r", "\n")


def _attach_location(error: ReportError, path: Path, lines: Mapping[ConfigKey, int]) -> ReportError:
    """Add `path` and the line of the error's key or its nearest ancestor, if it has no location."""
    if error.location:
        return error
    keys = (error.key[:length] for length in range(len(error.key), 0, -1))
    line = next((lines[key] for key in keys if key in lines), None)
    return error.with_location(str(path), line)


def _convert_validation_errors(errors: "list[ErrorDetails]", settings: object) -> ReportError:
    """Convert the most informative of pydantic's `errors` to a `ReportError`.

    An unknown key has priority, because a misspelt key also causes a missing-key error.
    """

    def rank_error(error: "ErrorDetails") -> tuple[bool, int, bool]:
        depth = len(_to_config_key(error["loc"], settings))
        return error["type"] != "extra_forbidden", -depth, error["type"].endswith("_type")

    error = min(errors, key=rank_error)
    key = _to_config_key(error["loc"], settings)
    name = ".".join(part for part in key if isinstance(part, str))
    last_part, value = str(error["loc"][-1]), error["input"]
    match error["type"]:
        case "extra_forbidden":
            valid_keys = _list_keys(_get_parent_model(key))
            message = f'unknown key "{last_part}". {_suggest_key(last_part, valid_keys)}'
        case "missing":
            example = _REQUIRED_KEY_EXAMPLES.get(last_part)
            fix = f"Add it, such as `{example}`." if example else "Add it."
            message = f'{name or "the config"} has no "{last_part}". {fix}'
        case "literal_error" if isinstance(value, str):
            choices = error["ctx"]["expected"].split("'")[1::2]
            fix = format_suggestion(value, choices)
            if key[-1] == "standard_errors":
                fix = _FOREIGN_OPTION_HINTS.get(value.lower(), fix)
            message = f'{name} cannot be "{value}". {fix}'
        case "value_error":
            message = f"{name}: {error['ctx']['error']}."
        case error_type if error_type in _EXPECTED_TYPES:
            message = f"{name} takes {_EXPECTED_TYPES[error_type]}."
        case _:
            message = f"{name} {error['msg'].partition(' ')[2]}, but is {value!s:.60}."
    return ReportError(message, key=key)


def _get_parent_model(key: ConfigKey) -> type[BaseModel]:
    """Return the model of the mapping that contains the last part of `key`."""
    if len(key) <= 1:
        return Config
    # These two also occur below the top level, under `validate` and `compare`.
    if key[-2] in ("data", "standard_errors") and key[0] != "variables":
        return _NESTED_MODELS[key[-2]]
    return _NESTED_MODELS[key[0]]


def _list_keys(model: type[BaseModel]) -> list[str]:
    return [field_info.alias or name for name, field_info in model.model_fields.items()]


def _suggest_key(name: str, valid_keys: list[str]) -> str:
    parent = next((p for p, model in _NESTED_MODELS.items() if name in model.model_fields), None)
    if parent and "formula" in valid_keys:
        return f'It belongs under "{parent}", indented.'
    if name in _list_keys(Config):
        return "It belongs at the start of a line, not indented."
    foreign_hint = _FOREIGN_OPTION_HINTS.get(name) if "formula" in valid_keys else None
    return foreign_hint or format_suggestion(name, valid_keys, "keys")


def _to_config_key(location: ConfigKey, settings: object) -> ConfigKey:
    """Convert pydantic's error `location` to a key in `settings`, dropping union member names."""
    key: list[str | int] = []
    for part in location:
        children = dict(enumerate(settings)) if isinstance(settings, list) else settings
        if isinstance(children, dict) and part in children:
            settings = children[part]
            key.append(part)
    return tuple(key)
