"""The inputs, recorded assumptions and error messages of one column's type inference."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import field

from reportgen.arrays import BoolArray
from reportgen.config.sources import DataSource
from reportgen.config.yaml_parser import format_flow_yaml
from reportgen.data.dataset import ColumnSpec
from reportgen.data.raw_column import RawColumn
from reportgen.errors import ConfigKey, ReportError
from reportgen.formatting import format_list
from reportgen.immutable import immutable

Setting = Mapping[ConfigKey, object]


class InvalidCellsError(ReportError):
    """An error in the cells of the mask `rows`. The column may be readable without them."""

    rows: BoolArray


@immutable
class TypeInferenceContext:
    """The settings for inferring the type of the column `name`, and the assumptions made.

    `get_location` maps a row index to its file name and line. `get_file_decimal_marks` returns the
    decimal marks that the file's columns use unambiguously. `loaded_columns` has the columns that
    were loaded together with this one.
    """

    name: str
    spec: ColumnSpec
    source: DataSource
    get_location: Callable[[int | None], tuple[str, int | None]]
    get_file_decimal_marks: Callable[[], frozenset[str]]
    delimiter: str = ""
    loaded_columns: Collection[RawColumn] = ()
    assumptions: list[str] = field(default_factory=list)

    def record_assumption(self, clause: str) -> None:
        """Record `clause`, which completes a sentence that starts 'In "column", '."""
        self.assumptions.append(clause)

    def record_na_values(self, na_values: Iterable[str]) -> None:
        """Record that `na_values`, if there are any, were read as missing."""
        if sorted_values := sorted(na_values):
            verb = "were" if len(sorted_values) > 1 else "was"
            self.record_assumption(f"{quote_values(sorted_values)} {verb} read as missing.")

    def build_type_setting(self, kind: str) -> Setting:
        """Return the config setting that declares this column's type as `kind`."""
        return {("variables", self.name, "type"): kind}

    def build_error(
        self, clause: str, row: int | None = None, setting: Setting | None = None
    ) -> ReportError:
        """Build an error with the message `clause` for this column and, if given, the index `row`.

        `setting` is the config change that would resolve the error.
        """
        row_clause = "" if row is None else f", row {row + 1}"
        location, line = self.get_location(row)
        return ReportError(
            f'Column "{self.name}"{row_clause}: {clause}', location, setting=setting, line=line
        )

    def build_cells_error(
        self, clause: str, rows: BoolArray, setting: Setting | None = None
    ) -> InvalidCellsError:
        """Build an error for the mask `rows`, located at the first of them.

        `clause` and `setting` are as for `build_error`.
        """
        base_error = self.build_error(clause, int(rows.argmax()), setting)
        error = InvalidCellsError(*base_error.args)
        error.rows = rows
        return error


def format_setting_hint(setting: Setting) -> str:
    """Format `setting` for a message, such as "`staff: {missing: [99]}` under variables".

    The keys of `setting` may differ only in their last part.
    """
    section, *names, _ = next(iter(setting))
    line = ", ".join(f"{key[-1]}: {format_flow_yaml(value)}" for key, value in setting.items())
    for name in names:
        line = f"{format_flow_yaml(name)}: {{{line}}}"
    return f"`{line}` under {section}"


def truncate_value(text: str, max_length: int = 60) -> str:
    """Truncate `text` to `max_length` characters, replacing control characters with spaces."""
    printable = "".join(c if c.isprintable() else " " for c in text[: max_length + 1])
    return printable if len(printable) <= max_length else f"{printable[: max_length - 1]}…"


def quote_values(values: Iterable[str]) -> str:
    """Format `values` for a message, as a list of quoted and truncated strings."""
    return format_list(f'"{truncate_value(value)}"' for value in values)
