"""Creating the views from the templates in schema/."""

import hashlib
import json
import re
from functools import cache
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from limesweep import methods
from limesweep.folders import shipped_folder
from limesweep.methods.bins import SPLIT
from limesweep.records import DIAGNOSTICS, Quality
from limesweep.settings import FAST_ENGINE, LEADING_KEYS, ORACLE_ENGINE, TRAILING_KEYS
from limesweep.store import tables as t
from limesweep.store.db.connection import Now, names_in
from limesweep.store.measures import MEASURES
from limesweep.store.setting_keys import key_defaults, key_type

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
VIEWS = (
    *_VIEWS_OF_0001,
    "row_attributes",
    "faithfulness",
    "what_ifs",
    "reason_checks",
    "setting_agreement",
    "sweeps",
    "robustness",
)
_MEASURES = {name: measure.sql for name, measure in MEASURES.items()}
_SQL_TYPES = {str: "TEXT", int: "BIGINT", float: "DOUBLE PRECISION", bool: "BOOLEAN"}


def are_current(connection: sa.Connection) -> bool:
    """Whether the views come from today's templates, or from a later release, whose columns must stay."""
    made = connection.execute(sa.select(t.views).limit(1)).first()
    if made is None:
        return False
    return made.digest == _digest() or _version_numbers(made.release) > _version_numbers(_release())


def create_views(connection: sa.Connection) -> None:
    """Create or replace every view, and keep the user's own views that read them.

    Postgres replaces a view only if its present columns stay in place, so new ones go at the end.
    """
    templates = _templates(connection)
    taken = taken_names(connection)
    names = [name for name in VIEWS if name not in taken]
    for name in names:
        query = templates.get_template(f"{name}.sql").render()
        query = re.sub(r"\n\s*\n", "\n", query)
        if connection.dialect.name == "postgresql":
            connection.exec_driver_sql(f"CREATE OR REPLACE VIEW {name} AS\n{query}")
        else:
            connection.exec_driver_sql(f"DROP VIEW IF EXISTS {name}")
            connection.exec_driver_sql(f"CREATE VIEW {name} AS\n{query}")
    connection.execute(t.views.delete())
    recording = t.views.insert().values(digest=_digest(), release=_release())
    connection.execute(recording, [{"name": name} for name in names])


def taken_names(connection: sa.Connection) -> set[str]:
    """The names of our views that the user had given to a table or view before a release added ours."""
    present = names_in(connection)
    ours = set(_VIEWS_OF_0001)
    if t.views.name in present:
        ours.update(connection.scalars(sa.select(t.views.c.name)))
    return present.intersection(VIEWS) - ours


def _constants() -> dict[str, Any]:
    """All that the templates are told about the rest of limesweep."""
    return {
        "leading_keys": LEADING_KEYS,
        "trailing_keys": TRAILING_KEYS,
        "added_keys": {key: _added_key(key) for key in methods.ADDED_KEYS},
        "built_in_methods": list(methods.METHODS),
        "methods_with_oracle": [name for name, method in methods.METHODS.items() if method.oracle],
        "own_value_methods": [name for name, method in methods.METHODS.items() if method.weighs_own_value],
        "splitting_methods": [name for name, method in methods.METHODS.items() if method.splits_bins],
        "split": SPLIT,
        "fast_engine": FAST_ENGINE,
        "oracle_engine": ORACLE_ENGINE,
        "diagnostics": DIAGNOSTICS,
        "quality": Quality,
        "first_feature_character": t.FIRST_FEATURE_CHARACTER,
    }


def _added_key(key: str) -> dict[str, Any]:
    """The SQL type of a key that is stored in `options`, and each method's default, as such JSON."""
    defaults = {method: json.dumps({key: default}) for method, default in key_defaults(key).items()}
    return {"type": _SQL_TYPES[key_type(key)], "defaults": defaults}


def _templates(connection: sa.Connection) -> "jinja2.Environment":
    import jinja2  # here, since most commands render nothing

    # Each template is rendered once, so optimising it would only cost time.
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(shipped_folder("schema")), optimized=False
    )
    postgres = connection.dialect.name == "postgresql"
    environment.globals.update(_constants(), postgres=postgres, now=Now().compile(connection))

    def macros(name: str) -> object:
        return environment.get_template(f"macros/{name}.jinja").module

    @cache
    def measure_formulas() -> dict[str, str]:
        parts = vars(macros("measures")) | {"sql": macros("dialect"), "overlap": macros("overlap")}
        return {name: environment.from_string(sql).render(parts).strip() for name, sql in _MEASURES.items()}

    environment.globals["measure_formulas"] = measure_formulas
    return environment


def _digest() -> str:
    """A hash of everything that the views are made from."""
    folder = shipped_folder("schema")
    files = sorted([*folder.glob("*.sql"), *folder.glob("macros/*")])
    sources = [_constants(), _MEASURES, *(path.read_text("utf-8") for path in files)]
    return hashlib.sha256(repr(sources).encode()).hexdigest()


def _release() -> str:
    from importlib.metadata import version

    return version("limesweep")


def _version_numbers(release: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", release)[:3]]
