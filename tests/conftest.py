import gc
import os
import signal
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings

from limesweep.running.workers import local
from limesweep.store.db import views
from postgres_server import PostgresServer, find_binaries
from specs import request_from_spec

pytest_plugins = ["known_sweeps"]

START_PROCESS, CLOSE_WORKER = local._Process, local.LocalWorker.close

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


@pytest.fixture(scope="session", autouse=True)
def ctrl_c():
    """A background job ignores SIGINT, and the commands that tests interrupt would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def rare_garbage_collection():
    """As in the command itself, the libraries' millions of objects are not scanned over and over."""
    gc.freeze()
    gc.set_threshold(100_000, 10, 100)


@pytest.fixture(scope="session", autouse=True)
def views_compiled_once():
    """Compiling the views' templates is most of the making of a database."""
    compile_templates, compiled = views._templates, {}

    def templates(connection):
        key = connection.dialect.name, views._digest()
        if key not in compiled:
            compiled[key] = compile_templates(connection)
        return compiled[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(views, "_templates", templates)
        yield


@pytest.fixture(scope="session", autouse=True)
def reused_workers():
    """Starting a worker is most of a small run, so each run passes its idle ones on to the next."""
    idle = []

    def keep_if_idle(worker):
        worker._closed = True
        with worker._changing:
            if worker._process and worker._calling._lock.acquire(blocking=False):
                worker._calling._lock.release()
                idle.append(worker._process)
                worker._process = None
        CLOSE_WORKER(worker)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(local, "_Process", lambda warm: idle.pop() if idle else START_PROCESS(warm))
        patch.setattr(local.LocalWorker, "close", keep_if_idle)
        yield
    for process in idle:
        process.stop()


@pytest.fixture
def new_workers(monkeypatch):
    """For a test of the processes themselves, or of what they inherit as they start."""
    monkeypatch.setattr(local, "_Process", START_PROCESS)
    monkeypatch.setattr(local.LocalWorker, "close", CLOSE_WORKER)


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
def db(new_db, request):
    address = new_db()
    if "://" in address:  # dropped at once, since files that have reached the disk are slow to delete
        request.addfinalizer(partial(request.getfixturevalue("postgres").drop_database, address))
    return address


@pytest.fixture
def loans():
    """Numbers, integers, text, booleans and gaps, with a target that depends on them."""
    random = np.random.default_rng(0)
    n = 300
    frame = pd.DataFrame(
        {
            "net income": random.normal(3000, 900, n),
            "age": random.integers(18, 80, n),
            "city": random.choice(["Zürich", "Oslo", "Lima"], n),
            "zip": random.choice([9, 10, 200], n),
            "owner": random.random(n) < 0.5,
        }
    )
    score = frame["net income"] / 900 + 2 * (frame.city == "Oslo") + 2 * (frame.zip == 10) + frame.owner
    frame["y"] = np.where(score + random.normal(size=n) > 5, "yes", "no")
    frame.loc[::17, "net income"] = np.nan
    frame.loc[::23, "city"] = None
    return frame


@pytest.fixture
def study(tmp_path):
    """Writes a table and a spec for it, and reads them back."""

    def write_and_read(table, more="", *, data='target = "y"', file="data.csv", folder=tmp_path):
        folder.mkdir(exist_ok=True)
        path = folder / file
        if isinstance(table, bytes):
            path.write_bytes(table)
        elif isinstance(table, str):
            path.write_bytes(table.encode())
        elif path.suffix == ".parquet":
            table.to_parquet(path)
        elif path.suffix == ".xlsx":
            table.to_excel(path, index=False)
        else:
            table.to_csv(path, index=False, sep="\t" if path.suffix == ".tsv" else ",")
        (folder / "unused.py").write_text("def predict(table): ...")  # for tests of the data alone
        (folder / "spec.toml").write_text(f'[data]\npath = "{file}"\n{data}\n{more}', encoding="utf-8")
        return request_from_spec(folder / "spec.toml")

    return write_and_read
