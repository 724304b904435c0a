"""Parse YAML into dicts, lists and strings, recording the line number of every key.

Scalars stay strings, and the schema converts them. So a level written 01, 1.50 or no keeps its
exact text, while alpha: 1e-2 still becomes a number.
"""

import contextlib
import json
import re
from dataclasses import dataclass, field

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from reportgen.errors import ConfigKey, ReportError

MAX_VALUE_COUNT = 200_000
MAX_DEPTH = 20
_EXPRESSION_LINE = re.compile(r"\s*(formula|where)\s*:")
# In output: [out/{name}.pdf], YAML would parse the braces as a mapping. So they are replaced with
# private-use characters during parsing.
_PLACEHOLDER = re.compile(r"\{(name|group|date|figure|(?<=\$\{)\w+)\}")
_MASKED_PLACEHOLDER = "\ue000\\1\ue001"
# YAML would read the \t of "data\trees.csv" as a tab.
_QUOTED_PATH = re.compile(
    r'(?m)^( *(?:data|path|predict|css|template|output): +)("[^"\n]*(?<!\\)")'
)
_BACKSLASH = re.compile(r"\\\\|\\(?!u[0-9a-fA-F]{4})")
_CURLY_QUOTED = re.compile(r"[“„]([^“”]*)[”“]|‘([^‘’]*)’")
_MULTIPLE_CODES = re.compile(r"[,;] |[,;][^\d]|\d +-?\d")
_MAX_DEPTH_MESSAGE = f"the config nests more than {MAX_DEPTH} deep. Flatten it."
_FOLDED_SCALAR_HINT = "Write it on a line of its own, indented, under `{}: >-`."


