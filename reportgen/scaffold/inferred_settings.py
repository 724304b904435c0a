"""The settings that `init` infers by reading the data as a run would."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from reportgen.config.loading import make_config
from reportgen.config.schema import Config
from reportgen.errors import ConfigKey, ReportError
from reportgen.immutable import immutable

_MAX_RETRIES = 100
_ReadResult = TypeVar("_ReadResult")


@immutable
class Guess:
    """A guessed config value, and the reason that is printed above it."""

    value: object
    reason: str
    column: str | None  # the column that needs it; None if the whole table does


@dataclass
class InferredSettings:
    """The guesses made so far for one data file, by config key."""

    data_path: Path
    guesses: dict[ConfigKey, Guess] = field(default_factory=dict)

    def build_config(self, formula: str) -> Config:
        """Return a config with `formula` and the current guesses."""
        settings: dict[Any, Any] = {"data": {"path": self.data_path}, "formula": formula}
        for (*parents, name), guess in self.guesses.items():
            mapping = settings
            for parent in parents:
                mapping = mapping.setdefault(parent, {})
            mapping[name] = guess.value
        return make_config(settings)

    def read_with_guesses(
        self, read: Callable[[Config], _ReadResult], formula: str = "", column: str | None = None
    ) -> _ReadResult:
        """Call `read` on the config for `formula`, retrying with each error's suggested setting.

        An error that suggests nothing new is raised. New guesses outside `variables` are attributed
        to `column`.
        """
        for _ in range(_MAX_RETRIES):
            try:
                return read(self.build_config(formula))
            except ReportError as error:
                current = {key: guess.value for key, guess in self.guesses.items()}
                if current | error.setting == current:
                    raise
                for key, value in error.setting.items():
                    owner = str(key[1]) if key[0] == "variables" else column
                    self.guesses[key] = Guess(value, error.message, owner)
        return read(self.build_config(formula))

    def propose_type(self, column: str, column_type: str, reason: str) -> None:
        """Record the guess that `column` has `column_type`, with its `reason`."""
        self.guesses["variables", column, "type"] = Guess(column_type, reason, column)

    def restrict_to_columns(self, columns: Collection[str]) -> None:
        """Discard the guesses that only columns outside `columns` need."""
        self.guesses = {
            key: guess for key, guess in self.guesses.items() if guess.column in (None, *columns)
        }
