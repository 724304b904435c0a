import os
import secrets
import socket
import sqlite3
import sys
import traceback
from contextlib import closing
from pathlib import PureWindowsPath
from urllib.parse import urlsplit

import pymysql
import pytest
import sqlalchemy as sa

from reportgen.config.sources import DataSource
from reportgen.data.readers.database import build_read_only_uri
from reportgen.data.sources import open_table
from reportgen.errors import ReportError
from tests.data.reading import get_contents, read_table

PASSWORD = "p@ss:w/rd%41 #?hunter2"
SETUP = [
    "CREATE TABLE plots (y numeric(6, 2), x integer, g text, day date)",
    "INSERT INTO plots VALUES (1.5, 10, '50% :off', '2024-01-01'), (NULL, 20, 'a;b', '2024-01-03')",
]
ROWS = {"y": [1.5, None], "x": [10, 20], "g": ["50% :off", "a;b"], "day": [0, 2]}


def run_query(url, sql, directory=None):
    context = {"directory": directory} if directory else None
    return read_table(
        open_table(DataSource.model_validate({"url": url, "query": sql}, context=context))
    )


def capture_error(url, sql):
    """Run a failing query and return the text of its entire exception chain."""
    with pytest.raises(ReportError) as exc_info:
        run_query(url, sql)
    error, error_text = exc_info.value, []
    while error:
        error_text += [*traceback.format_exception_only(error), repr(error)]
        error = error.__cause__ or error.__context__
    return "".join(error_text)


@pytest.fixture
def sqlite(tmp_path):
    with closing(sqlite3.connect(tmp_path / "my data.db")) as connection:
        connection.executescript(";".join(SETUP))
    return f"sqlite:///{tmp_path / 'my data.db'}"


@pytest.fixture
def postgres(monkeypatch):
    """A URL for a new user with write privileges, so that only the transaction blocks writes."""
    if not (address := os.environ.get("REPORTGEN_TEST_POSTGRES_URL")):
        pytest.skip("REPORTGEN_TEST_POSTGRES_URL is not set; .ci/postgres starts a server")
    psycopg = pytest.importorskip("psycopg")
    user, server = f"user_{secrets.token_hex(4)}", sa.make_url(address)
    monkeypatch.setenv("DB_PASSWORD", PASSWORD)
    with psycopg.connect(address, autocommit=True) as connection:
        connection.execute(f"CREATE ROLE {user} LOGIN PASSWORD '{PASSWORD}'")
        connection.execute(f"CREATE SCHEMA AUTHORIZATION {user}; SET ROLE {user}")
        connection.execute(";".join(SETUP))
        connection.execute(
            "CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM plots; SELECT 1'"
        )
        yield f"postgresql://{user}:${{DB_PASSWORD}}@{server.host}:{server.port}/{server.database}"
        connection.execute(f"RESET ROLE; DROP OWNED BY {user} CASCADE; DROP ROLE {user}")


@pytest.fixture
def mariadb(monkeypatch):
    """A URL for a new MariaDB user with write privileges."""
    if not (address := os.environ.get("REPORTGEN_TEST_MARIADB_URL")):
        pytest.skip("REPORTGEN_TEST_MARIADB_URL is not set; .ci/mariadb starts a server")
    name, server = f"user_{secrets.token_hex(4)}", sa.make_url(address)
    monkeypatch.setenv("DB_PASSWORD", PASSWORD)
    login = {"user": server.username, "password": server.password, "autocommit": True}
    with pymysql.connect(host=server.host, port=server.port, **login) as connection:
        for statement in (
            f"CREATE DATABASE {name}",
            f"GRANT ALL ON {name}.* TO {name}@'127.0.0.1' IDENTIFIED BY '{PASSWORD}'",
            f"USE {name}",
            *SETUP,
            "CREATE FUNCTION wipe() RETURNS int BEGIN DELETE FROM plots; RETURN 1; END",
            "CREATE TABLE flags (ok BIT(1), mask BIT(12), span TIME)",
            "INSERT INTO flags VALUES (1, 300, '30:00:00'), (0, NULL, '0:01:30')",
        ):
            connection.query(statement)
        yield f"mysql://{name}:${{DB_PASSWORD}}@{server.host}:{server.port}/{name}"
        connection.query(f"DROP DATABASE {name}")
        connection.query(f"DROP USER {name}@'127.0.0.1'")


