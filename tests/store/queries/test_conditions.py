from contextlib import closing

import pandas as pd
import pytest

import limesweep
from commands import invoke
from limesweep.errors import InputError
from limesweep.store.db.migrate import open_database
from limesweep.store.queries.slices import choose_slice
from limesweep.store.sweeps import choose_sweep
from store.made_up_sweeps import ODD_NAME, filled_database


@pytest.fixture(scope="module")
def database(new_db):
    with closing(filled_database(new_db())) as database:
        yield database


def chosen(database, name, where=(), by=None):
    return database.read(choose_slice, database.read(choose_sweep, name), where, by)


@pytest.mark.parametrize(
    ("name", "where", "by", "setting_ids"),
    [
        ("bank", [], None, [4, 2, 3, 1]),
        ("bank", [], "num_samples", [2, 4, 3, 1]),
        ("bank", ["kernel_multiplier >= 0.5", "num_samples=5000"], None, [3, 1]),
        ("bank", ["discretizer != none"], "setting_id", [1, 2, 3]),
        ("bank", "sample_around_instance = True", None, [4]),
        ("bank", "method != converged", ["kernel_multiplier", "setting_id"], [4, 2, 3, 1]),
        ("methods", [], None, [54, 53, 52, 51]),
        ("methods", [], "max_samples", [53, 54, 52, 51]),
        ("methods", "method = converged", None, [53]),
        ("methods", "setting:method != lime and direction = positive", None, [53, 51]),
        ("methods", "num_samples = missing", "options.n", [52, 51, 53]),
        ("methods", 'options = {"n":100}', None, [51]),
        ("methods", "options.n < 50", None, [52]),
        ("methods", "kernel_multiplier != 0.3333", None, [53]),
    ],
)
def test_keys_choose_and_order_the_settings(database, name, where, by, setting_ids):
    found = chosen(database, name, where, by)
    assert (list(found.settings), found.positions, found.groups) == (setting_ids, None, [])


@pytest.mark.parametrize(
    ("name", "where", "positions"),
    [
        ("bank", ["age < 30"], [0, 1, 2, 3, 10]),
        ("bank", ["age<=30", "age>25"], [2, 3, 4]),
        ("bank", "age<=30 AND age>25 && job != cook", [2]),
        ("bank", ["age >= '41'"], [6, 7, 8]),
        ("bank", ["age == 30"], [4]),
        ("bank", ["age = missing"], [9]),
        ("bank", ["age != missing", "age <> 19", "row_id > 80"], [1, 2]),
        ("bank", ["job = admin"], [0, 2, 6]),
        ("bank", ["job != cook"], [0, 2, 5, 6, 7, 11]),
        ("bank", ["job=a=b"], [5]),
        ("bank", ["job = missing"], [3]),
        ("bank", ['"job" = "missing"'], [7]),
        ("bank", ["zip = 10"], [1, 4, 7, 10]),
        ("bank", ["zip != 10.0", "zip != 200"], [0, 3, 6, 9]),
        ("bank", ["zip < 10"], [0, 3, 6, 9]),
        ("bank", ["margin < 0.1"], [0, 1]),
        ("bank", ["feature:margin > 0"], [11]),
        ("bank", ["feature:margin = true"], [11]),
        ("bank", ["feature:'größe' >= 4"], [11]),
        ("bank", [f"{ODD_NAME} <= 1"], [0, 1]),
        ("bank", ["it's = x'; DROP TABLE ls_rows; --"], [0, 2, 4, 6, 8, 10]),
        ("bank", ["predicted_class = no", "num_samples = 500"], [1, 3, 5, 7, 9, 11]),
        ("bank", ["predicted_class != maybe"], range(12)),
        ("bank", ["row_key = key 3"], [3]),
        ("half", ["target >= 10"], [4, 5]),
        ("methods", "flag != true", [1, 3, 5, 7]),
        ("methods", "flag != 0", [0, 2, 4, 6]),
        ("methods", "method = card and cash and years > 25 and sex = m", [1]),
        ("methods", "rate <= 0.1", [0, 1]),
        ("methods", "state != missing", [1, 3, 5, 7]),
        ("methods", "sex = missing", [3, 6, 7]),
        ("methods", "attribute:margin = 1", range(8)),
    ],
)
def test_conditions_choose_rows(database, name, where, positions):
    assert chosen(database, name, where).positions == list(positions)


