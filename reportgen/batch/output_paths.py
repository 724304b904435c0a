"""Expand {name}, {response}, {group} and {date} into safe and distinct output paths."""

import hashlib
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from reportgen.config.formats import FIGURE_PLACEHOLDER
from reportgen.config.report_key import ReportKey
from reportgen.config.schema import Config
from reportgen.errors import ConfigKey, ReportError
from reportgen.immutable import immutable
from reportgen.storage import normalize_path_key

_PLACEHOLDER = re.compile(r"\{(name|response|group|date)\}")
_UNGROUPED_NAME = "_ungrouped"  # the {group} of the prediction rows that are in no group
_RESERVED = re.compile(
    rf"({_UNGROUPED_NAME}|index|reportgen-index|con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE
)
_MAX_NAME_BYTES = 100


@immutable
class OutputPattern:
    """An output path with placeholders.

    Only `template`, which the user wrote, is expanded: `directory` may contain literal braces.
    """

    directory: Path
    template: Path
    key: ConfigKey = ("output",)

    @classmethod
    def from_path(cls, directory: Path, path: Path) -> "OutputPattern":
        """Return the pattern for `path`, split at `directory` if it is inside it."""
        return cls(
            directory, path.relative_to(directory) if path.is_relative_to(directory) else path
        )

    @classmethod
    def from_scored_sheet(cls, directory: Path, config: Config) -> "OutputPattern | None":
        """Return the pattern for `predict.save` in `config`, if set, relative to `directory`."""
        path = config.scored_path
        return replace(cls.from_path(directory, path), key=("predict", "save")) if path else None

    def expand_distinct(self, values: Mapping[str, str], other_paths: Iterable[Path]) -> Path:
        """Expand with `values`, and raise ReportError if the path is one of `other_paths`."""
        path = self.expand(values)
        if normalize_path_key(path) in map(normalize_path_key, other_paths):
            problem = f'the report is written to "{path.name}" too. Give the sheet its own name.'
            raise ReportError(problem, key=self.key)
        return path

    def expand_ungrouped(self, values: Mapping[str, str]) -> Path:
        """Expand with `values` to the path for the prediction rows that are in no group."""
        return self.expand({**values, "group": _UNGROUPED_NAME})

    @property
    def has_response_placeholder(self) -> bool:
        return "{response}" in str(self.template)

    def validate(self, grouped: bool, many_responses: bool = False) -> None:
        """Raise ReportError if a placeholder is unknown, missing or not applicable.

        {group} is required exactly when `grouped`, and {response} is required when
        `many_responses`.
        """
        template = str(self.template)
        user_text = self.template.name if self.template.is_absolute() else template
        remainder = _PLACEHOLDER.sub("", user_text.replace(FIGURE_PLACEHOLDER, ""))
        if unknown := re.search(r"\{\w*\}", remainder):
            supported = f"{{name}}, {{response}}, {{group}}, {{date}} or {FIGURE_PLACEHOLDER}"
            problem = f"{unknown[0]} is not a known placeholder. Use {supported}."
        elif grouped and "{group}" not in template:
            problem = f'every group would write "{user_text}". Put {{group}} in the output path.'
        elif not grouped and "{group}" in template:
            problem = "{group} needs `by`. Add it, or take {group} out of the output path."
        elif many_responses and not self.has_response_placeholder:
            problem = (
                f'every response would write "{user_text}". Put {{response}} in the output path.'
            )
        else:
            return
        raise ReportError(problem, key=self.key)

    def expand(self, values: Mapping[str, str]) -> Path:
        """Return the resolved path, with each placeholder replaced from `values`."""
        expanded = _PLACEHOLDER.sub(lambda match: values[match[1]], str(self.template))
        return resolve_output_path(self.directory / expanded)

    def get_fixed_directory(self, name: str) -> Path:
        """Return the deepest directory common to all reports and dates of the config `name`."""
        varying = re.compile(r"\{(response|group|date)\}")
        fixed = next(p for p in self.template.parents if not varying.search(str(p)))
        return OutputPattern(self.directory, fixed).expand({"name": name})


def build_placeholder_values(
    report_keys: Collection[ReportKey], name: str, date: str
) -> dict[ReportKey, dict[str, str]]:
    """Return the placeholder values for each of `report_keys`, with config `name` and `date`."""
    responses = build_safe_file_names(key.response or "" for key in report_keys)
    stems = {key.group or "": "-".join(key.levels) for key in report_keys}
    groups = build_safe_file_names(stems, stems)
    return {
        key: {"name": name, "date": date}
        | {"response": responses[key.response or ""], "group": groups[key.group or ""]}
        for key in report_keys
    }


def resolve_output_path(path: Path) -> Path:
    """Resolve the symlinks in `path`, except a final one whose target has a different suffix."""
    resolved = Path(os.path.realpath(path))
    same_suffix = resolved.suffix == path.suffix or not path.suffix
    return resolved if same_suffix else Path(os.path.realpath(path.parent), path.name)


def build_safe_file_names(groups: Iterable[str], stems: Mapping[str, str] = {}) -> dict[str, str]:
    """Return a file name for each of `groups` that is valid and distinct on common file systems.

    `stems` overrides the text that a group's name starts from. A name that had to be sanitised, or
    that differs from another only in case, gains a hash of the group.
    """
    sanitized = {group: _sanitize_file_name(stems.get(group, group)) for group in groups}
    name_counts = Counter(map(normalize_path_key, sanitized.values()))

    def make_unique(group: str, name: str) -> str:
        looks_hashed = re.search(r"-[0-9a-f]{8}$", name.lower())
        is_distinct = name_counts[normalize_path_key(name)] == 1 and not looks_hashed
        if name == stems.get(group, group) and is_distinct and not _RESERVED.fullmatch(name):
            return name
        digest = hashlib.sha256(group.encode(errors="backslashreplace")).hexdigest()
        return f"{name.replace('.', '_')}-{digest[:8]}"

    return {group: make_unique(group, name) for group, name in sanitized.items()}


def _sanitize_file_name(group: str) -> str:
    characters = (
        c if unicodedata.category(c)[0] in "LMN" or c in " -_.,+&()" else "_" for c in group
    )
    truncated = "".join(characters).encode()[:_MAX_NAME_BYTES].decode(errors="ignore")
    return truncated.lstrip(". -").rstrip(". ") or "_"
