"""Opening a database, and the transactions that everything else in the store runs in."""

import copy
import os
import sqlite3
import time
import warnings
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import sqlalchemy as sa
from filelock import FileLock, Timeout
from sqlalchemy.ext.compiler import compiles

from limesweep.errors import DatabaseError, InputError, LimesweepError, LimesweepWarning, missing_extra
from limesweep.forking import Lock, renew_after_fork
from limesweep.store.db.address import Address, file_uri

P = ParamSpec("P")
T = TypeVar("T")

_OLDEST_SQLITE = (3, 37)
_RECONNECT_SECONDS = 300
_QUIET_WAIT_SECONDS = 5
_PRAGMAS = (
    "PRAGMA page_size = 16384",
    "PRAGMA cache_size = -32768",
    "PRAGMA synchronous = FULL",
    "PRAGMA fullfsync = ON",  # on macOS, a plain fsync leaves a commit in the drive's cache
)
# Postgres: serialization failure, deadlock, and the server stopping, crashing or starting.
_PASSING_STATES = {"40001", "40P01", "57P01", "57P02", "57P03", "25P03", "53300"}
# The same at connecting, where the driver gives no state.
_PASSING_REFUSALS = ("too many clients", "too many connections", "connection slots", "the database system is")
_DENIED_STATES = {"42501", "25006", "3F000"}  # no privilege, a read-only server, or no schema to create in
# Whatever the server's defaults are, floats come back with all their digits.
POSTGRES_SETTINGS = "SET LOCAL extra_float_digits = 3; SET LOCAL jit = off"
# The tables, views and the like in the schema where new ones are created.
POSTGRES_RELATIONS = "pg_class WHERE relnamespace = to_regnamespace(quote_ident(current_schema()))"
# A host that freezes or vanishes in a transaction must not keep its locks for good.
_LOCK_LIMITS = (
    "SET LOCAL idle_in_transaction_session_timeout = '30s'; SET LOCAL tcp_keepalives_idle = 15; "
    "SET LOCAL tcp_keepalives_interval = 5; SET LOCAL tcp_keepalives_count = 3"
)


class DeniedError(DatabaseError):
    """The Postgres role may not do this."""


