"""Create the tables"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "ls_bins",
        sa.Column("sweep_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("discretizer", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("feature", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("bin", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("low", sa.Double(), nullable=True),
        sa.Column("high", sa.Double(), nullable=True),
        sa.Column("condition", sa.Text(), nullable=False),
        sa.Column("sampled_as_zero", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("sweep_id", "discretizer", "feature", "bin"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "ls_blobs",
        sa.Column("sweep_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("name", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("part", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("sweep_id", "name", "part"),
    )
    op.create_table(
        "ls_cells",
        sa.Column("sweep_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("position", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("feature", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("value_text", sa.Text(), nullable=True),
        sa.Column("value_number", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("sweep_id", "position", "feature"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "ls_checkpoints",
        sa.Column("stream_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("position", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("stream_id", "position"),
    )
    op.create_table(
        "ls_features",
        sa.Column("sweep_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("feature", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("categorical", sa.Boolean(), nullable=False),
        sa.Column("commonest_share", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("sweep_id", "feature"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "ls_pairs",
        sa.Column("sweep_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("seed_a", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("seed_b", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("sweep_id", "seed_a", "seed_b"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "ls_queue",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("sweep_id", sa.BigInteger(), nullable=False),
        sa.Column("stream_id", sa.BigInteger(), nullable=False),
        sa.Column("series_id", sa.BigInteger(), nullable=False),
        sa.Column("start", sa.Integer(), nullable=False),
        sa.Column("stop", sa.Integer(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("turn", sa.BigInteger(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("crashes", sa.Integer(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("worker_id", sa.BigInteger(), nullable=True),
        sa.Column("lane", sa.Integer(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ls_queue_next", "ls_queue", ["sweep_id", "state", "turn", "id"], unique=False)
    op.create_index("ls_queue_series", "ls_queue", ["series_id"], unique=False)
    op.create_index("ls_queue_stream", "ls_queue", ["stream_id", "state", "start"], unique=False)
    op.create_table(
        "ls_ranks",
        sa.Column("rank", sa.Integer(), autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("rank"),
    )
    op.create_table(
        "ls_results",
        sa.Column("series_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("position", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("quality", sa.SmallInteger(), nullable=False),
        sa.Column("features", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), nullable=False),
        sa.Column("attempts", sa.SmallInteger(), nullable=False),
        sa.Column("by_stock_lime", sa.Boolean(), nullable=False),
        sa.Column("intercept", sa.Double(), nullable=False),
        sa.Column("r2", sa.Double(), nullable=False),
        sa.Column("local_prediction", sa.Double(), nullable=False),
        sa.Column("neighbour_mass", sa.Double(), nullable=False),
        sa.Column("effective_samples", sa.Double(), nullable=False),
        sa.Column(
            "weights", sa.Text().with_variant(postgresql.ARRAY(sa.Double()), "postgresql"), nullable=False
        ),
        sa.PrimaryKeyConstraint("series_id", "position"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "ls_rows",
        sa.Column("sweep_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("position", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("row_id", sa.Integer(), nullable=False),
        sa.Column("row_key", sa.Text(), nullable=True),
        sa.Column("target", sa.Text(), nullable=True),
        sa.Column("target_number", sa.Double(), nullable=True),
        sa.Column("label", sa.Text(), nullable=True),
        sa.Column("prediction", sa.Double(), nullable=True),
        sa.Column("predicted_class", sa.Text(), nullable=True),
        sa.Column("margin", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("sweep_id", "position"),
        sqlite_with_rowid=False,
    )
    op.create_index("ls_rows_row_id", "ls_rows", ["sweep_id", "row_id"], unique=True)
    op.create_table(
        "ls_seeds",
        sa.Column("sweep_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("seed", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("against_reference", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("sweep_id", "seed"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "ls_series",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("sweep_id", sa.BigInteger(), nullable=False),
        sa.Column("setting_id", sa.BigInteger(), nullable=False),
        sa.Column("seed", sa.BigInteger(), nullable=False),
        sa.Column("stream_id", sa.BigInteger(), nullable=False),
        sa.Column("n_rows", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ls_series_setting_seed", "ls_series", ["setting_id", "seed"], unique=True)
    op.create_index("ls_series_sweep", "ls_series", ["sweep_id"], unique=False)
    op.create_table(
        "ls_settings",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("sweep_id", sa.BigInteger(), nullable=False),
        sa.Column("kernel_multiplier", sa.Double(), nullable=False),
        sa.Column("kernel_width", sa.Double(), nullable=False),
        sa.Column("num_samples", sa.Integer(), nullable=False),
        sa.Column("discretizer", sa.Text(), nullable=False),
        sa.Column("feature_selection", sa.Text(), nullable=False),
        sa.Column("num_features", sa.Integer(), nullable=False),
        sa.Column("sample_around_instance", sa.Boolean(), nullable=False),
        sa.Column("distance_metric", sa.Text(), nullable=False),
        sa.Column("ridge_alpha", sa.Double(), nullable=False),
        sa.Column("in_grid", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ls_settings_sweep", "ls_settings", ["sweep_id"], unique=False)
    op.create_table(
        "ls_streams",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("sweep_id", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ls_streams_sweep", "ls_streams", ["sweep_id"], unique=False)
    op.create_table(
        "ls_sweeps",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("task", sa.Text(), nullable=False),
        sa.Column("seeding", sa.Text(), nullable=False),
        sa.Column("label", sa.Text(), nullable=True),
        sa.Column("spec", sa.Text(), nullable=False),
        sa.Column("data_fingerprint", sa.Text(), nullable=False),
        sa.Column("model_fingerprint", sa.Text(), nullable=False),
        sa.Column("model_name", sa.Text(), nullable=False),
        sa.Column("model_kind", sa.Text(), nullable=False),
        sa.Column("model_description", sa.Text(), nullable=False),
        sa.Column("model_recipe", sa.Text(), nullable=True),
        sa.Column("n_rows", sa.Integer(), nullable=False),
        sa.Column("n_features", sa.Integer(), nullable=False),
        sa.Column("longest_list", sa.Integer(), nullable=False),
        sa.Column("reference_series_id", sa.BigInteger(), nullable=True),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("versions", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("name", name="ls_sweeps_name"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "ls_workers",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("sweep_id", sa.BigInteger(), nullable=False),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("machine", sa.Text(), nullable=False),
        sa.Column("pid", sa.Integer(), nullable=False),
        sa.Column("process_started", sa.Double(), nullable=False),
        sa.Column("engine", sa.Text(), nullable=False),
        sa.Column("versions", sa.Text(), nullable=False),
        sa.Column("started_at", sa.Double(), nullable=False),
        sa.Column("seen_at", sa.Double(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.Column("jobs_done", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
