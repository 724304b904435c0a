"""A run's terminal output: a progress bar on a TTY, plain lines in a log, and the summary."""

import sys
import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from reportgen.batch.jobs import Job, JobResult, run_job
from reportgen.batch.outcomes import ReportOutcome, RunResult
from reportgen.batch.runner import RunHooks
from reportgen.batch.workers import WorkerRoutine
from reportgen.cli import startup
from reportgen.cli.terminal import format_path, print_error, print_message
from reportgen.config.formats import get_output_format
from reportgen.document.summary import format_summary
from reportgen.formatting import format_count, format_list
from reportgen.progress import progress_listener
from reportgen.storage import BackupFile

if TYPE_CHECKING:
    from rich.progress import Progress

_STAGE_MESSAGE_DELAY_SECONDS = 2
_MAX_WARNED_REPORTS = 10


def _start_bar(label: str, total_count: int) -> "Progress":
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    bar = Progress(*columns, console=Console(stderr=True), transient=True)
    bar.add_task(label, total=total_count)
    bar.start()
    return bar


class _TaskBar:
    """The progress bar of a long computation within one report, which closes when that ends."""

    def __init__(self) -> None:
        self._bar: Progress | None = None

    def update(self, label: str, finished_count: int, total_count: int) -> None:
        """Show `finished_count` of the `total_count` steps of the task `label`."""
        if finished_count == total_count:
            self.close()
            return
        self._bar = self._bar or _start_bar(label, total_count)
        self._bar.update(self._bar.task_ids[0], completed=finished_count)

    def close(self) -> None:
        """Remove the bar, if it is shown."""
        if self._bar:
            self._bar.stop()
        self._bar = None


class TerminalHooks(RunHooks):
    """The command's run hooks. With `quiet`, only errors, warnings and alerts are printed."""

    def __init__(self, quiet: bool) -> None:
        self.quiet = quiet
        self.report_count = self.finished_count = 0
        self.bar: Progress | None = None

    def on_planned(self, report_count: int) -> None:
        """Start a progress bar if `report_count` exceeds 1 and stderr is a TTY."""
        self.report_count = report_count
        if report_count > 1 and not self.quiet and sys.stderr and sys.stderr.isatty():
            self.bar = _start_bar("Reports", report_count)

    def on_finished(self, outcome: ReportOutcome) -> None:
        """Advance the progress bar, or print a line for `outcome`."""
        self.finished_count += 1
        if self.bar:
            self.bar.advance(self.bar.task_ids[0])
        elif self.report_count > 1 and not self.quiet:
            paths = "".join(f" {format_path(path)}" for path in outcome.outputs)
            position = f"{self.finished_count}/{self.report_count}"
            print_message(f"[{position}] {outcome.label}: {outcome.status}{paths}")

    def on_backup(self, files: Sequence[BackupFile]) -> None:
        """Print a warning for each of the user-modified `files` that was renamed."""
        for file in files:
            print_error(str(replace(file, path=Path(format_path(file.path)))))

    def warn(self, message: str) -> None:
        """Print `message` to stderr."""
        print_error(message)

    def run_in_process(self, job: Job) -> JobResult:
        """Run `job`, printing its stages once it has taken `_STAGE_MESSAGE_DELAY_SECONDS`."""
        stage, is_slow = "starting", False

        def report_stage(name: str | None = None) -> None:
            nonlocal stage, is_slow
            if name is None:  # called by the timer
                is_slow = True
            else:
                stage = name
            if is_slow and not self.quiet:
                print_error(f"{job.config_file.path.stem}: {stage} ...")

        def show_progress(label: str, finished_count: int, total_count: int) -> None:
            if is_slow and not self.quiet and sys.stderr and sys.stderr.isatty():
                task_bar.update(label, finished_count, total_count)

        task_bar = _TaskBar()
        token = progress_listener.set(show_progress if self.bar is None else None)
        suffixes = frozenset(get_output_format(t) for t in job.targets if t != job.scored_path)
        with startup.open_renderer(suffixes) as render:
            timer = threading.Timer(_STAGE_MESSAGE_DELAY_SECONDS, report_stage)
            timer.start()
            try:
                import_fitting = partial(
                    startup.import_fitting, bool(job.config_file.config.family)
                )
                return run_job(job, render, report_stage, import_fitting)
            finally:
                timer.cancel()
                task_bar.close()
                progress_listener.reset(token)

    def get_worker_routine(self, suffixes: frozenset[str]) -> WorkerRoutine:
        """Return a routine that preloads the libraries for the output formats in `suffixes`."""
        return WorkerRoutine(
            partial(startup.prepare_worker, suffixes), startup.run_job_and_collect_garbage
        )

    def close(self) -> None:
        """Stop the progress bar."""
        if self.bar:
            self.bar.stop()

    def print_summary(self, run: RunResult) -> None:
        """Print the summary of `run` to stdout, and its errors and alerts to stderr."""
        if not self.quiet:
            if len(run.outcomes) == 1:
                _print_outcome(run.outcomes[0])
            else:
                _print_warnings(run.outcomes)
                status_counts = Counter(outcome.status for outcome in run.outcomes)
                parts = (
                    f"{status_counts[status]:,} {status}"
                    for status in ("written", "up to date", "failed")
                )
                print_message(f"{format_count(len(run.outcomes), 'report')}: {', '.join(parts)}.")
            if run.stale:
                print_message(
                    f"Stale, as the data lack them: {format_list(o.label for o in run.stale)}."
                )
            if run.index:
                print_message(f"Index: {format_path(run.index)}")
        for outcome in (*run.outcomes, *run.stale):
            if outcome.error:
                needs_label = outcome.report_name or (
                    len(run.outcomes) > 1 and str(outcome.config) not in outcome.error
                )
                print_error(f"{outcome.label}: {outcome.error}" if needs_label else outcome.error)
            for alert in outcome.due:
                print_error(f"{outcome.label}: fail_on {alert.condition}: {alert.message}")
        if run.index_error:
            print_error(run.index_error)


def _print_outcome(outcome: ReportOutcome) -> None:
    if outcome.status == "written" and outcome.snapshot:
        for line in format_summary(outcome.snapshot):
            print_message(line)
        if "drift" not in outcome.alerts:  # otherwise the alert prints them
            for finding in outcome.findings:
                print_message(finding)
    verb = "Skipped, up to date:" if outcome.status == "up to date" else "Wrote"
    for path in outcome.outputs:
        print_message(f"{verb} {format_path(path)}")
    for directory, figure_count in Counter(path.parent for path in outcome.figures).items():
        print_message(f"{verb} {format_count(figure_count, 'figure')} in {format_path(directory)}")


def _print_warnings(outcomes: Sequence[ReportOutcome]) -> None:
    """Print the warnings and concerns of the first of the written `outcomes` that have any."""
    messages = []
    for outcome in outcomes:
        if outcome.status == "written" and (snapshot := outcome.snapshot):
            sentences = snapshot.list_statements("warning")
            if snapshot.concerns:
                sentences.append(f"Check {format_list(snapshot.concerns)}.")
            if sentences:
                messages.append(f"{outcome.label}: {' '.join(sentences)}")
    for message in messages[:_MAX_WARNED_REPORTS]:
        print_message(message)
    if other_count := len(messages[_MAX_WARNED_REPORTS:]):
        print_message(
            f"There are warnings or concerns in {format_count(other_count, 'more report')}."
        )
