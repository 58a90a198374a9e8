"""What a store's address names. Any part of a malformed one may be a password, so none is shown."""

import contextlib
import os
import re
from pathlib import Path
from typing import Literal
from urllib.parse import quote, unquote_to_bytes

from manchot.errors import InputError, missing_extra

Kind = Literal["sqlite", "postgres", "service"]
SQLITE_PREFIX = "sqlite:///"
# The keywords of libpq that an address is likely to start with. libpq itself knows them all.
_KEYWORD = (
    r"(?:host|hostaddr|port|dbname|user|password|passfile|service|options|application_name"
    r"|connect_timeout|target_session_attrs|channel_binding|client_encoding|ssl\w+)"
)
_KEYWORD_VALUE = re.compile(rf"\s*(?:\w+\s*=.*\s)?{_KEYWORD}\s*=", re.DOTALL)
_POSTGRES_URL = re.compile(r"\s*postgres(?:ql)?(?:\+\w+)?://", re.IGNORECASE)
_SERVICE_URL = re.compile(r"\s*https?://", re.IGNORECASE)
_HOST_AND_PORT = re.compile(r"[\w.-]+:\d+/?")
_PASSWORD = re.compile(r"(?:password|passwd|pwd)\s*=|:/+[^/:]*:.*@", re.IGNORECASE | re.DOTALL)
_OTHER_ADDRESS = re.compile(
    r"""://
    | [a-z]{2}:/                                    # a URL that has been through Path
    | ^\W*(jdbc|odbc|file|sqlite3?|pgsql|postgres|postgresql|mysql|https?):
    | ^(?![a-z]:[/\\])[^/\\]*:.*@                   # user:password@host
    | ^\s*([\w.-]+|\[[\w:]+\]):\d+\s*($|[/,?])      # host:port/database
    | ^\s*\d+(\.\d+){3}\s*$
    | ^['"\s]*[\w ]+=.*[;\s][\w ]+=                 # Server=…;Database=…
    | ^['"\s]*(server|data\ source|dsn|driver|host|database|dbname)\s*=
    """,
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)
_MAX_LENGTH = 4_096
_SHOWN = ("service", "host", "hostaddr", "port", "user", "dbname")


def has_password(text: str) -> bool:
    return bool(_PASSWORD.search(text[:_MAX_LENGTH]))


def is_keyword_value(text: str) -> bool:
    return bool(_KEYWORD_VALUE.match(text[:_MAX_LENGTH]))


def is_address(text: str) -> bool:
    """Whether it looks like the address of any database or service, and not like a file's path."""
    return (
        is_keyword_value(text)
        or has_password(text)
        or bool(_OTHER_ADDRESS.search(text[:_MAX_LENGTH]))
    )


def kind_of(address: str | os.PathLike[str]) -> Kind:
    """Refuses any other address, which would otherwise become the name of a new file."""
    if not isinstance(text := os.fspath(address), str) or len(text) > _MAX_LENGTH:
        raise InputError(f"a store's address should be text of up to {_MAX_LENGTH:,} characters")
    if re.search("[\0\ud800-\udc7f\udd00-\udfff]", text):  # the rest stand for a file name's bytes
        raise InputError("a store's address cannot hold NUL or a lone surrogate")
    if not is_address(text) or (text.startswith(SQLITE_PREFIX) and text.count("://") == 1):
        return "sqlite"
    if _SERVICE_URL.match(text):
        return "service"
    if _POSTGRES_URL.match(text):
        return "postgres"
    if os.path.isfile(text):  # noqa: PTH113, as Path's would raise on a long name
        raise InputError(
            "the store's address is also the name of a file, which may hold its experiments;"
            " rename that file, then give its new name or the address"
        )
    if is_keyword_value(text):
        return "postgres"
    if _HOST_AND_PORT.fullmatch(text):
        raise InputError(f"{text} looks like a service; write http://{text}")
    raise InputError(
        "a store is a file's path, postgresql://…, 'host=… dbname=…' or http://…, and this address"
        f" is none of them; if it is a file's path, put {SQLITE_PREFIX} before it"
    )


def sqlite_path(address: str) -> Path:
    name = address.removeprefix(SQLITE_PREFIX)
    if name in ("", ":memory:"):
        raise InputError("a store needs a file; for a bandit in memory, use manchot.Bandit")
    return Path(name).expanduser().absolute()


def file_name(address: str) -> str:
    """A SQLite store's name for messages."""
    if has_password(address):
        return "(a file whose name holds a password)"
    return address.encode(errors="backslashreplace").decode()


def postgres_name(parameters: dict[str, str]) -> str:
    """A PostgreSQL store's name for messages."""
    shown = " ".join(f"{name}={parameters[name]}" for name in _SHOWN if name in parameters)
    return f"'{shown}'" if shown else "postgresql://"


def postgres_parameters(address: str) -> dict[str, str]:
    """libpq's connection parameters, from a URL or from keywords and values."""
    try:
        import psycopg
    except ImportError:
        raise missing_extra("PostgreSQL", "postgres") from None
    # libpq's errors quote the address, so ours must not even have one as its context.
    with contextlib.suppress(psycopg.Error, ValueError):
        scheme = _POSTGRES_URL.match(address)
        text = _libpq_url(address[scheme.end() :].rstrip()) if scheme else address
        parsed = psycopg.conninfo.conninfo_to_dict(text)
        parameters = {name: str(value) for name, value in parsed.items()}
        if _are_sound(parameters):
            return parameters
    raise InputError(
        "the PostgreSQL address is malformed or has an unknown option; write it as"
        " postgresql://user:password@host:port/database, with special characters percent-encoded,"
        " or as \"host=… port=… user=… password='…' dbname=…\""
    )


def _libpq_url(after_scheme: str) -> str:
    """Encodes a pasted password. At a / or @ in it, libpq would take the rest for a host's name."""
    place, *query = re.split(rf"(\?{_KEYWORD}=)", after_scheme, maxsplit=1)
    credentials, at, hosts = place.rpartition("@")
    user, colon, password = credentials.partition(":")
    if re.search("@.*/", credentials) or re.search(r"\?\w+=", user) or "/" in user:
        raise ValueError("the last @ may belong to the database's name or to an option")
    user, password = (quote(unquote_to_bytes(part), safe="") for part in (user, password))
    return f"postgresql://{user}{colon}{password}{at}{hosts}{''.join(query).replace('@', '%40')}"


def _are_sound(parameters: dict[str, str]) -> bool:
    """A wrong separator leaves the password inside another value, which errors would show."""
    others = (value for name, value in parameters.items() if not name.endswith("password"))
    hosts = [host for host in parameters.get("host", "").split(",") if not host.startswith("/")]
    return (
        not any(map(has_password, others))
        and bool(re.fullmatch(r"[\d,]*", parameters.get("port", "")))
        and all(re.fullmatch(rb"@?[\w.:%\\/-]*", host.encode("idna")) for host in hosts)
    )
