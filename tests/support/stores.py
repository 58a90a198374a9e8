"""Checks on a store's database."""

import subprocess
import sys
import warnings

import sqlalchemy as sql
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from manchot.live.sql import schema


def assert_has_the_declared_schema(store):
    with store.database.read() as connection:
        options = {"version_table": schema.VERSION_TABLE, "compare_type": True}
        context = MigrationContext.configure(connection, opts=options)
        assert context.get_current_revision() == schema.REVISION
        with warnings.catch_warnings():  # `test_unit_index.py` checks that one
            warnings.filterwarnings("ignore", ".*expression-based index")
            found = compare_metadata(context, schema.metadata)
        other = "by_unit" if store.database.is_sqlite else "by_part_and_unit"
        # Alembic does not see that an index is for the other kind of database.
        assert [(kind, index.name) for kind, index in found] == [
            ("add_index", f"manchot_decisions_{other}")
        ]
        for name, table in schema.metadata.tables.items():  # Alembic compares neither of these
            key = sql.inspect(connection).get_pk_constraint(name)["constrained_columns"]
            assert key == table.primary_key.columns.keys()
            columns = sql.inspect(connection).get_columns(name)
            assert [column["name"] for column in columns] == table.columns.keys()


def rows_by_table(store):
    with store.database.read() as connection:
        return {
            name: connection.scalar(sql.select(sql.func.count()).select_from(table))
            for name, table in schema.metadata.tables.items()
        }


def stored_bytes(store):
    """Of a SQLite file and its log, or of the files of PostgreSQL's tables and indexes."""
    if store.database.is_sqlite:
        # In another process, since closing the file here would drop this one's locks.
        code = (
            "import sys\nfor path in sys.argv[1:]: sys.stdout.buffer.write(open(path, 'rb').read())"
        )
        files = (path := store.database.backend.path).parent.glob(f"{path.name}*")
        return subprocess.check_output([sys.executable, "-S", "-c", code, *files])
    with store.database.write() as connection:
        connection.exec_driver_sql("CHECKPOINT")
        files = connection.exec_driver_sql(
            "SELECT pg_read_binary_file(pg_relation_filepath(oid)) FROM pg_class"
            " WHERE oid >= 16384 AND relkind IN ('r', 'i', 't')"
        )
        return b"".join(files.scalars())
