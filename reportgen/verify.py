"""Rerun the analysis embedded in a PDF and compare the results.

The PDF is untrusted. Every key that names a file or a database is removed from its config before
use, so only the data file that the user supplies is read.
"""

import json
import logging
import math
from collections.abc import Iterator, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
from pypdf import PdfReader

from reportgen.analysis.core import Analysis
from reportgen.analysis.inputs.groups import iter_groups
from reportgen.analysis.inputs.loading import Inputs, read_inputs
from reportgen.analysis.results import FORMAT_VERSION
from reportgen.config.loading import make_config
from reportgen.config.schema import remove_private_keys
from reportgen.corrections import LEGACY_DEFAULTS, Rerun, is_legacy_config, list_corrections
from reportgen.diagnostics.influence import Influence
from reportgen.document.report import CONFIG_ATTACHMENT, RESULTS_ATTACHMENT
from reportgen.errors import ConfigKey, ReportError
from reportgen.formatting import format_list
from reportgen.immutable import immutable
from reportgen.pipeline import build_results_dict, run_analysis
from reportgen.storage import hash_file
from reportgen.version import VERSION

TOLERANCE = 1e-6
_IGNORED_KEYS = {"notices", "findings", "reportgen_version", "format_version"}
_GROUPING_PATH = ".checks.grouping"
# Keys in the data's units, whose absolute tolerance scales with the standard error.
_SCALED_KEYS = {
    "estimate",
    "std_error",
    "ci_low",
    "ci_high",
    "fit",
    "pi_low",
    "pi_high",
    "s",
    "press",
}


@immutable
class Verification:
    """The comparison of a PDF's embedded data hash and results with recomputed ones."""

    stored_hash: str
    actual_hash: str
    compared_count: int
    differences: tuple[str, ...]
    unchecked: tuple[str, ...]
    explanation: str = ""  # set if a change between releases may explain the differences
    corrections: tuple[str, ...] = ()  # the rules changed since the report that concern it

    @property
    def matches(self) -> bool:
        return self.stored_hash == self.actual_hash and not self.differences


def verify_report(pdf: Path, data: Sequence[Path]) -> Verification:
    """Rerun the analysis embedded in `pdf` on the files `data`, and compare the results."""
    stored, results = _read_attachments(pdf)
    if not data:
        raise ReportError(
            f'this report was made from "{results["data"].get("name")}", with SHA-256 '
            f"{results['data']['sha256']}. Name your copy of those data with --data.",
            str(pdf),
        )
    original_settings = remove_private_keys(stored["config"])
    is_legacy, release = is_legacy_config(original_settings), results.get("reportgen_version")
    is_other_release = is_legacy or release != VERSION
    settings: dict[str, Any] = (LEGACY_DEFAULTS if is_legacy else {}) | deepcopy(original_settings)
    was_concatenated = isinstance(settings["data"].get("path"), list)
    settings["data"]["path"] = list(data) if was_concatenated or len(data) > 1 else data[0]
    stored_hash = str(results["data"].pop("sha256"))
    unchecked = _remove_external_inputs(settings, results)
    if _drop_legacy_flags(results):
        unchecked.append("the flags of extrapolation, whose rule has changed since that release")
    answered_keys: list[ConfigKey] = []
    try:
        inputs = _read_group(settings, stored.get("group"), answered_keys if is_legacy else None)
        analysis = run_analysis(inputs)
        recomputed = build_results_dict(analysis)
    except ReportError as error:
        lines = [f"its analysis cannot be redone on {format_list(data, max_items=3)}: {error}"]
        if is_other_release and hash_file(data[0]) == stored_hash:
            lines.append(_explain_release_mismatch(release, "it is not accepted now"))
            rerun = Rerun(original_settings, results, answered_keys, error=error)
            lines += (f"Changed rule: {text}" for text in list_corrections(rerun) if is_legacy)
        raise ReportError("\n".join(lines), str(pdf)) from None

    results["data"].pop("name", None)
    ignored_keys = set(_IGNORED_KEYS)
    if _has_tied_refit_rows(results.get("sensitivity"), analysis):
        ignored_keys.add("sensitivity")
        unchecked.append("the refit without the most influential rows, some of which are tied")
    if is_other_release and results.get("verdicts"):
        ignored_keys |= {"verdicts", "remedies"}
        unchecked.append("the verdicts, whose rules may differ between releases")
    expected = {key: value for key, value in results.items() if key not in ignored_keys}
    total_ss = recomputed["model"].get("anova", {}).get("total", {}).get("adj_ss", 0)
    pairs = list(_compare_values(expected, recomputed, "", total_ss, 0))
    if is_legacy:
        pairs = [pair for pair in pairs if not _is_newly_estimated(*pair)]
        # The grouping to report is now chosen by another rule, so the old one is not recomputed.
        if any(_GROUPING_PATH in path and not is_equal for path, *_, is_equal in pairs):
            pairs = [pair for pair in pairs if _GROUPING_PATH not in pair[0]]
            unchecked.append("the test of a grouping, whose rule has changed since that release")
    changed = {path: (a, b) for path, a, b, is_equal in pairs if not is_equal}
    differences = tuple(
        f"{path}: {a!r:.40} in the report, {b!r:.40} now" for path, (a, b) in changed.items()
    )

    actual_hash, explanation, corrections = inputs.dataset.sha256, "", []
    if is_legacy and actual_hash == stored_hash:
        rerun = Rerun(original_settings, results, answered_keys, analysis, recomputed, [*changed])
        corrections = list_corrections(rerun)
    if differences and is_other_release and actual_hash == stored_hash:
        stored_rows = results["data"].get("rows_used")
        current_rows = recomputed["data"]["rows_used"]
        counts = f"the report used {stored_rows!s:.20} rows and this run {current_rows}"
        explanation = _explain_release_mismatch(
            release, "the numbers differ" if stored_rows == current_rows else counts
        )
    return Verification(
        stored_hash,
        actual_hash,
        len(pairs),
        differences,
        tuple(unchecked),
        explanation,
        tuple(corrections),
    )


