import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

from limesweep.errors import LimesweepWarning, quietly, warn


def test_quietly_silences_libraries_in_its_own_thread_and_block_only():
    with pytest.warns() as shown, ThreadPoolExecutor(1) as other_thread:
        with quietly() as silenced:
            warnings.warn("a library's", RuntimeWarning, stacklevel=1)
            warn("ours")
            other_thread.submit(warnings.warn, "another thread's", FutureWarning).result()
        warnings.warn("afterwards", RuntimeWarning, stacklevel=1)
    assert silenced == {RuntimeWarning}
    assert [one.category for one in shown] == [LimesweepWarning, FutureWarning, RuntimeWarning]


def test_blocks_that_overlap_in_two_threads_leave_warnings_on():
    first, second = quietly(), quietly()
    with pytest.warns(RuntimeWarning), ThreadPoolExecutor(1) as other_thread:
        first.__enter__()
        other_thread.submit(second.__enter__).result()
        first.__exit__(None, None, None)
        other_thread.submit(second.__exit__, None, None, None).result()
        warnings.warn("afterwards", RuntimeWarning, stacklevel=1)
