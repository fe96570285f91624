"""Counting edits of LightGBM's boosters, since writing one out takes as long as several explanations."""

from typing import Any

# All functions of its C interface that change a booster in place. Loading gives it a new handle.
_EDITS = (
    *("SetLeafValue", "UpdateOneIter", "UpdateOneIterCustom", "RollbackOneIter"),
    *("ShuffleModels", "Merge", "Refit", "ResetParameter", "ResetTrainingData"),
)
_count = 0


def lightgbm_state(booster: Any) -> int | str:
    """Something that changes whenever the `booster` is changed in place.

    That is the number of edits of all boosters in this process. Counting them needs a private name of
    LightGBM's, and without that name it is the booster's text.
    """
    try:
        from lightgbm.basic import _LIB

        for name in _EDITS:
            getattr(_LIB, f"LGBM_Booster{name}").errcheck = _count_edit  # ctypes calls it after each call
    except (ImportError, AttributeError):
        return str(booster.model_to_string())
    return _count


def _count_edit(result: Any, *_call: Any) -> Any:
    global _count
    _count += 1
    return result