def _remove_external_inputs(settings: dict[str, Any], results: dict[str, Any]) -> list[str]:
    """Remove from `settings` and `results` whatever depends on another file or the environment.

    Return a description of each result that therefore cannot be checked.
    """
    unchecked = []
    settings.pop("title", None)  # it can expand environment variables, and affects no result
    rows = settings.get("predict", [])
    if not (isinstance(rows, list) and all(isinstance(row, dict) for row in rows)):
        del settings["predict"]
        results.pop("predictions", None)
        unchecked.append("the predictions, whose rows came from another file")
    validation = settings.get("validate", {})
    if not isinstance(validation, dict) or "data" in validation:
        del settings["validate"]
        results.pop("validation", None)
        unchecked.append("the validation, whose rows came from another file")
    return unchecked


def _read_group(
    settings: dict[str, Any], group: object, answered_keys: list[ConfigKey] | None
) -> Inputs:
    """Read the inputs of the report for `group`, with `settings`.

    Unless `answered_keys` is None, data that raise a question are taken as they are, as by a
    release that did not ask it. The keys that this sets are added to `settings` and to that list.
    """
    try:
        reports = iter_groups(read_inputs(make_config(settings)))
        inputs = next((candidate for candidate in reports if candidate.group == group), None)
    except ReportError as error:
        if answered_keys is None or error.accepting_setting.keys() <= set(answered_keys):
            raise
        for key, value in error.accepting_setting.items():
            parent: dict[Any, Any] = settings
            for name in key[:-1]:
                if not isinstance(parent.get(name), dict):
                    parent[name] = {}
                parent = parent[name]
            parent[key[-1]] = value
            answered_keys.append(key)
        return _read_group(settings, group, answered_keys)
    if inputs is None:
        raise ReportError(f'the data have no group "{group}".')
    return inputs


def _has_tied_refit_rows(stored: Any, analysis: Analysis) -> bool:
    """Return whether the `stored` refit omits other rows than `analysis`, of equal influence.

    Rounding error decides between such rows, as between the two rows of one level.
    """
    rows = stored.get("rows") if isinstance(stored, dict) else None
    if not (analysis.sensitivity and isinstance(rows, list) and all(type(r) is int for r in rows)):
        return False
    sample, indices = analysis.model.design.sample, analysis.sensitivity.row_indices
    stored_indices = np.flatnonzero(
        np.isin(sample.row_numbers, rows) & sample.first_occurrence_mask
    )
    if len(stored_indices) != len(indices) or np.array_equal(stored_indices, indices):
        return False
    distances = analysis.diagnostics.get(Influence).cooks_distance
    return np.allclose(
        np.sort(distances[stored_indices]), np.sort(distances[indices]), TOLERANCE, 0
    )


