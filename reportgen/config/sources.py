"""The config keys that locate a data source and control how it is parsed."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PrivateAttr,
    model_validator,
)

from reportgen.config.formats import FIGURE_PLACEHOLDER
from reportgen.config.paths import collect_files_by_name, is_glob_pattern
from reportgen.config.values import (
    ConfigModel,
    ExpandedPath,
    Label,
    Labels,
    RowNumber,
    get_config_directory,
)


class DataSource(ConfigModel):
    """A data file with the settings for reading it, or a database query."""

    path: ExpandedPath | Annotated[tuple[ExpandedPath, ...], Field(min_length=1)] | None = Field(
        default=None,
        description="The data file, a pattern or list of files to stack, or a Parquet directory",
    )
    sheet: Label | None = Field(
        default=None, description="A workbook's sheet, by name or position from 1"
    )
    header_row: RowNumber | None = Field(
        default=None, description="The line or row of the column names"
    )
    names: Labels = Field(default=(), description="The column names, for a file with no header")
    first_row: RowNumber | None = Field(
        default=None, description="The line or row of the first observation"
    )
    last_row: RowNumber | None = Field(
        default=None, description="The line or row of the last observation"
    )
    totals: Literal["keep", "skip"] | None = Field(
        default=None, description="Whether rows that look like totals are observations"
    )
    short_rows: Literal["blank"] | None = Field(
        default=None, description="Rows that end early are blank in their last columns"
    )
    delimiter: str | None = Field(
        default=None, min_length=1, description="What separates the fields"
    )
    quote: Literal['"', "'"] | None = Field(
        default=None, description="The quotation mark that encloses a text file's cells"
    )
    decimal: Literal[".", ","] | None = Field(default=None, description="The decimal mark")
    thousands: str | None = Field(default=None, max_length=1, description="The thousands mark")
    encoding: str | None = Field(default=None, description="The text encoding, such as cp1251")
    date_format: str | None = Field(
        default=None, description="How dates are written, such as %d/%m/%Y"
    )
    century: Annotated[int, Field(ge=1000, le=9900)] | None = Field(
        default=None, description="The first year of the 100-year range for two-digit years"
    )
    missing: Labels = Field(default=(), description="Further codes for a missing value")
    footnotes: Labels = Field(
        default=(), description="Footnote markers to strip from the end of values"
    )
    weight_by: bool = Field(
        default=True, description="Whether an SPSS file's WEIGHT BY gives the frequencies"
    )
    id: Label | None = Field(
        default=None, description="A column that names rows in tables and plots"
    )
    url: str | None = Field(
        default=None, repr=False, description="A database URL; ${NAME} reads the environment"
    )
    query: str | None = Field(default=None, description="The SQL query, with url")
    _base_directory: Path = PrivateAttr(Path())

    def model_post_init(self, context: dict[str, Path] | None, /) -> None:
        """Store the config file's directory from pydantic's validation `context`."""
        self._base_directory = get_config_directory(context)

    def to_new_data_source(self) -> Self:
        """Return a copy with the same parsing options, but no row range and with totals kept."""
        return self.model_copy(update={"first_row": None, "last_row": None, "totals": "keep"})

    @property
    def base_directory(self) -> Path:
        """The directory against which a relative path inside `url` is resolved."""
        return self._base_directory

    @property
    def paths(self) -> tuple[Path, ...]:
        return (self.path,) if isinstance(self.path, Path) else self.path or ()

    @property
    def is_concatenated(self) -> bool:
        """Whether `path` is a glob pattern or a list, even one that yields a single file."""
        return isinstance(self.path, tuple) or any(map(is_glob_pattern, self.paths))

    @property
    def is_single_file(self) -> bool:
        return isinstance(self.path, Path) and not (
            self.is_concatenated or os.path.isdir(self.path)
        )

    @property
    def files(self) -> list[Path]:
        """The data files in name order, or the file of an SQLite database."""
        sqlite = re.match(r"sqlite[^:]*:///([^?]+)", os.path.expandvars(self.url or ""))
        return (
            [self._base_directory / sqlite[1]]
            if sqlite
            else list(collect_files_by_name(self.paths).values())
        )

    @model_validator(mode="after")
    def _validate_source(self) -> Self:
        if self.path and (self.url or self.query):
            raise ValueError("give either path, or url and query, not both")
        if bool(self.url) != bool(self.query):
            raise ValueError("a database needs both url and query")
        return self


def _expand_path_shorthand(value: object) -> object:
    items = value if isinstance(value, list) and value else [value]
    return {"path": value} if all(isinstance(item, str | Path) for item in items) else value


DataSetting = Annotated[
    DataSource,
    BeforeValidator(_expand_path_shorthand, json_schema_input_type=str | list[str] | DataSource),
]


def _validate_save_path(path: Path) -> Path:
    if path.suffix.lower() not in (".xlsx", ".csv") or FIGURE_PLACEHOLDER in str(path):
        raise ValueError(f'"{path.name}" is not a spreadsheet file name. End it with .xlsx or .csv')
    return path


class PredictSource(DataSource):
    """A file or query of rows to predict."""

    save: Annotated[ExpandedPath, AfterValidator(_validate_save_path)] | None = Field(
        default=None, description="An .xlsx or .csv file for these rows with their predictions"
    )


PredictSourceSetting = Annotated[
    PredictSource,
    BeforeValidator(_expand_path_shorthand, json_schema_input_type=str | list[str] | PredictSource),
]
