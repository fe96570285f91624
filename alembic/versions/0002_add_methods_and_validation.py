"""Add methods other than lime, row attributes, faithfulness and the stored check

Results stay where they are, so this takes the same moment for a database of any size.
"""

import re

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0002"
down_revision = "0001"

_LIME_OPTIONS = (
    "kernel_multiplier",
    "kernel_width",
    "num_samples",
    "discretizer",
    "feature_selection",
    "sample_around_instance",
    "distance_metric",
    "ridge_alpha",
)
_DIAGNOSTICS = ("intercept", "r2", "local_prediction", "neighbour_mass", "effective_samples")


def upgrade() -> None:
    _allow_nulls("ls_settings", _LIME_OPTIONS)
    _allow_nulls("ls_results", _DIAGNOSTICS)
    _rename()
    numbers = sa.Text().with_variant(postgresql.ARRAY(sa.Double()), "postgresql")
    for table, column in (
        ("ls_sweeps", sa.Column("in_use_setting_id", sa.BigInteger())),
        ("ls_settings", sa.Column("method", sa.Text(), nullable=False, server_default="lime")),
        ("ls_settings", sa.Column("max_samples", sa.Integer())),
        ("ls_settings", sa.Column("direction", sa.Text(), nullable=False, server_default="any")),
        ("ls_settings", sa.Column("options", sa.Text())),
        ("ls_results", sa.Column("std_errors", numbers)),
        ("ls_results", sa.Column("settled", sa.Text())),
        ("ls_results", sa.Column("samples_used", sa.Integer())),
    ):
        op.add_column(table, column)

    op.create_table(
        "ls_attributes",
        _key("sweep_id", sa.BigInteger()),
        _key("attribute", sa.Text()),
        _key("position", sa.Integer()),
        sa.Column("value_text", sa.Text()),
        sa.Column("value_number", sa.Double()),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "ls_faithfulness",
        _key("sweep_id", sa.BigInteger()),
        _key("setting_id", sa.BigInteger()),
        _key("k", sa.Integer()),
        _key("position", sa.Integer()),
        sa.Column("effect", sa.Double(), nullable=False),
        sa.Column("random_effect", sa.Double(), nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "ls_checks",
        _key("sweep_id", sa.BigInteger()),
        sa.Column("result", sa.Text(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("checked_at", sa.Double(), nullable=False),
    )
    op.create_table(
        "ls_views",
        _key("name", sa.Text()),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("release", sa.Text(), nullable=False),
    )


def _rename() -> None:
    """A 0.1.0 command that is still running would misread the new settings. These names stop it writing."""
    op.rename_table("ls_workers", "ls_runs")
    if op.get_bind().dialect.name == "postgresql":
        op.execute("ALTER SEQUENCE ls_workers_id_seq RENAME TO ls_runs_id_seq")
        op.execute("ALTER INDEX ls_workers_pkey RENAME TO ls_runs_pkey")
    for old, new in (("worker_id", "run_id"), ("lane", "worker"), ("crashes", "crash_score")):
        op.execute(f"ALTER TABLE ls_queue RENAME COLUMN {old} TO {new}")


def _key(name: str, kind: sa.types.TypeEngine) -> sa.Column:
    return sa.Column(name, kind, primary_key=True, autoincrement=False)


def _allow_nulls(table: str, columns: tuple[str, ...]) -> None:
    connection = op.get_bind()
    if connection.dialect.name == "postgresql":
        for column in columns:
            op.alter_column(table, column, nullable=True)
        return
    run = connection.exec_driver_sql
    text = run("SELECT sql FROM sqlite_master WHERE name = ?", (table,)).scalar_one()
    text = re.sub(rf"\b((?:{'|'.join(columns)}) \w+) NOT NULL", r"\1", text)
    try:
        # SQLite's manual gives this way for a change that leaves the stored rows as they are.
        run("PRAGMA writable_schema = ON")
        run("UPDATE sqlite_master SET sql = ? WHERE name = ?", (text, table))
        run(f"PRAGMA schema_version = {run('PRAGMA schema_version').scalar_one() + 1}")
    except sa.exc.OperationalError as error:
        if "may not be modified" not in str(error):
            raise
        _copy_table(table, text)
    finally:
        run("PRAGMA writable_schema = RESET")


def _copy_table(table: str, definition: str) -> None:
    """For a SQLite in its defensive mode, which forbids the quick way."""
    run = op.get_bind().exec_driver_sql
    query = "SELECT sql FROM sqlite_master WHERE tbl_name = ? AND type <> 'table' AND sql IS NOT NULL"
    indexes_and_triggers = run(query, (table,)).scalars().all()
    for statement in (
        "PRAGMA legacy_alter_table = ON",  # so that views go on naming the table, not its old copy
        f"ALTER TABLE {table} RENAME TO ls_old",
        "PRAGMA legacy_alter_table = OFF",
        definition,
        f"UPDATE sqlite_sequence SET name = '{table}' WHERE name = 'ls_old'",
        f"INSERT INTO {table} SELECT * FROM ls_old",
        "DROP TABLE ls_old",
        *indexes_and_triggers,
    ):
        run(statement)
