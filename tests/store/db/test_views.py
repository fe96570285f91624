import re
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa

from limesweep.analysis.stability import StabilityReport
from limesweep.folders import shipped_folder
from limesweep.report.answers.stability import stability_record
from limesweep.store import tables
from limesweep.store.db.migrate import open_database
from limesweep.store.db.views import VIEWS, create_views
from limesweep.store.measures import MEASURES
from store import recomputed_views
from store.made_up_sweeps import SWEEPS, filled_database
from store.recomputed_views import assert_same_rows

DOCS = Path(__file__).parents[3] / "docs"
PUBLIC_VIEWS = [name for name in VIEWS if not name.startswith("ls_")]
RESULT_VIEWS = [name for name in PUBLIC_VIEWS if name not in ("sweeps", "robustness")]  # tested elsewhere
RECIPES = dict(
    re.findall(
        r"^### ([^\n]+)\n.*?```sql\n(.*?)```", (DOCS / "how-to" / "cookbook.md").read_text(), re.S | re.M
    )
)


@pytest.fixture(scope="module")
def database(new_db):
    with closing(filled_database(new_db())) as database:
        yield database


def select(database, query, **parameters):
    return database.read(lambda c: [dict(row) for row in c.execute(sa.text(query), parameters).mappings()])


@pytest.mark.parametrize("view", RESULT_VIEWS)
def test_a_view_equals_its_recomputation(database, view):
    found = select(database, f"SELECT * FROM {view}")
    assert found
    for name, sweep in SWEEPS.items():
        expected = list(getattr(recomputed_views, view)(sweep))
        assert_same_rows([row for row in found if row["sweep"] == name], expected)


def test_sqlite_compares_a_view_s_numbers_with_a_filter_that_is_sent_as_text(tmp_path):
    with closing(filled_database(tmp_path / "results.db")) as database:
        for view in RESULT_VIEWS:
            rows = select(database, f"SELECT * FROM {view} WHERE sweep = 'methods'")
            numeric = {name for row in rows for name, cell in row.items() if isinstance(cell, int | float)}
            above = ", ".join(f"max({name} > :low) AS {name}" for name in numeric)
            found = select(database, f"SELECT {above} FROM {view} WHERE sweep = 'methods'", low="-99")
            assert found == [dict.fromkeys(numeric, 1)], view


def test_a_lease_that_lapsed_or_lost_its_worker_is_pending(database):
    query = "SELECT q.state AS stored, o.state FROM ls_queue q JOIN ls_open_jobs o USING (series_id, start)"
    states = {(row["stored"], row["state"]) for row in select(database, query)}
    assert states == {("pending",) * 2, ("failed",) * 2, ("running",) * 2, ("running", "pending")}


def test_only_a_finished_setting_with_a_finished_reference_is_complete(database):
    found = select(database, "SELECT setting_id FROM setting_stability WHERE k = 1 AND complete ORDER BY 1")
    assert [row["setting_id"] for row in found] == [1, 2, 3, 4, 11, 31, 51, 52, 53, 54]


def test_a_minimum_is_exactly_one_of_the_values_it_was_taken_over(database):
    query = """
        SELECT DISTINCT s.row_id FROM row_stability s JOIN row_agreement a USING (setting_id, k, row_id)
        WHERE setting_id = 1 AND k = 4 AND a.jaccard = s.jaccard_min
    """
    scored = select(
        database, "SELECT row_id FROM row_stability WHERE setting_id = 1 AND k = 4 AND n_pairs > 0"
    )
    assert len(select(database, query)) == len(scored) > 0


def test_extreme_numbers_do_not_break_the_views(db):
    with closing(filled_database(db)) as database:
        weights = [1.0, 1e-200, 0.0] if database.is_postgres else "[1.0, 1e-200, 0]"
        change = tables.results.update().where(tables.results.c.series_id == 11 * 10**10 + 1)
        database.write(lambda c: c.execute(change.values(weights=weights, r2=float("-inf"), quality=1)))
        assert StabilityReport(database, "half", 3).table[0].r2_mean == float("-inf")
        spreads = select(database, "SELECT weight_variance FROM feature_stability WHERE setting_id = 11")
        assert all(row["weight_variance"] >= 0 for row in spreads)


def test_creating_the_views_again_keeps_the_users_own(db):
    with closing(filled_database(db)) as database:
        database.write(lambda c: c.exec_driver_sql("CREATE VIEW mine AS SELECT k FROM setting_stability"))
        before = select(database, "SELECT * FROM mine ORDER BY k")
        database.write(create_views)
        assert select(database, "SELECT * FROM mine ORDER BY k") == before != []


def test_every_file_in_the_schema_folder_is_a_described_view():
    files = list(shipped_folder("schema").glob("*.sql"))
    assert sorted(path.stem for path in files) == sorted(VIEWS)
    assert all(path.read_text().startswith("-- ") for path in files)


def test_sqlite_needs_no_optional_function(tmp_path):
    open_database(tmp_path / "plain.db", create=True).close()
    called = set()

    def note(action, _first, name, *_rest):
        if action == sqlite3.SQLITE_FUNCTION:
            called.add(name)
        return sqlite3.SQLITE_OK

    with closing(sqlite3.connect(tmp_path / "plain.db")) as connection:
        connection.set_authorizer(note)
        for view in VIEWS:
            connection.execute(f"SELECT * FROM {view}")
    assert "instr" in called
    assert not called & {"sqrt", "pow", "power", "ln", "log", "exp", "floor", "ceil", "mod", "trunc"}


def test_the_databases_own_shell_reads_the_views(database):
    query = "SELECT n_pairs FROM setting_stability WHERE sweep = 'bank' AND k = 3 AND setting_id = 1"
    url = database.address.url.set(drivername="postgresql").render_as_string(hide_password=False)
    command = ["psql", "-XAt", url, "-c"] if database.is_postgres else ["sqlite3", database.address.path]
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    assert subprocess.run([*command, query], capture_output=True, text=True, check=True).stdout == "6\n"


def test_the_manual_names_every_view_and_column(database):
    manual = (DOCS / "reference" / "views.md").read_text()
    shared, *sections = re.split(r"^### ", manual, flags=re.M)
    by_view = {section.split("`")[1]: section for section in sections}
    for view in PUBLIC_VIEWS:
        query = sa.text(f"SELECT * FROM {view} LIMIT 0")
        columns = database.read(lambda connection, query=query: list(connection.execute(query).keys()))
        explained = shared + by_view[view] + "".join(f"`{name}`" for name in MEASURES)
        assert [name for name in columns if f"`{name}`" not in explained] == [], view
    assert [name for name in MEASURES if f"\n| `{name}` |" not in manual] == []


def test_every_query_of_the_cookbook_has_its_own_heading():
    assert len(RECIPES) == (DOCS / "how-to" / "cookbook.md").read_text().count("```sql") > 0


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_query_of_the_cookbook_finds_rows(database, recipe):
    assert select(database, RECIPES[recipe])


def test_the_cookbooks_slice_equals_the_reports(database):
    names = ("setting_id", "jaccard_mean", "jaccard_min")
    found = select(database, RECIPES["Under 30, by job"])
    report = [
        stability_record(line)
        for line in StabilityReport(database, "bank", 3, where=["age < 30"], by="job").table
    ]
    expected = {(row["setting_id"], row["group"]): pytest.approx([row[n] for n in names]) for row in report}
    assert {(row["setting_id"], row["job"]): [row[n] for n in names] for row in found} == expected
