"""The `Result` class, which gives a Python program one report's tables and files."""

import html
import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from reportgen.batch.output_paths import (
    resolve_output_path,
)
from reportgen.batch.output_writer import OutputWriter
from reportgen.batch.runner import RunHooks
from reportgen.config.formats import validate_output_path
from reportgen.config.theme import load_theme
from reportgen.document.summary import format_summary
from reportgen.errors import ReportError
from reportgen.rendering import RenderResult
from reportgen.storage import ProtectedInputs, get_report_time

if TYPE_CHECKING:
    import pandas as pd

    from reportgen.analysis.core import Analysis

PathLike = str | os.PathLike[str]
_ESTIMATE_COLUMNS = ("estimate", "std_error", "p_value", "ci_low", "ci_high")


class Result:
    """A fitted analysis. A notebook displays it as the full report."""

    def __init__(self, analysis: "Analysis", index: "pd.Index[Any]") -> None:
        self._analysis, self._index = analysis, index
        self._theme = load_theme(analysis.config.css, analysis.config.template)

    @cached_property
    def results(self) -> dict[str, Any]:
        """The results JSON as Python values, with None for undefined numbers."""
        from reportgen.pipeline import build_results_dict

        return build_results_dict(self._analysis)

    @property
    def coefficients(self) -> "pd.DataFrame":
        """The coefficient table, indexed by coefficient name."""
        from reportgen.analysis.model_serialization import serialize_coefficients

        return _to_frame(serialize_coefficients(self._analysis.diagnostics)).set_index("name")

    @property
    def covariance(self) -> "pd.DataFrame":
        """The covariance matrix of the coefficients; robust if the standard errors are robust."""
        import pandas as pd

        model = self._analysis.model
        names = model.design.coefficient_names
        return pd.DataFrame(self._analysis.inference.vcov, names, names)

    @property
    def anova(self) -> "pd.DataFrame":
        """The analysis of variance or deviance table, indexed by term."""
        from reportgen.analysis.model_serialization import serialize_anova_rows

        return _to_frame(serialize_anova_rows(self._analysis.diagnostics), "term").set_index("term")

    @property
    def means(self) -> "pd.DataFrame":
        """Each factor's adjusted means: overall, and `at` typical values of its moderators."""
        from reportgen.analysis.effects.serialization import serialize_means

        records = serialize_means(self._analysis.effects)
        return _to_frame(records, "variable", "level", "at", *_ESTIMATE_COLUMNS)

    @property
    def contrasts(self) -> "pd.DataFrame":
        """Pairwise differences of the adjusted means, adjusted by `multiple_comparisons`."""
        from reportgen.analysis.effects.serialization import serialize_contrasts

        records = serialize_contrasts(self._analysis.effects)
        return _to_frame(records, "variable", "level", "versus", "at", *_ESTIMATE_COLUMNS)

    @property
    def slopes(self) -> "pd.DataFrame":
        """The slope of each numeric predictor, `at` typical values of its moderators."""
        from reportgen.analysis.effects.serialization import serialize_slopes

        records = serialize_slopes(self._analysis.effects)
        return _to_frame(records, "variable", "at", *_ESTIMATE_COLUMNS)

    @property
    def unadjusted(self) -> "pd.DataFrame":
        """With `unadjusted`: the effect of each predictor in a model of that predictor alone."""
        return _to_frame(
            self.results.get("unadjusted", []), "variable", "level", *_ESTIMATE_COLUMNS
        )

    @property
    def subgroups(self) -> "pd.DataFrame":
        """With `subgroups`: the focal effect in each group, and the p-value of the interaction."""
        records = [
            {"name": item["name"], **effect, "interaction_p_value": item["interaction"]["p_value"]}
            for item in self.results.get("subgroups", [])
            for effect in item["effects"]
        ]
        return _to_frame(records, "name", "group", "n", "level", *_ESTIMATE_COLUMNS)

    @property
    def mediation(self) -> "pd.DataFrame":
        """With `mediators`: each indirect, direct and total effect, and any moderation index."""
        from reportgen.analysis.mediation.serialization import EFFECT_KEYS

        lists = self.results.get("mediation", {})
        records = [{"effect": key, **item} for key in EFFECT_KEYS for item in lists.get(key, [])]
        return _to_frame(records, "effect", "through", "level", "at", *_ESTIMATE_COLUMNS)

    @property
    def survival(self) -> "pd.DataFrame":
        """For a Cox model: the events and the Kaplan–Meier median of each group."""
        return _to_frame(
            self.results["model"].get("survival", []), "level", "n", "events", "median"
        )

    @property
    def survival_at_times(self) -> "pd.DataFrame":
        """For a Cox model: each group's number at risk and survival at the stated times."""
        return _to_frame(self.results["model"].get("survival_at_times", []), "level", "time")

    @property
    def adjusted_survival(self) -> "pd.DataFrame":
        """For a Cox model: each level's standardised survival at the stated times."""
        return _to_frame(self.results["model"].get("adjusted_survival", []), "level", "time")

    @property
    def period_effects(self) -> "pd.DataFrame":
        """For a Cox model: the early and late estimates of coefficients that change over time."""
        return _to_frame(self.results["model"].get("period_effects", []), "name", "period")

    @property
    def importance(self) -> "pd.DataFrame":
        """With `importance`: each variable's part of R² and its share, largest first."""
        return _to_frame(self.results.get("importance", []), "variable", "r_squared", "share")

    @property
    def optimum(self) -> "pd.DataFrame":
        """With `optimize`: each response's prediction, followed by the best settings."""
        optimum = self.results.get("optimum", {})
        frame = _to_frame(optimum.get("responses", []), "name", "fit", "pi_low", "pi_high")
        for name, value in optimum.get("settings", {}).items():
            frame.insert(frame.shape[1], name, value, allow_duplicates=True)
        return frame

    @property
    def coded_coefficients(self) -> "pd.DataFrame":
        """For a designed experiment: the coefficients and VIFs in coded units."""
        return _to_frame(self.results.get("coded_coefficients", []), "name", *_ESTIMATE_COLUMNS)

    @property
    def inverse_predictions(self) -> "pd.DataFrame":
        """With `inverse_prediction`: the predictor's value for each response, with its limits."""
        records = self.results.get("inverse_predictions", [])
        return _to_frame(records, "response", "estimate", "ci_low", "ci_high", "extrapolation")

    @property
    def visit_means(self) -> "pd.DataFrame":
        """With `repeated`: each arm's n, observed mean and adjusted mean at each time."""
        return _to_frame(self.results.get("visit_means", []), "time", "variable", "level", "n")

    @property
    def visit_differences(self) -> "pd.DataFrame":
        """With `repeated`: the differences between the arms at each time."""
        records = self.results.get("visit_differences", [])
        return _to_frame(records, "time", "variable", "level", "versus")

    @property
    def random_effects(self) -> "pd.DataFrame":
        """The SD of each random effect of a mixed model, with its confidence limits."""
        from reportgen.analysis.random_effects_serialization import serialize_random_effects

        records = serialize_random_effects(self._analysis.diagnostics)
        return _to_frame(records, "group", "levels", "term", "sd", "ci_low", "ci_high")

    @property
    def random_correlations(self) -> "pd.DataFrame":
        """The correlation of each pair of random effects that share a term."""
        from reportgen.analysis.random_effects_serialization import serialize_random_correlations

        records = serialize_random_correlations(self._analysis.diagnostics)
        return _to_frame(records, "group", "a", "b", "r", "ci_low", "ci_high")

    @property
    def rows(self) -> "pd.DataFrame":
        """Each used row's fitted value, residuals and influence, on the input frame's index."""
        import pandas as pd

        from reportgen.analysis.row_table import build_row_table

        rows = pd.DataFrame(dict(build_row_table(self._analysis)))
        return rows.set_axis(self._index[rows["row"].to_numpy() - 1])

    @property
    def findings(self) -> "pd.DataFrame":
        """What the first page states: the kind, variable and text of each finding."""
        return _to_frame(self.results["findings"], "kind", "variable", "text")

    def summary(self) -> str:
        """Return the text that `reportgen run` prints: the fit, coefficients and findings."""
        from reportgen.pipeline import summarize_analysis

        snapshot = summarize_analysis(self._analysis, get_report_time(), with_verdicts=True)
        return "\n".join(format_summary(snapshot))

    def predict(self, frame: "pd.DataFrame") -> "pd.DataFrame":
        """Return predictions for the rows of `frame`, on its index and in the response's units.

        The columns are prediction, ci_low, ci_high, pi_low, pi_high and warning. A row that cannot
        be predicted has only a warning.
        """
        import pandas as pd

        from reportgen.analysis.prediction.scoring import score_frame

        if not isinstance(frame, pd.DataFrame):
            raise ReportError("predict takes a pandas DataFrame, with a row for each prediction.")
        return score_frame(self._analysis.inference, self._analysis.inputs, frame)

    def to_statsmodels(self) -> Any:
        """Return a statsmodels results object for the same rows and coefficient names."""
        from reportgen.models.capabilities import HasStatsmodelsResults, require_capability

        inference, advice = self._analysis.inference, "Use `coefficients` and `covariance`."
        if self._analysis.imputation:
            raise ReportError(f"statsmodels cannot hold the pooled fit of `imputation`. {advice}")
        model = require_capability(inference.model, HasStatsmodelsResults, "to_statsmodels", advice)
        return model.to_statsmodels(inference.parameter_vcov, inference.coefficients.common_df)

    def save(self, path: PathLike) -> Path:
        """Write the report to `path`, in the format of its suffix, and return the path."""
        target = resolve_output_path(parse_output_path(path))
        self._write([target], [target.parent])
        return target

    def _write(
        self,
        targets: Iterable[Path],
        roots: Iterable[Path],
        scored_path: Path | None = None,
        ungrouped_path: Path | None = None,
    ) -> None:
        rendered = self._render(
            *dict.fromkeys(targets), scored_path=scored_path, ungrouped_path=ungrouped_path
        )
        if outputs := rendered.outputs:
            inputs = ProtectedInputs(self._analysis.config.input_files)
            inputs.check(path for files in outputs.values() for path in files)
            with OutputWriter(roots) as writer:
                RunHooks().on_backup(writer.write(outputs))
        if rendered.error:
            raise ReportError(rendered.error)

    def _render(
        self, *targets: Path, scored_path: Path | None = None, ungrouped_path: Path | None = None
    ) -> RenderResult:
        from reportgen.pipeline import ReportRequest, generate_report

        request = ReportRequest(
            targets,
            get_report_time(),
            self._theme,
            scored_path=scored_path,
            ungrouped_path=ungrouped_path,
        )
        return generate_report(self._analysis, request).rendered

    def _repr_html_(self) -> str:
        # An iframe isolates the report's CSS from the notebook's.
        target = Path("report.html")
        page = self._render(target).outputs[target][target]
        return (
            '<iframe title="Regression report" style="width:100%;height:44em;border:0" '
            f'srcdoc="{html.escape(page.decode())}"></iframe>'
        )

    def __repr__(self) -> str:
        model = self._analysis.model
        r_squared = self._analysis.inference.fit_statistics.get("r_squared")
        fit = model.family.label if r_squared is None else f"R² = {r_squared:.4f}"
        return f"<reportgen.Result {model.design.formula.text}: n = {model.n}, {fit}>"


def _to_frame(rows: list[dict[str, Any]], *columns_if_empty: str) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=list(columns_if_empty))


def parse_output_path(path: PathLike) -> Path:
    try:
        return validate_output_path(Path(os.path.expanduser(path)))
    except ValueError as error:
        raise ReportError(f"{error}.") from None
