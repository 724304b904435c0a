"""The job that generates one report, in this process, in a local worker or on Dask.

A job writes nothing: it returns the files' contents, so a worker that dies cannot leave a partial
file. Scientific libraries are imported inside it, because planning a batch must not load them.
"""

import traceback
from collections.abc import Callable
from dataclasses import field, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from reportgen.batch.history import compute_fingerprint
from reportgen.batch.records import HistoryRecord, compute_digest
from reportgen.config.loading import ConfigFile
from reportgen.config.theme import Theme
from reportgen.errors import ReportError, attach_config_key
from reportgen.immutable import immutable
from reportgen.monitoring.records import compute_test_level
from reportgen.rendering import Outputs, Renderer, render_all
from reportgen.version import VERSION

if TYPE_CHECKING:
    from reportgen.analysis.inputs.loading import Inputs


@immutable
class Job:
    """The picklable description of one report to generate."""

    config_file: ConfigFile
    theme: Theme
    settings_hash: str  # covers all that the outputs depend on, except the data
    targets: tuple[Path, ...]
    created: datetime
    previous_record: HistoryRecord
    needs_verdicts: bool  # whether to run the assumption checks even if no output prints them
    inputs: "Inputs | None" = None  # set if planning has already read the data
    version: str = VERSION
    scored_path: Path | None = None
    ungrouped_path: Path | None = None
    is_indexed: bool = False
    report_count: int = 1  # in the whole run, for the drift tests' Bonferroni correction


@immutable
class JobResult:
    """A job's file contents and history record. With an `error`, `outputs` may be partial."""

    outputs: Outputs = field(default_factory=dict)
    record: HistoryRecord = field(default_factory=HistoryRecord)
    error: str = ""


def run_job(
    job: Job,
    renderer: Renderer = render_all,
    on_stage: Callable[[str], None] = lambda _: None,
    import_fitting: Callable[[], None] = lambda: None,
) -> JobResult:
    """Run `job`, and return any exception as the result's `error`.

    `renderer` turns the report into file contents, and `on_stage` receives the name of each stage
    as it starts. `import_fitting` is called just before the fitting libraries are needed.
    """
    try:
        with job.config_file.locate_errors():
            return _run_pipeline(job, renderer, on_stage, import_fitting)
    except Exception as error:  # any failure must affect this report only
        return JobResult(error=format_error(error, job.config_file.path))


def format_error(error: Exception, config_path: Path) -> str:
    """Return the user's message for `error`, raised while running the config at `config_path`."""
    if isinstance(error, ReportError):
        return str(error)
    if isinstance(error, MemoryError):
        return f"{config_path}: out of memory. Use fewer --jobs, fewer terms, or a larger machine."
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return (
        f"{config_path}: reportgen failed ({type(error).__name__} in {Path(frame.filename).name}:"
        f"{frame.lineno}: {error}). This is a bug in reportgen; please report it."
    )


def _run_pipeline(
    job: Job,
    renderer: Renderer,
    on_stage: Callable[[str], None],
    import_fitting: Callable[[], None],
) -> JobResult:
    """Generate the report, compare it with the previous run, and build the next history record."""
    from reportgen.data.sources import open_table

    if job.version != VERSION:
        raise ReportError(
            f"a worker has reportgen {VERSION}, but the client has {job.version}. "
            "Install the same version on both."
        )
    on_stage("reading the data")
    # Open the table first, so that another thread hashes the file during the imports.
    with attach_config_key("data"):
        table = None if job.inputs else open_table(job.config_file.config.data)
    import_fitting()
    from reportgen.analysis.inputs.loading import read_inputs
    from reportgen.pipeline import ReportRequest, generate_report, run_analysis

    inputs = job.inputs or read_inputs(job.config_file.config, table)
    del table  # a workbook's cells would stay in memory through the fit
    on_stage("fitting")
    analysis = run_analysis(inputs)
    model_hash, data_hash = _hash_model_settings(inputs), inputs.dataset.sha256
    previous_run = job.previous_record.get_previous_run(model_hash, data_hash)
    request = ReportRequest(
        job.targets,
        job.created,
        job.theme,
        previous_run,
        job.needs_verdicts,
        job.scored_path,
        job.is_indexed,
        in_history=True,
        ungrouped_path=job.ungrouped_path,
        drift_level=compute_test_level(job.report_count),
    )
    generated = generate_report(analysis, request, renderer, on_stage)
    record = HistoryRecord(
        compute_fingerprint(job.settings_hash, data_hash, inputs.new_rows_sha256),
        model=model_hash,
        data=data_hash,
        snapshot=generated.snapshot,
        earlier=replace(previous_run.snapshot, effects=None, statements=(), timeline=None)
        if previous_run
        else None,
        judged=generated.has_verdicts,
        drift=bool(generated.drift_alerts),
        tests=generated.changes.drift if generated.changes else None,
        findings=generated.drift_alerts,
        baseline=generated.baseline,
    )
    record = replace(record, trend=job.previous_record.extend_trend(record))
    return JobResult(generated.rendered.outputs, record, generated.rendered.error)


def _hash_model_settings(inputs: "Inputs") -> str:
    """Hash the settings that define the coefficients' meaning.

    Settings added after format 1 are included only when set, so older records keep their hash.
    """
    config = inputs.config
    settings = config.model_dump(mode="json", include={"formula", "where", "weights", "selection"})
    optional_settings = {
        "family": config.family,
        "trials": config.trials,
        "counts": config.frequencies,
    }
    settings["references"] = dict(inputs.resolved.roles.references)
    return compute_digest(
        settings | {key: value for key, value in optional_settings.items() if value}
    )