@pytest.mark.parametrize(
    ("name", "where", "by", "groups"),
    [
        ("bank", ["age < 30"], "job", {"admin": [0, 2], "cook": [1, 10], "missing": [3]}),
        ("bank", ["row_id < 60", "age > 40"], "job", {"admin": [6], "cook": [8], "'missing'": [7]}),
        ("bank", ["age < 29"], "zip", {"9": [0], "10": [1, 10], "200": [2]}),
        (
            "bank",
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
        ("bank", ["job = admin"], "age", {"age <= 25": [0], "25 < age <= 30": [2], "age > 40": [6]}),
        ("bank", [], "feature:margin", {"0": list(range(11)), "1": [11]}),
        (
            "bank",
            [],
            "größe",
            {"größe <= 0": list(range(8)), "0 < größe <= 1": [8], "größe > 1": [9, 10, 11]},
        ),
        ("methods", [], "method", {"card and cash": [1, 3, 5, 7], "cash": [0, 2, 4, 6]}),
        (
            "methods",
            "sex != m",
            ["years", "direction", "sex"],
            {"years = 20, sex = f": [0, 4], "years = 30, sex = f": [5]},
        ),
    ],
)
def test_by_splits_the_rows(database, name, where, by, groups):
    assert chosen(database, name, where, by).groups == list(groups.items())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"by": "jbo"}, "nearest is 'job'"),
        ({"by": [3]}, "`by` takes text"),
        ({"where": {"age": 3}}, "`where` takes text"),
        ({"where": "Age < 30"}, "no column 'Age'.*nearest is 'age'"),
        ({"where": "feature:row_id = 1"}, "no column 'feature:row_id'"),
        ({"where": "age"}, "COLUMN OP VALUE"),
        ({"where": "age <"}, "value is left out"),
        ({"where": "age < young"}, "'young' is not one"),
        ({"where": "age = nan"}, "'nan' is not one"),
        ({"where": "age != true"}, "'true' is not one"),
        ({"where": "age < missing"}, "only with = and !="),
        ({"where": "job < cook"}, "no order"),
        ({"where": "size > 2", "name": "methods"}, "no order"),
        ({"where": "sample_around_instance = maybe"}, "true or false"),
        ({"where": "age > 99"}, "no explained row has age > 99. Its values run from 19 to 63"),
        ({"where": "zip = 1"}, "Its values are '9', '10', '200'"),
        ({"where": "target != Yes"}, "no category 'Yes'. The nearest is 'yes'"),
        ({"where": "target != yes and agee > 3"}, "no column 'agee'"),
        ({"where": "target != yes or age > 30"}, "only be joined by `and`"),
        ({"where": "discretizer != quartiles"}, "nearest is 'quartile'"),
        ({"where": ["age < 20", "job = cook"]}, "no explained row has age < 20 and job = cook"),
        ({"where": "num_samples = 20000"}, "no setting has num_samples = 20000. Its values are 500, 5000"),
    ],
)
def test_a_bad_request_says_what_is_wrong(database, arguments, message):
    with pytest.raises(InputError, match=message):
        chosen(database, **{"name": "bank"} | arguments)


def test_a_category_is_known_though_only_training_rows_have_it(tmp_path, loans):
    loans.to_csv(tmp_path / "loans.csv", index=False)
    (spec := tmp_path / "loans.toml").write_text(
        '[data]\npath = "loans.csv"\ntarget = "y"\n[repeat]\nrows = [1]'
    )
    invoke("enqueue", spec, "--db", db := tmp_path / "results.db")
    absent = "Oslo" if loans.city[1] != "Oslo" else "Lima"

    with closing(open_database(db, create=False)) as database:
        assert chosen(database, None, f"city != {absent}").positions == [0]
        with pytest.raises(InputError, match="no category 'Olso'"):
            chosen(database, None, "city != Olso")


def test_dates_are_compared_as_dates(tmp_path):
    opened = pd.to_datetime(
        ["2020-12-31 23:00", "2021-01-01 00:00", "2021-01-01 09:30", None, "2022-06-01 00:00"]
    )
    due = pd.date_range("2021-03-01", periods=5)
    rows = pd.DataFrame({"opened": opened, "due": due, "amount": [1.0, 2, 3, 4, 5]})
    options = {"task": "regression", "seeds": 1, "rows": "all", "grid": {"num_samples": 20}, "jobs": 1}
    about = pd.DataFrame({"seen": opened, "day": opened.strftime("%Y-%m-%d")})
    limesweep.run(lambda table: table.amount, rows, attributes=about, db=tmp_path / "x.db", **options)

    with closing(open_database(tmp_path / "x.db", create=False)) as database:
        for where, positions in {
            "opened < 2021-01-01": [0],
            "opened = 2021-01-01": [1, 2],
            "seen > 2021-01-01": [4],
            "day >= 2021-01-01": [1, 2, 4],
            "opened = '2021-01-01 09:30'": [2],
            "opened <= 2021-01-01T00:30+01:00": [0],
        }.items():
            assert chosen(database, None, where).positions == positions
        by_day, by_time = (chosen(database, None, by=name).groups for name in ("due", "opened"))
        assert by_day[0] == ("due <= 2021-03-02", [0, 1])
        assert by_time[2] == ("2021-01-01 09:30:00", [2])
        for where, message in {
            "opened > 2021": "holds dates",
            "opened > 2021-02-30": "is not a date",
            "opened > 2030-01-01": "from 2020-12-31 to 2022-06-01",
            "amount < 2021-01-01": "holds numbers",
        }.items():
            with pytest.raises(InputError, match=message):
                chosen(database, None, where)