@dataclass
class YamlDocument:
    """YAML `text` from the file `name`. Parsing fills `lines` with each key's line number."""

    name: str
    text: str
    lines: dict[ConfigKey, int] = field(default_factory=dict)

    def parse(self) -> object:
        """Parse the text into nested dicts, lists and strings, or raise `ReportError`."""
        self.text = _QUOTED_PATH.sub(lambda m: m[1] + _BACKSLASH.sub("/", m[2]), self.text)
        masked_text = _PLACEHOLDER.sub(_MASKED_PLACEHOLDER, self.text)
        try:
            root = YAML(typ="safe", pure=True).compose(masked_text)
        except RecursionError:
            raise ReportError(_MAX_DEPTH_MESSAGE, self.name) from None
        except YAMLError as error:
            raise self._build_syntax_error(error) from None
        return None if root is None else self._convert_node(root, ())

    def parse_valid_entries(self) -> dict[str, object]:
        """Return the top-level entries that parse on their own, even if the document is invalid."""
        entries: dict[str, object] = {}
        for text in (*re.split(r"\n(?=[^\s#-])", self.text), self.text):
            with contextlib.suppress(ReportError):
                values = YamlDocument(self.name, text).parse()
                entries |= values if isinstance(values, dict) else {}
        return entries

    def _convert_node(self, node: Node, key: ConfigKey) -> object:
        self.lines.setdefault(key, node.start_mark.line + 1)
        if len(key) > MAX_DEPTH:
            raise self._build_error(_MAX_DEPTH_MESSAGE, node)
        if len(self.lines) > MAX_VALUE_COUNT:
            raise self._build_error(
                f"the config has more than {MAX_VALUE_COUNT:,} values once its aliases are "
                "expanded. Put long lists of rows in a data file.",
                node,
            )
        if isinstance(node, MappingNode):
            return self._convert_mapping(node, key)
        if isinstance(node, SequenceNode):
            return [self._convert_node(item, (*key, i)) for i, item in enumerate(node.value)]
        if not getattr(node, "style", None):
            self._check_unquoted(node, key)
        # In a list, "null" and "NULL" are codes or levels.
        in_list = bool(key) and isinstance(key[-1], int)
        return None if str(node.tag).endswith(":null") and not in_list else _get_scalar_text(node)

    def _convert_mapping(self, node: MappingNode, key: ConfigKey) -> dict[str, object]:
        entries: dict[str, object] = {}
        merged: dict[str, object] = {}
        for name_node, value in node.value:
            if not isinstance(name_node.value, str):
                raise self._build_error(
                    "text that starts with { or [ reads as a mapping or list. Put it in quotes.",
                    name_node,
                )
            name = _get_scalar_text(name_node)
            if name in entries:
                raise self._build_error(
                    f'"{name}" is given twice, first on line {self.lines[(*key, name)]}. '
                    "Remove one of them.",
                    name_node,
                )
            self.lines[(*key, name)] = name_node.start_mark.line + 1
            entries[name] = self._convert_node(value, (*key, name))
        defaults = entries.pop("<<", [])
        for default in defaults if isinstance(defaults, list) else [defaults]:
            if not isinstance(default, dict):
                raise self._build_error("<< merges only mappings. Remove it.", node)
            merged = default | merged
        return merged | entries

    def _check_unquoted(self, node: Node, key: ConfigKey) -> None:
        """Reject a list without brackets, and text that YAML truncated at the # of "Plot #3"."""
        if key[1:] == ("missing",) and _MULTIPLE_CODES.search(node.value):
            raise self._build_error(
                "write several missing codes as a list, such as [-999, refused]. If this is one "
                "code, put it in quotes.",
                node,
            )
        end = node.end_mark.index
        rest_of_line = self.text[end : end + 1000].partition("\n")[0].rstrip()
        problem = f'YAML treats " #" as a comment, which truncates this value to "{node.value}".'
        is_expression = bool(key) and key[0] in ("formula", "where", "compare")
        if not is_expression:
            is_free_text = bool(key) and key[-1] in ("title", "description", "label")
            if is_free_text and re.match(r" #\d", rest_of_line):
                raise self._build_error(f"{problem} Put the text in quotes.", node)
            return
        is_incomplete = node.value.count("`") % 2 or node.value.endswith(tuple("~+-*/:("))
        continues = re.match(r" #(\S|$|.*[~+`])", rest_of_line)
        if rest_of_line.lstrip().startswith("#") and (is_incomplete or continues):
            raise self._build_error(
                f"{problem} {_FOLDED_SCALAR_HINT.format(key[-1])} If the rest is a comment, put "
                "two spaces before the #.",
                node,
            )

    def _build_syntax_error(self, error: YAMLError) -> ReportError:
        if not isinstance(error, MarkedYAMLError) or error.problem_mark is None:
            problem = str(error).partition("\n")[0]
            return ReportError(f"this is not YAML: {problem}. Save it as plain text.", self.name)
        marks = [mark for mark in (error.problem_mark, error.context_mark) if mark]
        text_lines = [*self.text.split("\n"), ""]
        line = text_lines[error.problem_mark.line]
        nearby_lines = (
            text_lines[max(mark.line - offset, 0)] for mark in marks for offset in (0, 1)
        )
        if any(re.match(r"\s*\w+:[^\s\\/]", nearby_line) for nearby_line in nearby_lines):
            fix = "Put a space after the colon of each key."
        elif expression := _EXPRESSION_LINE.match(line):
            fold = _FOLDED_SCALAR_HINT.format(expression[1])
            fix = f"A leading ` or %, a quote or a colon has a special meaning in YAML. {fold}"
        elif line.startswith("```") or "another document" in str(error.problem):
            fix = "Remove this line."
        elif value := re.match(r"\s*\w+: +([-,%*?@`].*|[^\"'\[{].*: .*)", line):
            fix = f"Put the value in quotes: '{value[1].strip():.60}'."
        elif "\t" in line:
            fix = "Use spaces instead of tabs."
        elif "escape" in str(error.problem) + str(error.context):
            fix = "Inside double quotes \\ starts an escape. Use single quotes, or / in a path."
        else:
            fix = "Check the indentation, and quote any text that contains : { } [ ] or a comma."
        message = f"this is not valid YAML ({error.problem}). {fix}"
        return ReportError(message, self.name, line=error.problem_mark.line + 1)

    def _build_error(self, message: str, node: Node) -> ReportError:
        return ReportError(message, self.name, line=node.start_mark.line + 1)


def _get_scalar_text(node: Node) -> str:
    text = re.sub("\ue000(\\w+)\ue001", r"{\1}", node.value)
    # A word processor substitutes curly quotes, which YAML treats as part of the value.
    is_unquoted = not getattr(node, "style", None)
    if is_unquoted and (match := _CURLY_QUOTED.fullmatch(text)):
        return match[1] or match[2] or ""
    return text


def format_flow_yaml(value: object) -> str:
    """Format `value` as single-line (flow style) YAML."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(format_flow_yaml, value))}]"
    if isinstance(value, dict):
        entries = (f"{format_flow_yaml(k)}: {format_flow_yaml(v)}" for k, v in value.items())
        return "{" + ", ".join(entries) + "}"
    text = str(value)
    is_plain = re.fullmatch(r"-?\w[\w./-]*", text) and text.lower() != "null"
    return text if is_plain else json.dumps(text, ensure_ascii=not text.isprintable())
