"""Validation of a config's SQL and URL, and substitution of ${NAME} environment variables."""

import re
from dataclasses import field
from urllib.parse import quote

from reportgen.config.paths import ENVIRONMENT_VARIABLE, get_environment_variable
from reportgen.errors import ReportError
from reportgen.immutable import immutable

Parameters = dict[str, str | float]
_OTHER_TOKENS = r"|(?P<quoted>\"[^\"]*\"|`[^`]*`|(?P<tag>\$\w*\$).*?(?P=tag))|\w+|."
_TOKEN = re.compile(
    r"(?P<comment>--[^\n]*|/\*.*?\*/)|(?P<variable>\$\{\w+\})"
    r"|(?<!\w)[eE]'(?:[^'\\]|\\.|'')*'|(?P<text>'(?:[^']|'')*')" + _OTHER_TOKENS,
    re.DOTALL,
)
# MySQL also has # comments, and a backslash escapes a quote in any string.
_MYSQL_TOKEN = re.compile(
    r"(?P<comment>(?:--(?=\s)|#)[^\n]*|/\*.*?\*/)|(?P<variable>\$\{\w+\})"
    r"|(?P<text>'(?:[^'\\]|\\.|'')*')|\"(?:[^\"\\]|\\.)*\"" + _OTHER_TOKENS,
    re.DOTALL,
)
# SQL has no parameter in a literal such as DATE '2024-01-01', so each becomes a conversion.
_TYPED_LITERAL_CASTS = {
    "postgresql": {
        kind: f"CAST({{}} AS {kind})"
        for kind in ("date", "time", "timestamp", "timestamptz", "interval")
    },
    "mysql": {
        "date": "CAST({} AS DATE)",
        "time": "CAST({} AS TIME(6))",
        "timestamp": "CAST({} AS DATETIME(6))",
    },
    "sqlite": {"date": "date({})", "time": "time({})", "timestamp": "datetime({})"},
}
_INTERVAL_UNITS = ("year", "month", "day", "hour", "minute", "second")
_READ_ONLY_KEYWORDS = ("select", "with", "values", "table", "(")


@immutable
class Environment:
    """Reads environment variables, and records their values for redaction from messages."""

    used: dict[str, str] = field(default_factory=dict, repr=False)

    def get_value(self, name: str) -> str:
        """Return and record the value of the variable `name`. Raise if it is not set."""
        try:
            self.used[name] = get_environment_variable(name)
        except ValueError as error:
            raise ReportError(f"{error}.") from None
        return self.used[name]

    def substitute(self, text: str) -> str:
        """Replace each ${NAME} in `text` with its value."""
        return ENVIRONMENT_VARIABLE.sub(lambda match: self.get_value(match[1]), text)

    def redact(self, message: str, other_secrets: list[str]) -> str:
        """Remove the recorded values and `other_secrets` from `message`."""
        replacements = dict.fromkeys(other_secrets, "***")
        replacements |= {value: f"${{{name}}}" for name, value in self.used.items()}
        replacements |= {
            form: replacement
            for secret, replacement in replacements.items()
            for form in (*secret.splitlines(), repr(secret)[1:-1], secret.replace("'", "''"))
            if form not in replacements
        }
        secrets = sorted(filter(str.strip, replacements), key=len, reverse=True)
        patterns = [
            re.escape(s) if len(s) > 3 else rf"(?<!\w){re.escape(s)}(?!\w)" for s in secrets
        ]
        if not secrets:
            return message
        any_secret = re.compile("|".join(f"({pattern})" for pattern in patterns), re.IGNORECASE)
        return any_secret.sub(
            lambda match: replacements[secrets[(match.lastindex or 1) - 1]], message
        )


