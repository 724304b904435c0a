"""A config's manifest: its report keys at the last run, and the groups removed from the data."""

from collections.abc import Callable, Collection

from reportgen.batch.records import HistoryRecord, RemovedReport
from reportgen.config.report_key import ReportKey


def match_previous_keys(
    previous: Collection[ReportKey], current: Collection[ReportKey]
) -> dict[ReportKey, ReportKey]:
    """Map each new key in `current` to the removed key in `previous` that differs only in case.

    A level takes its most frequent spelling, so "Leeds" can become "LEEDS" in the next run.
    """

    def fold_case(key: ReportKey) -> tuple[str | None, ...]:
        return key.response, *map(str.casefold, key.levels)

    removed = {fold_case(key): key for key in set(previous) - set(current)}
    return {
        key: removed[fold_case(key)]
        for key in set(current) - set(previous)
        if fold_case(key) in removed
    }


def update_manifest(
    previous: HistoryRecord,
    current: HistoryRecord,
    failed_keys: Collection[ReportKey],
    date: str,
    has_history: Callable[[ReportKey], bool],
) -> HistoryRecord:
    """Return the manifest `current` with the groups that were removed since `previous`.

    A newly removed group is dated `date`, and is listed only if `has_history` is true for its key.
    The responses in `failed_keys` could not be read, so their groups are carried over.
    """
    present = set(current.parts)
    if previous.model:
        has_same_grouping = previous.model == current.model
    else:  # format 1 did not store the hash of `by` and `where`
        has_same_grouping = not present.isdisjoint(previous.parts)
    if not has_same_grouping:
        return current
    responses = {key.response for key in current.parts}
    failed_responses = {key.response for key in failed_keys}
    undetermined = [
        key for key in previous.parts if key.response in failed_responses and key.levels
    ]
    candidates = [
        RemovedReport(key, date) for key in previous.parts if key.response not in failed_responses
    ]
    removed = (
        entry
        for entry in (*previous.gone, *candidates)
        if entry.part not in present
        and entry.part.response in responses
        and has_history(entry.part)
    )
    return HistoryRecord(
        "" if failed_keys else current.fingerprint,
        model=current.model,
        parts=(*current.parts, *undetermined),
        gone=tuple(removed),
    )
