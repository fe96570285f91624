from contextlib import closing
from itertools import product

import pytest

from limesweep.errors import InputError
from limesweep.store.queries.slice_columns import SweepColumns
from limesweep.store.queries.slices import select_rows
from limesweep.store.queries.stability import stability_table
from store.made_up_sweeps import ODD_NAME, SWEEPS, filled_database
from store.recomputed_views import assert_same_rows, series_means, setting_stability

BANK = SWEEPS["bank"]


@pytest.fixture(scope="module")
def database(new_db):
    with closing(filled_database(new_db())) as database:
        yield database


def sliced(database, name, where):
    return database.read(lambda connection: select_rows(connection, SweepColumns(connection, name), where))


def assert_table(found, sweep, k, positions=None):
    for record in found:
        setting_id = record["setting_id"]
        pairs = {
            (a, b): series_means(sweep, (setting_id, a), (setting_id, b), k, positions)
            for a, b in sweep.pairs
        }
        against = {
            (seed,): series_means(sweep, (setting_id, seed), reference, k, positions)
            for seed, reference in product(sweep.against, sweep.references[-1:])
        }
        for (prefix, means), name in product(
            {"pair": pairs, "reference": against}.items(), ("jaccard", "top1")
        ):
            expected = sorted((*seeds, mean[name]) for seeds, mean in means.items() if mean["n_rows"])
            assert record.pop(f"{prefix}_{name}s") == [pytest.approx(each) for each in expected]
        assert record.pop("reference_rows_min") == min(
            (mean["n_rows"] for mean in against.values()), default=None
        )
        del record["leads"]
        assert type(record["complete"]) is type(record["sample_around_instance"]) is bool
    assert_same_rows(found, [row for row in setting_stability(sweep, positions) if row["k"] == k])


@pytest.mark.parametrize(
    ("name", "k"), [("bank", 3), ("bank", 7), ("half", 2), ("wide", 88), ("one seed", 1)]
)
def test_the_table_is_the_view_with_its_pairs_means(database, name, k):
    assert_table(stability_table(database, name, k), SWEEPS[name], k)


@pytest.mark.parametrize(
    ("where", "by", "setting_ids"),
    [
        ([], None, [4, 2, 3, 1]),
        ([], "num_samples", [2, 4, 3, 1]),
        (["kernel_multiplier >= 0.5", "num_samples=5000"], None, [3, 1]),
        (["discretizer != none"], "setting_id", [1, 2, 3]),
        (["sample_around_instance = True"], None, [4]),
    ],
)
def test_options_choose_and_order_the_settings(database, where, by, setting_ids):
    table = stability_table(database, "bank", 3, where, by)
    assert [record["setting_id"] for record in table] == setting_ids
    assert "group" not in table[0]


@pytest.mark.parametrize(
    ("where", "positions"),
    [
        (["age < 30"], [0, 1, 2, 3, 10]),
        (["age<=30", "age>25"], [2, 3, 4]),
        (["age >= '41'"], [6, 7, 8]),
        (["age == 30"], [4]),
        (["age = missing"], [9]),
        (["age != missing", "age <> 19", "row_id > 80"], [1, 2]),
        (["job = admin"], [0, 2, 6]),
        (["job != cook"], [0, 2, 5, 6, 7, 11]),
        (["job=a=b"], [5]),
        (["job = missing"], [3]),
        (['"job" = "missing"'], [7]),
        (["zip = 10"], [1, 4, 7, 10]),
        (["zip < 10"], [0, 3, 6, 9]),
        (["margin < 0.1"], [0, 1]),
        (["feature:margin > 0"], [11]),
        (["feature:'größe' >= 4"], [11]),
        ([f"{ODD_NAME} <= 1"], [0, 1]),
        (["it's = x'; DROP TABLE ls_rows; --"], [0, 2, 4, 6, 8, 10]),
        (["predicted_class = no", "num_samples = 500"], [1, 3, 5, 7, 9, 11]),
        (["row_key = key 3"], [3]),
    ],
)
def test_conditions_choose_rows(database, where, positions):
    assert sliced(database, "bank", where) == sorted(positions)


def test_conditions_on_options_choose_no_rows(database):
    assert sliced(database, "bank", ["num_samples = 500"]) is None


def test_the_target_of_a_regression_is_a_number(database):
    rows = SWEEPS["half"].rows
    assert sorted(rows[at]["row_id"] for at in sliced(database, "half", ["target >= 10"])) == [65, 72]


def test_a_slice_is_measured_on_its_own_rows(database):
    assert_table(stability_table(database, "bank", 3, ["age < 30"]), BANK, 3, [0, 1, 2, 3, 10])


@pytest.mark.parametrize(
    ("where", "by", "groups"),
    [
        (["age < 30"], "job", {"admin": [0, 2], "cook": [1, 10], "missing": [3]}),
        (["row_id < 60", "age > 40"], "job", {"admin": [6], "cook": [8], "'missing'": [7]}),
        (["age < 29"], "zip", {"9": [0], "10": [1, 10], "200": [2]}),
        (
            [],
            "age",
            {
                "age <= 25": [0, 1, 10],
                "25 < age <= 30": [2, 3, 4],
                "30 < age <= 40": [5, 11],
                "age > 40": [6, 7, 8],
                "missing": [9],
            },
        ),
        (["job = admin"], "age", {"age <= 25": [0], "25 < age <= 30": [2], "age > 40": [6]}),
        ([], "feature:margin", {"0": range(11), "1": [11]}),
        ([], "größe", {"größe <= 0": range(8), "0 < größe <= 1": [8], "größe > 1": [9, 10, 11]}),
    ],
)
def test_by_measures_each_group_within_each_setting(database, where, by, groups):
    table = stability_table(database, "bank", 2, where, by)
    labels = [record.pop("group") for record in table]
    assert labels == list(groups) * len(BANK.grid)
    for start, positions in enumerate(groups.values()):
        assert_table(table[start :: len(groups)], BANK, 2, positions)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"name": "bnak"}, "no sweep 'bnak'"),
        ({"by": "jbo"}, "nearest is 'job'"),
        ({"where": ["Age < 30"]}, "no column 'Age'.*nearest is 'age'"),
        ({"where": ["feature:row_id = 1"]}, "nearest is 'feature:"),
        ({"where": ["age"]}, "COLUMN OP VALUE"),
        ({"where": ["age <"]}, "value is left out"),
        ({"where": ["age < young"]}, "'young' is not one"),
        ({"where": ["age = nan"]}, "'nan' is not one"),
        ({"where": ["age < missing"]}, "only with = and !="),
        ({"where": ["job < cook"]}, "no order"),
        ({"where": ["sample_around_instance = maybe"]}, "true or false"),
        ({"where": ["age > 99"]}, "no explained row has age > 99. Its values run from 19 to 63"),
        ({"where": ["zip = 1"]}, "Its values are '9', '10', '200'"),
        ({"where": ["age < 20", "job = cook"]}, "no explained row has age < 20 and job = cook"),
        ({"where": ["num_samples = 20000"]}, "no setting has num_samples = 20000. Its values are 500, 5000"),
    ],
)
def test_a_bad_request_says_what_is_wrong(database, arguments, message):
    with pytest.raises(InputError, match=message):
        stability_table(database, **{"name": "bank", "k": 3} | arguments)


def test_a_sweep_without_explanations_has_its_settings_as_incomplete(database):
    table = stability_table(database, "fresh", 3)
    assert len(table) == len(SWEEPS["fresh"].grid)
    assert {(row["complete"], row["n_pairs"], row["jaccard_mean"]) for row in table} == {(False, 0, None)}
