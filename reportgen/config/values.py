"""Value types and the base model that the config schema is built from."""

import os
from pathlib import Path
from typing import Annotated

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
)

from reportgen.config.paths import expand_environment_variables


def _to_text(value: object) -> object:
    return value if value is None or isinstance(value, str | list | dict) else str(value)


def wrap_in_list(value: object) -> object:
    """Wrap a scalar `value` in a list. Any other value is returned unchanged."""
    return [value] if isinstance(value, str | int | float | Path) else value


def get_config_directory(context: dict[str, Path] | None) -> Path:
    """Return the config file's directory from pydantic's validation `context`."""
    return context["directory"] if context else Path()


def _resolve_relative_to_config(path: Path, info: ValidationInfo) -> Path:
    return get_config_directory(info.context) / os.path.expanduser(str(path).replace("\\", "/"))


# Levels and names match by their text, so 2 and "2" are the same.
Label = Annotated[str, BeforeValidator(_to_text, json_schema_input_type=str | float | bool)]
Labels = Annotated[
    tuple[Label, ...], BeforeValidator(wrap_in_list, json_schema_input_type=Label | list[Label])
]
LocalPath = Annotated[Path, AfterValidator(_resolve_relative_to_config)]
ExpandedPath = Annotated[LocalPath, BeforeValidator(expand_environment_variables)]
Probability = Annotated[float, Field(gt=0, lt=1)]
RowNumber = Annotated[int, Field(ge=1, le=2**53)]


class ConfigModel(BaseModel):
    """Base class of the config's mappings: immutable, and rejects unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)
