"""Propose a model and settings for a user's data file, and format them as YAML."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from reportgen.analysis.inputs.loading import read_inputs
from reportgen.config.schema import Config
from reportgen.config.yaml_parser import format_flow_yaml
from reportgen.data.dataset import CategoricalColumn, Column, OpenTable
from reportgen.data.sources import open_table
from reportgen.errors import ReportError
from reportgen.formula.names import NameResolver
from reportgen.immutable import immutable
from reportgen.pipeline import run_analysis
from reportgen.scaffold.calendar_levels import sort_calendar_levels
from reportgen.scaffold.column_roles import (
    WEAKER_ASSOCIATION_REASON,
    can_be_compact_dates,
    can_be_response,
    count_category_codes,
    guess_family,
    guess_response,
    select_initial_predictors,
)
from reportgen.scaffold.inferred_settings import Guess, InferredSettings
from reportgen.scaffold.response_scales import sort_scale_levels
from reportgen.scaffold.survival_columns import SurvivalColumns, guess_survival_columns

_MAX_REREAD_COLUMNS = 30  # each one opens the file again
_MAX_EXCLUSION_BYTES = 800_000  # keeps the config below its size limit
ParsedColumns = dict[str, Column | ReportError]


@immutable
class ConfigProposal:
    """A proposed model, with the settings needed to read its data."""

    settings: InferredSettings
    response: str
    is_response_guessed: bool
    predictors: Sequence[str]
    exclusion_reasons: Mapping[str, str]
    survival: SurvivalColumns | None = None  # if set, `response` is its event

    @property
    def formula(self) -> str:
        return _build_formula(self.survival or self.response, self.predictors)

    def to_yaml(self) -> str:
        """Return the commented config, without non-printable characters."""
        text = "\n".join(self._iter_lines()) + "\n"
        return "".join(c for c in text if c.isprintable() or c == "\n")

    def _iter_lines(self) -> Iterator[str]:
        path = format_flow_yaml(self.settings.data_path.as_posix())
        if data_lines := list(self._format_guesses("data")):
            yield from ["data:", f"  path: {path}", *data_lines]
        else:
            yield f"data: {path}"
        yield ""
        if self.is_response_guessed:
            yield "# The response, left of the ~, is a guess. Change it if it is wrong."
        if WEAKER_ASSOCIATION_REASON in self.exclusion_reasons.values():
            yield "# These predictors were chosen by their association with the response, which"
            yield "# makes their p-values too small. Replace them with those of your hypothesis."
        yield "formula: >-"
        yield from _wrap_text(self.formula, "  ")
        yield from self._format_guesses()
        yield from self._format_exclusions()
        yield "\n# Add the labels and units to print, as in {label: Height, unit: cm}."
        yield "variables:"
        for name in (*_list_columns(self.survival or self.response), *self.predictors):
            if guess_lines := list(self._format_guesses("variables", name)):
                yield from [f"  {format_flow_yaml(name)}:", *guess_lines]
            else:
                yield f"  {format_flow_yaml(name)}: {{}}"

    def _format_exclusions(self) -> Iterator[str]:
        names_by_reason = defaultdict(list)
        for name, reason in self.exclusion_reasons.items():
            names_by_reason[reason].append(name)
        if names_by_reason:
            yield "\n# Columns left out:"
        byte_count = 0
        for reason, names in names_by_reason.items():
            for line in _wrap_text(" ".join(f"{', '.join(names)}: {reason}".split()), "#  "):
                if (byte_count := byte_count + len(line.encode()) + 1) > _MAX_EXCLUSION_BYTES:
                    yield "#  The others are not listed, because a config's size is limited."
                    return
                yield line

    def _format_guesses(self, *parent_key: str) -> Iterator[str]:
        indent = "  " * len(parent_key)
        for key, guess in self.settings.guesses.items():
            if key[:-1] == parent_key:
                yield from _wrap_text(f"GUESS, to check: {guess.reason}", f"{indent}# ")
                yield f"{indent}{key[-1]}: {format_flow_yaml(guess.value)}"


def propose_config(data_path: Path, requested_response: str | None) -> ConfigProposal:
    """Propose a config for the file at `data_path`.

    The response is `requested_response`, or a guess if that is None.
    """
    settings = InferredSettings(data_path)
    table, parsed = settings.read_with_guesses(_parse_all_columns)
    ambiguous = [name for name, column in parsed.items() if _is_ambiguous(name, column)]
    named_response = (
        NameResolver(table.headers, hint=table.header_hint).resolve(requested_response)
        if requested_response
        else None
    )
    ambiguous.sort(key=lambda name: (name != named_response, isinstance(parsed[name], ReportError)))
    for name in ambiguous[:_MAX_REREAD_COLUMNS]:
        parsed |= _filter_same_length(_reread_column(settings, name, parsed[name]), parsed)
    columns = {
        name: column for name, column in parsed.items() if not isinstance(column, ReportError)
    }
    survival = guess_survival_columns(columns, named_response)
    guessed_response = survival.event if survival else named_response or guess_response(columns)
    response = _validate_response(guessed_response, parsed, data_path)
    left_side = survival or response
    columns = {n: c for n, c in columns.items() if not (survival and n in survival.times)}
    predictors, exclusion_reasons = select_initial_predictors(columns, response)
    tried: set[str] = set()
    while not tried >= {response, *predictors}:
        # A guess such as "99 is missing" changes a column, and so possibly the selection.
        with suppress(ReportError):  # the trial fit excludes the column that causes it
            reread = settings.read_with_guesses(
                _read_model_columns, _build_formula(left_side, predictors)
            )
            columns |= _filter_same_length(
                {n: c for n, c in reread.items() if n in columns}, columns
            )
        tried |= {response, *predictors}
        predictors, exclusion_reasons = select_initial_predictors(columns, response)
    exclusion_reasons |= {
        name: e.message for name, e in parsed.items() if isinstance(e, ReportError)
    }
    exclusion_reasons |= {
        alias: "it has no name" for alias, header in table.aliases.items() if alias == header
    }
    settings.restrict_to_columns([*_list_columns(left_side), *predictors])
    for name in predictors:
        _propose_coding(settings, name, columns[name])
    if survival:
        reason = (
            f"{survival.times[-1]} seems to be the time to an event, which {response} marks. If "
            "not, remove this key and Surv()."
        )
        settings.guesses[("family",)] = Guess("cox", reason, response)
    elif family := guess_family(response, columns[response]):
        settings.guesses[("family",)] = Guess(*family, response)
    _propose_response_order(settings, response, columns[response])
    rejections = _find_rejected_predictors(settings, left_side, predictors)
    predictors = [name for name in predictors if name not in rejections]
    settings.restrict_to_columns([*_list_columns(left_side), *predictors])
    file_order = {name: index for index, name in enumerate(table.headers)}
    exclusions = sorted(
        (exclusion_reasons | rejections).items(), key=lambda item: file_order.get(item[0], -1)
    )
    return ConfigProposal(
        settings, response, not requested_response, predictors, dict(exclusions), survival
    )


def _propose_response_order(settings: InferredSettings, name: str, column: Column) -> None:
    """Add to `settings` any order that the words of the response `column`, called `name`, imply."""
    if not isinstance(column, CategoricalColumn) or column.has_stated_order:
        return
    if len(column.levels) > 2 and (levels := sort_scale_levels(column.levels)):
        reason = "its levels are in order, from the lowest."
        settings.guesses["variables", name, "levels"] = Guess(levels, reason, name)


def _propose_coding(settings: InferredSettings, name: str, column: Column) -> None:
    """Add to `settings` any guess that the `column` called `name` has codes or calendar names."""
    if code_count := count_category_codes(name, column):
        reason = f"its {code_count} whole numbers may be codes. If they are amounts, write numeric."
        settings.propose_type(name, "categorical", reason)
    elif isinstance(column, CategoricalColumn) and (levels := sort_calendar_levels(column.levels)):
        reason = "its levels are in calendar order. The first that occurs is the reference."
        settings.guesses["variables", name, "levels"] = Guess(levels, reason, name)


def _find_rejected_predictors(
    settings: InferredSettings, response: str | SurvivalColumns, predictors: Sequence[str]
) -> dict[str, str]:
    """Fit the model as a run would, and return the `predictors` that it rejects, with the errors.

    If the full model is rejected, the predictors are added one at a time. A guessed family that
    cannot fit `response` alone is removed from `settings`; any other such error is raised.
    """

    def try_fit(names: Sequence[str]) -> ReportError | None:
        trial = replace(settings)
        trial.restrict_to_columns([*_list_columns(response), *names])
        try:
            trial.read_with_guesses(_fit_model, _build_formula(response, names))
        except ReportError as error:
            return error
        settings.guesses |= trial.guesses
        return None

    if not try_fit(predictors):
        return {}
    if try_fit([]):
        settings.guesses.pop(("family",), None)
        if response_error := try_fit([]):
            raise response_error
    accepted: list[str] = []
    reasons = {}
    for name in predictors:
        if error := try_fit([*accepted, name]):
            reasons[name] = error.message
        else:
            accepted.append(name)
    return reasons


def _fit_model(config: Config) -> None:
    run_analysis(read_inputs(config))


def _parse_all_columns(config: Config) -> tuple[OpenTable, ParsedColumns]:
    table = open_table(config.data)
    return table, dict(table.infer_all_columns())


def _read_model_columns(config: Config) -> Mapping[str, Column]:
    inputs = read_inputs(config)
    inputs.select_sample()  # some ambiguities are detected only when the rows are selected
    return inputs.dataset.columns


def _is_ambiguous(name: str, column: Column | ReportError) -> bool:
    if isinstance(column, ReportError):
        return bool(column.setting)
    return can_be_compact_dates(name, column)


def _reread_column(
    settings: InferredSettings, name: str, column: Column | ReportError
) -> Mapping[str, Column]:
    """Read the column `name` again with guessed settings; discard them if the read still fails."""
    original_guesses = dict(settings.guesses)
    # A guess under `data` applies to every column, so check that the earlier ones still parse.
    guessed_columns = dict.fromkeys(
        guess.column for guess in original_guesses.values() if guess.column
    )
    if not isinstance(column, ReportError):
        reason = "its numbers read as year, month and day. If they are not, write numeric."
        settings.propose_type(name, "date", reason)
    try:
        return settings.read_with_guesses(
            _read_model_columns, _build_formula(name, list(guessed_columns)), name
        )
    except ReportError:
        settings.guesses = original_guesses
        return {}


def _filter_same_length(
    columns: Mapping[str, Column], others: Mapping[str, Column | ReportError]
) -> dict[str, Column]:
    """Return the `columns` that have as many rows as `others`.

    Which rows are dropped as totals can depend on the columns read, so two reads may not align.
    """
    lengths = {
        len(other.missing) for other in others.values() if not isinstance(other, ReportError)
    }
    return {name: column for name, column in columns.items() if lengths <= {len(column.missing)}}


def _validate_response(name: str | None, parsed: ParsedColumns, data_path: Path) -> str:
    errors = (column for column in parsed.values() if isinstance(column, ReportError))
    column = next(errors, None) if name is None else parsed[name]
    if isinstance(column, ReportError):
        raise column
    if name is None or column is None or not can_be_response(column):
        raise ReportError(
            "the response must be a non-constant numeric column, or have a few categories. "
            "Name one with --response.",
            data_path.name,
        )
    return name


def _list_columns(response: str | SurvivalColumns) -> tuple[str, ...]:
    return (response,) if isinstance(response, str) else (*response.times, response.event)


def _build_formula(response: str | SurvivalColumns, predictors: Sequence[str]) -> str:
    left = (
        _quote_name(response)
        if isinstance(response, str)
        else response.format_response(_quote_name)
    )
    return f"{left} ~ {' + '.join(map(_quote_name, predictors)) or '1'}"


def _quote_name(name: str) -> str:
    name = " ".join(name.split())
    if re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
        return name
    return f'Q("{name}")' if "`" in name else f"`{name}`"


def _wrap_text(text: str, prefix: str) -> list[str]:
    lines = textwrap.wrap(text, 98 - len(prefix), break_long_words=False, break_on_hyphens=False)
    return [prefix + line for line in lines]