def expand_url(template: str, environment: Environment) -> str:
    """Substitute variables from `environment` into the URL `template`.

    Values in the user, password and query string are percent-encoded, so they can contain any
    character.
    """
    scheme_end, credentials_end = template.find("://"), template.rfind("@")

    def substitute_variable(match: re.Match[str]) -> str:
        offset = match.start()
        escape = 0 <= scheme_end < offset < credentials_end or "?" in template[:offset]
        text = environment.get_value(match[1])
        return quote(text, safe="") if escape else text

    url = ENVIRONMENT_VARIABLE.sub(substitute_variable, template).strip()
    # Only the last @ before the path ends the password.
    return re.sub(r"(?<=://)[^/?]*(?=@)", lambda match: match[0].replace("@", "%40"), url, count=1)


def bind_query(query: str, environment: Environment, dialect: str) -> tuple[str, Parameters]:
    """Return `query` for SQLAlchemy's `text`, with its variables as bound parameters.

    Values from `environment` are never interpolated into the SQL. `dialect` selects the tokenizer
    and the casts. Raise unless `query` is a single read-only statement.
    """
    tokens = list((_MYSQL_TOKEN if dialect == "mysql" else _TOKEN).finditer(query))
    code = [token for token in tokens if not (token["comment"] or token[0].isspace())]
    while code and code[-1][0] == ";":
        code.pop()
    if any(token[0] == ";" for token in code):
        raise build_multiple_statements_error()
    if not code or code[0][0].lower() not in _READ_ONLY_KEYWORDS:
        raise ReportError("The query must only read. Start it with SELECT or WITH.")
    parts = {token: token[0].replace(":", r"\:") for token in tokens[: tokens.index(code[-1]) + 1]}
    keywords = [token[0].lower() for token in code]
    parameters: Parameters = {}
    for index, token in enumerate(code):
        if not ENVIRONMENT_VARIABLE.search(token[0]):
            continue
        name, value = f"value{len(parameters)}", _expand_token(token, environment, dialect)
        parts[token] = f" :{name} "
        before, after = keywords[index - 1], keywords[index + 1 : index + 3]
        needs_coercion = dialect == "sqlite" and token["variable"]
        parameters[name] = _coerce_number(value) if needs_coercion else value
        is_second_limit = before == "," and keywords[index - 3 : index - 2] == ["limit"]
        if before in ("limit", "offset") or is_second_limit:
            parameters[name] = _parse_row_count(token[0], value)
        elif cast := _TYPED_LITERAL_CASTS.get(dialect, {}).get(before):
            parts[code[index - 1]], parts[token] = "", cast.format(parts[token])
            if before == "interval" and after and after[0] in _INTERVAL_UNITS:
                # Append the unit to the value, since a cast interprets a bare 5 as seconds.
                if after[1:] == ["to"] or not re.fullmatch(r"[-+]?[0-9]+", value):
                    raise ReportError(
                        f"In the query, INTERVAL {token[0]} {after[0].upper()} takes a whole "
                        "number. Otherwise put the units in the quotes, as in INTERVAL '${N} days'."
                    )
                parts[code[index + 1]], parameters[name] = "", f"{value} {after[0]}"
    return "".join(parts.values()), parameters


def _expand_token(token: re.Match[str], environment: Environment, dialect: str) -> str:
    text = token[0]
    if token["variable"]:
        return environment.substitute(text)
    if token["text"] and not (dialect == "mysql" and "\\" in text):
        return environment.substitute(text[1:-1].replace("''", "'"))
    raise ReportError(
        f"In the query, {text} cannot contain ${{NAME}}, which can only stand for a "
        "value. Write it unquoted, or in single quotes with no backslash escapes."
    )


def _parse_row_count(token_text: str, value: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", value.strip()):
        raise ReportError(f"In the query, {token_text} counts rows. Set it to a whole number.")
    return int(value)


def _coerce_number(value: str) -> str | float:
    """Convert a numeric `value` to a number.

    SQLite orders every number before any text, so `a / b < '5'` is always true.
    """
    if not re.fullmatch(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?", value):
        return value
    return float(value) if "." in value else int(value)


def build_multiple_statements_error() -> ReportError:
    """Return the error for a query with more than one statement."""
    return ReportError("The query must be one statement. Remove the semicolon and what follows it.")
