"""The text that summarises one report in the terminal."""

import math
from collections.abc import Iterator, Sequence

from reportgen.document.sanitization import truncate_name
from reportgen.document.snapshot import GLM_MEASURE_NAMES, Snapshot
from reportgen.document.truncation import select_round_robin
from reportgen.formatting import MINUS, NumberStyle, format_list

_MAX_COEFFICIENTS = 12
_NUMBER_STYLE = NumberStyle()


def format_summary(snapshot: Snapshot) -> list[str]:
    """Return the lines that give the fit, answer, coefficients and findings of `snapshot`."""
    answers = snapshot.list_statements("answer")
    lines = [_format_fit(snapshot), *answers, *_iter_coefficient_lines(snapshot)]
    for statement in snapshot.statements:
        if statement.topic not in ("answer", "concern"):
            prefix = "Warning: " if statement.topic == "warning" else ""
            lines.append(prefix + statement.text)
    if snapshot.verdicts:
        verdict = f"check {format_list(snapshot.concerns)}" if snapshot.concerns else "no concern"
        lines.append(f"Assumptions: {verdict}.")
    lines += (f"  {text}" for text in snapshot.list_statements("concern"))
    return [line.replace(MINUS, "-") for line in lines]


def format_table(rows: Sequence[Sequence[str]], left_aligned_count: int = 1) -> list[str]:
    """Return a line for each of `rows`, with only `left_aligned_count` columns left-aligned."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = (
            cell.ljust(width) if i < left_aligned_count else cell.rjust(width)
            for i, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        lines.append(f"  {'  '.join(cells)}".rstrip())
    return lines


def _format_fit(snapshot: Snapshot) -> str:
    format_number = _NUMBER_STYLE.format
    parts = [f"{snapshot.rows_used:,} of {snapshot.rows_read:,} rows"]
    available = (name for name in GLM_MEASURE_NAMES if not math.isnan(snapshot.get_measure(name)))
    parts += [
        f"{GLM_MEASURE_NAMES[name]} {format_number(snapshot.get_measure(name), 'ratio')}"
        for name in available
    ]
    if not math.isnan(within := snapshot.get_measure("r_squared_within")):
        parts.append(f"within R² {format_number(within, 'share')}")
    if not math.isnan(snapshot.r_squared):
        parts.append(f"R² {format_number(snapshot.r_squared, 'share')}")
    if not math.isnan(snapshot.r_squared_adj):
        parts.append(f"adjusted {format_number(snapshot.r_squared_adj, 'share')}")
    if not math.isnan(snapshot.s):
        parts.append(f"S {format_number(snapshot.s, 'rough')}")
    return f"{snapshot.response}: {', '.join(parts)}"


def _iter_coefficient_lines(snapshot: Snapshot) -> Iterator[str]:
    coefficients = snapshot.coefficients
    indices = select_round_robin([c.term or c.name for c in coefficients], _MAX_COEFFICIENTS)
    rows = [
        (
            truncate_name(c.name),
            _NUMBER_STYLE.format(c.estimate, "rough"),
            _NUMBER_STYLE.format(c.std_error, "rough"),
        )
        for c in map(coefficients.__getitem__, indices)
    ]
    yield from format_table([("Term", "Estimate", "SE"), *rows])
    if len(rows) < len(coefficients):
        yield f"  and {len(coefficients) - len(rows):,} more"
