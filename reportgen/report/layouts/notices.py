"""The notices that a short layout must print, because no finding or Methods clause states them."""

from reportgen.analysis.core import Analysis
from reportgen.analysis.notices import general
from reportgen.analysis.notices.model_warnings import iter_model_warnings
from reportgen.analysis.notices.random_effects import iter_random_term_notices


def list_remaining_notices(analysis: Analysis) -> list[str]:
    """Return the notices of `analysis`, except those stated elsewhere or on unprinted tables."""
    model = analysis.model
    excluded = {
        *(general.describe_dropped_rows(analysis, rows) for rows in analysis.sample.dropped),
        *general.list_incomplete_row_notices(analysis),
        *general.list_exact_fit_notices(model),
        *iter_model_warnings(model),
        *iter_random_term_notices(analysis.diagnostics),
        *general.list_summary_notices(model),
        *general.list_anova_notices(analysis.diagnostics),
        *general.list_selection_notices(analysis),
    }
    return [notice for notice in general.collect_notices(analysis) if notice not in excluded]
