"""Row fingerprints: their computation, their stored form, and the rows that they show to be new."""

import base64
import hashlib
import zlib
from collections.abc import Iterable
from datetime import datetime, timedelta

import numpy as np
from numpy.typing import NDArray

from reportgen.analysis.inputs.loading import Inputs
from reportgen.arrays import IntArray
from reportgen.data.dataset import CategoricalColumn, Column
from reportgen.formula.sample import Sample
from reportgen.immutable import immutable
from reportgen.monitoring.records import Baseline, Fingerprints

RowHashes = NDArray[np.uint64]

_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # odd, so multiplication is a bijection
_EPOCH = datetime(1970, 1, 1)
# A new row matches one of the baseline's by chance with a probability below 2 ** -_SPARE_BITS.
_MIN_BITS, _SPARE_BITS = 32, 12
# Fingerprints repeat often if more than this fraction of the rows repeat an earlier one.
_MAX_REPEAT_FRACTION = 0.5
# The largest acceptable fraction of the new rows that are mistaken for rows that were removed.
_MAX_HIDDEN_FRACTION = 0.05


def list_fingerprint_columns(inputs: Inputs) -> tuple[str, ...]:
    """Return the columns of `inputs` that identify a row: those in use, `time` and `id`.

    Frequencies are left out, because a row with frequency k is k repeats of one fingerprint.
    """
    resolved = inputs.resolved
    names = {*resolved.required_columns, resolved.time, resolved.id} - {resolved.roles.frequencies}
    return tuple(sorted(filter(None, names)))


def hash_rows(sample: Sample, columns: Iterable[str]) -> RowHashes:
    """Return a hash of each row of `sample`, over `columns` in their order.

    It depends on the cells' values, and not on level codes or date origins. History stores these
    hashes, so the function must never change.
    """
    hashes = np.zeros(len(sample), np.uint64)
    for name in columns:
        hashes ^= _hash_cells(sample.get_column(name))
        hashes *= _HASH_MULTIPLIER
        hashes ^= hashes >> np.uint64(32)
    return hashes


def _hash_cells(column: Column) -> RowHashes:
    if isinstance(column, CategoricalColumn):
        level_hashes = [zlib.crc32(level.encode(errors="replace")) for level in column.levels]
        return np.array([*level_hashes, 0], np.uint64)[column.codes]  # a missing id has code -1
    values = column.values
    if column.origin:
        origin_ms = (column.origin.replace(tzinfo=None) - _EPOCH) / timedelta(milliseconds=1)
        values = np.round(values * 86_400_000 + origin_ms)
    return np.asarray(values, np.float64).view(np.uint64)


def combine_row_hashes(row_hashes: RowHashes) -> str:
    """Return the SHA-256 of `row_hashes`, in their order."""
    return hashlib.sha256(row_hashes.astype("<u8").tobytes()).hexdigest()


def _truncate_hashes(row_hashes: RowHashes, bit_count: int) -> RowHashes:
    return (row_hashes * _HASH_MULTIPLIER) >> np.uint64(64 - bit_count)


def encode_fingerprints(row_hashes: RowHashes, columns: tuple[str, ...]) -> Fingerprints:
    """Return the stored form of `row_hashes`, which were computed from `columns`.

    The gaps between sorted fingerprints are small, so with their bytes grouped by significance
    they compress to under 2 bytes for each of a million rows.
    """
    bit_count = max(_MIN_BITS, len(row_hashes).bit_length() + _SPARE_BITS)
    gaps = np.diff(np.sort(_truncate_hashes(row_hashes, bit_count)), prepend=np.uint64(0))
    byte_planes = gaps.astype("<u8").view(np.uint8).reshape(-1, 8).T.tobytes()
    compressor = zlib.compressobj(strategy=zlib.Z_RLE)  # a search for matches would find none
    compressed = compressor.compress(byte_planes) + compressor.flush()
    return Fingerprints(columns, bit_count, base64.b64encode(compressed).decode())


def decode_fingerprints(fingerprints: Fingerprints) -> RowHashes:
    """Return the values in `fingerprints`, sorted."""
    byte_planes = np.frombuffer(zlib.decompress(base64.b64decode(fingerprints.gaps)), np.uint8)
    gaps = np.ascontiguousarray(byte_planes.reshape(8, -1).T).view("<u8")
    return np.cumsum(gaps, dtype=np.uint64)


@immutable
class RowMatch:
    """The comparison of the current rows with a baseline's."""

    new_rows: IntArray | None = None  # their indices; None if all rows must be tested
    has_removed_rows: bool = False  # whether any of the baseline's rows is known to be absent


def match_rows(baseline: Baseline, inputs: Inputs, sample: Sample) -> RowMatch:
    """Find the rows of `sample`, the complete rows of `inputs`, that `baseline` did not have."""
    if (stored := baseline.fingerprints) is None:
        row_hashes = hash_rows(sample, sorted(set(inputs.resolved.required_columns)))
        return RowMatch(_find_appended_rows(row_hashes, baseline))
    if not inputs.dataset.columns.keys() >= set(stored.columns):
        return RowMatch()
    row_hashes = hash_rows(sample, stored.columns)
    if (appended := _find_appended_rows(row_hashes, baseline)) is not None:
        return RowMatch(appended)
    old = decode_fingerprints(stored)
    unmatched = _find_unmatched_rows(_truncate_hashes(row_hashes, stored.bit_count), old)
    removed_count = len(old) - (len(row_hashes) - len(unmatched))
    is_sample = removed_count < len(old) and not _may_hide_new_rows(
        old, removed_count, baseline.had_removed_rows
    )
    return RowMatch(unmatched if is_sample else None, removed_count > 0)


def _find_appended_rows(row_hashes: RowHashes, baseline: Baseline) -> IntArray | None:
    """Return the indices in `row_hashes` of the rows added after or before those of `baseline`.

    Return None if the baseline's rows are neither an unchanged prefix nor an unchanged suffix.
    """
    if (added_count := len(row_hashes) - baseline.rows) >= 0:
        if combine_row_hashes(row_hashes[: baseline.rows]) == baseline.rows_sha256:
            return np.arange(baseline.rows, len(row_hashes))
        if added_count and combine_row_hashes(row_hashes[added_count:]) == baseline.rows_sha256:
            return np.arange(added_count)
    return None


def _find_unmatched_rows(current: RowHashes, old: RowHashes) -> IntArray:
    """Return the indices of the `current` fingerprints beyond their count in the sorted `old`."""
    order = np.argsort(current, kind="stable")
    ordered = current[order]
    occurrences = np.arange(len(ordered)) - np.searchsorted(ordered, ordered)
    old_counts = np.searchsorted(old, ordered, "right") - np.searchsorted(old, ordered)
    return np.sort(order[occurrences >= old_counts])


def _may_hide_new_rows(old: RowHashes, removed_count: int, had_removed_rows: bool) -> bool:
    """Return whether many new rows may have been matched with equal rows that were removed.

    The unmatched rows are then no random sample. `removed_count` of the fingerprints `old` are
    unmatched. Where they repeat often, new rows can mask every removal, so it also counts if the
    data `had_removed_rows` in an earlier run.
    """
    counts = np.unique(old, return_counts=True)[1]
    if len(counts) < (1 - _MAX_REPEAT_FRACTION) * len(old):
        return removed_count > 0 or had_removed_rows
    match_probability = float(counts @ (counts - 1)) / len(old) ** 2  # of two random rows
    return removed_count * match_probability > _MAX_HIDDEN_FRACTION
