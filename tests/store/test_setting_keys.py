"""Grid keys that a method adds, and that have no column in ls_settings."""

from contextlib import closing
from dataclasses import dataclass
from typing import Literal

import pytest
import sqlalchemy as sa

from limesweep import methods
from limesweep.errors import InputError
from limesweep.methods.function import FunctionMethod, FunctionSetting
from limesweep.settings import STORED_KEYS, Setting
from limesweep.store import tables
from limesweep.store.db.migrate import open_database
from limesweep.store.db.views import VIEWS
from limesweep.store.queries.slices import choose_slice
from limesweep.store.sweeps import choose_sweep
from store.made_up_sweeps import filled_database


@dataclass(frozen=True, kw_only=True)
class ToySetting(Setting):
    method: str = "toy"
    size: Literal["small", "large", "it's huge"] | None = "it's huge"  # a feature has this name too
    order: int = 2
    step: float = 0.5
    exact: bool = False


class Toy(FunctionMethod):
    setting_type = ToySetting


KEYS = ("size", "order", "step", "exact")
SETTINGS = {
    51: ToySetting(size="small", order=10, step=0.1 + 0.2, exact=True),
    52: ToySetting(size="large"),
    53: FunctionSetting(method="my:weights", options='{"order": "theirs", "step": NaN}'),
}


def columns_of_views(database):
    def read(connection):
        select = connection.exec_driver_sql
        return {name: list(select(f"SELECT * FROM {name} LIMIT 0").keys()) for name in VIEWS}

    return database.read(read)


def store(database, setting_id, columns):
    change = tables.settings.update().where(tables.settings.c.id == setting_id).values(columns)
    database.write(lambda connection: connection.execute(change))


@pytest.fixture(scope="module")
def upgraded(new_db):
    """A database that was written before the method existed, and the columns that its views had then."""
    with closing(filled_database(db := new_db())) as database:
        before = columns_of_views(database)
    with pytest.MonkeyPatch.context() as patch:
        added = (*methods.ADDED_KEYS, *KEYS)
        patch.setitem(methods.METHODS, "toy", Toy(None))
        patch.setattr(methods, "ADDED_KEYS", added)
        patch.setattr(methods, "GRID_KEYS", (*STORED_KEYS, *added))
        with closing(open_database(db, create=False)) as database:
            for setting_id, setting in SETTINGS.items():
                store(database, setting_id, methods.setting_to_columns(setting))
            store(database, 54, methods.setting_to_columns(ToySetting()) | {"options": None})
            yield database, before


def chosen(database, where=(), by=None):
    return database.read(choose_slice, database.read(choose_sweep, "methods"), where, by)


def test_added_keys_end_every_view_that_has_a_settings_columns(upgraded):
    database, before = upgraded
    expected = {name: [*old, *KEYS] if "method" in old else old for name, old in before.items()}
    assert columns_of_views(database) == expected != before


@pytest.mark.parametrize("view", ["jobs", "pair_agreement"])
def test_a_view_has_their_values_and_only_a_functions_own_options(upgraded, view):
    query = f"""SELECT DISTINCT setting_id, options, size, "order", step, exact FROM {view}
        WHERE sweep = 'methods' ORDER BY 1"""
    assert upgraded[0].read(lambda connection: connection.execute(sa.text(query)).all()) == [
        (51, None, "small", 10, 0.1 + 0.2, True),
        (52, None, "large", 2, 0.5, False),
        (53, SETTINGS[53].options, None, None, None, None),
        (54, None, "it's huge", 2, 0.5, False),  # stored before its method had these keys
    ]


@pytest.mark.parametrize(
    ("where", "by", "setting_ids"),
    [
        ([], None, [53, 54, 52, 51]),
        ([], "step", [51, 54, 52, 53]),
        ("order > 3", None, [51]),
        ("exact = false", None, [54, 52]),
        ("size = large", None, [52]),
        ("options.order = theirs", None, [53]),
    ],
)
def test_they_choose_and_order_the_settings(upgraded, where, by, setting_ids):
    assert list(chosen(upgraded[0], where, by).settings) == setting_ids


def test_a_feature_of_the_same_name_comes_first(upgraded):
    assert chosen(upgraded[0], "size != 1").positions == [1, 2, 3, 5, 6, 7]


def test_their_choices_are_known_even_where_no_setting_has_them(upgraded):
    database, _ = upgraded
    with pytest.raises(InputError, match="The nearest is 'small'"):
        chosen(database, "setting:size != smal")
    with pytest.raises(InputError, match="The nearest is 'decile'"):
        database.read(choose_slice, database.read(choose_sweep, "bank"), "discretizer != decil")
