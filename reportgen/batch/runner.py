"""Run configs: plan the reports, reject path collisions, and generate the outdated reports."""

import contextlib
import itertools
import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from reportgen.batch.alerts import (
    Alert,
    build_removed_group_alerts,
    evaluate_alerts,
    validate_threshold_measures,
)
from reportgen.batch.index import has_index, write_index
from reportgen.batch.jobs import Job, JobResult, format_error, run_job
from reportgen.batch.outcomes import ReportOutcome, RunResult, Status
from reportgen.batch.output_paths import OutputPattern
from reportgen.batch.output_writer import remove_staged_files
from reportgen.batch.planning import (
    OutputPathRegistry,
    PlannedReport,
    build_manifests,
    plan_reports,
)
from reportgen.batch.records import HistoryRecord
from reportgen.batch.report_manifest import match_previous_keys
from reportgen.batch.tasks import ConfigTask, find_configs
from reportgen.batch.workers import LocalWorkers, WorkerRoutine, Workers
from reportgen.config.formats import FIGURE_PLACEHOLDER, get_output_format
from reportgen.config.loading import find_referenced_paths
from reportgen.config.report_key import ReportKey
from reportgen.errors import ReportError
from reportgen.immutable import immutable
from reportgen.storage import BackupFile, ProtectedInputs, get_report_time

_PRESTARTED_WORKERS = 4  # started before the number of groups is known
_INPUT_KEYS = ("data", "predict", "validate", "css", "template")


@immutable
class RunOptions:
    """The options of `reportgen run`."""

    outputs: tuple[Path, ...] = ()
    jobs: int | None = None
    force: bool = False
    scheduler: str | None = None


class RunHooks:
    """Callbacks during a run. The command overrides them to show progress and to start faster."""

    def on_planned(self, report_count: int) -> None:
        """Handle the end of planning, which found `report_count` reports."""

    def on_finished(self, outcome: ReportOutcome) -> None:
        """Handle the `outcome` of one report."""

    def on_backup(self, files: Sequence[BackupFile]) -> None:
        """Warn that the user-modified `files` were renamed instead of overwritten."""
        for file in files:
            self.warn(str(file))

    def warn(self, message: str) -> None:
        """Log `message` as a warning."""
        logging.getLogger("reportgen").warning("%s", message)

    def run_in_process(self, job: Job) -> JobResult:
        """Run `job` in this process, as a run with a single report does."""
        return run_job(job)

    def get_worker_routine(self, suffixes: frozenset[str]) -> WorkerRoutine:
        """Return the functions that local workers run, for the output formats in `suffixes`."""
        return WorkerRoutine()


def run_configs(paths: Sequence[Path], options: RunOptions, hooks: RunHooks) -> RunResult:
    """Generate the reports of the configs in `paths`, with `options` and the callbacks `hooks`."""
    with contextlib.ExitStack() as resources:
        return _Runner(paths, options, hooks, resources).run()


