"""Run a query in a read-only transaction, and redact secrets from every error message."""

import os
import re
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote

import sqlalchemy as sa
from sqlalchemy.engine import URL, Connection, Engine

from reportgen.config.sources import DataSource
from reportgen.data.limits import MAX_DOCUMENT_CELLS, check_shape
from reportgen.data.raw_column import RawColumn, from_values
from reportgen.data.readers.query import (
    Environment,
    Parameters,
    bind_query,
    build_multiple_statements_error,
    expand_url,
)
from reportgen.errors import ReportError

_DEFAULT_DRIVERS = {
    "postgres": "postgresql+psycopg",
    "postgresql": "postgresql+psycopg",
    "mysql": "mysql+pymysql",
    "mariadb": "mariadb+pymysql",
}
_DIALECTS = {"sqlite": "sqlite", "postgres": "postgresql", "mysql": "mysql", "mariadb": "mysql"}
_READ_ONLY = {
    "sqlite": "PRAGMA query_only = ON",
    "postgresql": "SET TRANSACTION READ ONLY",
    "mysql": "START TRANSACTION READ ONLY",
    "mariadb": "START TRANSACTION READ ONLY",
}
_PACKAGES = {
    "psycopg": '"psycopg[binary]" (reportgen\'s postgres extra)',
    "psycopg2": "psycopg2-binary",
    "pg8000": "pg8000",
    "pymysql": '"pymysql[rsa]" (reportgen\'s mysql extra)',
    "mysqldb": "mysqlclient",
    "mysqlconnector": "mysql-connector-python",
}
# A driver's connection errors quote the URL, so they are classified and never shown.
_CONNECTION_ERRORS = {
    "password|authenticat|access denied|role .* does not exist": "the user or password was refused",
    "database .* does not exist|unknown database": "the server has no such database",
    "resolve|translate host|name or service": "the host was not found",
    "timeout|timed out": "the server did not answer in time",
    "refused|can't connect|no such file": "no server answers at that address",
    "ssl|certificate": "the secure connection failed",
}
_CONNECT_TIMEOUT_SECONDS, _FETCH_ROWS = 30, 10_000
_MYSQL_BIT = 16


def run_query(source: DataSource) -> tuple[list[str], list[RawColumn]]:
    """Run the query in `source` and return the column names and the columns."""
    environment = Environment()
    address = expand_url(source.url or "", environment)
    dialect = next((d for start, d in _DIALECTS.items() if address.startswith(start)), "")
    query, parameters = bind_query(source.query or "", environment, dialect)
    url, connected = None, False
    try:
        url = sa.make_url(address)
        url = url.set(drivername=_DEFAULT_DRIVERS.get(url.drivername, url.drivername))
        with _create_engine(url, source, query).connect() as connection:
            connected = True
            return _fetch_columns(connection, query, parameters)
    except ReportError as error:
        problem = error.message
    except Exception as error:
        problem = _explain_error(error, url, connected, environment, bool(parameters))
    # Raise outside the handlers, so that no chained exception contains the password.
    raise ReportError(problem)


def _create_engine(url: URL, source: DataSource, query: str) -> Engine:
    backend = url.get_backend_name()
    if backend not in _READ_ONLY:
        raise ReportError(
            "The url must start with sqlite://, postgresql://, mysql:// or mariadb://, where a "
            "query can be made read-only. Export other databases' data to a file."
        )
    if backend == "sqlite":
        path = _resolve_sqlite_path(url, source)
        return sa.create_engine(
            "sqlite://", creator=lambda: _open_sqlite(path), poolclass=sa.NullPool
        )
    # Only psycopg 3 is known to make the server reject every form of a second statement.
    if url.get_driver_name() != "psycopg" and ";" in query:
        raise build_multiple_statements_error()
    if url.get_driver_name() in ("psycopg", "psycopg2", "pymysql", "mysqldb"):
        url = url.update_query_dict({"connect_timeout": str(_CONNECT_TIMEOUT_SECONDS), **url.query})
    # In autocommit mode, the READ ONLY transaction would end before the query runs.
    url = url.difference_update_query(["autocommit"])
    if url.get_driver_name() == "pymysql":
        # PyMySQL uses one read timeout for the handshake and for results, which can take hours.
        # A probe connection with a short timeout detects an unresponsive server.
        probe_url = url.update_query_dict({"read_timeout": str(url.query["connect_timeout"])})
        sa.create_engine(probe_url, poolclass=sa.NullPool).raw_connection().close()
    return sa.create_engine(url, poolclass=sa.NullPool)


