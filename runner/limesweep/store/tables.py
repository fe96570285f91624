"""The base tables. Users query the views in schema/, so these may change between releases.

Times are seconds since 1970 by the database's clock. A `position` is a row's place in the order in
which its sweep explains rows; a `feature` is the number of a column, or of a group of columns.
"""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from limesweep.records import DIAGNOSTICS

# A ranked list is text with one character for each feature: this code point plus its column number.
FIRST_FEATURE_CHARACTER = 48

metadata = sa.MetaData()
_NUMBERS = sa.Text().with_variant(postgresql.ARRAY(sa.Double), "postgresql")  # JSON on SQLite


def _key(name: str, kind: Any = sa.Integer) -> sa.Column[Any]:
    return sa.Column(name, kind, primary_key=True, autoincrement=False)


def _required(name: str, kind: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False)


def _numbered(name: str, *items: Any) -> sa.Table:
    """A table whose ids are never reused, so a run of a deleted sweep cannot touch a new one."""
    identifier = sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True)
    return sa.Table(name, metadata, identifier, *items, sqlite_autoincrement=True)


def _keyed(name: str, *items: Any) -> sa.Table:
    """A table that SQLite keeps in the order of its primary key."""
    return sa.Table(name, metadata, *items, sqlite_with_rowid=False)


sweeps = _numbered(
    "ls_sweeps",
    _required("name", sa.Text),
    _required("task", sa.Text),
    _required("seeding", sa.Text),
    sa.Column("label", sa.Text),  # the class explained for every row; null if it varies, or for regression
    _required("spec", sa.Text),  # JSON, of the latest spec
    _required("data_fingerprint", sa.Text),
    _required("model_fingerprint", sa.Text),
    _required("model_name", sa.Text),
    _required("model_kind", sa.Text),
    _required("model_description", sa.Text),
    sa.Column("model_recipe", sa.Text),  # how it was trained, if it was trained here
    _required("n_rows", sa.Integer),
    _required("n_features", sa.Integer),
    _required("longest_list", sa.Integer),  # of the explanations stored so far: the views' largest k
    sa.Column("reference_series_id", sa.BigInteger),
    _required("revision", sa.Integer),  # grows with each enqueue that adds jobs
    _required("host", sa.Text),
    _required("versions", sa.Text),  # JSON
    _required("created_at", sa.Double),
    sa.Column("in_use_setting_id", sa.BigInteger),
    sa.Column("score_name", sa.Text),  # with the next two, null unless it was trained here
    sa.Column("score", sa.Double),
    sa.Column("baseline_score", sa.Double),
    sa.Column("study", sa.Text),  # with the next three, the parts of a name such as paper/wine/mlp/0
    sa.Column("data", sa.Text),
    sa.Column("model", sa.Text),
    sa.Column("model_seed", sa.BigInteger),
    sa.UniqueConstraint("name", name="ls_sweeps_name"),
)

# The data, the model, its probes and users' methods, cut into parts that any driver can carry.
blobs = sa.Table(
    "ls_blobs",
    metadata,
    _key("sweep_id", sa.BigInteger),
    _key("name", sa.Text),
    _key("part"),
    _required("content", sa.LargeBinary),
)

features = _keyed(
    "ls_features",
    _key("sweep_id", sa.BigInteger),
    _key("feature"),
    _required("name", sa.Text),
    _required("categorical", sa.Boolean),
    _required("commonest_share", sa.Double),  # of the training rows that hold its commonest value
)

# The columns that the model takes. Without groups, each is the feature of its own number.
columns = _keyed(
    "ls_columns",
    _key("sweep_id", sa.BigInteger),
    _key("number"),
    _required("name", sa.Text),
    _required("feature", sa.Integer),
)

# A numeric feature's conditions: low < value <= high. An open end is null, as are both for missing cells.
bins = _keyed(
    "ls_bins",
    _key("sweep_id", sa.BigInteger),
    _key("discretizer", sa.Text),
    _key("feature"),
    _key("bin"),
    sa.Column("low", sa.Double),
    sa.Column("high", sa.Double),
    _required("condition", sa.Text),
    _required("sampled_as_zero", sa.Boolean),  # its ends are equal, so lime draws 0 instead of its value
)

rows = _keyed(
    "ls_rows",
    _key("sweep_id", sa.BigInteger),
    _key("position"),
    _required("row_id", sa.Integer),
    sa.Column("row_key", sa.Text),
    sa.Column("target", sa.Text),
    sa.Column("target_number", sa.Double),
    sa.Column("label", sa.Text),
    sa.Column("prediction", sa.Double),  # the model's output for `label`; null if it failed on this row
    sa.Column("predicted_class", sa.Text),
    sa.Column("margin", sa.Double),
    sa.Index("ls_rows_row_id", "sweep_id", "row_id", unique=True),
)

