"""Rendering of a report to file contents. Importing this module loads no graphics library."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import field, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from reportgen.config.formats import DATA_SUFFIXES, get_output_format
from reportgen.errors import FormatUnavailableError, ReportError
from reportgen.immutable import immutable

if TYPE_CHECKING:
    from reportgen.document.report import Report
    from reportgen.document.sheet import UserSheet

Outputs = Mapping[Path, Mapping[Path, bytes]]  # each output, with its asset files


@immutable
class RenderResult:
    """Rendered file contents. If `error` is set, `outputs` has the formats that succeeded."""

    outputs: Outputs = field(default_factory=dict)
    error: str = ""


Renderer = Callable[["Report", tuple[Path, ...]], RenderResult]


def render_all(report: "Report", targets: tuple[Path, ...]) -> RenderResult:
    """Render `report` for each path in `targets`. An unavailable format sets the result's error."""
    from reportgen.render import render_report

    outputs, error = {}, ""
    for target in targets:
        try:
            outputs[target] = render_report(report, target)
        except FormatUnavailableError as unavailable:
            error = str(unavailable.with_location(target.name, None))
    for path, writer_count in Counter(path for files in outputs.values() for path in files).items():
        if writer_count > 1:
            raise ReportError(
                "a figure and another output both have this name. Write the figures to a separate "
                'directory, as in "figures/{figure}.pdf".',
                str(path),
            )
    return RenderResult(outputs, error)


def render_pages_with(
    remote_renderer: Renderer, report: "Report", targets: tuple[Path, ...]
) -> RenderResult:
    """Render the document `targets` with `remote_renderer`, and the data formats in this process.

    `remote_renderer` runs in another process, so it receives only the parts of `report` that it
    needs.
    """
    from reportgen.document.tables import Table

    pages = tuple(target for target in targets if get_output_format(target) not in DATA_SUFFIXES)
    suffixes, reduced = set(map(get_output_format, pages)), replace(report, rows={})
    if ".pdf" not in suffixes:
        reduced = replace(reduced, results_json=b"")
    if ".xlsx" not in suffixes:
        sections = (
            replace(s, blocks=tuple(b.truncated if isinstance(b, Table) else b for b in s.blocks))
            for s in report.sections
        )
        reduced = replace(reduced, sections=tuple(sections))
    remote = remote_renderer(reduced, pages) if pages else RenderResult()
    local = render_all(report, tuple(target for target in targets if target not in pages))
    outputs = {**remote.outputs, **local.outputs}
    ordered_outputs = {target: outputs[target] for target in targets if target in outputs}
    return RenderResult(ordered_outputs, remote.error or local.error)


def add_scored_sheet(
    rendered: RenderResult, sheet: "UserSheet", target: Path, created: datetime
) -> RenderResult:
    """Return `rendered` with `sheet` added as the output `target`, with the timestamp `created`."""
    from reportgen.render import render_sheet

    try:
        files = {target: render_sheet(sheet, target, created)}
    except FormatUnavailableError as unavailable:
        return replace(rendered, error=str(unavailable.with_location(target.name, None)))
    return replace(rendered, outputs={**rendered.outputs, target: files})
