"""Real SQLite, DuckDB and PostgreSQL behind one interface."""

import json
import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pytest

ZONE = "Asia/Kolkata"  # of the sessions, which must change no result
TYPES = {
    "floating": "double precision",
    "integer": "bigint",
    "boolean": "boolean",
    "datetime64": "timestamp",
    "date": "date",
    "mixed": "double precision[]",
}


class Engine:
    def __init__(self, dialect, connection):
        self.dialect = dialect
        self.connection = connection

    def load(self, name, table):
        """With the types that a user would declare, and the rows numbered in `row_`."""
        table = table.assign(row_=range(len(table)))
        columns = ['"{}" {}'.format(str(c).replace('"', '""'), self._type(table[c])) for c in table]
        self.connection.execute(f"DROP TABLE IF EXISTS {name}")
        self.connection.execute(f"CREATE TABLE {name} ({', '.join(columns)})")
        marks = ", ".join(["%s" if self.dialect == "postgresql" else "?"] * len(columns))
        rows = [list(map(self._cell, row)) for row in table.astype(object).to_numpy()]
        self.connection.cursor().executemany(f"INSERT INTO {name} VALUES ({marks})", rows)

    def matrix(self, expression, queries, cases):
        self.load("q", queries)
        self.load("c", cases)
        found = self.connection.execute(f"SELECT {expression} FROM q, c ORDER BY q.row_, c.row_")
        return np.array(found.fetchall(), dtype=float).reshape(len(queries), len(cases))

    def _type(self, values):
        if isinstance(values.dtype, pd.DatetimeTZDtype):
            return "timestamptz"
        declared = TYPES.get(pd.api.types.infer_dtype(values), "text")
        return "text" if self.dialect == "sqlite" and "[" in declared else declared

    def _cell(self, value):
        if isinstance(value, list):
            return json.dumps(value) if self.dialect == "sqlite" else value
        if pd.isna(value):
            return None
        if hasattr(value, "isoformat"):
            return value.isoformat()
        return value


@contextmanager
def _postgresql():
    """A server of its own, which listens only on a socket in a private folder."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *options):
            command = [programs / program, "-D", "data", *options]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--no-sync", "-A", "trust", "-U", "tests", "-E", "UTF8", "--locale=C.UTF-8")
        settings = f"-c listen_addresses= -k {folder} -p 5432 -c jit=off -c timezone={ZONE}"
        run("pg_ctl", "-l", "log", "-o", settings, "start")
        try:
            address = {"host": folder, "port": 5432, "user": "tests", "dbname": "postgres"}
            with psycopg.connect(**address, autocommit=True) as connection:
                yield connection
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


@contextmanager
def _duckdb():
    with duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}) as connection:
        connection.execute(f"SET TimeZone = '{ZONE}'")
        yield connection


@pytest.fixture(scope="session", params=["sqlite", "duckdb", "postgresql"])
def engine(request):
    openers = {
        "sqlite": lambda: closing(sqlite3.connect(":memory:")),
        "duckdb": _duckdb,
        "postgresql": _postgresql,
    }
    with openers[request.param]() as connection:
        yield Engine(request.param, connection)
