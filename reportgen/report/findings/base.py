"""The generic functions that word findings and their details.

The types that a module of `analysis/` defines get their renderers from the module of `report/` with
the same path. It is imported when one of those types is first worded.
"""

from collections.abc import Iterable, Iterator
from functools import singledispatch
from importlib import import_module

from reportgen.analysis.findings.base import Detail, Finding
from reportgen.document.text import Text, format_markup, join_text
from reportgen.report.context import ReportContext
from reportgen.report.prose.wording import EffectFormatter

MAX_LISTED_NAMES = 6


@singledispatch
def render_sentences(finding: Finding | Detail, formatter: EffectFormatter) -> Iterator[Text]:
    """Yield the first page's sentences on `finding`. Each type registers its own function."""
    raise NotImplementedError(f"no wording is registered for {type(finding).__name__}")


@singledispatch
def render_apa_sentences(finding: Finding | Detail, formatter: EffectFormatter) -> Iterator[Text]:
    """Yield the APA results' sentences on `finding`; none unless its type registers a function."""
    yield from ()


@singledispatch
def render_paper_sentences(finding: Finding | Detail, formatter: EffectFormatter) -> Iterator[Text]:
    """Yield a paper's sentences on `finding`: by default its APA ones, or else the first page's."""
    has_apa_wording = render_apa_sentences.dispatch(type(finding)) != render_apa_sentences.dispatch(
        object
    )
    return (render_apa_sentences if has_apa_wording else render_sentences)(finding, formatter)


@singledispatch
def render_brief_sentences(finding: Finding | Detail, formatter: EffectFormatter) -> Iterator[Text]:
    """Yield a brief's sentences on `finding`, in plain words: by default the first page's."""
    return render_sentences(finding, formatter)


@singledispatch
def render_title(finding: Finding, formatter: EffectFormatter) -> str:
    """Return the words that head the bullet point of `finding`; "" unless its type has some."""
    return ""


def describe_findings(context: ReportContext, findings: Iterable[Finding | Detail]) -> Text:
    """Return the first page's sentences on `findings`, with the labels of `context`."""
    formatter = EffectFormatter(context)
    return join_text(s for f in _load_renderers(findings) for s in render_sentences(f, formatter))


def describe_in_apa_style(context: ReportContext, findings: Iterable[Finding | Detail]) -> Text:
    """Return the APA results' sentences on `findings`, with the labels of `context`."""
    formatter = EffectFormatter(context)
    return join_text(
        s for f in _load_renderers(findings) for s in render_apa_sentences(f, formatter)
    )


def describe_for_paper(context: ReportContext, findings: Iterable[Finding | Detail]) -> Text:
    """Return the `paper` layout's sentences on `findings`, with the labels of `context`."""
    formatter = EffectFormatter(context)
    return join_text(
        s for f in _load_renderers(findings) for s in render_paper_sentences(f, formatter)
    )


def describe_for_brief(context: ReportContext, findings: Iterable[Finding | Detail]) -> Text:
    """Return the `brief` layout's sentences on `findings`, with the labels of `context`."""
    formatter = EffectFormatter(context)
    return join_text(
        s for f in _load_renderers(findings) for s in render_brief_sentences(f, formatter)
    )


def format_title(context: ReportContext, finding: Finding) -> str:
    """Return the title of `finding`, with the labels of `context`; "" if it has none."""
    _load_renderers([finding])
    return render_title(finding, EffectFormatter(context))


def describe_with_title(context: ReportContext, finding: Finding) -> Text:
    """Return the sentences on `finding` for `context`, after any title in bold."""
    title, sentences = format_title(context, finding), describe_findings(context, [finding])
    return format_markup("**{}.** {}", title, sentences) if title else sentences


def import_renderers(result: object) -> None:
    """Import the module that registers the renderers for `result`, a value from `analysis/`."""
    package, _, module = type(result).__module__.partition(".analysis.")
    if module:
        import_module(f"{package}.report.{module}")


def _load_renderers(findings: Iterable[Finding | Detail]) -> list[Finding | Detail]:
    """Import the renderers of `findings`, and return `findings` as a list."""
    findings = list(findings)
    for finding in findings:
        import_renderers(finding)
    return findings
