"""A config change that is recommended for a failed assumption check."""

from typing import Literal

from reportgen.immutable import immutable


@immutable
class Recommendation:
    """A config change. The field names are keys of the results JSON.

    Depending on `kind`, `value` is a term, a response, a column, a family, or the value for the
    config key that `kind` names.
    """

    kind: Literal[
        "add_term",
        "replace_term",
        "compare",
        "random_term",
        "response",
        "as_factor",
        "family",
        "standard_errors",
        "exclude_rows",
        "bootstrap",
    ]
    value: bool | str | dict[str, str | int | list[str]] | list[int]

    @property
    def is_for_time_series(self) -> bool:
        return isinstance(self.value, dict) and "hac" in self.value
