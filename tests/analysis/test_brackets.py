from contextlib import closing
from dataclasses import replace

import pytest

from limesweep.analysis.brackets import brackets
from limesweep.analysis.stability import StabilityReport
from limesweep.analysis.table import Agreement
from limesweep.methods.function import FunctionSetting
from limesweep.report.answers.brackets import brackets_answer
from limesweep.store.db.migrate import open_database


@pytest.mark.parametrize(
    ("means", "low", "crossing"),
    [
        ([1.0, 0.3, 0.95, 0.99], 2, "rising"),
        ([0.3, 0.95, 0.95, 0.5], 3, "falling"),
        ([None, 0.9, 1.0, 1.0], 1, "rising"),
        ([None, 0.2, 0.3, 0.4], None, "always below"),
    ],
)
def test_the_last_crossing_counts(grid_file, means, low, crossing):
    with closing(open_database(grid_file.db, create=False)) as database:
        usual = StabilityReport(database, None, where=["kernel_multiplier = 1"]).settings[0]
    lines = [
        replace(
            usual, setting=replace(usual.setting, kernel_multiplier=n), measures={"jaccard": Agreement(mean)}
        )
        for n, mean in enumerate(means, 1)
    ]
    without_kernel = replace(usual, setting=FunctionSetting(method="a:b"))
    [bracket] = brackets([without_kernel, *lines[::-1]], 0.9)
    [record] = brackets_answer([bracket], 0.9).table.records()
    assert (record["multiplier_low"], record["crossing"]) == (low, crossing)
