"""Real databases behind one interface. The servers are those that `.ci/with-databases` starts."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing

import duckdb
import pandas as pd
import psycopg
import pymysql
import pytest
from sqlglot import exp

from tests.helpers.loans import TABLE_NAME

DATABASE_NAMES = ["sqlite", "duckdb", "postgres", "mysql", "sqlite-default", "duckdb-default"]
"""A name that ends in -default runs the query that `to_sql` gives without a dialect."""
SQL_TYPES = {"f": "DOUBLE PRECISION", "i": "BIGINT", "b": "BOOLEAN", "M": "TIMESTAMP"}
"""By the kind of a pandas dtype. Any other column is TEXT."""


class Database:
    """A connection with one temporary table, TABLE_NAME."""

    parameter_marker = "?"

    def __init__(self, name):
        self.engine = name.removesuffix("-default")
        self.dialect = None if name.endswith("-default") else name
        self.table = self.quote_name(TABLE_NAME)
        self.connection = self.open_connection()
        self.cursor = self.connection.cursor()

    def quote_name(self, name):
        return exp.to_identifier(name, quoted=True).sql(self.engine)

    def get_sql_type(self, dtype):
        return SQL_TYPES.get(dtype.kind, "TEXT")

    def create_table(self, X, types=None):
        """Create an empty table with the columns of X, and SQL `types` by name where given."""
        types = {name: self.get_sql_type(X[name].dtype) for name in X} | (types or {})
        columns = ", ".join(f"{self.quote_name(name)} {types[name]}" for name in X)
        self.cursor.execute(f"DROP TABLE IF EXISTS {self.table}")
        self.cursor.execute(f"CREATE TEMPORARY TABLE {self.table} ({columns})")

    def load_frame(self, X, types=None):
        """Replace the table by the rows of X, numbered in a column `id`."""
        X = X.assign(id=range(len(X)))
        self.create_table(X, types)
        values = X.astype(object).where(X.notna(), None).to_numpy().ravel().tolist()
        values = [str(value) if isinstance(value, pd.Timestamp) else value for value in values]
        row = f"({', '.join([self.parameter_marker] * X.shape[1])})"
        self.cursor.execute(f"INSERT INTO {self.table} VALUES {', '.join([row] * len(X))}", values)

    def run_query(self, query):
        self.cursor.execute(query)
        names = [column[0] for column in self.cursor.description]
        return pd.DataFrame(list(self.cursor.fetchall()), columns=names)

    def run_model(self, model, **options):
        """Return the result of the model's query, in the order of `id`."""
        query = model.to_sql(TABLE_NAME, keep=["id"], dialect=self.dialect, **options)
        return self.run_query(query).astype({"id": int}).set_index("id").sort_index()


class Sqlite(Database):
    def open_connection(self):
        return sqlite3.connect(":memory:", autocommit=True)

    def import_csv(self, path, X):
        """Import with the sqlite3 program, which makes every column TEXT."""
        if not shutil.which("sqlite3"):
            pytest.skip("the sqlite3 program is not installed")
        database_path = path.with_suffix(".sqlite")
        command = ["sqlite3", database_path, f".import --csv {path.name} imported"]
        subprocess.run(command, cwd=path.parent, check=True)
        with closing(sqlite3.connect(database_path)) as imported:
            imported.backup(self.connection)
        self.cursor.execute(f"DROP TABLE IF EXISTS {self.table}")
        self.cursor.execute(f"CREATE TEMPORARY TABLE {self.table} AS SELECT * FROM imported")


class Duckdb(Database):
    def open_connection(self):
        return duckdb.connect(config={"threads": 1})

    def import_csv(self, path, X):
        """Import with the types that DuckDB infers."""
        statement = f"CREATE OR REPLACE TEMPORARY TABLE {self.table} AS FROM read_csv(?)"
        self.cursor.execute(statement, [str(path)])


class Postgres(Database):
    parameter_marker = "%s"

    def open_connection(self):
        port = get_server_port("AML_TEST_POSTGRES_PORT")
        return psycopg.connect(
            host="127.0.0.1", port=port, user="test", dbname="postgres", autocommit=True
        )

    def import_csv(self, path, X):
        """Import with COPY, into columns with the types of X."""
        self.create_table(X)
        with self.cursor.copy(f"COPY {self.table} FROM STDIN (FORMAT csv, HEADER)") as copy:
            copy.write(path.read_bytes())


class Mariadb(Database):
    parameter_marker = "%s"

    def open_connection(self):
        port = get_server_port("AML_TEST_MARIADB_PORT")
        connection = pymysql.connect(host="127.0.0.1", port=port, user="root", local_infile=True)
        connection.query("CREATE DATABASE IF NOT EXISTS aml_test")
        connection.select_db("aml_test")
        return connection

    def get_sql_type(self, dtype):
        return "DATETIME(6)" if dtype.kind == "M" else super().get_sql_type(dtype)

    def import_csv(self, path, X):
        """Import with LOAD DATA, which would read an empty number as 0, and Yes as false."""
        self.create_table(X, dict.fromkeys(X.select_dtypes("boolean"), "TEXT"))
        variables = ", ".join(f"@field{index}" for index in range(X.shape[1]))
        assignments = ", ".join(
            f"{self.quote_name(name)} = NULLIF(@field{index}, '')" for index, name in enumerate(X)
        )
        self.cursor.execute(
            f"LOAD DATA LOCAL INFILE %s INTO TABLE {self.table} FIELDS TERMINATED BY ','"
            f""" OPTIONALLY ENCLOSED BY '"' IGNORE 1 LINES ({variables}) SET {assignments}""",
            [str(path)],
        )


DATABASE_TYPES = {"sqlite": Sqlite, "duckdb": Duckdb, "postgres": Postgres, "mysql": Mariadb}


def get_server_port(variable):
    if variable not in os.environ:
        pytest.skip(f"{variable} is not set; run the tests under .ci/with-databases")
    return int(os.environ[variable])
