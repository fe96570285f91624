"""The table that numpy scores, held equal to the views and to a recomputation from the raw lists."""

from contextlib import closing

import pytest

from limesweep.analysis.stability import StabilityReport
from limesweep.report.answers.stability import stability_record
from limesweep.store.measures import MEASURES
from limesweep.store.queries import lists
from store.made_up_sweeps import SWEEPS, filled_database
from store.recomputed_views import setting_stability

CASES = [(name, k) for name, sweep in SWEEPS.items() for k in (1, 2, 3, 7, 88) if k <= sweep.longest]


@pytest.fixture(scope="module")
def database(new_db):
    with closing(filled_database(new_db())) as database:
        yield database


def select(database, query):
    return database.read(lambda connection: connection.exec_driver_sql(query).mappings().all())


def assert_lines(lines, expected):
    by_id = {line.setting_id: stability_record(line) for line in lines}
    assert len(by_id) == len(expected) > 0
    for row in expected:
        assert {key: by_id[row["setting_id"]][key] for key in row} == pytest.approx(dict(row))


def assert_slice(lines, sweep, k, positions=None):
    assert_lines(lines, list(setting_stability(sweep, positions, only_k=k)))


@pytest.mark.parametrize(("name", "k"), CASES)
def test_the_table_is_the_view(database, name, k):
    assert_slice(StabilityReport(database, name, k).table, SWEEPS[name], k)


def test_settings_that_are_read_in_several_queries_keep_their_lines(database, monkeypatch):
    monkeypatch.setattr(lists, "_QUERY_RESULTS", 1)
    monkeypatch.setattr(lists, "_THREADS", 3)
    assert_slice(StabilityReport(database, "bank", 3).table, SWEEPS["bank"], 3)


@pytest.mark.parametrize(("name", "k"), [(name, k) for name, k in CASES if SWEEPS[name].pairs])
def test_each_measure_equals_that_of_the_view(database, name, k):
    figures = ", ".join(f"avg({each}) AS {each}_mean, min({each}) AS {each}_min" for each in MEASURES)
    where = f"sweep = '{name}' AND k = {k}"
    rows = select(
        database, f"SELECT setting_id, {figures} FROM pair_agreement WHERE {where} GROUP BY setting_id"
    )
    for measure in MEASURES:
        expected = [
            {key: row[key] for key in ("setting_id", f"{measure}_mean", f"{measure}_min")} for row in rows
        ]
        assert_lines(StabilityReport(database, name, k, measure=measure).table, expected)


def test_each_rows_figures_equal_those_of_the_view(database):
    report = StabilityReport(database, "bank", 3)
    for line in report.settings:
        query = "SELECT row_id, jaccard_mean, jaccard_min, top1_mean FROM row_stability WHERE k = 3"
        rows = select(database, f"{query} AND setting_id = {line.setting_id} AND n_pairs > 0")
        assert {each.row.row_id: each[1:] for each in report.rows(line)} == {
            row["row_id"]: pytest.approx(tuple(row.values())[1:]) for row in rows
        }


def test_a_slice_and_its_groups_are_measured_on_their_own_rows(database):
    report = StabilityReport(database, "bank", 2, where=["age < 30"], by="job")
    groups = {"admin": [0, 2], "cook": [1, 10], "missing": [3]}
    assert_slice(report.settings, SWEEPS["bank"], 2, [0, 1, 2, 3, 10])
    assert [line.group for line in report.table] == list(groups) * len(report.settings)
    for start, positions in enumerate(groups.values()):
        assert_slice(report.table[start :: len(groups)], SWEEPS["bank"], 2, positions)


def test_a_sweep_without_explanations_has_its_settings_as_incomplete(database):
    [line] = StabilityReport(database, "fresh").table
    assert (line.complete, line.n_pairs, line.jaccard.mean) == (False, 0, None)
