"""Keeping a stored sweep within the limits as it grows."""

from collections.abc import Iterable
from typing import Any

from limesweep.settings import Setting
from limesweep.spec.limits import check_sweep_size
from limesweep.store.sweeps import read_seeds, read_settings


def check_grown_size(
    connection: Any, sweep_id: int, settings: Iterable[Setting], seeds: Iterable[int], n_rows: int
) -> None:
    """`settings` and `seeds` join the stored ones. `n_rows` counts all of the rows."""
    grid = read_settings(connection, sweep_id, grid_only=True).values()
    n_settings = len({setting.identity for setting in (*grid, *settings)})
    check_sweep_size(n_settings, len({*read_seeds(connection, sweep_id), *seeds}), n_rows)