class Database:
    """A SQLite file or a Postgres database. It is safe to share between threads.

    Args:
        address: Where the database is.
        copy: A SQLite file to read in its place. Nothing can then be written.

    Attributes:
        file: The SQLite file that is read, or None on Postgres.
    """

    def __init__(self, address: Address, *, copy: Path | None = None) -> None:
        self.address = address
        self.file = copy or address.path
        self.is_postgres = address.path is None
        self.is_read_only = copy is not None or (address.path is not None and _is_read_only(address.path))
        self._reached = False
        self._check: Callable[[sa.Connection], object] | None = None
        self._writing = Lock()
        self._file_lock = FileLock(f"{address.path}-lock")
        if self.file:
            self.engine = _sqlite_engine(self.file, self.is_read_only)
        else:
            self.engine = _postgres_engine(address.url)
            # Nobody closes the Sweep that `run` returns, and the driver warns of a connection left open.
            weakref.finalize(self, self.engine.dispose).atexit = False
        # A forked child must neither use nor close its parent's connections.
        renew_after_fork(self.engine, lambda engine: engine.dispose(close=False))

    def checking(self, check: Callable[[sa.Connection], object]) -> Self:
        """The same database, on which each `read` first calls `check` in its own snapshot."""
        checked = copy.copy(self)
        checked._check = check
        return checked

    def read(self, query: Callable[Concatenate[sa.Connection, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Call `query` with a connection to one snapshot of the database, and with `args` and `kwargs`.

        It may be called again after a lost connection.
        """
        return self._persist(self._snapshot, lambda connection: query(connection, *args, **kwargs))

    def write(
        self, change: Callable[Concatenate[sa.Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Call `change` with a connection in one transaction, and with `args` and `kwargs`.

        It must be safe to repeat, since the reply to a commit can be lost.
        """
        return self._persist(self._transaction, lambda connection: change(connection, *args, **kwargs))

    def close(self) -> None:
        """Close the connections that are kept for reuse."""
        self.engine.dispose()

    @contextmanager
    def _snapshot(self) -> Iterator[sa.Connection]:
        with self.engine.connect() as connection:
            self._reached = True
            if self.is_postgres:
                isolation = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY"
                connection.exec_driver_sql(f"{isolation}; {POSTGRES_SETTINGS}")
            else:
                connection.exec_driver_sql("BEGIN")
            if self._check:
                self._check(connection)
            yield connection

    @contextmanager
    def _transaction(self) -> Iterator[sa.Connection]:
        turn = nullcontext() if self.is_postgres else self._sole_writer()
        with turn, self.engine.begin() as connection:
            self._reached = True
            if self.is_postgres:
                # After waiting for a lock, a writer must see what was written meanwhile.
                isolation = "SET TRANSACTION ISOLATION LEVEL READ COMMITTED"
                connection.exec_driver_sql(f"{isolation}; {POSTGRES_SETTINGS}; {_LOCK_LIMITS}")
            else:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def _sole_writer(self) -> Iterator[None]:
        """Wait for the turn to write to a SQLite file, among threads and among processes.

        Before 3.51.3, SQLite can corrupt a WAL file if one connection checkpoints as another writes.
        A checkpoint follows a commit, outside SQLite's own write lock but inside this one.
        """
        if self.is_read_only or (self.file and _is_read_only(self.file)):
            raise InputError(f"{self.address}: the database or its folder is read-only")
        with self._writing, self._file_lock.acquire(timeout=0.5, poll_interval=0.005):
            yield

    def _persist(
        self, begin: Callable[[], AbstractContextManager[sa.Connection]], use: Callable[[sa.Connection], T]
    ) -> T:
        """Wait out locks for as long as they last, and lost connections for a while."""
        first_failure, warned = 0.0, False
        while True:
            try:
                with begin() as connection:
                    return use(connection)
            except (sa.exc.DBAPIError, self.engine.dialect.loaded_dbapi.Error, OSError) as error:
                cause = getattr(error, "orig", error)
                first_failure = first_failure or time.monotonic()
                waited = time.monotonic() - first_failure
                if not self._may_pass(cause, waited):
                    raise self.explain(cause) from None
                time.sleep(min(0.02 + waited / 4, 1))
                if waited > _QUIET_WAIT_SECONDS and not warned:
                    self._warn_of_waiting()
                    warned = True

    def _warn_of_waiting(self) -> None:
        what = "the server to accept connections" if self.is_postgres else "another program to finish writing"
        warnings.warn(f"{self.address}: waiting for {what}", LimesweepWarning, stacklevel=1)

    def _may_pass(self, cause: BaseException, waited: float) -> bool:
        """Whether it is worth trying again after the error `cause`, having waited so many seconds."""
        if not self.is_postgres:
            return is_busy(cause)
        state = getattr(cause, "sqlstate", None)
        lost = state is None and isinstance(cause, self.engine.dialect.loaded_dbapi.OperationalError)
        # Before the first contact, a server that doesn't answer is more likely a mistyped address.
        expected_back = self._reached or any(refusal in str(cause) for refusal in _PASSING_REFUSALS)
        return expected_back and waited < _RECONNECT_SECONDS and (lost or state in _PASSING_STATES)

    def explain(self, cause: BaseException) -> LimesweepError:
        """The error to show the user for `cause`, which the driver raised."""
        text = "another program is writing to it" if is_busy(cause) else str(cause).strip()
        message = self.address.scrub(f"{self.address}: {text}")
        code = _sqlite_code(cause)
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            return DatabaseError(f"{message}. If the disk is full, make room and run the command again")
        if getattr(cause, "sqlstate", None) in _DENIED_STATES:
            return DeniedError(message.splitlines()[0])
        unusable = code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)
        bad_input = unusable or not self._reached
        return InputError(message) if bad_input else DatabaseError(message)


class Now(sa.sql.expression.FunctionElement[float]):
    """The database's clock, so that hosts need not agree on the time."""

    type = sa.Double()
    inherit_cache = True


@compiles(Now)
def _spell_now(_element: Now, compiler: Any, **_options: Any) -> str:
    if compiler.dialect.name == "postgresql":
        return "date_part('epoch', clock_timestamp())"
    return "((julianday('now') - 2440587.5) * 86400)"


def names_in(connection: sa.Connection) -> set[str]:
    """The names of the tables, views and the like, in the schema where new ones are created."""
    if connection.dialect.name == "postgresql":
        query = f"SELECT relname FROM {POSTGRES_RELATIONS}"
    else:
        query = "SELECT lower(name) FROM sqlite_master WHERE type <> 'trigger'"
    return set(connection.exec_driver_sql(query).scalars())


def lock_topic(connection: sa.Connection, topic: str) -> None:
    """Wait for other transactions that have locked `topic`. SQLite's writers take turns anyway."""
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(f"limesweep {topic}"))))


