"""The report model: sections, blocks, metadata and attachments."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field
from datetime import datetime
from typing import Literal

from reportgen.arrays import FloatArray, IntArray
from reportgen.config.theme import Theme
from reportgen.document.plots import Figure
from reportgen.document.tables import Table
from reportgen.document.text import Text
from reportgen.formatting import NumberStyle
from reportgen.immutable import immutable

CONFIG_ATTACHMENT, RESULTS_ATTACHMENT = "config.json", "results.json"


@immutable
class Paragraph:
    """A paragraph of body text."""

    text: Text


@immutable
class Heading:
    """A subheading inside a section."""

    text: str


@immutable
class Bullets:
    """A bulleted list."""

    items: tuple[Text, ...]


@immutable
class Notice:
    """A highlighted paragraph, for example about excluded rows or an undefined statistic."""

    text: Text


@immutable
class Equation:
    """`left` = `terms`. Each term after the first includes its sign; lines break between terms."""

    left: Text
    terms: tuple[Text, ...]


Block = Paragraph | Heading | Bullets | Notice | Equation | Table | Figure


@immutable
class Section:
    """A titled sequence of blocks. `name` is its identifier in the config."""

    name: str
    title: str
    blocks: tuple[Block, ...]

    @property
    def opens_with_table(self) -> bool:
        """Whether a table comes first, or after one paragraph. The heading then stays with it."""
        has_introduction = any(isinstance(block, Paragraph) for block in self.blocks[:1])
        start = 1 if has_introduction else 0
        return any(isinstance(block, Table) for block in self.blocks[start : start + 1])


@immutable
class PageStyle:
    """The paper size and theme."""

    size: Literal["A4", "Letter"] = "A4"
    house: Theme = field(default_factory=Theme)


@immutable
class Report:
    """The input of every writer. Fields that no requested format needs are left empty."""

    title: str
    created: datetime  # timezone-aware; SOURCE_DATE_EPOCH if that is set
    sections: tuple[Section, ...]
    subtitle: str = ""
    author: str = ""
    description: str = ""
    numbers: NumberStyle = field(default_factory=NumberStyle)
    page: PageStyle = field(default_factory=PageStyle)
    results_json: bytes = b""  # for .json, and attached to .pdf
    config_json: bytes = b""  # attached to .pdf
    # Per-row results by column name, for .csv.
    rows: Mapping[str, FloatArray | IntArray | Sequence[str]] = field(default_factory=dict)

    def iter_blocks(self) -> Iterator[Block]:
        """Iterate over the blocks of all sections in document order."""
        return (block for section in self.sections for block in section.blocks)

    def get_block_numbers(self) -> dict[str, int]:
        """Map each table's and figure's name to its number. Each kind is numbered from 1."""
        names = (
            [b.name for b in self.iter_blocks() if isinstance(b, kind)] for kind in (Table, Figure)
        )
        return {name: number for group in names for number, name in enumerate(group, 1)}
