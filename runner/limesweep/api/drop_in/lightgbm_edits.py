"""Counting edits of LightGBM's boosters, since writing one out takes as long as several explanations."""

from typing import Any

# All functions of its C interface that change a booster in place. Loading gives it a new handle.
_EDITS = (
    *("SetLeafValue", "UpdateOneIter", "UpdateOneIterCustom", "RollbackOneIter"),
    *("ShuffleModels", "Merge", "Refit", "ResetParameter", "ResetTrainingData"),
)
_count = 0


def lightgbm_edits() -> int:
    """How often any booster of this process has been changed in place, since this was first called."""
    from lightgbm.basic import _LIB

    for name in _EDITS:
        getattr(_LIB, f"LGBM_Booster{name}").errcheck = _count_edit  # ctypes calls it after each call
    return _count


def _count_edit(result: Any, *_call: Any) -> Any:
    global _count
    _count += 1
    return result