def is_busy(cause: BaseException) -> bool:
    """Whether the error `cause` only says that someone else holds a SQLite file's lock."""
    return isinstance(cause, Timeout) or _sqlite_code(cause) in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_PROTOCOL)


def reading_uri(path: Path) -> str:
    """The URI that opens the SQLite file at `path` without writing to it.

    Even a reader makes -wal and -shm files, which fails in a read-only folder, and beside a read-only
    file leaves ones that block later writers. With no -wal file, nobody is writing, and none is needed.
    """
    if _is_read_only(path) and not Path(f"{path}-wal").exists():
        return f"{file_uri(path)}?mode=ro&immutable=1"
    return f"{file_uri(path)}?mode=ro"


def _check_sqlite() -> None:
    with closing(sqlite3.connect(":memory:")) as connection, suppress(sqlite3.OperationalError):
        connection.execute("SELECT json(1)")  # optional before 3.38
        if sqlite3.sqlite_version_info >= _OLDEST_SQLITE:
            return
    raise InputError(
        f"this Python has SQLite {sqlite3.sqlite_version}, and limesweep needs 3.37 or later, with its "
        "JSON functions. Use a newer Python, such as conda's or uv's, or a Postgres database"
    )


def _is_read_only(path: Path) -> bool:
    return not os.access(path.parent, os.W_OK) or (path.exists() and not os.access(path, os.W_OK))


def _sqlite_code(cause: BaseException) -> int:
    """SQLite's primary result code, or 0 for an error that is not SQLite's."""
    return getattr(cause, "sqlite_errorcode", 0) & 0xFF


def _sqlite_engine(path: Path, is_read_only: bool) -> sa.Engine:
    _check_sqlite()

    def connect() -> sqlite3.Connection:
        connection = sqlite3.connect(
            reading_uri(path) if is_read_only else path,
            uri=is_read_only,
            timeout=0.1,  # Ctrl-C cannot end this wait, so longer ones are made in Python
            isolation_level=None,  # leaves BEGIN to us, which also makes schema changes transactional
            check_same_thread=False,
        )
        for statement in _PRAGMAS:
            connection.execute(statement)
        return connection

    if is_read_only:  # a connection that was kept would not notice the file's owner writing
        return sa.create_engine("sqlite://", creator=connect, poolclass=sa.NullPool)
    return sa.create_engine("sqlite://", creator=connect, poolclass=sa.QueuePool, max_overflow=-1)


def _postgres_engine(url: sa.URL) -> sa.Engine:
    # Without keepalives, a connection that a sleeping laptop lost would hang for hours.
    defaults: dict[str, Any] = {
        "connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", 10),
        "keepalives_idle": 15,
        "keepalives_interval": 5,
        "keepalives_count": 3,
        "client_encoding": "utf8",
    }
    options = {key: value for key, value in defaults.items() if key not in url.query}
    try:
        # Prepared statements would not survive PgBouncer's transaction mode.
        return sa.create_engine(
            url, connect_args={**options, "prepare_threshold": None}, max_overflow=3, pool_timeout=3600
        )
    except ImportError:
        raise missing_extra("Postgres", "postgres") from None
