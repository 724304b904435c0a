"""The separation check of a model of categories."""

from typing import ClassVar

from reportgen.diagnostics.checks.infinite_coefficients import InfiniteCoefficients


class AbsentCategories(InfiniteCoefficients):
    """The coefficients that are infinite because some rows never have some category."""

    summary_module: ClassVar[str] = "category_checks"


CHECK = AbsentCategories
