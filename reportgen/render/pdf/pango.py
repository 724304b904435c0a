"""Discovery of the Pango libraries that WeasyPrint loads, and installation hints."""

import contextlib
import io
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from reportgen.errors import FormatUnavailableError

# The environment variables that hold each platform's library search path. Linux needs none.
_SEARCH_VARIABLES = {
    "darwin": ("DYLD_FALLBACK_LIBRARY_PATH",),
    "win32": ("WEASYPRINT_DLL_DIRECTORIES", "PATH"),
}
_INSTALL_COMMANDS = {
    "apt-get": "apt-get install -y libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0",
    "dnf": "dnf install -y pango harfbuzz",
    "zypper": "zypper install -y pango libharfbuzz-subset0",
    "pacman": "pacman -S --noconfirm pango",
    "apk": "apk add pango harfbuzz-subset",
}


@contextlib.contextmanager
def configure_pango_search() -> Iterator[None]:
    """Add Pango's directory to the library search path while WeasyPrint is imported.

    Restore the environment on exit. Raise `FormatUnavailableError` if a library cannot be loaded.
    """
    saved_values = {name: os.environ.get(name) for name in _SEARCH_VARIABLES.get(sys.platform, ())}
    if saved_values and (
        directory := next(filter(_contains_pango, _list_library_directories()), None)
    ):
        for name, value in saved_values.items():
            os.environ[name] = os.pathsep.join(filter(None, (value, str(directory))))
    try:
        with contextlib.redirect_stdout(
            io.StringIO()
        ):  # WeasyPrint prints its own installation hint
            yield
    except OSError:
        shell = " in MSYS2" if sys.platform == "win32" else ""
        raise FormatUnavailableError(
            "a PDF needs the Pango library, which was not found. Either run "
            f"`{get_install_command()}`{shell}, or install reportgen "
            "with `conda env create -f environment.yml`. HTML (.html) and Word (.docx) need no "
            "Pango: name one under `output`, or with -o."
        ) from None
    finally:
        for name, value in saved_values.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def _list_library_directories() -> list[Path]:
    """List conda's directory, then MSYS2's on Windows or Homebrew's and MacPorts' on macOS."""
    if sys.platform == "win32":
        msys2 = Path(os.environ.get("SYSTEMDRIVE", "C:") + os.sep, "msys64")
        return [
            Path(sys.base_prefix, "Library", "bin"),
            *(msys2 / environment / "bin" for environment in ("ucrt64", "mingw64", "clangarm64")),
            *map(Path, os.get_exec_path()),
        ]
    homebrew = os.environ.get("HOMEBREW_PREFIX", "/opt/homebrew")
    return [
        Path(prefix, "lib") for prefix in (sys.base_prefix, homebrew, "/usr/local", "/opt/local")
    ]


def _contains_pango(directory: Path) -> bool:
    return any(directory.glob("*pangoft2-1.0*"))


def get_install_command() -> str:
    """Return the shell command that installs Pango on this system."""
    if sys.platform == "darwin":
        return "brew install pango"
    if sys.platform == "win32":
        return "pacman -S mingw-w64-ucrt-x86_64-pango"
    package_manager = next((tool for tool in _INSTALL_COMMANDS if shutil.which(tool)), "apt-get")
    return f"sudo {_INSTALL_COMMANDS[package_manager]}"
