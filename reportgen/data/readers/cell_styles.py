"""The number formats of an Excel workbook's cell styles."""

import re
import zipfile
from xml.etree import ElementTree

from reportgen.document.sheet import CellFormat

_STYLES_PART = "xl/styles.xml"
_GENERAL_FORMATS = (0, "General")
_BUILTIN_PERCENT_FORMATS = (9, 10)
# A percent sign that is quoted, escaped or used as padding does not scale the value.
_LITERAL = re.compile(r'"[^"]*"|[\\_*].')


def read_style_formats(archive: zipfile.ZipFile) -> dict[int, CellFormat]:
    """Map the index of each cell style in `archive` to its number format, if not General."""
    if _STYLES_PART not in archive.namelist():
        return {}
    root = ElementTree.fromstring(archive.read(_STYLES_PART))
    codes = {
        int(tag.get("numFmtId", 0)): tag.get("formatCode", "General")
        for tag in root.iterfind("{*}numFmts/{*}numFmt")
    }
    format_ids = (int(tag.get("numFmtId", 0)) for tag in root.iterfind("{*}cellXfs/{*}xf"))
    formats = (codes.get(format_id, format_id) for format_id in format_ids)
    return {index: code for index, code in enumerate(formats) if code not in _GENERAL_FORMATS}


def is_percent_format(cell_format: CellFormat) -> bool:
    """Return whether `cell_format` displays 0.045 as 4.5%."""
    if isinstance(cell_format, int):
        return cell_format in _BUILTIN_PERCENT_FORMATS
    return "%" in _LITERAL.sub("", cell_format)
