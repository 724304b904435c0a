"""The directory for the table and figure files of a .tex or .md output."""

import re
from hashlib import sha256
from pathlib import Path


def get_asset_directory(target: Path) -> Path:
    """Return the asset directory of `target`: out/forest-tex for out/forest.tex.

    Its name needs no escaping in TeX or in a URL.
    """
    stem = re.sub(r"[^\w.-]+", "-", target.stem).strip(".-")
    if stem != target.stem:  # "a b" and "a#b" must not share a directory
        stem = f"{stem}-{sha256(target.stem.encode(errors='replace')).hexdigest()[:6]}".lstrip("-")
    return target.with_name(f"{stem}-{target.suffix[1:].lower()}")
