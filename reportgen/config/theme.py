"""A theme (house style): the user's CSS, template and assets.

The files are read once, so that the theme can be hashed and sent to worker processes.
"""

import base64
import re
from collections.abc import Mapping
from dataclasses import field
from pathlib import Path

from reportgen.config.loading import read_text
from reportgen.errors import ReportError
from reportgen.immutable import immutable

_MEDIA_TYPES = {
    ".svg": "image/svg+xml",
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".ttf": "font/ttf",
    ".otf": "font/otf",
    ".woff": "font/woff",
    ".woff2": "font/woff2",
}
_CSS_URL = re.compile(r"""url\(\s*(["']?)(?!["']?(?:data:|#))(.+?)\1\s*\)""")
_ASSET_CALL = re.compile(r"""\basset\(\s*(["'])(.+?)\1\s*\)""")


@immutable
class Theme:
    """The contents of a custom style sheet and template, with their assets as data URLs."""

    css: str = ""
    template: str = ""
    template_name: str = ""
    assets: Mapping[str, str] = field(default_factory=dict)  # name -> data URL
    asset_files: tuple[Path, ...] = ()

    @property
    def contents(self) -> tuple[str, ...]:
        return self.css, self.template, *self.assets.values()


def load_theme(css: Path | None, template: Path | None) -> Theme:
    """Read the `css` and `template` files, and embed the images and fonts that they reference."""
    asset_files = []

    def embed_asset(name: str, referrer: Path) -> str:
        asset_files.append(referrer.parent / name)
        return _read_as_data_url(name, referrer)

    stylesheet = template_source = ""
    assets = {}
    if css:
        text = re.sub(r"/\*.*?\*/", "", read_text(css, "style sheet", "Check `css`"), flags=re.S)
        stylesheet = _CSS_URL.sub(lambda match: f'url("{embed_asset(match[2], css)}")', text)
    if template:
        template_source = read_text(template, "template", "Check `template`")
        assets = {
            name: embed_asset(name, template) for _, name in _ASSET_CALL.findall(template_source)
        }
    template_name = template.name if template else ""
    return Theme(stylesheet, template_source, template_name, assets, tuple(asset_files))


def _read_as_data_url(name: str, referrer: Path) -> str:
    """Return the asset `name`, which the file `referrer` references, as a data URL.

    Only images and fonts under the directory of `referrer` are allowed, so that a theme cannot leak
    other files into a report.
    """
    directory = referrer.parent.resolve()
    path = (directory / name).resolve()
    media_type = _MEDIA_TYPES.get(path.suffix.lower())
    if not media_type or "://" in name or not path.is_relative_to(directory):
        raise ReportError(
            f'"{name}" is not allowed: a report embeds only pictures and fonts '
            f"({' '.join(_MEDIA_TYPES)}) in or under this file's directory. Copy it there.",
            str(referrer),
        )
    try:
        return f"data:{media_type};base64,{base64.b64encode(path.read_bytes()).decode()}"
    except OSError as error:
        raise ReportError(
            f'cannot read "{name}": {error.strerror}. Check the path.', str(referrer)
        ) from None
