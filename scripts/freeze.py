"""Writes the current schema's half-finished databases to tests/frozen, from the spec there that has the
schema's name. Run it last thing before a release that has a new migration:

PYTHONPATH=tests .venv/bin/python scripts/freeze.py
"""

import gzip
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import chdir, closing
from pathlib import Path

import limesweep
from commands import invoke
from limesweep.store.db.migrate import open_database, revisions
from postgres_server import PostgresServer

FROZEN = Path(__file__).parents[1] / "tests" / "frozen"


def half_finish(db: str, folder: Path) -> None:
    """Leave a measured, half-finished sweep in the database `db`, from a copy of the spec in `folder`."""
    spec = Path(f"{revisions()[-1]}.toml")
    with chdir(shutil.copytree(FROZEN, folder / "spec", dirs_exist_ok=True)):
        whole = spec.read_text()
        spec.write_text(whole.replace("rows = 4", "rows = 2"))
        invoke("run", spec, "--db", db, "-j", 1)
        with limesweep.connect(db) as results:
            results.sweep().check(k=1)
            results.sweep().robustness(k=1, jobs=1)
        spec.write_text(whole)
        invoke("enqueue", spec, "--db", db)
    with closing(open_database(db, create=False)) as database:
        for statement in (
            "UPDATE ls_sweeps SET host = 'frozen'",
            "UPDATE ls_runs SET host = 'frozen', machine = 'frozen'",
            # As a crash leaves it: jobs leased to a run that is gone.
            "UPDATE ls_queue SET state = 'running', run_id = 1, worker = 0 WHERE series_id = 1",
        ):
            database.write(lambda connection, sql=statement: connection.exec_driver_sql(sql))


def main() -> None:
    """Write the SQLite file and the Postgres dump."""
    stem = FROZEN / revisions()[-1]
    with tempfile.TemporaryDirectory() as name, PostgresServer() as server:
        half_finish(f"{name}/live.db", Path(name))
        with closing(sqlite3.connect(f"{name}/live.db")) as connection:
            connection.execute("VACUUM INTO ?", [f"{name}/frozen.db"])
        stem.with_suffix(".db.gz").write_bytes(gzip.compress(Path(name, "frozen.db").read_bytes(), mtime=0))
        url = server.new_database()
        half_finish(url, Path(name))
        dump = subprocess.check_output([server.binaries / "pg_dump", "--no-owner", "--inserts", url])
        # Lines that start with a backslash are psql's own commands, which a driver cannot run.
        plain = b"\n".join(line for line in dump.split(b"\n") if not line.startswith(b"\\"))
        stem.with_suffix(".sql.gz").write_bytes(gzip.compress(plain, mtime=0))


if __name__ == "__main__":
    main()
