"""The public Python API: `run`, `analyze` and their result classes."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from reportgen.batch.outcomes import RunResult
from reportgen.batch.output_paths import (
    OutputPattern,
    build_placeholder_values,
)
from reportgen.batch.runner import RunHooks, RunOptions, run_configs
from reportgen.config.loading import make_config
from reportgen.config.report_key import ReportKey
from reportgen.errors import ReportError
from reportgen.result import PathLike, Result, parse_output_path
from reportgen.storage import get_report_time

if TYPE_CHECKING:
    import pandas as pd

    from reportgen.analysis.inputs.loading import Inputs

ResultKey = str | tuple[str, ...]


class RunError(ReportError):
    """Raised when some reports fail. The `run` attribute has the status of every report."""

    run: RunResult


def run(
    *configs: PathLike,
    output: PathLike | Iterable[PathLike] = (),
    jobs: int | None = None,
    force: bool = False,
    scheduler: str | None = None,
) -> RunResult:
    """Run `configs`, as `reportgen run` does, and return the status of each report.

    `output`, `jobs`, `force` and `scheduler` correspond to the command's options. If a report
    fails, the others finish before `RunError` is raised.
    """
    outputs = [output] if isinstance(output, str | os.PathLike) else output
    options = RunOptions(tuple(map(parse_output_path, outputs)), jobs, force, scheduler)
    completed_run = run_configs([Path(config) for config in configs], options, RunHooks())
    messages = [
        f"{failure.label}: {failure.error}" if failure.report_name else failure.error
        for failure in completed_run.failures
    ]
    if messages or completed_run.index_error:
        error = RunError("\n".join(filter(None, [*messages, completed_run.index_error])))
        error.run = completed_run
        raise error
    completed_run.clear_pending_alerts()
    return completed_run


class Results(dict[ResultKey, Result]):
    """The result of each successful report. `errors` has each failed report's error."""

    def __init__(
        self, results: Mapping[ResultKey, Result], errors: Mapping[ResultKey, ReportError]
    ) -> None:
        super().__init__(results)
        self.errors = dict(errors)

    def __missing__(self, key: ResultKey) -> Result:
        raise self.errors.get(key) or KeyError(key)


@overload
def analyze(frame: "pd.DataFrame", formula: str, *, by: None = None, **options: Any) -> Any: ...
@overload
def analyze(
    frame: "pd.DataFrame", formula: str, *, by: str | Sequence[str], **options: Any
) -> Results: ...
def analyze(
    frame: "pd.DataFrame", formula: str, *, by: str | Sequence[str] | None = None, **options: Any
) -> Result | Results:
    """Fit `formula` to `frame`, separately for each group of the `by` columns.

    `options` are config keys. `predict` may be a data frame, and so may `data` under `validate`.

    With `by` or several responses, return a dict of results. Its key is the level or the response
    or, if several values identify a report, a tuple with the response first.
    """
    import pandas as pd

    from reportgen.analysis.inputs.multiple_responses import iter_report_inputs, read_responses
    from reportgen.data.sources import open_frame

    if not isinstance(frame, pd.DataFrame):
        raise ReportError("analyze takes a pandas DataFrame. For a file, use reportgen.run.")
    new_data = options.pop("predict") if isinstance(options.get("predict"), pd.DataFrame) else None
    validation = options.get("validate")
    test_data = validation.get("data") if isinstance(validation, dict) else None
    if isinstance(validation, dict) and isinstance(test_data, pd.DataFrame):
        options["validate"] = validation | {"data": {}}
    config = make_config({"data": {}, "formula": formula, "by": by, **options})
    if config.fail_on or config.data.path or config.data.url:
        raise ReportError(
            "fail_on, and a path or url for data, belong in a config. Use reportgen.run."
        )
    extra_tables = (
        open_frame(rows, config.data.to_new_data_source(), name)
        if isinstance(rows, pd.DataFrame)
        else None
        for name, rows in (("predict", new_data), ("the test data", test_data))
    )
    responses = read_responses(config, open_frame(frame, config.data), *extra_tables)
    inputs_by_key = dict(iter_report_inputs(responses))
    patterns = [OutputPattern(Path(), path) for path in config.output]
    scored_pattern = OutputPattern.from_scored_sheet(Path(), config)
    for pattern in filter(None, (*patterns, scored_pattern)):
        pattern.validate(bool(config.by), any(key.response for key in inputs_by_key))
    valid_inputs = (inputs for inputs in responses.values() if not isinstance(inputs, ReportError))
    source_rows = next((inputs.dataset.source_rows for inputs in valid_inputs), None)
    index = frame.index if source_rows is None else frame.index[source_rows]
    results, errors = _fit_reports(inputs_by_key, index)
    if patterns or scored_pattern:
        _write_reports(results, inputs_by_key, patterns, scored_pattern)
    if ReportKey() in results:
        return results[ReportKey()]
    return Results(
        {_to_result_key(key): result for key, result in results.items()},
        {_to_result_key(key): error for key, error in errors.items()},
    )


def _fit_reports(
    inputs_by_key: "Mapping[ReportKey, Inputs | ReportError]", index: "pd.Index[Any]"
) -> tuple[dict[ReportKey, Result], dict[ReportKey, ReportError]]:
    """Fit each report and return the results and the errors. Raise if every report fails."""
    from reportgen.pipeline import run_analysis

    results, errors = {}, {}
    for key, inputs in inputs_by_key.items():
        try:
            if isinstance(inputs, ReportError):
                raise inputs
            results[key] = Result(run_analysis(inputs), index)
        except ReportError as error:
            errors[key] = error
    if not results:
        raise next(iter(errors.values()))
    for key, failure in errors.items():
        logging.getLogger("reportgen").warning("%s has no result: %s", key.name, failure)
    return results, errors


def _write_reports(
    results: Mapping[ReportKey, Result],
    keys: Iterable[ReportKey],
    patterns: Sequence[OutputPattern],
    scored_pattern: OutputPattern | None,
) -> None:
    """Write each result to the paths given by `patterns`, then raise the first error, if any."""

    def with_response(key: ReportKey) -> ReportKey:
        response_name = next(iter(results.values()))._analysis.inputs.resolved.formula.response.name
        return replace(key, response=key.response or response_name)

    run_date = get_report_time().date().isoformat()
    values_by_key = build_placeholder_values(list(map(with_response, keys)), "report", run_date)
    roots = [p.get_fixed_directory("report") for p in (*patterns, scored_pattern) if p]
    errors = []
    for key, result in results.items():
        values = values_by_key[with_response(key)]
        try:
            targets = [pattern.expand(values) for pattern in patterns]
            scored_path = ungrouped_path = None
            if scored_pattern:
                scored_path = scored_pattern.expand_distinct(values, targets)
                path = scored_pattern.expand_ungrouped(values)
                if result._analysis.inputs.needs_ungrouped_sheet(path):
                    ungrouped_path = path
            result._write(targets, roots, scored_path, ungrouped_path)
        except ReportError as error:
            errors.append(error)
    if errors:
        raise errors[0]


def _to_result_key(key: ReportKey) -> ResultKey:
    names = (*filter(None, [key.response]), *key.levels)
    return names if len(names) > 1 else names[0]
