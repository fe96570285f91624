"""Add what-ifs, and what studies and robustness store

Results stay where they are, so this takes the same moment for a database of any size.
"""

import re

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    _add_studies()
    _add_robustness()
    op.add_column(
        "ls_settings", sa.Column("method_version", sa.Integer(), nullable=False, server_default="1")
    )
    op.add_column("ls_results", sa.Column("ran_out", sa.Boolean()))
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


def _add_studies() -> None:
    scores = {"score_name": sa.Text(), "score": sa.Double(), "baseline_score": sa.Double()}
    parts = {"study": sa.Text(), "data": sa.Text(), "model": sa.Text(), "model_seed": sa.BigInteger()}
    for name, kind in (scores | parts).items():
        op.add_column("ls_sweeps", sa.Column(name, kind))
    sweeps = sa.table("ls_sweeps", sa.column("name"), *map(sa.column, parts))
    for name in op.get_bind().scalars(sa.select(sweeps.c.name)).all():
        if found := re.fullmatch(r"([^/]+)/([^/]+)/([^/]+)(?:/(0|[1-9][0-9]{0,9}))?", name):
            study, data, model, seed = found.groups()
            values = {"study": study, "data": data, "model": model, "model_seed": seed and int(seed)}
            op.execute(sweeps.update().where(sweeps.c.name == name).values(values))


def _add_robustness() -> None:
    op.create_table(
        "ls_robustness_lists",
        _key("sweep_id", sa.BigInteger()),
        _key("setting_id", sa.BigInteger()),
        _key("source", sa.Text()),
        _key("nudge", sa.Double()),
        _key("draw", sa.Integer()),
        _key("position", sa.Integer()),
        sa.Column("quality", sa.SmallInteger(), nullable=False),
        sa.Column("features", sa.Text(), nullable=False),
        sa.Column("output_change", sa.Double(), nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "ls_robustness",
        _key("sweep_id", sa.BigInteger()),
        _key("setting_id", sa.BigInteger()),
        _key("chosen_digest", sa.Text()),
        _key("k", sa.Integer()),
        _key("source", sa.Text()),
        sa.Column("n_chosen", sa.Integer(), nullable=False),
        sa.Column("nudge", sa.Double()),
        sa.Column("n_rows", sa.Integer(), nullable=False),
        sa.Column("n_draws", sa.Integer(), nullable=False),
        sa.Column("jaccard_mean", sa.Double(), nullable=False),
        sa.Column("jaccard_low", sa.Double()),
        sa.Column("jaccard_high", sa.Double()),
        sa.Column("output_change", sa.Double(), nullable=False),
        sa.Column("n_failed", sa.Integer(), nullable=False),
        sa.Column("note", sa.Text()),
        sqlite_with_rowid=False,
    )


def _key(name: str, kind: sa.types.TypeEngine) -> sa.Column:
    return sa.Column(name, kind, primary_key=True, autoincrement=False)
