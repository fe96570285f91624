import os

import pytest
from hypothesis import HealthCheck, settings

from postgres_server import PostgresServer, find_binaries

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_environment(tmp_path_factory):
    """Keep tests away from the user's database, record of trusted models and terminal width."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("LIMESWEEP_DB", raising=False)
        patch.setenv("COLUMNS", "100")
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(scope="session")
def postgres():
    if find_binaries() is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Postgres is not installed: no initdb found")
    with PostgresServer() as server:
        yield server


@pytest.fixture(scope="session", params=["sqlite", "postgres"])
def new_db(request, tmp_path_factory):
    """Makes empty databases of each kind. Module-scoped fixtures can use it too."""
    if request.param == "postgres":
        return request.getfixturevalue("postgres").new_database
    return lambda: str(tmp_path_factory.mktemp("db") / "results.db")


@pytest.fixture
def db(new_db):
    return new_db()
