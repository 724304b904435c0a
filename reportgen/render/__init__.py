"""Writers that convert a `Report` to file contents, one module or package per output format."""

from datetime import datetime
from importlib import import_module
from pathlib import Path
from types import ModuleType

from reportgen.config.formats import FIGURE_PLACEHOLDER, get_output_format
from reportgen.document.report import Report
from reportgen.document.sheet import UserSheet

# Imported lazily, because each writer depends on a library that is slow to import.
_WRITER_MODULES = {
    ".pdf": "pdf.writer",
    ".html": "html.writer",
    ".json": "json",
    ".docx": "docx.writer",
    ".xlsx": "xlsx.writer",
    ".tex": "latex.writer",
    ".md": "markdown",
    ".csv": "csv",
    FIGURE_PLACEHOLDER: "figures.writer",
}


def render_report(report: Report, target: Path) -> dict[Path, bytes]:
    """Render `report` in the format of `target` and return the contents by path.

    The result holds `target` and its asset files, or one file per figure if `target` is a figure
    pattern. Nothing is written to disk.
    """
    writer = _import_writer(get_output_format(target))
    files: dict[Path, bytes] = writer.render_report(report, target)
    return files


def render_sheet(sheet: UserSheet, target: Path, created: datetime) -> bytes:
    """Render `sheet` as CSV or XLSX, by the suffix of `target`. `created` dates a workbook."""
    if get_output_format(target) == ".csv":
        from reportgen.render.csv import render_sheet_csv

        return render_sheet_csv(sheet)
    from reportgen.render.xlsx.user_sheet import render_sheet_xlsx

    return render_sheet_xlsx(sheet, created)


def preload_writer(suffix: str) -> None:
    """Load the libraries, fonts and templates of the format `suffix` before they are needed."""
    writer = _import_writer(suffix)
    if suffix in (".html", ".pdf", FIGURE_PLACEHOLDER):
        writer.preload_resources()


def _import_writer(suffix: str) -> ModuleType:
    return import_module(f"{__name__}.{_WRITER_MODULES[suffix]}")
