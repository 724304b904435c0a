"""Identify one report of a config that has several responses or `by` groups."""

import re

from reportgen.immutable import immutable


@immutable
class ReportKey:
    """The response and the `by` levels of one report."""

    response: str | None = None  # set only if it distinguishes the config's reports
    levels: tuple[str, ...] = ()  # one for each column of `by`

    @property
    def group(self) -> str | None:
        """The levels joined by commas, such as "North, Bread". CSV quoting keeps names unique."""
        if len(self.levels) < 2:
            return next(iter(self.levels), None)
        return ", ".join(
            '"{}"'.format(level.replace('"', '""')) if re.search('[,"]', level) else level
            for level in self.levels
        )

    @property
    def name(self) -> str:
        return ": ".join(name for name in (self.response, self.group) if name is not None)


def can_have_multiple_responses(formula: str) -> bool:
    """Return whether the left-hand side of `formula` contains a comma outside parentheses.

    The comma may instead be part of a column name, which only the data's headers can show.
    """
    left_side, group_count = re.split("[~∼˜](?=[^~∼˜]*$)", formula)[0], 1
    while group_count:
        left_side, group_count = re.subn(r"\([^()]*\)", "", left_side)
    return "," in left_side
