"""Creating the views from the templates in schema/."""

import json
import re
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

import sqlalchemy as sa

from limesweep.folders import shipped_folder
from limesweep.records import DIAGNOSTICS, Quality
from limesweep.settings import LIME_KEYS, METHOD_KEYS
from limesweep.store.db.connection import now
from limesweep.store.tables import FIRST_FEATURE_CHARACTER

if TYPE_CHECKING:
    import jinja2

# Each comes after those that it reads.
_VIEWS = (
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
    "row_attributes",
    "faithfulness",
)


def view_names() -> list[str]:
    return list(_VIEWS)


def measure_names() -> list[str]:
    """The measures of `row_agreement` and `pair_agreement`."""
    return list(vars(_templates(False, False).get_template("macros/measures.jinja").module)["by_name"])


def create_views(connection: sa.Connection) -> None:
    """Create or replace every view, and keep the user's own views that read them.

    Postgres replaces a view only if its present columns stay in place, so new ones go at the end.
    """
    postgres = connection.dialect.name == "postgresql"
    for name in _VIEWS:
        query = view_query(name, postgres=postgres, now=str(now(connection)))
        if not postgres:
            connection.exec_driver_sql(f"DROP VIEW IF EXISTS {name}")
        connection.exec_driver_sql(f"CREATE {'OR REPLACE ' if postgres else ''}VIEW {name} AS\n{query}")


def view_query(name: str, *, postgres: bool, sliced: bool = False, **variables: object) -> str:
    """A view's SELECT. A `sliced` one reads only the rows in its parameter `positions`."""
    query = _templates(postgres, sliced).get_template(f"{name}.sql").render(variables)
    return re.sub(r"\n\s*\n", "\n", query)


def slice_parameters(positions: Sequence[int], *, postgres: bool) -> dict[str, str]:
    array = json.dumps(list(positions))
    return {"positions": f"{{{array[1:-1]}}}" if postgres else array}


@cache
def _templates(postgres: bool, sliced: bool) -> "jinja2.Environment":
    import jinja2  # here, since most commands render nothing

    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(shipped_folder("schema")))
    environment.globals.update(
        postgres=postgres,
        sliced=sliced,
        lime_keys=LIME_KEYS,
        method_keys=METHOD_KEYS,
        diagnostics=DIAGNOSTICS,
        quality=Quality,
        first_feature_character=FIRST_FEATURE_CHARACTER,
    )
    return environment
