"""Column types and SQL that behave alike on SQLite and PostgreSQL."""

import re
import secrets
import time
from datetime import UTC, datetime
from typing import Any

import orjson
import sqlalchemy as sa
from pydantic import BaseModel
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


class Text(sa.TypeDecorator[str]):
    """A NUL or a lone surrogate, which a driver would raise on, becomes U+FFFD."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and _UNSTORABLE.sub("\ufffd", value)


class Moment(sa.TypeDecorator[datetime]):
    """Comes back in UTC. SQLite keeps no time zone, and PostgreSQL answers in the session's."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        if value is None:
            return None
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)


class Clock(FunctionElement[float]):
    """Epoch seconds by the database's clock, the only one that every machine agrees on."""

    type = sa.Double()
    inherit_cache = True


@compiles(Clock, "sqlite")
def _sqlite_clock(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


@compiles(Clock, "postgresql")
def _postgresql_clock(*_: Any, **__: Any) -> str:
    return "date_part('epoch', clock_timestamp())"


def now() -> datetime:
    return datetime.now(UTC)


def new_id() -> str:
    """24 hexadecimal digits. Later ids sort later, which keeps the indexes compact."""
    return f"{time.time_ns() // 1000:013x}{secrets.randbits(44):011x}"


def as_document(model: BaseModel) -> Any:
    """A JSON column's value, by way of the text, in which a figure that is not finite is null."""
    return orjson.loads(model.model_dump_json())