class _Runner:
    """The state of one run."""

    def __init__(
        self,
        paths: Sequence[Path],
        options: RunOptions,
        hooks: RunHooks,
        resources: contextlib.ExitStack,
    ) -> None:
        self.options, self.hooks, self.resources = options, hooks, resources
        self.created = get_report_time()
        self.tasks: list[ConfigTask] = []
        self.config_failures: list[ReportOutcome] = []  # configs that failed to load or plan
        self.output_paths = OutputPathRegistry()
        self.outcomes: dict[int, ReportOutcome] = {}
        self.pending_alert_files: list[Path] = []
        configs = find_configs(paths)
        for path in configs:
            with self._capture_config_error(path):
                self.tasks.append(ConfigTask.load(path, options.outputs, self.created))
        grouped = any(task.config_file.config.by for task in self.tasks)
        self.is_batch = grouped or configs != list(paths[:1])
        self.unloaded_configs = [outcome.config for outcome in self.config_failures]
        inputs = [path for task in self.tasks for path in task.config_file.config.input_files]
        inputs += [
            path
            for config in self.unloaded_configs
            for path in find_referenced_paths(config, *_INPUT_KEYS)
        ]
        self.protected = ProtectedInputs([*configs, *inputs])
        self.directories = {path.parent for path in (*configs, *inputs)}
        self.directories.update(root for task in self.tasks for root in task.writer_roots)
        self.roots = list(dict.fromkeys(root for task in self.tasks for root in task.roots))

    def run(self) -> RunResult:
        """Plan, generate and write every report, then the index of a batch."""
        plans = list(self._plan_tasks())
        reports = [report for planned in plans for report in planned]
        self.is_batch |= len(reports) > 1
        for report in reports:
            self.output_paths.register(report, report.targets)
        remove_staged_files({root for task in self.tasks for root in task.writer_roots})
        stale: list[ReportOutcome] = []
        for planned in plans:
            if planned[0].task.can_have_multiple_reports:
                stale += self._collect_stale_reports(planned)
        self.hooks.on_planned(len(reports) + len(self.config_failures))
        for outcome in self.config_failures:
            self.hooks.on_finished(outcome)
        for (index, report), result in self._execute_jobs(self._iter_outdated_jobs(reports)):
            self._record_outcome(index, self._write_result(report, result))
        outcomes = (*(self.outcomes[i] for i in range(len(reports))), *self.config_failures)
        run = RunResult(
            outcomes, stale=tuple(stale), pending_alert_files=tuple(self.pending_alert_files)
        )
        return self._add_index(run) if self.is_batch else run

    def _plan_tasks(self) -> Iterator[list[PlannedReport]]:
        for task in self.tasks:
            with self._capture_config_error(task.config_file.path):
                planned = plan_reports(
                    task, self.is_batch, self.options.force, self._prestart_workers
                )
                self.protected.check(target for report in planned for target in report.targets)
                yield planned

    def _add_index(self, run: RunResult) -> RunResult:
        # If no config loads, an existing index must still be updated to show the failures.
        configured_roots = (
            OutputPattern.from_path(config.parent, output).get_fixed_directory(config.stem)
            for config in self.unloaded_configs
            for output in find_referenced_paths(config, "output")
            if output.suffix
        )
        if not (roots := self.roots or list(filter(has_index, configured_roots))):
            return run
        try:
            has_workers = "_local_workers" in vars(self)  # reading the property would create them
            starmap = self._local_workers.starmap if has_workers else itertools.starmap
            outcomes = [o.strip_directories(self.directories) for o in (*run.outcomes, *run.stale)]
            index, backups = write_index(outcomes, roots, self.created, self.protected, starmap)
        except ReportError as error:
            return replace(run, index_error=str(error))
        self.hooks.on_backup(backups)
        return replace(run, index=index)

    @contextlib.contextmanager
    def _capture_config_error(self, config: Path) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # any failure must affect this config only
            self.config_failures.append(
                ReportOutcome(config, None, "failed", error=format_error(error, config))
            )

    def _iter_outdated_jobs(
        self, reports: list[PlannedReport]
    ) -> Iterator[tuple[tuple[int, PlannedReport], Job]]:
        """Yield a job for each outdated report, and record the outcome of the others.

        It is lazy, so a query is run, or data are read for Dask, only when a worker is free.
        """
        for index, planned in enumerate(reports):
            report = planned
            try:
                if report.task.has_database_source or report.read_error:
                    report = report.with_inputs()
                if not self.options.force and report.is_up_to_date:
                    files = {
                        t: report.history.list_target_files(report.previous_record, t)
                        for t in report.targets
                    }
                    self.output_paths.register(
                        report, itertools.chain.from_iterable(files.values())
                    )
                    outcome = self._evaluate_fail_on(report, report.previous_record, "up to date")
                    self._record_outcome(index, _attach_output_paths(outcome, files))
                    continue
                if self.options.scheduler:  # a remote worker may not have the data files
                    report = report.with_inputs()
                job = report.to_job(len(reports))
            except Exception as error:
                message = format_error(error, report.task.config_file.path)
                self._record_outcome(index, self._build_failure(report, message))
                continue
            yield (index, planned), job

    def _execute_jobs(
        self, jobs: Iterator[tuple[tuple[int, PlannedReport], Job]]
    ) -> Iterator[tuple[tuple[int, PlannedReport], JobResult]]:
        if (first := next(jobs, None)) is None:
            return
        if not self.is_batch and not self.options.scheduler:
            yield first[0], self.hooks.run_in_process(first[1])
            return
        workers: Workers
        if address := self.options.scheduler:
            from reportgen.batch.cluster import DaskWorkers

            workers = self.resources.enter_context(contextlib.closing(DaskWorkers(address)))
        else:
            workers = self._local_workers
        yield from workers.run(itertools.chain([first], jobs))

    @cached_property
    def _local_workers(self) -> LocalWorkers:
        suffixes = frozenset(
            get_output_format(p.template) for task in self.tasks for p in task.patterns
        )
        workers = LocalWorkers(self.options.jobs, self.hooks.get_worker_routine(suffixes))
        return self.resources.enter_context(contextlib.closing(workers))

    def _prestart_workers(self) -> None:
        if not self.options.scheduler:
            self._local_workers.prestart(_PRESTARTED_WORKERS)

    def _write_result(self, report: PlannedReport, result: JobResult) -> ReportOutcome:
        if not result.outputs:
            return self._build_failure(report, result.error)
        # Store the alerts first: once the record is replaced, they cannot be detected again.
        outcome = self._evaluate_fail_on(report, result.record, "written")
        try:
            paths = [path for files in result.outputs.values() for path in files]
            self.protected.check(paths)
            self.output_paths.register(report, paths)
            backups = report.history.commit(result.record, result.outputs, report.task.writer_roots)
        except ReportError as error:
            return replace(outcome, status="failed", error=str(error), snapshot=None)
        self.hooks.on_backup(backups)
        if report.previous_record.damaged:
            self.hooks.warn(f"{outcome.label}: its history was damaged, so it starts again.")
        is_model_changed = report.previous_record.model not in ("", result.record.model)
        if is_model_changed and "drift" in report.task.config_file.config.fail_on:
            self.hooks.warn(
                f"{outcome.label}: its model was edited, so this run is a new baseline."
            )
        if result.error:
            outcome = replace(outcome, status="failed", error=result.error)
        return replace(_attach_output_paths(outcome, result.outputs), kept=tuple(backups))

    def _evaluate_fail_on(
        self, report: PlannedReport, record: HistoryRecord, status: Status
    ) -> ReportOutcome:
        task, fail_on = report.task, report.task.config_file.config.fail_on
        alerts = evaluate_alerts(fail_on, record, report.previous_record, task.date)
        outcome = self._build_outcome(task, report.key, record, status, alerts)
        try:
            with task.config_file.locate_errors():
                validate_threshold_measures(
                    fail_on, record.snapshot.measures if record.snapshot else ()
                )
        except ReportError as error:
            return replace(outcome, status="failed", error=str(error))
        return outcome

    def _build_failure(self, report: PlannedReport, error: str) -> ReportOutcome:
        return replace(
            self._build_outcome(report.task, report.key, HistoryRecord(), "failed"), error=error
        )

    def _build_outcome(
        self,
        task: ConfigTask,
        key: ReportKey,
        record: HistoryRecord,
        status: Status,
        alerts: Sequence[Alert] = (),
    ) -> ReportOutcome:
        alert_store = task.get_alert_store(task.get_history(key))
        if pending := alert_store.add_alerts(alerts):
            self.pending_alert_files.append(alert_store.path)
        return ReportOutcome(
            task.config_file.path,
            key.group,
            status,
            snapshot=record.snapshot,
            drift=record.drift,
            due=pending,
            response=key.response,
            title=task.config_file.config.title or "",
            findings=record.findings,
            trend=record.trend,
        )

    def _collect_stale_reports(self, reports: Sequence[PlannedReport]) -> Iterator[ReportOutcome]:
        """Yield an outcome for each group removed from the data, and store the updated manifest.

        A group stays listed while its report files exist or it has a pending alert.
        """
        task = reports[0].task
        previous, manifest = build_manifests(reports)
        fail_on = task.config_file.config.fail_on
        if previous.damaged:
            self.hooks.warn(f"{task.name}: its list of groups was damaged, so it starts again.")
        recased = set(match_previous_keys(previous.parts, manifest.parts).values())
        listed = []
        for removed in manifest.gone:
            history = task.get_history(removed.part)
            record = replace(history.read(), drift=False, findings=())
            is_new = removed not in previous.gone and removed.part not in recased
            alerts = build_removed_group_alerts(fail_on, record, removed.since) if is_new else []
            outcome = self._build_outcome(task, removed.part, record, "stale", alerts)
            files = tuple(filter(os.path.isfile, history.list_targets(record)))
            if files or outcome.due:
                listed.append(removed)
                yield replace(outcome, outputs=files, stale_since=removed.since)
        if (manifest := replace(manifest, gone=tuple(listed))) != previous:
            with contextlib.suppress(ReportError):  # the next run will detect the same changes
                task.get_history().commit(manifest, {}, [])

    def _record_outcome(self, index: int, outcome: ReportOutcome) -> None:
        self.outcomes[index] = outcome
        self.hooks.on_finished(outcome)


def _attach_output_paths(
    outcome: ReportOutcome, files: Mapping[Path, Iterable[Path]]
) -> ReportOutcome:
    figure_patterns = [
        target for target in files if get_output_format(target) == FIGURE_PLACEHOLDER
    ]
    return replace(
        outcome,
        outputs=tuple(target for target in files if target not in figure_patterns),
        figures=tuple(path for target in figure_patterns for path in files[target]),
    )
