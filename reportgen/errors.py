"""User-facing errors, which state a location, a problem and a fix."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches

from reportgen.formatting import format_list

ConfigKey = tuple[str | int, ...]


class ReportError(Exception):
    """Input from which no report can be generated. The message states the problem, then the fix.

    `location` is a file name and `line` a line number in it. Code that has no access to the
    config's line numbers sets the offending config `key` instead, which `ConfigFile` later resolves
    to a location.

    If the input is ambiguous, `setting` holds the most likely resolution, such as `{("data",
    "last_row"): 13}`. If the doubt is whether some data are real, `accepting_setting` holds the
    resolution that takes them as they are.
    """

    def __init__(
        self,
        message: str,
        location: str = "",
        key: ConfigKey = (),
        setting: Mapping[ConfigKey, object] | None = None,
        line: int | None = None,
        accepting_setting: Mapping[ConfigKey, object] | None = None,
    ) -> None:
        super().__init__(message, location, key, setting, line, accepting_setting)
        self.message = message
        self.location = location
        self.key = key
        self.setting = dict(setting or {})
        self.line = line
        self.accepting_setting = dict(accepting_setting or {})

    def with_location(self, location: str, line: int | None) -> "ReportError":
        """Return a copy of this error at `location` and `line`, without its config key."""
        return ReportError(self.message, location, (), self.setting, line, self.accepting_setting)

    def __str__(self) -> str:
        location = self.location or ".".join(map(str, self.key))
        location += f":{self.line}" if self.location and self.line else ""
        return f"{location}: {self.message}" if location else self.message


class FormatUnavailableError(ReportError):
    """One output format cannot be rendered on this machine or for this report.

    The other outputs are still written.
    """


@contextmanager
def attach_config_key(*key: str | int) -> Iterator[None]:
    """Attach the config `key` to any `ReportError` raised without a location or key."""
    try:
        yield
    except ReportError as error:
        if error.location or error.key:
            raise
        raise ReportError(error.message, key=key, setting=error.setting) from None


def find_closest_match(name: str, choices: Iterable[str]) -> str | None:
    """Return the item of `choices` closest to `name`, ignoring case, or None if none is close."""
    folded = {choice.casefold(): choice for choice in choices}
    matches = get_close_matches(name.casefold()[:200], folded, n=1)
    return folded[matches[0]] if matches else None


def format_suggestion(name: str, choices: Iterable[str], noun: str = "choices") -> str:
    """Return a sentence that suggests the closest match for `name`, or else lists `choices`.

    `noun` is the plural noun that introduces the list.
    """
    folded = {choice.casefold(): choice for choice in choices}
    if (closest := find_closest_match(name, folded.values())) is not None:
        return f'Did you mean "{closest}"?'
    quoted_choices = (f'"{choice}"' for choice in folded.values())
    return f"The {noun} are {format_list(quoted_choices, max_items=20)}."
