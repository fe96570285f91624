"""Where a database is, and how to name it without giving away a password."""

import os
import re
from dataclasses import dataclass
from pathlib import Path, PurePath, PureWindowsPath
from urllib.parse import quote

import sqlalchemy as sa

from limesweep.errors import InputError

_DEFAULT_FILE = "limesweep.db"
_HOST = r"(?:[\w.-]+|\[[\w:.]+\])(?::\d+)?"


@dataclass(frozen=True, repr=False)
class Address:
    """Where a database is. Its `repr` holds no password.

    Attributes:
        url: SQLAlchemy's URL for it.
        path: Its file, or None on Postgres.
    """

    url: sa.URL
    path: Path | None

    @classmethod
    def parse(cls, given: str | os.PathLike[str] | None) -> "Address":
        """The address of the path or URL `given`, or else of LIMESWEEP_DB, or else of the default file."""
        text = os.fspath(given or os.environ.get("LIMESWEEP_DB") or _DEFAULT_FILE)
        # The text may hold a password, so no message repeats it.
        if "://" not in text:
            is_path = PureWindowsPath(text).is_absolute() or text.startswith(("/", "./", "../", "~/"))
            if re.search(r"password\s*=|:.*@", text, re.IGNORECASE) and not is_path:
                raise InputError("a Postgres database is given as a URL: postgresql://USER@HOST/DATABASE")
            return cls._file(text)
        try:
            url = _parse_url(text)
        except (sa.exc.ArgumentError, ValueError):
            url = None
        if url and url.get_backend_name() == "sqlite":
            return cls._file(url.database or ":memory:")
        if url is None or _splits_a_password(url, text):
            raise InputError("the database URL cannot be read; in a password, write @ as %40 and / as %2F")
        if url.get_backend_name() not in ("postgresql", "postgres"):
            raise InputError(f"{url.get_backend_name()} is not supported: use a SQLite file or postgresql://")
        return cls(url.set(drivername="postgresql+psycopg"), None)

    @classmethod
    def _file(cls, name: str) -> "Address":
        if name == ":memory:":
            raise InputError("an in-memory database would lose the results: give a file")
        path = Path(os.path.expanduser(name)).resolve()  # noqa: PTH111, since Path's raises without a home
        if not path.parent.is_dir():
            raise InputError(f"{path}: the folder does not exist")
        return cls(sa.URL.create("sqlite", database=str(path)), path)

    def __repr__(self) -> str:
        if self.path:
            return str(self.path)
        url = self.url
        host = url.host or ",".join(url.normalized_query.get("host", ())) or None
        return str(sa.URL.create("postgresql", url.username, None, host, url.port, url.database))

    def scrub(self, text: str) -> str:
        """`text` without any password that this address holds."""
        secrets = [self.url.password]
        for key, values in self.url.normalized_query.items():
            if "password" in key.lower():
                secrets += values
        for secret in secrets:
            if secret:
                text = text.replace(secret, "***").replace(quote(secret, safe=""), "***")
        return text


def file_uri(path: PurePath) -> str:
    """SQLite's URI for `path`. It takes no host, so that of a Windows share becomes part of the path."""
    return re.sub("^file://(?!/)", "file:////", path.as_uri())


def _parse_url(text: str) -> sa.URL:
    """Parse a URL, also with libpq's `host1:port1,host2:port2`, which SQLAlchemy takes only as parameters."""
    several = re.fullmatch(rf"(\w[\w+]*://(?:[^/@]*@)?)({_HOST}(?:,{_HOST})+)([/?][^@]*)?", text)
    if not several:
        return sa.make_url(text)
    start, servers, end = several.groups("")
    hosts, ports = [], []
    for server in servers.split(","):
        port = re.search(r":(\d+)$", server)
        hosts.append((server[: port.start()] if port else server).strip("[]"))
        ports.append(port[1] if port else "5432")
    return sa.make_url(start + end).update_query_dict({"host": ",".join(hosts), "port": ",".join(ports)})


def _splits_a_password(url: sa.URL, text: str) -> bool:
    """Whether part of a password was read as another part of the URL, as after an unescaped @."""
    ends_too_soon = url.password is not None and text.count("@") > 1 + (url.username or "").count("@")
    return (
        ends_too_soon or "password=" in f"{url.username}{url.password}" or "@" in f"{url.host}{url.database}"
    )
