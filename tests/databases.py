"""Run a query on a frame in each database. `types` gives some columns a type of the database's own."""

import glob
import io
import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
import pandas as pd
import pytest


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def in_sqlite(sql, rows, table="data", types=None):
    with closing(sqlite3.connect(":memory:")) as database:
        rows.to_sql(table, database, index=False, dtype=types)
        return pd.read_sql(sql, database)


def in_duckdb(sql, rows, table="data", types=None):
    with duckdb.connect(config={"threads": 1}) as database:
        database.register("frame", rows)
        casts = [f"CAST({quoted(name)} AS {kind}) AS {quoted(name)}" for name, kind in (types or {}).items()]
        changes = f"REPLACE ({', '.join(casts)})" if casts else ""
        database.execute(f"CREATE TABLE {quoted(table)} AS SELECT * {changes} FROM frame")
        assert len(database.extract_statements(sql)) == 1
        return database.execute(sql).df()


@contextmanager
def postgresql():
    """A server of our own, which listens only on a socket in a temporary folder."""
    found = sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb")) or [shutil.which("initdb")]
    if found[-1] is None or os.name != "posix":
        pytest.skip("needs a PostgreSQL server's programs")
    programs, user = Path(found[-1]).resolve().parent, "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:

        def call(program, *arguments, text=None):
            line = [programs / program, *arguments]
            own = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
            done = subprocess.run(
                line, input=text, capture_output=True, encoding="utf-8", user=user, cwd=folder, env=own
            )
            assert done.returncode == 0, done.stderr
            return done.stdout

        def run(sql, rows, table="data", types=None):
            kinds = {"b": "BOOLEAN", "i": "BIGINT", "f": "DOUBLE PRECISION", "M": "TIMESTAMP"}
            types = {name: kinds.get(kind.kind, "TEXT") for name, kind in rows.dtypes.items()} | (types or {})
            columns = ", ".join(f"{quoted(name)} {kind}" for name, kind in types.items())
            script = (
                f"CREATE TEMPORARY TABLE {quoted(table)} ({columns});\n"
                f"COPY {quoted(table)} FROM STDIN (FORMAT csv);\n"
                f"{rows.to_csv(index=False, header=False)}\\.\n{sql};"
            )
            options = "-X", "-q", "--csv", "-v", "ON_ERROR_STOP=1", "-h", folder, "-U", "tester", "postgres"
            answer = io.StringIO(call("psql", *options, text=script))
            truths = {"true_values": ["t"], "false_values": ["f"]}
            return pd.read_csv(answer, skip_blank_lines=False, **truths)

        if user:  # The server refuses to run as root.
            shutil.chown(folder, user)
        call("initdb", "-D", "data", "-U", "tester", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        settings = f"-c listen_addresses= -c unix_socket_directories={folder} -c fsync=off"
        call("pg_ctl", "start", "-D", "data", "-l", "log", "-w", "-o", settings)
        try:
            yield run
        finally:
            call("pg_ctl", "stop", "-D", "data", "-m", "immediate")
