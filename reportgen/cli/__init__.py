"""The command line: arguments, terminal output and exit status. Only this package prints."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from reportgen.cli import startup
from reportgen.cli.terminal import print_error
from reportgen.errors import ReportError
from reportgen.version import VERSION

_EXIT_INTERRUPTED = 130


def main() -> NoReturn:
    """Run the `reportgen` command and exit with its status."""
    startup.configure_process()
    startup.run_and_exit(lambda: execute_command(sys.argv[1:]))


def execute_command(arguments: Sequence[str]) -> int:
    """Parse `arguments`, run the subcommand, and return the exit status."""
    parsed = _build_parser().parse_args(arguments)
    from reportgen.cli import commands  # after parsing, so that --help stays fast

    try:
        return commands.HANDLERS[parsed.command](parsed)
    except ReportError as error:
        print_error(str(error))
        return 1
    except KeyboardInterrupt:
        return 0 if getattr(parsed, "watch", False) else _EXIT_INTERRUPTED


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="reportgen",
        description="Write a multiple-regression report from a data file and a formula.",
        epilog="Start with `reportgen init`, then `reportgen run config.yaml`.",
    )
    parser.add_argument("--version", action="version", version=f"reportgen {VERSION}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add_command(name: str, help_text: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=help_text, description=help_text)

    run = add_command("run", "write the reports that these configs describe")
    check = add_command(
        "check", "show how each column is read and which rows would be dropped; write nothing"
    )
    for subparser in (run, check):
        subparser.add_argument(
            "configs",
            nargs="+",
            type=Path,
            metavar="CONFIG",
            help="a config, or a directory of them",
        )
    run.add_argument(
        "-o",
        "--output",
        action="append",
        default=[],
        type=_parse_output_path,
        metavar="FILE",
        help=(
            "write here, in place of the config's output: .pdf .html .json .docx .xlsx "
            ".tex .md .csv; or each figure alone, as {figure}.svg, {figure}.pdf or {figure}.png"
        ),
    )
    run.add_argument(
        "--jobs", type=_parse_positive_int, metavar="N", help="workers (default: all cores)"
    )
    run.add_argument("--force", action="store_true", help="redo reports that are up to date")
    run.add_argument("--watch", action="store_true", help="run again whenever an input is saved")
    run.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask scheduler")
    run.add_argument(
        "--quiet", action="store_true", help="print only failures, alerts and kept files"
    )

    init = add_command("init", "write a commented starter config; without DATA, the forest example")
    init.add_argument("data", nargs="?", type=Path, metavar="DATA")
    init.add_argument("--response", metavar="COLUMN", help="the column to explain")

    verify = add_command("verify", "redo the analysis stored in a PDF and compare the numbers")
    verify.add_argument("report", type=Path, nargs="?", metavar="REPORT.pdf")
    verify.add_argument(
        "--data",
        type=Path,
        nargs="+",
        default=[],
        metavar="FILE",
        help="your copy of the report's data: its files, or their pattern or directory",
    )

    add_command("schema", "print the config's JSON Schema, for editors")
    return parser


def _parse_output_path(text: str) -> Path:
    from reportgen.config.formats import validate_output_path

    try:
        return validate_output_path(Path(text))
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _parse_positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a positive integer, not {text!r}")
    return int(text)