@pytest.fixture(params=["sqlite", "postgres", pytest.param("mariadb", marks=pytest.mark.slow)])
def url(request):
    return request.getfixturevalue(request.param)


def test_query_returns_rows_and_content_hash(url):
    dataset = run_query(url, "-- all of it\nSELECT * FROM plots ORDER BY x;")
    assert get_contents(dataset) == ROWS
    assert dataset.sha256 == run_query(url, "SELECT * FROM plots ORDER BY x").sha256
    assert (
        dataset.sha256
        != run_query(url, "SELECT y, x + 1 AS x, g, day FROM plots ORDER BY x").sha256
    )


def test_query_preserves_string_literals(url):
    sql = "SELECT x FROM plots WHERE g = '50% :off' AND g LIKE '%' AND x % 10 = 0"
    assert get_contents(run_query(url, sql)) == {"x": [10]}
    sql = "SELECT x FROM plots WHERE g = 'a;b' -- one; statement"
    if url.startswith("mysql"):
        assert "semicolon" in capture_error(url, sql)
    else:
        assert get_contents(run_query(url, sql)) == {"x": [20]}


def test_query_binds_variables_as_parameters(url, monkeypatch):
    monkeypatch.setenv("MINIMUM", "15")
    monkeypatch.setenv("PART", ";")
    monkeypatch.setenv("INJECTION", "x' OR '1'='1")
    for condition in (
        "x > ${MINIMUM}",
        "x + 1 > ${MINIMUM}",
        "g LIKE '%${PART}%'",
        "x = 20 OR g = '${INJECTION}'",
    ):
        assert get_contents(run_query(url, f"SELECT x FROM plots WHERE {condition}")) == {"x": [20]}


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM plots",
        "COMMIT; DELETE FROM plots",
        "SELECT 1; COMMIT; DELETE FROM plots",
        "WITH deleted AS (DELETE FROM plots RETURNING x) SELECT * FROM deleted",
        "WITH one AS (SELECT 1) DELETE FROM plots RETURNING x",
        "SELECT wipe()",
    ],
)
def test_query_rejects_writes(url, sql):
    assert "database query" in capture_error(url, sql)
    assert get_contents(run_query(url, "SELECT * FROM plots ORDER BY x")) == ROWS


def test_postgres_rejects_statement_hidden_by_nested_comments(postgres):
    sql = "SELECT 1 /* /* */ ' */; COMMIT; DELETE FROM plots; COMMIT; SELECT 1 -- '"
    assert "multiple commands" in capture_error(postgres, sql)
    assert len(run_query(postgres, "SELECT * FROM plots")) == 2


def test_query_rejects_empty_result(url):
    assert "no rows" in capture_error(url, "SELECT * FROM plots WHERE x < 0")


def test_sqlite_path_is_relative_to_config(sqlite, tmp_path):
    assert len(run_query("sqlite:///my data.db", "SELECT x FROM plots", tmp_path)) == 2


def test_sqlite_does_not_create_missing_file(tmp_path, monkeypatch):
    monkeypatch.setenv("DB", str(tmp_path / "hunter2.db"))
    error_text = capture_error("sqlite:///${DB}", "SELECT 1")
    assert "not found" in error_text
    assert "hunter2" not in error_text
    assert not list(tmp_path.iterdir())


def test_url_rejects_unset_variable(monkeypatch):
    monkeypatch.delenv("NOT_SET", raising=False)
    assert "NOT_SET is not set" in capture_error("${NOT_SET}", "SELECT 1")


@pytest.mark.parametrize("address", ["hunter2", "postgresql://u:hunter2@h:hunter2/d", "hunter2://"])
def test_invalid_url_is_redacted(monkeypatch, address):
    monkeypatch.setenv("DB", address)
    assert "hunter2" not in capture_error("${DB}", "SELECT 1")