def _resolve_sqlite_path(url: URL, source: DataSource) -> Path:
    path = source.base_directory / Path((url.database or "").removeprefix("file:")).expanduser()
    if not path.is_file():
        description = "that the url names" if "${" in (source.url or "") else f'"{path}"'
        raise ReportError(
            f"The SQLite file {description} was not found. In sqlite:///data.db, the path is "
            "relative to the config file."
        )
    return path


def _open_sqlite(path: Path) -> Any:
    import sqlite3

    return sqlite3.connect(build_read_only_uri(path.resolve()), uri=True)


def build_read_only_uri(path: PurePath) -> str:
    """Return a read-only SQLite URI for the absolute `path`.

    SQLite rejects a host after file://, so the server of a UNC path becomes part of the URI's path.
    """
    posix_path = path.as_posix()
    if not posix_path.startswith("/"):  # a drive letter
        posix_path = f"/{posix_path}"
    return f"file://{quote(os.fsencode(posix_path), safe='/:')}?mode=ro"


def _fetch_columns(
    connection: Connection, query: str, parameters: Parameters
) -> tuple[list[str], list[RawColumn]]:
    """Fetch the result of `query`. Nothing is committed, so closing `connection` rolls back."""
    connection.exec_driver_sql(_READ_ONLY[connection.dialect.name])
    streaming = connection.execution_options(stream_results=True)
    with closing(streaming.execute(sa.text(query), parameters)) as result:
        names = list(result.keys())
        is_mysql = _DIALECTS.get(connection.dialect.name) == "mysql"
        are_bits = [
            is_mysql and description[1] == _MYSQL_BIT for description in result.cursor.description
        ]
        columns: Sequence[list[Any]] = [[] for _ in names]
        for rows in result.partitions(_FETCH_ROWS):
            for column, values in zip(columns, zip(*rows, strict=True), strict=True):
                column.extend(values)
            check_shape(len(columns[0]), len(names), MAX_DOCUMENT_CELLS)
    pairs = zip(columns, are_bits, strict=True)
    return names, [
        from_values(_convert_bits_to_integers(c) if is_bit else c) for c, is_bit in pairs
    ]


def _convert_bits_to_integers(values: list[Any]) -> list[Any]:
    return [int.from_bytes(value) if isinstance(value, bytes) else value for value in values]


def _explain_error(
    error: Exception,
    url: URL | None,
    connected: bool,
    environment: Environment,
    has_parameters: bool,
) -> str:
    if url is None:
        return (
            "The url is not a database URL. Write it as sqlite:///data.db or "
            "postgresql://user:${PASSWORD}@host/database."
        )
    if isinstance(error, ImportError | sa.exc.NoSuchModuleError):
        package = _PACKAGES.get(url.drivername.partition("+")[2])
        fix = f"Run: pip install {package}" if package else "Check the url, or install its driver"
        return f"The database's driver is not installed. {fix}."
    driver_message = str(getattr(error, "orig", None) or error)
    if not connected and "'cryptography' package" in driver_message:
        return (
            "Without TLS, this server's login needs RSA, which the driver lacks. Run: pip install "
            f"{_PACKAGES['pymysql']}."
        )
    if not connected:
        reasons = (
            explanation
            for pattern, explanation in _CONNECTION_ERRORS.items()
            if re.search(pattern, driver_message.lower())
        )
        reason = next(reasons, "unknown driver error")
        return f"Cannot connect to the database: {reason}. Check the url."
    if re.search(r"read.?only|data-modifying", driver_message, re.IGNORECASE):
        return "The query tries to write, but runs in a read-only transaction. Remove the write."
    secrets = [url.password, url.query.get("password")]
    if environment.used:
        secrets += [url.username, url.host, url.database]
    reason = environment.redact(
        driver_message, [secret for secret in secrets if isinstance(secret, str)]
    )
    fix = "Correct the query."
    if has_parameters and "syntax" in driver_message.lower():
        fix += " A ${NAME} stands only for a value; give it a type with CAST(${NAME} AS type)."
    first_line = reason.strip().partition("\n")[0].rstrip(".")
    return f"The query failed: {first_line}. {fix}"
