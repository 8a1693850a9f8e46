"""Connections to a database, for the registry and for queries."""

import sqlalchemy as sa

from tabsra.core.errors import InputError

_WAITS = {"sqlite": {"timeout": 60}, "postgresql": {"connect_timeout": 10}}


def engine(url: str) -> sa.Engine:
    """Make an engine that keeps no connection open between uses."""
    try:
        address = sa.make_url(url)
        if "@" in (address.host or ""):
            raise ValueError("an @ in a password must be written as %40")
        if address.drivername == "postgresql":
            address = address.set(drivername="postgresql+psycopg")
        waits = _WAITS.get(address.get_backend_name(), {})
        return sa.create_engine(address, poolclass=sa.NullPool, connect_args=waits)
    except (sa.exc.ArgumentError, ValueError):  # whose message may quote the password
        raise InputError(
            "The database's address is no SQLAlchemy URL. Write an @ in a password as %40."
        ) from None
    except ImportError as error:
        raise InputError(f"{error}. For PostgreSQL, install tabsra's `postgres` extra.") from error
