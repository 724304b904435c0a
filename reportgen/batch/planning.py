"""Expand configs into the reports that they define, and determine which are up to date."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from reportgen.batch.history import HistoryStore
from reportgen.batch.jobs import Job
from reportgen.batch.records import HistoryRecord, compute_digest
from reportgen.batch.report_manifest import match_previous_keys, update_manifest
from reportgen.batch.tasks import ConfigTask
from reportgen.config.report_key import ReportKey
from reportgen.errors import ReportError
from reportgen.immutable import immutable
from reportgen.storage import normalize_path_key

if TYPE_CHECKING:
    from reportgen.analysis.inputs.loading import Inputs


@immutable
class PlannedReport:
    """One report's output paths and previous history record, and its inputs once they are read."""

    task: ConfigTask
    key: ReportKey
    targets: tuple[Path, ...]
    history: HistoryStore
    previous_record: HistoryRecord
    is_indexed: bool
    inputs: "Inputs | None" = None
    read_error: ReportError | None = None
    scored_path: Path | None = None  # the one of `targets` that is `predict.save`
    ungrouped_path: Path | None = None  # the one for the prediction rows that are in no group

    def with_ungrouped_target(self, path: Path | None) -> "PlannedReport":
        """Return this report with `path` as a target, if it saves the rows in no group there."""
        if path is None:
            return self
        if self.inputs:
            is_target = self.inputs.needs_ungrouped_sheet(path)
        else:
            is_target = path in self.history.list_targets(self.previous_record)
        return (
            replace(self, targets=(*self.targets, path), ungrouped_path=path) if is_target else self
        )

    @property
    def label(self) -> str:
        path = self.task.config_file.path
        return f"{path} [{self.key.name}]" if self.key.name else str(path)

    @property
    def needs_verdicts(self) -> bool:
        return self.is_indexed or bool(self.task.config_file.config.fail_on)

    @cached_property
    def is_up_to_date(self) -> bool:
        previous = self.previous_record
        if (
            self.read_error
            or not previous.snapshot
            or (self.needs_verdicts and not previous.judged)
        ):
            return False
        if self.is_indexed and previous.snapshot.effects is None:
            return False
        fingerprint = self.task.get_fingerprint(self.inputs)
        return fingerprint == previous.fingerprint and self.history.are_outputs_intact(
            previous, self.targets
        )

    def with_inputs(self) -> "PlannedReport":
        """Return this report with its data loaded, or raise its `read_error`."""
        if self.read_error:
            with self.task.config_file.locate_errors():
                raise self.read_error
        return self if self.inputs else replace(self, inputs=self.task.load_inputs())

    def to_job(self, report_count: int = 1) -> Job:
        """Return the job that generates this report, in a run of `report_count` reports."""
        task = self.task
        return Job(
            task.config_file,
            task.theme,
            task.settings_hash,
            self.targets,
            task.created,
            self.previous_record,
            self.needs_verdicts,
            self.inputs,
            scored_path=self.scored_path,
            ungrouped_path=self.ungrouped_path,
            is_indexed=self.is_indexed,
            report_count=report_count,
        )


def plan_reports(
    task: ConfigTask, is_batch: bool, force: bool, before_read: Callable[[], None]
) -> list[PlannedReport]:
    """Return the reports that `task` defines. `is_batch` says whether the run has an index anyway.

    The data are read only if they determine the report keys, and then only if `force` is set or a
    report is outdated. `before_read` is called first.
    """

    def build_plans(
        inputs_by_key: Mapping[ReportKey, "Inputs | ReportError | None"],
    ) -> list[PlannedReport]:
        is_indexed = is_batch or len(inputs_by_key) > 1
        outputs = task.resolve_targets(inputs_by_key)
        scored_paths = task.resolve_scored_paths(outputs)
        ungrouped_paths = task.resolve_ungrouped_paths(outputs)
        previous_keys = match_previous_keys(manifest.parts, inputs_by_key)
        planned = []
        for key, paths in outputs.items():
            inputs = inputs_by_key[key]
            report = PlannedReport(
                task,
                key,
                targets=(*paths, scored_paths[key]) if scored_paths else paths,
                history=task.get_history(key),
                previous_record=task.get_history(previous_keys.get(key, key)).read(),
                is_indexed=is_indexed,
                inputs=None if isinstance(inputs, ReportError) else inputs,
                read_error=inputs if isinstance(inputs, ReportError) else None,
                scored_path=scored_paths.get(key),
            )
            planned.append(report.with_ungrouped_target(ungrouped_paths.get(key)))
        return planned

    manifest = task.get_history().read() if task.can_have_multiple_reports else HistoryRecord()
    if not task.can_have_multiple_reports:
        return build_plans({ReportKey(): None})
    if not force and manifest.parts and manifest.fingerprint == task.get_fingerprint(None):
        planned = build_plans(dict.fromkeys(manifest.parts))
        if all(report.is_up_to_date for report in planned):
            return planned
    before_read()
    return build_plans(task.load_inputs_by_report())


def build_manifests(reports: Sequence[PlannedReport]) -> tuple[HistoryRecord, HistoryRecord]:
    """Return the previous and the updated manifest of the config that `reports` belong to.

    A manifest lists the config's report keys, so that an unchanged config need not read its data.
    """
    task, inputs = reports[0].task, next((r.inputs for r in reports if r.inputs), None)
    previous, config = task.get_history().read(), task.config_file.config
    if inputs is None:
        return previous, previous
    keys = tuple(report.key for report in reports if not report.read_error)
    current = HistoryRecord(
        task.get_fingerprint(inputs) or "",
        model=compute_digest(config.by, config.where),
        parts=keys,
    )
    failed_keys = [report.key for report in reports if report.read_error]
    return previous, update_manifest(
        previous,
        current,
        failed_keys,
        task.date,
        lambda key: bool(task.get_history(key).read().snapshot),
    )


class OutputPathRegistry:
    """Maps each output file to the report that writes it, to detect collisions.

    Figure paths are registered late, because they are known only after the report is generated.
    """

    def __init__(self) -> None:
        self._owners: dict[str, PlannedReport] = {}

    def register(self, report: PlannedReport, paths: Iterable[Path]) -> None:
        """Assign `paths` to `report`, and raise ReportError if another report has one of them."""
        for path in paths:
            owner = self._owners.setdefault(normalize_path_key(path), report)
            if owner.task is not report.task or owner.key != report.key:
                raise ReportError(
                    f"both {owner.label} and {report.label} name this output, so nothing was "
                    "written. Make the paths distinct, with {name} or {group}.",
                    str(path),
                )
