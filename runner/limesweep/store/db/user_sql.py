"""Running a user's own query: read-only by the database's rules, and a batch of rows at a time."""

import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from limesweep.errors import InputError
from limesweep.store.db.connection import POSTGRES_SETTINGS, Database, is_busy, reading_uri
from limesweep.store.db.interrupts import QueryThreads

T = TypeVar("T")
Row = tuple[Any, ...]
Parameters = Sequence[Any] | Mapping[str, Any] | None

BATCH_ROWS = 5000
_ONLY_READS = "only a single query that reads can be run here, such as a SELECT"
# Postgres: a write in a read-only transaction, and a syntax error, which any other statement is in a cursor.
_POSSIBLE_WRITE_STATES = {"25006", "42601"}
# PRAGMAs that only describe the database, whatever their argument.
_DESCRIBING_PRAGMAS = {"table_info", "table_xinfo", "table_list", "index_list", "index_info", "index_xinfo"}
_READING_ACTIONS = {
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
}


@contextmanager
def stream_query(
    database: Database, query: str, parameters: Parameters = None
) -> Iterator[tuple[list[str], Iterator[list[Row]]]]:
    """Run a user's query, which cannot write.

    Args:
        database: The database to ask.
        query: One statement. Its placeholders are the driver's: `?` or `:name` on SQLite, and `%s` or
            `%(name)s` on Postgres.
        parameters: The placeholders' values. Without them, the text reaches the database as it is.

    Yields:
        The names of the query's columns, and its rows in batches.
    """
    if "\0" in query:
        raise InputError("the query holds a NUL character")
    threads = QueryThreads(1)

    def ask(call: Callable[[], T]) -> T:
        # A lock is waited out here and not inside SQLite, where Ctrl-C could not end the wait.
        while True:
            try:
                return threads.run([call])[0]
            except (database.engine.dialect.loaded_dbapi.Error, UnicodeError, OverflowError) as error:
                if not is_busy(error):
                    raise InputError(database.address.scrub(_message(error))) from None

    def batches() -> Iterator[list[Row]]:
        while rows := ask(lambda: cursor.fetchmany(BATCH_ROWS)):
            yield rows

    opening = _sqlite_cursor(database.file) if database.file else _postgres_cursor(database)
    with opening as cursor, threads.watching(cursor.connection):
        ask(lambda: cursor.execute(query, parameters) if parameters else cursor.execute(query))
        if not cursor.description:
            raise InputError(_ONLY_READS)
        names = [column[0] for column in cursor.description]
        yield names, batches()


@contextmanager
def _sqlite_cursor(path: Path) -> Iterator[Any]:
    """A cursor that only reads. `mode=ro` alone would still let ATTACH and VACUUM INTO write other files."""
    uri = reading_uri(path)
    connection = sqlite3.connect(uri, uri=True, timeout=0.2, isolation_level=None, check_same_thread=False)
    with closing(connection):
        connection.set_authorizer(_authorize)
        yield connection.cursor()


def _authorize(action: int, subject: str | None, *_details: str | None) -> int:
    describes = action == sqlite3.SQLITE_PRAGMA and str(subject).lower() in _DESCRIBING_PRAGMAS
    # SQLite asks for this on the first use of a function such as json_each, and writes nothing.
    declares_function = action == sqlite3.SQLITE_UPDATE and subject == "sqlite_master"
    allowed = action in _READING_ACTIONS or describes or declares_function
    return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY


@contextmanager
def _postgres_cursor(database: Database) -> Iterator[Any]:
    """A cursor on the server, which takes a single query: no second statement can end the transaction."""
    from psycopg.types.numeric import FloatLoader

    try:
        pooled = database.engine.raw_connection()
    except database.engine.dialect.loaded_dbapi.Error as error:
        raise database.explain(error) from None
    connection: Any = pooled.driver_connection
    pooled.detach()  # a query can change its session, so the connection is not used again
    with closing(connection):
        connection.adapters.register_loader("numeric", FloatLoader)
        try:
            connection.execute(
                f"SET TRANSACTION READ ONLY; {POSTGRES_SETTINGS}; SET LOCAL cursor_tuple_fraction = 1"
            )
        except connection.Error as error:
            raise database.explain(error) from None
        cursor = connection.cursor("limesweep_query")
        try:
            yield cursor
        finally:
            connection.close()  # first, so that the cursor has nothing to tell a server that may be gone
            cursor.close()


def _message(error: Exception) -> str:
    diagnosis = getattr(error, "diag", None)
    if diagnosis and diagnosis.message_primary:  # the full text would quote the cursor's declaration
        text = diagnosis.message_primary
        if diagnosis.message_hint:
            text += f". {diagnosis.message_hint}"
    else:
        text = str(error).strip()
    refused = getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_AUTH or "cannot modify" in text
    if refused or (diagnosis and diagnosis.sqlstate in _POSSIBLE_WRITE_STATES):
        return f"{text} ({_ONLY_READS})"
    return text
