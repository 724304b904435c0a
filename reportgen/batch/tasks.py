"""The configs of a run: their discovery, output paths, history and fingerprints."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from reportgen.batch.alerts import PendingAlertStore
from reportgen.batch.history import HistoryStore, compute_fingerprint
from reportgen.batch.output_paths import OutputPattern, build_placeholder_values
from reportgen.batch.records import compute_digest
from reportgen.config.loading import ConfigFile, load_config
from reportgen.config.paths import collect_files_by_name, combine_hashes
from reportgen.config.report_key import ReportKey, can_have_multiple_responses
from reportgen.config.sources import DataSource
from reportgen.config.theme import Theme, load_theme
from reportgen.errors import ReportError
from reportgen.immutable import immutable
from reportgen.storage import hash_file
from reportgen.version import VERSION

if TYPE_CHECKING:
    from reportgen.analysis.inputs.loading import Inputs


def find_configs(paths: Sequence[Path]) -> list[Path]:
    """Return the configs in `paths`, without duplicates.

    A directory is replaced by the YAML files directly in it. One with none is returned as is, so
    that loading it reports the error.
    """
    configs: dict[str, Path] = {}
    for path in paths:
        try:
            entries = [p for p in path.iterdir() if not p.name.startswith(".")]
        except OSError:
            entries = []
        yaml_files = sorted(p for p in entries if p.suffix.lower() in (".yaml", ".yml"))
        configs |= {os.path.realpath(p): p for p in yaml_files or [path]}
    return list(configs.values())


def _hash_source_files(source: DataSource) -> str | None:
    """Return the hash that reading `source` would give, or None if a file cannot be read."""
    hashes = {
        name: hash_file(file) or "" for name, file in collect_files_by_name(source.paths).items()
    }
    if not (hashes and all(hashes.values())):
        return None
    return next(iter(hashes.values())) if source.is_single_file else combine_hashes(hashes)


@immutable
class ConfigTask:
    """A loaded config, with its output patterns and theme."""

    config_file: ConfigFile
    patterns: tuple[OutputPattern, ...]
    theme: Theme
    created: datetime
    # Whether -o overrides the outputs. Such runs have separate history, so they consume no alert.
    is_redirected: bool

    @classmethod
    def load(cls, path: Path, outputs: Sequence[Path], created: datetime) -> "ConfigTask":
        """Load the config at `path` for a run at time `created`; any `outputs` replace its own."""
        if os.path.isdir(path):
            raise ReportError(
                "this directory has no readable .yaml config. Name a config file.", str(path)
            )
        config_file = load_config(path)
        config = config_file.config
        directory, paths = (Path(), outputs) if outputs else (path.parent, config.output)
        patterns = tuple(OutputPattern.from_path(directory, path) for path in dict.fromkeys(paths))
        with config_file.locate_errors():
            for pattern in patterns:
                pattern.validate(bool(config.by))
        default = OutputPattern(
            directory, Path("{name}-{group}.pdf" if config.by else "{name}.pdf")
        )
        theme = load_theme(config.css, config.template)
        return cls(config_file, patterns or (default,), theme, created, bool(outputs))

    @property
    def can_have_multiple_reports(self) -> bool:
        """Whether the data must be read to determine the keys of its reports."""
        config = self.config_file.config
        return (
            bool(config.by)
            or can_have_multiple_responses(config.formula)
            or self._has_response_placeholder
        )

    @property
    def _has_response_placeholder(self) -> bool:
        return any(p.has_response_placeholder for p in (*self.patterns, self._scored_pattern) if p)

    @property
    def _scored_pattern(self) -> OutputPattern | None:
        return OutputPattern.from_scored_sheet(
            self.config_file.path.parent, self.config_file.config
        )

    def resolve_scored_paths(
        self, targets: Mapping[ReportKey, Iterable[Path]]
    ) -> dict[ReportKey, Path]:
        """Return each report's `predict.save` path, which must differ from its other `targets`."""
        if (pattern := self._scored_pattern) is None:
            return {}
        values = build_placeholder_values(targets, self.name, self.date)
        with self.config_file.locate_errors():
            response_count = len({key.response for key in targets})
            pattern.validate(bool(self.config_file.config.by), many_responses=response_count > 1)
            return {
                key: pattern.expand_distinct(values[key], paths) for key, paths in targets.items()
            }

    def resolve_ungrouped_paths(self, report_keys: Collection[ReportKey]) -> dict[ReportKey, Path]:
        """Return for each of `report_keys` the `predict.save` path of the rows in no group."""
        if not ((pattern := self._scored_pattern) and self.config_file.config.by):
            return {}
        values = build_placeholder_values(report_keys, self.name, self.date)
        return {key: pattern.expand_ungrouped(values[key]) for key in report_keys}

    def resolve_targets(
        self, report_keys: Collection[ReportKey]
    ) -> dict[ReportKey, tuple[Path, ...]]:
        """Return the output paths for each of `report_keys`."""
        config, patterns = self.config_file.config, self.patterns
        if len({key.response for key in report_keys}) > 1:
            if not (config.output or self.is_redirected):
                stem = "{name}-{response}-{group}" if config.by else "{name}-{response}"
                patterns = (replace(patterns[0], template=Path(f"{stem}.pdf")),)
            with self.config_file.locate_errors():
                for pattern in patterns:
                    pattern.validate(bool(config.by), many_responses=True)
        values = build_placeholder_values(report_keys, self.name, self.date)
        return {
            key: tuple(dict.fromkeys(pattern.expand(values[key]) for pattern in patterns))
            for key in report_keys
        }

    @property
    def name(self) -> str:
        return self.config_file.path.stem

    @property
    def date(self) -> str:
        return self.created.date().isoformat()

    @cached_property
    def roots(self) -> list[Path]:
        return [pattern.get_fixed_directory(self.name) for pattern in self.patterns]

    @cached_property
    def writer_roots(self) -> list[Path]:
        """`roots` plus the directory of `predict.save`, which does not affect the index's path."""
        if pattern := self._scored_pattern:
            return [*self.roots, pattern.get_fixed_directory(self.name)]
        return self.roots

    @cached_property
    def settings_hash(self) -> str:
        epoch = os.environ.get("SOURCE_DATE_EPOCH")
        config = self.config_file.config
        scored_name = config.scored_path and config.scored_path.name
        monitors_drift = "drift" in config.fail_on  # decides whether a large model gets a baseline
        return compute_digest(
            VERSION,
            epoch,
            config.to_portable_dict(),
            self.theme.contents,
            scored_name,
            monitors_drift,
        )

    @cached_property
    def _file_fingerprint(self) -> str | None:
        sources = self.config_file.config.sources
        hashes = [sha256 for source in sources if (sha256 := _hash_source_files(source))]
        if len(hashes) < len(sources):
            return None
        return compute_fingerprint(self.settings_hash, hashes[0], "".join(hashes[1:]) or None)

    def get_fingerprint(self, inputs: "Inputs | None") -> str | None:
        """Return the fingerprint of the settings and the data in `inputs`.

        If `inputs` is None, hash the data files instead; that gives None for a database source.
        """
        if inputs is None:
            return self._file_fingerprint
        return compute_fingerprint(
            self.settings_hash, inputs.dataset.sha256, inputs.new_rows_sha256
        )

    @property
    def has_database_source(self) -> bool:
        return any(source.url for source in self.config_file.config.sources)

    @cached_property
    def _relative_config_path(self) -> str:
        return HistoryStore(self.roots[0], "").to_relative_name(
            Path(os.path.realpath(self.config_file.path))
        )

    def get_history(self, report_key: ReportKey | None = None) -> HistoryStore:
        """Return the history store for `report_key`, or for the config's manifest if it is None.

        Its key depends on the config's path relative to the outputs, so the two can be moved
        together.
        """
        key_fields = [report_key.group] if report_key else []
        if report_key and report_key.response:
            key_fields.append(report_key.response)
        key = compute_digest(self._relative_config_path, self.is_redirected, *key_fields)[:16]
        return HistoryStore(self.roots[0], f"{self.name[:60]}-{key}")

    def get_alert_store(self, history: HistoryStore) -> PendingAlertStore:
        """Return the store of pending alerts that belongs to `history`."""
        return PendingAlertStore(history, self.config_file.config.fail_on, self.date)

    def load_inputs(self) -> "Inputs":
        """Read the data of a config that has a single report."""
        from reportgen.analysis.inputs.loading import read_inputs  # loads pandas

        with self.config_file.locate_errors():
            return read_inputs(self.config_file.config)

    def load_inputs_by_report(self) -> dict[ReportKey, "Inputs | ReportError"]:
        """Read the data, and return each report's inputs or its read error."""
        from reportgen.analysis.inputs.multiple_responses import iter_report_inputs, read_responses

        with self.config_file.locate_errors():
            responses = read_responses(self.config_file.config)
            return dict(iter_report_inputs(responses, self._has_response_placeholder))