# A category has only text. A number has only a number. A missing cell has neither.
cells = _keyed(
    "ls_cells",
    _key("sweep_id", sa.BigInteger),
    _key("position"),
    _key("feature"),  # the number in ls_columns, also if the column is in a group
    sa.Column("value_text", sa.Text),
    sa.Column("value_number", sa.Double),
)

# Each feature's own value in words, if a setting weighs that. The databases would write numbers differently.
conditions = _keyed(
    "ls_conditions",
    _key("sweep_id", sa.BigInteger),
    _key("position"),
    _key("feature"),
    _required("condition", sa.Text),
)

# Columns that rows can be sliced by, though the model never sees them. Values are as in ls_cells.
attributes = _keyed(
    "ls_attributes",
    _key("sweep_id", sa.BigInteger),
    _key("attribute", sa.Text),
    _key("position"),
    sa.Column("value_text", sa.Text),
    sa.Column("value_number", sa.Double),
)

# A key that the setting's method does not use is null.
settings = _numbered(
    "ls_settings",
    _required("sweep_id", sa.BigInteger),
    sa.Column("kernel_multiplier", sa.Double),
    sa.Column("kernel_width", sa.Double),
    sa.Column("num_samples", sa.Integer),
    sa.Column("discretizer", sa.Text),
    sa.Column("feature_selection", sa.Text),
    _required("num_features", sa.Integer),
    sa.Column("sample_around_instance", sa.Boolean),
    sa.Column("distance_metric", sa.Text),
    sa.Column("ridge_alpha", sa.Double),
    _required("in_grid", sa.Boolean),  # false for a setting that only a reference uses
    sa.Column("method", sa.Text, nullable=False, server_default="lime"),
    sa.Column("max_samples", sa.Integer),
    sa.Column("direction", sa.Text, nullable=False, server_default="any"),
    sa.Column("options", sa.Text),  # JSON: a function's own options, or the keys that have no column
    sa.Column("method_version", sa.Integer, nullable=False, server_default="1"),  # that gives its results
    sa.Index("ls_settings_sweep", "sweep_id"),
)

# Every seed that the sweep's grid gets. A reference's seed is not among them.
seeds = _keyed(
    "ls_seeds",
    _key("sweep_id", sa.BigInteger),
    _key("seed", sa.BigInteger),
    _required("against_reference", sa.Boolean),
)

pairs = _keyed(
    "ls_pairs",
    _key("sweep_id", sa.BigInteger),
    _key("seed_a", sa.BigInteger),
    _key("seed_b", sa.BigInteger),
)

# The numbers from 1 to the most features of any sweep, for ranks and for k.
ranks = sa.Table("ls_ranks", metadata, _key("rank"))

# A seed and the settings that share their work under it, as lime's share one sequence of samples.
streams = _numbered(
    "ls_streams",
    _required("sweep_id", sa.BigInteger),
    sa.Index("ls_streams_sweep", "sweep_id"),
)

checkpoints = sa.Table(
    "ls_checkpoints",
    metadata,
    _key("stream_id", sa.BigInteger),
    _key("position"),
    _required("state", sa.Text),
)

# One setting and seed. Its jobs are the positions below `n_rows`: each is in the queue or has a result.
series = _numbered(
    "ls_series",
    _required("sweep_id", sa.BigInteger),
    _required("setting_id", sa.BigInteger),
    _required("seed", sa.BigInteger),
    _required("stream_id", sa.BigInteger),
    _required("n_rows", sa.Integer),
    sa.Index("ls_series_setting_seed", "setting_id", "seed", unique=True),
    sa.Index("ls_series_sweep", "sweep_id"),
)

# One `run` or `work` command. Its jobs are leased to it until `expires_at`, which heartbeats move.
runs = _numbered(
    "ls_runs",
    _required("sweep_id", sa.BigInteger),
    _required("host", sa.Text),
    _required("machine", sa.Text),  # process ids can be compared where this is equal
    _required("pid", sa.Integer),
    _required("process_started", sa.Double),
    _required("engine", sa.Text),
    _required("versions", sa.Text),  # JSON
    _required("started_at", sa.Double),
    _required("seen_at", sa.Double),
    _required("expires_at", sa.Double),
    _required("jobs_done", sa.BigInteger),
)