def test_missing_driver_error_suggests_installation(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    assert "pip install" in capture_error("postgresql://user@127.0.0.1:1/data", "SELECT 1")


def test_postgres_converts_column_types(postgres):
    sql = "SELECT x::float / 4 AS x, x > 10 AS big, day::timestamptz AS at FROM plots ORDER BY 1"
    assert get_contents(run_query(postgres, sql)) == {
        "x": [2.5, 5],
        "big": ["FALSE", "TRUE"],
        "at": [0, 2],
    }


def test_postgres_errors_redact_secrets(postgres, monkeypatch):
    table = open_table(DataSource(url=postgres, query="SELECT * FROM plots"))
    assert "hunter2" not in repr(table) + repr(read_table(table))
    monkeypatch.setenv("TOKEN", "line one\nhunter2's")
    error_text = capture_error(postgres, "SELECT * FROM plots WHERE x = ${TOKEN}")
    assert "${TOKEN}" in error_text
    assert "line one" not in error_text
    monkeypatch.setenv("DB_PASSWORD", "wrong hunter2")
    error_text += capture_error(postgres, "SELECT 1")
    assert "password was refused" in error_text
    assert "hunter2" not in error_text


def test_query_binds_variables_in_dates_and_limits(url, monkeypatch):
    monkeypatch.setenv("START", "2024-01-02")
    monkeypatch.setenv("N", "1")
    for clause in ("WHERE day > DATE '${START}'", "ORDER BY x LIMIT ${N} OFFSET ${N}"):
        assert get_contents(run_query(url, f"SELECT x FROM plots {clause}")) == {"x": [20]}
    assert "whole number" in capture_error(url, "SELECT x FROM plots LIMIT ${START}")
    assert "CAST(" in capture_error(url, "SELECT x FROM plots WHERE x = numeric ${N}")


@pytest.mark.parametrize(
    "interval", ["interval '${N} days'", "INTERVAL '${N}' DAY", "interval ${N} day"]
)
def test_postgres_binds_variables_in_intervals(postgres, monkeypatch, interval):
    monkeypatch.setenv("N", "2")
    sql = f"SELECT x FROM plots WHERE day - {interval} = DATE '2024-01-01'"
    assert get_contents(run_query(postgres, sql)) == {"x": [20]}


@pytest.mark.slow
def test_mariadb_converts_types_binds_variables_and_redacts_secrets(mariadb, monkeypatch):
    expected = {"ok": [1, 0], "mask": [300, None], "span": [108_000, 90]}
    assert get_contents(run_query(mariadb, "SELECT * FROM flags")) == expected
    monkeypatch.setenv("N", "2")
    monkeypatch.setenv("ONE", "1")
    for clause in (
        "WHERE day - INTERVAL ${N} DAY = '2024-01-01'",
        "WHERE g <> 'it\\'s' # isn't\n ORDER BY x LIMIT ${ONE}, ${N}",
    ):
        assert get_contents(run_query(mariadb, f"SELECT x FROM plots {clause}")) == {"x": [20]}
    slow_result = run_query(
        f"{mariadb}?connect_timeout=1", "SELECT x FROM plots WHERE SLEEP(0.6) = 0"
    )
    assert len(slow_result) == 2
    monkeypatch.setenv("DB_PASSWORD", "wrong hunter2")
    error_text = capture_error(mariadb, "SELECT 1")
    assert "password was refused" in error_text
    assert "hunter2" not in error_text


@pytest.mark.slow
def test_mysql_handshake_times_out():
    with socket.create_server(("127.0.0.1", 0)) as unresponsive_server:
        url = (
            f"mysql://user@127.0.0.1:{unresponsive_server.getsockname()[1]}/data?connect_timeout=1"
        )
        assert "did not answer in time" in capture_error(url, "SELECT 1")


def test_mysql_rsa_login_error_suggests_installation(monkeypatch):
    def mock_connect(self):
        pymysql._auth.sha2_rsa_encrypt(b"password", b"salt", b"key")

    monkeypatch.setattr(pymysql._auth, "_have_cryptography", False)
    monkeypatch.setattr(pymysql.connections.Connection, "connect", mock_connect)
    assert "pymysql[rsa]" in capture_error("mysql://user@127.0.0.1/data", "SELECT 1")


def test_sqlite_uri_supports_unc_paths():
    uri = urlsplit(build_read_only_uri(PureWindowsPath(r"\\server\share\my data.db")))
    assert (uri.netloc, uri.path) == ("", "//server/share/my%20data.db")
    assert build_read_only_uri(PureWindowsPath(r"C:\a.db")) == "file:///C:/a.db?mode=ro"
