"""The results JSON."""

from pathlib import Path

from reportgen.document.report import Report


def render_report(report: Report, target: Path) -> dict[Path, bytes]:
    """Return `{target: contents}` for the serialized results of `report`."""
    return {target: report.results_json}