# Jobs that are not done, as ranges start <= position < stop. A range is cut up as it is leased.
queue = _numbered(
    "ls_queue",
    _required("sweep_id", sa.BigInteger),
    _required("stream_id", sa.BigInteger),
    _required("series_id", sa.BigInteger),
    _required("start", sa.Integer),
    _required("stop", sa.Integer),
    _required("state", sa.Text),  # pending, running or failed
    _required("turn", sa.BigInteger),  # lowest first
    _required("attempts", sa.Integer),  # that failed; pre-emption is not counted
    _required("crash_score", sa.Integer),  # of the workers that died on these jobs
    sa.Column("error", sa.Text),
    sa.Column("run_id", sa.BigInteger),  # with `worker`, the lease's token
    sa.Column("worker", sa.Integer),
    sa.Index("ls_queue_next", "sweep_id", "state", "turn", "id"),
    sa.Index("ls_queue_stream", "stream_id", "state", "start"),
    sa.Index("ls_queue_series", "series_id"),
)

# One explanation. The columns that agreement reads come first, where they are cheapest to reach.
results = _keyed(
    "ls_results",
    _key("series_id", sa.BigInteger),
    _key("position"),
    _required("quality", sa.SmallInteger),  # a records.Quality
    _required("features", sa.Text().with_variant(sa.Text(collation="C"), "postgresql")),
    _required("attempts", sa.SmallInteger),
    _required("by_stock_lime", sa.Boolean),
    *(sa.Column(name, sa.Double) for name in DIAGNOSTICS),
    _required("weights", _NUMBERS),
    # Only from a method that knows its own error:
    sa.Column("std_errors", _NUMBERS),
    sa.Column("settled", sa.Text),  # a 0 or a 1 for each entry
    sa.Column("samples_used", sa.Integer),
    sa.Column("ran_out", sa.Boolean),
)

faithfulness = _keyed(
    "ls_faithfulness",
    _key("sweep_id", sa.BigInteger),
    _key("setting_id", sa.BigInteger),
    _key("k"),
    _key("position"),
    _required("effect", sa.Double),
    _required("random_effect", sa.Double),
)

# The rows whose what-ifs were tried.
what_if_rows = _keyed(
    "ls_what_if_rows",
    _key("sweep_id", sa.BigInteger),
    _key("position"),
    sa.Column("effect_floor", sa.Double),  # no what-if of up to this size counts; null if the model failed
)

# How far a row's output falls when one feature alone takes the background's values.
what_ifs = _keyed(
    "ls_what_ifs",
    _key("sweep_id", sa.BigInteger),
    _key("position"),
    _key("feature"),
    _required("effect", sa.Double),
)

# A row's reasons under each random change that `robustness` makes. `features` is as in ls_results.
robustness_lists = _keyed(
    "ls_robustness_lists",
    _key("sweep_id", sa.BigInteger),
    _key("setting_id", sa.BigInteger),
    _key("source", sa.Text),
    _key("nudge", sa.Double),  # 0 under any other source
    _key("draw"),
    _key("position"),
    _required("quality", sa.SmallInteger),
    _required("features", sa.Text),
    _required("output_change", sa.Double),
)

# What those lists come to, for the rows that were asked about.
robustness = _keyed(
    "ls_robustness",
    _key("sweep_id", sa.BigInteger),
    _key("setting_id", sa.BigInteger),
    _key("chosen_digest", sa.Text),  # of those rows' positions
    _key("k"),
    _key("source", sa.Text),
    _required("n_chosen", sa.Integer),  # how many they are, which shows whether they are all of the sweep's
    sa.Column("nudge", sa.Double),
    _required("n_rows", sa.Integer),
    _required("n_draws", sa.Integer),
    _required("jaccard_mean", sa.Double),
    sa.Column("jaccard_low", sa.Double),
    sa.Column("jaccard_high", sa.Double),
    _required("output_change", sa.Double),
    _required("n_failed", sa.Integer),
    sa.Column("note", sa.Text),
)

# The views that are limesweep's own, and what they were made from.
views = sa.Table(
    "ls_views",
    metadata,
    _key("name", sa.Text),
    _required("digest", sa.Text),  # of all the views' templates
    _required("release", sa.Text),
)

# A sweep's latest `check`.
checks = sa.Table(
    "ls_checks",
    metadata,
    _key("sweep_id", sa.BigInteger),
    _required("result", sa.Text),  # JSON
    _required("revision", sa.Integer),
    _required("checked_at", sa.Double),
)
