"""Output formats, which are identified by the suffix of the output path."""

from pathlib import Path

OUTPUT_SUFFIXES = (".pdf", ".html", ".json", ".docx", ".xlsx", ".tex", ".md", ".csv")
FIGURE_PLACEHOLDER = "{figure}"
FIGURE_SUFFIXES = frozenset({".svg", ".pdf", ".png"})
DATA_SUFFIXES = frozenset({".json", ".csv"})  # formats that contain no report sections


def get_output_format(path: Path) -> str:
    """Return the suffix of `path`, or `FIGURE_PLACEHOLDER` if it is a template for figure files."""
    return FIGURE_PLACEHOLDER if FIGURE_PLACEHOLDER in path.name else path.suffix.lower()


def validate_output_path(path: Path) -> Path:
    """Return `path`, or raise ValueError if its suffix or its use of {figure} is unsupported."""
    suffix = path.suffix.lower()
    if FIGURE_PLACEHOLDER in path.name:
        if suffix not in FIGURE_SUFFIXES:
            raise ValueError(
                f'"{path.name}" contains {FIGURE_PLACEHOLDER}, so it must end with .svg, .pdf or '
                ".png"
            )
    elif suffix in FIGURE_SUFFIXES - set(OUTPUT_SUFFIXES) or FIGURE_PLACEHOLDER in str(path.parent):
        raise ValueError(
            f"each figure is written to a separate file. Put {FIGURE_PLACEHOLDER} in the file "
            f'name, as in "figures/{FIGURE_PLACEHOLDER}{suffix}"'
        )
    elif suffix not in OUTPUT_SUFFIXES:
        raise ValueError(
            f'"{path.name}" names no known format. End it with one of {" ".join(OUTPUT_SUFFIXES)}'
        )
    return path
