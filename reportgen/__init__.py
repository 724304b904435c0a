"""A typeset multiple-regression report from a data file and a formula."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from reportgen.errors import ReportError
from reportgen.version import VERSION as __version__

if TYPE_CHECKING:
    from reportgen.api import analyze, run
    from reportgen.result import Result

__all__ = ["ReportError", "Result", "__version__", "analyze", "run"]


def __getattr__(name: str) -> Any:
    # Import the API lazily, so that the command line does not pay for it at startup.
    if name in __all__:
        return getattr(import_module("reportgen.api"), name)
    raise AttributeError(f"module 'reportgen' has no attribute '{name}'")
