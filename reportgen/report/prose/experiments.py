"""The names of a designed experiment's coded columns."""

from reportgen.analysis.experiments.coded_model import CodedModel
from reportgen.document.sanitization import truncate_name
from reportgen.report.context import ReportContext

_MAX_ALIASES = 2


def list_coded_labels(context: ReportContext, coded: CodedModel) -> list[str]:
    """Return a label in `context` for each column of `coded`, with the first of its aliases."""
    labels = []
    for column, aliases in zip(coded.columns, coded.aliases, strict=True):
        names = [
            " × ".join(
                context.format_variable(variable) + (f" ({truncate_name(level)})" if level else "")
                for variable, level in item.parts
            )
            for item in (column, *aliases[:_MAX_ALIASES])
        ]
        if len(aliases) > _MAX_ALIASES:
            names.append("…")
        labels.append(" = ".join(names))
    return labels
