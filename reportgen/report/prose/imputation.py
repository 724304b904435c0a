"""The description of multiple imputation for Methods."""

from collections.abc import Iterator

from reportgen.analysis.imputation.completion import Imputation
from reportgen.document.text import Text, format_markup, join_text
from reportgen.formatting import format_list
from reportgen.imputation.columns import ImputationMethod
from reportgen.report.context import ReportContext

METHOD_NAMES: dict[ImputationMethod, str] = {
    "normal": "linear",
    "lognormal": "log-normal",
    "logistic": "logistic",
    "multinomial": "multinomial logistic",
    "ordinal": "adjacent-category logistic",
}
_MAX_NAMES = 12


def format_row_share(count: int, total: int) -> str:
    """Format `count` out of `total` as a percentage with one decimal."""
    return "< 0.1%" if count < total / 2_000 else f"{count / total:.1%}"


def describe_imputation_method(context: ReportContext, imputation: Imputation) -> Iterator[Text]:
    """Yield the sentences of a paper's Methods on `imputation`, with the labels of `context`."""
    resolved, row_count = context.analysis.inputs.resolved, len(imputation.observed)
    assert resolved.imputation is not None

    def format_names(names: Iterator[str]) -> str:
        return format_list(names, _MAX_NAMES, serial_comma=context.number_style.apa)

    columns = (
        f"{context.get_label(name)} ({format_row_share(draws.shape[1], row_count)})"
        for name, draws in imputation.chain.draws.items()
    )
    yield (
        f"Missing values of {format_names(columns)} were assumed to be missing at random, and were "
        f"imputed {imputation.count:,} times by substantive-model-compatible chained equations "
        "(Bartlett et al., 2015)."
    )
    sources = ["the response", "every term of the model"]
    sources += ["the interactions with the subgroups"] if resolved.subgroups else []
    if auxiliary := resolved.imputation.auxiliary:
        noun = "variable" if len(auxiliary) == 1 else "variables"
        sources.append(f"the auxiliary {noun} {format_names(map(context.get_label, auxiliary))}")
    cluster_clause = ", and did not allow for the clusters" if resolved.clusters else ""
    yield f"The imputation used {format_names(iter(sources))}{cluster_clause}."
    yield format_markup(
        "Estimates were pooled by Rubin’s rules, and joint tests by the *D*₁ method."
    )


def describe_imputation_conventions(
    context: ReportContext, imputation: Imputation
) -> Iterator[Text]:
    """Yield the paragraphs on `imputation` in the Methods of the full report of `context`."""
    chain, setting = imputation.chain, context.config.imputation
    assert setting is not None
    algorithm = (
        f"One chain (seed {setting.seed}) ran for {chain.burn_in:,} cycles, and then gave an "
        f"imputation every {chain.spacing:,}."
    )
    sentences = [*describe_imputation_method(context, imputation), algorithm]
    yield format_markup("**Imputation.** {}", join_text(sentences))
    yield format_markup(
        "**Pooling.** Degrees of freedom are Barnard and Rubin’s for an estimate, and Reiter’s for "
        "a joint test, as in R’s mice. {} Descriptive statistics are of the observed values.",
        format_markup(
            "*R*² is averaged on Fisher’s *z* scale, and other measures of fit directly."
            if "r_squared" in context.inference.fit_statistics
            else "Measures of fit are averages over the completed data sets."
        ),
    )
