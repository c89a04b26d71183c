"""A new dataset from a stored one."""

from functools import partial

from app.errors import Invalid, NotFound
from app.ingest import Profile
from app.ingest.revision import Changes, Part, revise
from app.schemas.datasets import Dataset, Revision
from app.services.datasets import find_dataset, insert_dataset, open_table, store, upload_limits
from app.settings import Settings
from app.storage.database import Database
from app.storage.folder import scratch


def create_revision(database: Database, settings: Settings, ref: str, wanted: Revision) -> Dataset:
    with database.read() as connection:
        parent = find_dataset(connection, ref)
        try:
            appended = [find_dataset(connection, wanted.append)] if wanted.append else []
        except NotFound as error:
            raise Invalid(f"'append': {error}") from None
    own, *more = (
        Part(open_table(database, row.id), Profile(**row.profile)) for row in [parent, *appended]
    )
    cells = [(cell.row, cell.column, cell.value) for cell in wanted.set]
    changes = Changes(next(iter(more), None), cells, wanted.drop)
    with scratch(settings) as folder:
        write = partial(revise, own, changes, limits=upload_limits(settings), scratch=folder)
        row = store(database, wanted.name or parent.name, write)
    return insert_dataset(database, row | {"parent_id": parent.id})
