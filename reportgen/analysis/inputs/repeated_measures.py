"""Resolution of the `repeated` key, and the error for a table with one column for each visit."""

import re
from collections import defaultdict
from collections.abc import Sequence

from reportgen.config.schema import Config
from reportgen.errors import ReportError, attach_config_key, find_closest_match
from reportgen.formatting import format_list
from reportgen.formula.names import NameResolver
from reportgen.models.options import RepeatedMeasures

_MAX_LISTED_COLUMNS = 12


def resolve_repeated_measures(config: Config, names: NameResolver) -> RepeatedMeasures | None:
    """Return the `repeated` setting of `config`, with its columns resolved by `names`."""
    if (setting := config.repeated) is None:
        return None
    with attach_config_key("repeated", "subject"):
        subject = names.resolve_setting(setting.subject)
    with attach_config_key("repeated", "time"):
        try:
            time = names.resolve_setting(setting.time)
        except ReportError as error:
            response = config.formula.partition("~")[0].strip().strip("`")
            raise _explain_missing_time(error, names, subject, setting.time, response) from None
        if time == subject:
            raise ReportError(
                f'"{time}" is the subject too. Name the column that tells a subject’s rows apart.'
            )
    has_declared_order = any(
        variable.levels and names.resolve_setting(name) == time
        for name, variable in config.variables.items()
    )
    return RepeatedMeasures(subject, time, setting.covariance, has_declared_order)


def _explain_missing_time(
    error: ReportError, names: NameResolver, subject: str, time: str, response: str
) -> ReportError:
    """Return an error that shows how to reshape a wide table, or else `error` itself."""
    headers = [name for name in names.visible_names if name != subject]
    visit_columns = _find_visit_columns(headers, response)
    others = [name for name in headers if name not in visit_columns]
    if not visit_columns or find_closest_match(time, others):
        return error
    if names.has_name(response) or not response.isidentifier():
        response = "value"
    listed = visit_columns[:_MAX_LISTED_COLUMNS]
    quoted = ", ".join(map(repr, listed)) + (", ..." if listed != visit_columns else "")
    return ReportError(
        f'there is no column "{time}", and the table seems to have one column for each visit '
        f"({format_list(visit_columns, 4)}). `repeated` needs one row for each subject and visit, "
        f"with the columns {subject}, {time} and {response}. Reshape it:\n"
        f"  pandas: columns = [{quoted}]\n"
        "          table.melt(table.columns.difference(columns), columns, "
        f"{time!r}, {response!r})\n"
        f"  R:      tidyr::pivot_longer(table, c({quoted}), names_to = {time!r}, "
        f"values_to = {response!r})\n"
        "  Excel:  in Power Query, select those columns and choose Unpivot Columns"
    )


def _find_visit_columns(headers: Sequence[str], response: str) -> list[str]:
    """Return the `headers` that contain `response`, or else the most that differ only in digits."""
    named = [name for name in headers if response and response.casefold() in name.casefold()]
    if len(named) > 1:
        return named
    by_pattern: dict[str, list[str]] = defaultdict(list)
    for name in headers:
        by_pattern[re.sub(r"[0-9]+", "0", name.casefold())].append(name)
    return max((group for group in by_pattern.values() if len(group) > 1), key=len, default=[])
