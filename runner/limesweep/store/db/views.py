"""Creating the views from the templates in schema/."""

import hashlib
import re
from functools import cache
from typing import TYPE_CHECKING

import sqlalchemy as sa

from limesweep.folders import shipped_folder
from limesweep.records import DIAGNOSTICS, Quality
from limesweep.settings import LEADING_KEYS, TRAILING_KEYS
from limesweep.store import tables as t
from limesweep.store.db.connection import Now, names_in
from limesweep.store.measures import MEASURES

if TYPE_CHECKING:
    import jinja2

# Each comes after those that it reads.
_VIEWS_OF_0001 = (
    "ls_sweep_settings",
    "ls_setting_depths",
    "ls_grid_series",
    "ls_series_pairs",
    "ls_open_jobs",
    "jobs",
    "explanations",
    "rankings",
    "explained_rows",
    "row_values",
    "row_agreement",
    "pair_agreement",
    "reference_agreement",
    "setting_stability",
    "row_stability",
    "feature_stability",
)
_VIEWS = (*_VIEWS_OF_0001, "row_attributes", "faithfulness")
_MEASURES = {name: measure.sql for name, measure in MEASURES.items()}
_CONSTANTS = {
    "leading_keys": LEADING_KEYS,
    "trailing_keys": TRAILING_KEYS,
    "diagnostics": DIAGNOSTICS,
    "quality": Quality,
    "first_feature_character": t.FIRST_FEATURE_CHARACTER,
}


def view_names() -> list[str]:
    return list(_VIEWS)


def are_current(connection: sa.Connection) -> bool:
    """Whether the views come from today's templates, or from a later release, whose columns must stay."""
    made = connection.execute(sa.select(t.views).limit(1)).first()
    return made is not None and (made.digest == _digest() or _numbers(made.release) > _numbers(_release()))


def create_views(connection: sa.Connection) -> None:
    """Create or replace every view, and keep the user's own views that read them.

    Postgres replaces a view only if its present columns stay in place, so new ones go at the end.
    """
    postgres, queries = connection.dialect.name == "postgresql", own_views(connection)
    for name, query in queries.items():
        if not postgres:
            connection.exec_driver_sql(f"DROP VIEW IF EXISTS {name}")
        connection.exec_driver_sql(f"CREATE {'OR REPLACE ' if postgres else ''}VIEW {name} AS\n{query}")
    connection.execute(t.views.delete())
    connection.execute(
        t.views.insert().values(digest=_digest(), release=_release()), [{"name": name} for name in queries]
    )


def own_views(connection: sa.Connection) -> dict[str, str]:
    """The SELECT of each view whose name is not the user's."""
    postgres, taken = connection.dialect.name == "postgresql", taken_names(connection)
    return {
        name: view_query(name, postgres=postgres, now=Now().compile(connection))
        for name in _VIEWS
        if name not in taken
    }


def taken_names(connection: sa.Connection) -> set[str]:
    """Those of our views that the user had a table or view of before the release that added them."""
    present = names_in(connection)
    ours = connection.scalars(sa.select(t.views.c.name)) if t.views.name in present else ()
    return present.intersection(_VIEWS).difference(_VIEWS_OF_0001, ours)


def _digest() -> str:
    folder = shipped_folder("schema")
    files = sorted([*folder.glob("*.sql"), *folder.glob("macros/*")])
    return hashlib.sha256(
        repr([_CONSTANTS, _MEASURES, *(path.read_text("utf-8") for path in files)]).encode()
    ).hexdigest()


def _release() -> str:
    from importlib.metadata import version

    return version("limesweep")


def _numbers(release: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", release)[:3]]


def view_query(name: str, *, postgres: bool, **variables: object) -> str:
    """A view's SELECT."""
    query = _templates(postgres).get_template(f"{name}.sql").render(variables)
    return re.sub(r"\n\s*\n", "\n", query)


@cache
def _templates(postgres: bool) -> "jinja2.Environment":
    import jinja2  # here, since most commands render nothing

    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(shipped_folder("schema")))

    def measure_formulas() -> dict[str, str]:
        def macros(name: str) -> object:
            return environment.get_template(f"macros/{name}.jinja").module

        parts = vars(macros("measures")) | {"sql": macros("dialect"), "overlap": macros("overlap")}
        return {name: environment.from_string(sql).render(parts).strip() for name, sql in _MEASURES.items()}

    environment.globals.update(_CONSTANTS, postgres=postgres, measure_formulas=measure_formulas)
    return environment
