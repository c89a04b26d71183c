"""Signing out. A session is a signed cookie, so only its end has to be stored."""

import sqlalchemy as sa

from app.errors import Unauthorized
from app.storage.columns import Clock
from app.storage.database import Database, upsert
from app.storage.tables import ended_sessions

SESSION_SECONDS = 12 * 3600


def end_session(database: Database, session_id: str) -> None:
    ended = {"id": session_id, "expires": Clock() + SESSION_SECONDS}
    with database.write() as connection:
        connection.execute(sa.delete(ended_sessions).where(ended_sessions.c.expires < Clock()))
        insert = upsert(connection, ended_sessions).values(ended)
        connection.execute(insert.on_conflict_do_nothing())


def check_not_ended(database: Database, session_id: str) -> None:
    with database.read() as connection:
        if connection.scalar(sa.select(ended_sessions.c.id).filter_by(id=session_id)):
            raise Unauthorized("This session has been signed out of. Sign in again with the key.")
