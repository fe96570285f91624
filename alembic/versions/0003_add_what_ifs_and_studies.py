"""Add what-ifs, and what studies and robustness store

Results stay where they are, so this takes the same moment for a database of any size.
"""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "ls_columns",
        _key("sweep_id", sa.BigInteger()),
        _key("number", sa.Integer()),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("feature", sa.Integer(), nullable=False),
        sqlite_with_rowid=False,
    )
    op.execute("INSERT INTO ls_columns SELECT sweep_id, feature, name, feature FROM ls_features")
    op.create_table(
        "ls_conditions",
        _key("sweep_id", sa.BigInteger()),
        _key("position", sa.Integer()),
        _key("feature", sa.Integer()),
        sa.Column("condition", sa.Text(), nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "ls_what_if_rows",
        _key("sweep_id", sa.BigInteger()),
        _key("position", sa.Integer()),
        sa.Column("effect_floor", sa.Double()),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "ls_what_ifs",
        _key("sweep_id", sa.BigInteger()),
        _key("position", sa.Integer()),
        _key("feature", sa.Integer()),
        sa.Column("effect", sa.Double(), nullable=False),
        sqlite_with_rowid=False,
    )


def _key(name: str, kind: sa.types.TypeEngine) -> sa.Column:
    return sa.Column(name, kind, primary_key=True, autoincrement=False)
