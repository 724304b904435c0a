"""The categories of a response, for the families that model each one's probability."""

from reportgen.immutable import immutable


@immutable
class ResponseCategories:
    """The categories that occur in the fitted rows.

    Attributes:
        levels: Their labels, in order.
        values: The value of `Design.y` for each. A fitted model's are 0, 1, 2 and so on.
        reference: The index of the category against which the others are modelled.
        has_stated_order: Whether numbers, the config or the file give the order of `levels`.
        is_numeric: Whether `levels` are numbers.
        has_equations: Whether each category but the reference has its own coefficients.
    """

    levels: tuple[str, ...]
    values: tuple[float, ...]
    reference: int = 0
    has_stated_order: bool = False
    is_numeric: bool = False
    has_equations: bool = False

    @property
    def reference_level(self) -> str:
        return self.levels[self.reference]

    @property
    def is_coded(self) -> bool:
        """Whether `Design.y` holds each row's index in `levels`."""
        return self.values == tuple(range(len(self.values)))

    @property
    def equations(self) -> tuple[str, ...]:
        """The categories that have their own coefficients."""
        if not self.has_equations:
            return ()
        return tuple(level for i, level in enumerate(self.levels) if i != self.reference)
