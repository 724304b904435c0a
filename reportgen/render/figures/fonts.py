"""The report's font family, and fallback to system fonts for characters that it lacks."""

import unicodedata
from functools import cache
from pathlib import Path

import matplotlib
from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

FONT_DIRECTORY = Path(matplotlib.get_data_path(), "fonts", "ttf")
FAMILY = "STIXGeneral"
_BUNDLED_FONTS = (FONT_DIRECTORY / "STIXGeneral.ttf", FONT_DIRECTORY / "DejaVuSans.ttf")


def find_font_families(text: str) -> tuple[str, ...]:
    """Return `FAMILY` followed by the fallback families that `text` needs."""
    paths = dict.fromkeys(filter(None, map(_find_font, _list_non_ascii_characters(text))))
    return tuple(dict.fromkeys([FAMILY, *map(_register_font, paths)]))


def replace_missing_characters(text: str, missing_characters: set[str]) -> str:
    """Replace the characters of `text` that no font has with U+FFFD.

    They are added to `missing_characters`. PDF/A forbids references to a font's .notdef glyph.
    """
    for character in _list_non_ascii_characters(text):
        if _find_font(character) is None:
            missing_characters.add(character)
            text = text.replace(character, "\ufffd")
    return text


def find_upright_only_characters(text: str) -> str:
    """Return the characters of `text` that are missing from at least one face of `FAMILY`."""
    faces = [
        _load_face(FONT_DIRECTORY / f"{FAMILY}{style}.ttf")
        for style in ("", "Bol", "Italic", "BolIta")
    ]
    return "".join(
        c
        for c in _list_non_ascii_characters(text)
        if not all(f and f.get_char_index(ord(c)) for f in faces)
    )


def _list_non_ascii_characters(text: str) -> list[str]:
    invisible_categories = ("Cf", "Zs", "Zl", "Zp")
    non_ascii = (c for c in sorted(set(text)) if c > "~" and not "\ufe00" <= c <= "\ufe0f")
    return [c for c in non_ascii if unicodedata.category(c) not in invisible_categories]


@cache
def _find_font(character: str) -> Path | None:
    def has_glyph(path: Path) -> bool:
        face = _load_face(path)
        return bool(face and face.get_char_index(ord(character)))

    bundled = next(filter(has_glyph, _BUNDLED_FONTS), None)
    return bundled or next(filter(has_glyph, _list_system_fonts()), None)


@cache
def _list_system_fonts() -> list[Path]:
    """Scan for system fonts. matplotlib's cache omits those installed after its first run."""

    def get_sort_key(path: Path) -> tuple[bool, bool, str]:
        name = path.name.lower()
        is_styled = any(
            word in name for word in ("bold", "italic", "oblique", "light", "black", "thin")
        )
        return is_styled, "serif" not in name, name

    paths = map(Path, font_manager.findSystemFonts())
    return sorted(
        (path for path in paths if "lastresort" not in path.name.lower()), key=get_sort_key
    )


@cache
def _load_face(path: Path) -> FT2Font | None:
    try:
        face = FT2Font(str(path))
    except (OSError, RuntimeError):
        return None
    return face if face.scalable else None


@cache
def _register_font(path: Path) -> str:
    if path not in _BUNDLED_FONTS:
        font_manager.fontManager.addfont(path)
    return FT2Font(str(path)).family_name
