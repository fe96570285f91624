"""Stated limits. A slip of the keyboard is refused at once instead of filling memory or the disk."""

from limesweep.errors import InputError

MAX_SEED = 2**32 - 1  # numpy's RandomState takes no more
MAX_SEEDS = 1_000
MAX_SETTINGS = 10_000
MAX_JOBS = 100_000_000
MAX_STUDY_SWEEPS = 10_000
MAX_NAME_LENGTH = 200
MAX_FEATURES = 5_000
MAX_SAMPLES = 10_000_000
MAX_SAMPLE_VALUES = 50_000_000
MAX_STORED_VALUES = 50_000_000  # 400 MB, which both databases can return as one value
MAX_MODEL_BYTES = 500_000_000


def check_limit(amount: int, limit: int, key: str, what: str) -> None:
    """Raise an InputError for an amount that is over its limit.

    Args:
        amount: How many there are.
        limit: How many there may be.
        key: The spec's key that asks for them.
        what: What is counted, in the plural.
    """
    if amount > limit:
        raise InputError(f"{key}: {amount:,} {what} is over the limit of {limit:,}.")


def check_sweep_size(n_settings: int, n_seeds: int, n_rows: int) -> None:
    """Refuse a sweep with too many `n_settings` or `n_seeds`, or with too many jobs for `n_rows`."""
    check_limit(n_settings, MAX_SETTINGS, "grid", "settings")
    check_limit(n_seeds, MAX_SEEDS, "repeat.seeds", "seeds")
    jobs = f"jobs ({n_settings:,} settings × {n_seeds:,} seeds × {n_rows:,} rows)"
    check_limit(n_settings * n_seeds * n_rows, MAX_JOBS, "grid, repeat.seeds and repeat.rows", jobs)


def check_table_size(n_rows: int, n_features: int, key: str) -> None:
    """Refuse a table of `n_rows` by `n_features` that is too large to store, and blame the spec's `key`."""
    check_limit(n_features, MAX_FEATURES, key, "features")
    values = f"values to store ({n_rows:,} rows × {n_features:,} features)"
    check_limit(n_rows * n_features, MAX_STORED_VALUES, key, values)
