"""Opening the database, and bringing its schema up to this release's."""

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from app.errors import Conflict
from app.settings import Settings
from app.storage import folder
from app.storage.database import Database, take_turn


def open_database(settings: Settings) -> Database:
    folder.prepare(settings)
    database = Database(settings)
    upgrade(database)
    return database


def upgrade(database: Database, revision: str = "head") -> None:
    """Safe when several processes start together: one migrates, and the others wait for it."""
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
