"""The complete HTML page, rendered in Jinja's sandbox from the base or a theme's template."""

import traceback
from collections.abc import Sequence
from functools import cache
from typing import Literal

from jinja2 import DictLoader, StrictUndefined, Template, TemplateNotFound, TemplateSyntaxError
from jinja2.sandbox import ImmutableSandboxedEnvironment
from markupsafe import Markup

from reportgen.document.report import Report
from reportgen.errors import ReportError
from reportgen.render.html.markup import read_template_file
from reportgen.render.page_text import format_date
from reportgen.version import VERSION

BASE_TEMPLATE = "report.html.j2"


def render_page(
    report: Report, bodies: Sequence[Markup], medium: Literal["screen", "print"], css: str
) -> str:
    """Render the page of `report` for `medium`.

    `bodies` holds the HTML of each section. `css` is embedded before the theme's CSS.
    """
    theme = report.page.house
    context = {
        "title": report.title,
        "subtitle": report.subtitle,
        "author": report.author,
        "description": report.description,
        "date": format_date(report),
        "created": report.created.isoformat(),
        "generator": f"reportgen {VERSION}",
        "medium": medium,
        "style": "apa" if report.numbers.apa else "standard",
        "styles": Markup((css + theme.css).replace("</", "<\\/")),
        "sections": [
            {"name": section.name, "title": section.title, "body": body}
            for section, body in zip(report.sections, bodies, strict=True)
        ],
        "asset": lambda name: theme.assets[name],
    }
    if not theme.template:
        return load_page_template("").render(context)
    try:
        return load_page_template(theme.template).render(context)
    except Exception as error:  # template expressions can raise any exception
        raise _build_template_error(error, theme.template_name) from None


@cache
def load_page_template(theme_source: str) -> Template:
    """Compile the template `theme_source`, or the base template if it is empty."""
    environment = ImmutableSandboxedEnvironment(
        loader=DictLoader({BASE_TEMPLATE: read_template_file(BASE_TEMPLATE)}),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    if theme_source:
        return environment.from_string(theme_source)
    return environment.get_template(BASE_TEMPLATE)


def _build_template_error(error: Exception, name: str) -> ReportError:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == "<template>"]
    line = error.lineno if isinstance(error, TemplateSyntaxError) else next(iter(lines[-1:]), None)
    if isinstance(error, TemplateNotFound):
        problem = f'there is no template "{error.name}". Extend "{BASE_TEMPLATE}".'
    elif isinstance(error, KeyError):
        problem = 'asset() takes a file name in quotes, as in asset("logo.svg").'
    else:
        problem = f"the template failed: {str(error).rstrip('.')}. Correct it."
    return ReportError(problem, name, line=line)
