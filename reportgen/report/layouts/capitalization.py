"""Capital letters for the labels that start a table's row or a figure's axis.

A label is written as it reads inside a sentence, so that one label serves both uses.
"""

from dataclasses import replace

from reportgen.document.plots import Figure
from reportgen.document.tables import Cell, Entry, Table
from reportgen.document.text import Text
from reportgen.report.context import ReportContext

_RESCALING_PREFIXES = ("centred ", "standardised ")


def capitalize_labels(context: ReportContext, block: Table | Figure) -> Table | Figure:
    """Return `block` with capitals for the lower-case labels of `context` that start a text."""
    columns = context.analysis.inputs.dataset.columns.values()
    labels = [c.label for c in columns if c.label and c.label.partition(" ")[0].islower()]
    prefixes = (*labels, *_RESCALING_PREFIXES)
    if isinstance(block, Figure):
        panels = (
            replace(
                panel,
                x=replace(panel.x, label=_capitalize_string(panel.x.label, prefixes)),
                y=replace(
                    panel.y,
                    label=_capitalize_string(panel.y.label, prefixes),
                    categories=tuple(_capitalize_string(c, prefixes) for c in panel.y.categories),
                ),
                legend_title=_capitalize_string(panel.legend_title, prefixes),
            )
            for panel in block.panels
        )
        return replace(block, panels=tuple(panels))
    stub, *others = (replace(c, header=_capitalize_text(c.header, prefixes)) for c in block.columns)
    if stub.kind == "text":
        stub = replace(stub, entries=[_capitalize_entry(e, prefixes) for e in stub.entries])
    notes = tuple(_capitalize_text(note, prefixes) for note in block.notes)
    return replace(block, columns=(stub, *others), notes=notes)


def _capitalize_string(text: str, prefixes: tuple[str, ...]) -> str:
    number, separator, rest = text.partition(". ")
    if number.isdigit():  # a numbered row of a correlation matrix
        return number + separator + _capitalize_string(rest, prefixes)
    return text[0].upper() + text[1:] if text.startswith(prefixes) else text


def _capitalize_text(text: Text, prefixes: tuple[str, ...]) -> Text:
    if isinstance(text, str):
        return _capitalize_string(text, prefixes)
    return (*(replace(s, text=_capitalize_string(s.text, prefixes)) for s in text[:1]), *text[1:])


def _capitalize_entry(entry: Entry, prefixes: tuple[str, ...]) -> Entry:
    if isinstance(entry, Cell) and isinstance(entry.value, str | tuple):
        return replace(entry, value=_capitalize_text(entry.value, prefixes))
    return _capitalize_text(entry, prefixes) if isinstance(entry, str | tuple) else entry
