"""Opening the database, and bringing its schema up to this release's."""

import logging

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from app.errors import Conflict, Refusal
from app.settings import Settings
from app.storage import folder
from app.storage.database import Database, error_code, first_line, take_turn

_GRANT = (
    "Let its role make tables: GRANT USAGE, CREATE ON SCHEMA public TO the role, or make it the "
    "owner of the database and of any tables that are there."
)
_REMEDIES = {
    "42501": _GRANT,
    "3F000": _GRANT,
    "25006": "Name a server that takes writes, or add ?target_session_attrs=read-write to the URL.",
    "SQLITE_NOTADB": "Restore the file from a backup.",
    "SQLITE_CORRUPT": "Restore the file from a backup.",
}

_log = logging.getLogger(__name__)


def open_database(settings: Settings) -> Database:
    folder.prepare(settings)
    database = Database(settings)
    upgrade(database)
    return database


def upgrade(database: Database, revision: str = "head") -> None:
    """Safe when several processes start together: one migrates, and the others wait for it."""
    try:
        _migrate(database, revision)
    except sa.exc.DBAPIError as error:
        remedy = _REMEDIES.get(error_code(error) or "", "Check ENSEMBLED_DATABASE_URL.")
        raise Conflict(f"The database cannot be set up: {first_line(error)}. {remedy}") from error


def make_shrinkable(database: Database) -> None:
    """Rewrite a SQLite file of release 0.1, which never gave deleted pages back to the disk."""
    try:
        with database.read() as connection:
            if not connection.exec_driver_sql("PRAGMA auto_vacuum").scalar():
                _log.info("Rewriting the database, just once, so that deleting will shrink it")
                connection.exec_driver_sql("PRAGMA auto_vacuum = FULL")
                connection.exec_driver_sql("VACUUM")
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").all()
    except Refusal:
        _log.warning("There is no room to rewrite the database. The next start will try again")


def _migrate(database: Database, revision: str) -> None:
    config = Config()
    config.set_main_option("script_location", "migrations:.")
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    with database.write() as connection:
        take_turn(connection, "migrate")
        found = MigrationContext.configure(connection).get_current_revision()
        if found is not None and found not in known:
            raise Conflict(
                f"This database was written by a newer release of ensembled (schema {found}), "
                "and has been left untouched. Upgrade ensembled, or restore an older backup."
            )
        config.attributes["connection"] = connection
        command.upgrade(config, revision)
