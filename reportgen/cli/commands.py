"""One handler for each subcommand. Each imports its dependencies and returns the exit status."""

import json
from argparse import Namespace
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from reportgen.batch.alerts import validate_threshold_measures
from reportgen.batch.jobs import format_error
from reportgen.batch.runner import RunOptions, run_configs
from reportgen.batch.tasks import ConfigTask, find_configs
from reportgen.cli.progress import TerminalHooks
from reportgen.cli.terminal import format_path, print_error, print_message, print_table
from reportgen.config.conditions import NAMED_CONDITIONS
from reportgen.config.report_key import ReportKey
from reportgen.config.schema import Config
from reportgen.config.yaml_parser import format_flow_yaml
from reportgen.errors import ReportError
from reportgen.formatting import format_count, format_list
from reportgen.storage import get_report_time

if TYPE_CHECKING:
    from reportgen.analysis.inputs.loading import Inputs

_MAX_PRINTED_DIFFERENCES = 10


def run_reports(arguments: Namespace) -> int:
    """Generate the reports of the configs in `arguments`, once or on every change."""
    options = RunOptions(
        tuple(arguments.output), arguments.jobs, arguments.force, arguments.scheduler
    )

    def run_once(options: RunOptions) -> int:
        terminal = TerminalHooks(arguments.quiet)
        with closing(terminal):
            result = run_configs(arguments.configs, options, terminal)
        terminal.print_summary(result)
        result.clear_pending_alerts()
        return result.exit_status

    if not arguments.watch:
        return run_once(options)
    from reportgen.cli.watching import watch_inputs

    return watch_inputs(arguments.configs, options, run_once)


def check_configs(arguments: Namespace) -> int:
    """Validate the configs in `arguments`, and print how their data would be read."""
    status = 0
    for path in find_configs(arguments.configs):
        try:
            _check_config(ConfigTask.load(path, (), get_report_time()))
        except Exception as error:  # the other configs are still checked
            print_error(format_error(error, path))
            status = 1
    return status


def _check_config(task: ConfigTask) -> None:
    from reportgen.analysis.inputs.multiple_responses import read_responses

    with task.config_file.locate_errors():
        responses = read_responses(task.config_file.config)
        task.resolve_scored_paths(
            task.resolve_targets([ReportKey(response) for response in responses])
        )
        for inputs in responses.values():
            if isinstance(inputs, ReportError):
                raise inputs
            _check_response(task, inputs)
            _check_thresholds(inputs)


def _check_thresholds(inputs: "Inputs") -> None:
    """Validate the measures that `fail_on` names, on the first group that can be fitted."""
    from reportgen.analysis.inputs.groups import iter_groups
    from reportgen.monitoring.run_comparison import collect_metrics
    from reportgen.pipeline import run_analysis

    if set(inputs.config.fail_on) <= set(NAMED_CONDITIONS):
        return
    for group in iter_groups(inputs):
        try:
            measures = collect_metrics(run_analysis(group))
        except ReportError:
            if group.levels:
                continue
            raise
        validate_threshold_measures(inputs.config.fail_on, measures)
        return


def _check_response(task: ConfigTask, inputs: "Inputs") -> None:
    from reportgen.analysis.core import Analysis
    from reportgen.analysis.inputs.groups import iter_groups
    from reportgen.analysis.notices.general import describe_dropped_rows
    from reportgen.data.dataset import CategoricalColumn

    dataset, analysis = inputs.dataset, Analysis(inputs)
    print_message(f"{task.config_file.path}: {format_count(len(dataset), 'row')} in {dataset.name}")
    rows = [("Column", "Read as", "Missing")]
    for name, column in dataset.columns.items():
        levels = (
            f": {format_list(column.levels, 5)}" if isinstance(column, CategoricalColumn) else ""
        )
        rows.append((name, column.type_description + levels, f"{column.missing.sum():,}"))
    print_table(rows, left_aligned_count=2)
    for notice in dataset.notices:
        print_message(f"  {notice}")
    for dropped in analysis.sample.dropped:
        print_message(f"  {describe_dropped_rows(analysis, dropped)}")
    design = analysis.design
    groups = (
        f", in {format_count(len(list(iter_groups(inputs))), 'group')}"
        if inputs.resolved.by
        else ""
    )
    for notice in design.notices:
        print_message(f"  {notice}")
    print_message(
        f"  {format_count(len(design), 'row')} would be fitted{groups}: {design.formula.text}"
    )


def init_config(arguments: Namespace) -> int:
    """Write a starter config in the working directory, for the data file in `arguments`, if any."""
    from reportgen.scaffold import write_scaffold

    if arguments.response and not arguments.data:
        raise ReportError("--response needs a data file: reportgen init DATA --response COLUMN")
    scaffold = write_scaffold(Path(), arguments.data, arguments.response)
    for path in scaffold.files:
        print_message(f"Wrote {format_path(path)}")
    if scaffold.guesses:
        print_message(
            "These settings are guesses. Check them in the config, where each has its reason:"
        )
    for key, value in scaffold.guesses.items():
        print_message(f"  {'.'.join(map(str, key))}: {format_flow_yaml(value)}")
    print_message(f"Next: reportgen run {scaffold.files[0]}")
    return 0


def verify_pdf(arguments: Namespace) -> int:
    """Rerun the analysis stored in the PDF in `arguments`, and print the differences."""
    from reportgen.verify import verify_report

    report = arguments.report
    if not report and len(arguments.data) > 1:
        report = arguments.data.pop()  # --data consumes all later arguments, even the report
    if not report:
        raise ReportError("name the report: reportgen verify REPORT.pdf --data FILE")
    result = verify_report(report, arguments.data)
    if result.stored_hash == result.actual_hash:
        print_message(f"Data: the SHA-256 matches ({result.actual_hash}).")
    else:
        print_message(
            f"Data: the SHA-256 does not match: {result.stored_hash} in the report, "
            f"{result.actual_hash} here."
        )
    if result.differences:
        print_message(
            f"Numbers: {len(result.differences):,} of the {result.compared_count:,} "
            "attached results do not match."
        )
    else:
        print_message(f"Numbers: all {result.compared_count:,} attached results match.")
    for difference in result.differences[:_MAX_PRINTED_DIFFERENCES]:
        print_message(f"  {difference}")
    if result.explanation:
        print_message(result.explanation)
    for correction in result.corrections:
        print_message(f"Changed rule: {correction}")
    for part in result.unchecked:
        print_message(f"Not checked: {part}.")
    return 0 if result.matches else 1


def print_schema(arguments: Namespace) -> int:
    """Print the config's JSON Schema. `arguments` is unused."""
    from reportgen.models.registry import list_family_names  # loads the scientific libraries

    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    config_schema = Config.model_json_schema()
    for definition in (config_schema, *config_schema["$defs"].values()):
        if family := definition.get("properties", {}).get("family"):
            family["anyOf"][0]["enum"] = list_family_names()
    print_message(json.dumps(dialect | config_schema, indent=2))
    return 0


HANDLERS = {
    "run": run_reports,
    "check": check_configs,
    "init": init_config,
    "verify": verify_pdf,
    "schema": print_schema,
}