def _is_newly_estimated(path: str, stored: Any, _: Any, is_equal: bool) -> bool:
    """Return whether `path` is a marginal effect that was `stored` as null and now has a value."""
    return not is_equal and stored is None and ".marginal_effects[" in path


def _drop_legacy_flags(results: dict[str, Any]) -> bool:
    """Remove leverage-only extrapolation flags from `results`, and return whether there were any.

    Older releases wrote them, in predictions that have no `warning` key.
    """
    rows = results.get("predictions")
    if not isinstance(rows, list):
        return False
    legacy_rows = [row for row in rows if isinstance(row, dict) and "warning" not in row]
    for row in legacy_rows:
        row.pop("extrapolation", None)
    return bool(legacy_rows)


def _explain_release_mismatch(release: object, symptom: str) -> str:
    return (
        f"This is the report's own data file, but reportgen {release!s:.20} made the report, and "
        "this release has other rules for a few files, formulas and statistics, which CHANGELOG.md "
        f"lists. That may be why {symptom}. Run the analysis again before you rely on it; to check "
        "the PDF as it stands, verify it with the release that made it."
    )


def _read_attachments(pdf: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the config and the results that are embedded in `pdf`."""
    logging.getLogger("pypdf").setLevel(logging.ERROR)
    try:
        files = PdfReader(pdf).attachments
        stored, results = (
            json.loads(files[name][0]) for name in (CONFIG_ATTACHMENT, RESULTS_ATTACHMENT)
        )
        is_newer = max(stored["format_version"], results["format_version"]) > FORMAT_VERSION
        mappings = (stored["config"]["data"], results["data"], results["model"]["summary"])
        is_complete = (
            all(isinstance(mapping, dict) for mapping in mappings)
            and results["data"]["sha256"]
            and results["model"]["coefficients"]
        )
    except OSError as error:
        raise ReportError(
            f"cannot read this file: {error.strerror}. Check the name.", str(pdf)
        ) from None
    except Exception:  # a corrupt or malicious file can fail anywhere in the parser
        is_newer = is_complete = False
    if is_newer:
        raise ReportError("a later reportgen made this report. Upgrade to verify it.", str(pdf))
    if not is_complete:
        raise ReportError(
            "this is not a reportgen PDF, or its attachments were stripped. Use the original file.",
            str(pdf),
        )
    return stored, results


def _compare_values(
    stored: Any, recomputed: Any, path: str, total_ss: float, abs_tolerance: float
) -> Iterator[tuple[str, Any, Any, bool]]:
    """Yield (path, stored value, recomputed value, is equal) for each leaf of `stored`.

    Extra keys in `recomputed` are ignored, because a later release may add some. `abs_tolerance` is
    the rounding error allowed between machines in a value that should be zero.
    """
    if isinstance(stored, dict) and isinstance(recomputed, dict):
        for key, value in stored.items():
            if key == "warning":  # prose is not compared, as its wording can change
                continue
            if key.endswith(("_ss", "_ms")):
                abs_tolerance = 1e-12 * total_ss
            elif key in _SCALED_KEYS:
                abs_tolerance = TOLERANCE * (recomputed.get("std_error") or 0)
            else:
                abs_tolerance = 0 if key == "p_value" else 1e-9
            yield from _compare_values(
                value,
                recomputed.get(key, "nothing"),
                f"{path}.{key}".lstrip("."),
                total_ss,
                abs_tolerance,
            )
    elif isinstance(stored, list) and isinstance(recomputed, list):
        if len(stored) != len(recomputed):
            yield f"{path} (length)", len(stored), len(recomputed), False
        for i, (a, b) in enumerate(zip(stored, recomputed, strict=False)):
            yield from _compare_values(a, b, f"{path}[{i}]", total_ss, abs_tolerance)
    elif isinstance(stored, float) and isinstance(recomputed, float):
        is_close = math.isclose(stored, recomputed, rel_tol=TOLERANCE, abs_tol=abs_tolerance)
        yield path, stored, recomputed, is_close
    else:
        yield path, stored, recomputed, stored == recomputed
