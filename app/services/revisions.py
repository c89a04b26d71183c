"""A new dataset from a stored one. An append shares what is stored, and any other change copies."""

from functools import partial
from typing import Any

import sqlalchemy as sa

from app.errors import Invalid, NotFound, TooLarge
from app.ingest.appending import can_follow
from app.ingest.revision import Part, Revised, revise, set_aside
from app.schemas.datasets import Dataset, Revision
from app.services import first_values
from app.services.contents import Content, storing, table_of
from app.services.datasets import NewDataset, find_dataset, publish, upload_limits
from app.settings import Settings
from app.storage.database import Database
from app.storage.folder import scratch

MAX_PARTS = 1000
"""Opening a dataset reads the end of each of its parts."""


def create_revision(database: Database, settings: Settings, ref: str, wanted: Revision) -> Dataset:
    with database.read() as connection:
        parent = find_dataset(connection, ref)
        appended = _appended(connection, wanted)
        own = Content.of(connection, parent)
        added = Content.of(connection, appended) if appended else None
    warnings = set_aside(own.profile, added.profile) if added else []
    with scratch(settings) as folder, storing(database) as store:

        def rewritten(*contents: Content, first_row: int = 0) -> Content:
            parts = [Part(table_of(database, each.parts), each.profile) for each in contents]
            cells = [(cell.row, cell.column, cell.value) for cell in wanted.set]
            revised = Revised(own.profile, parts, cells, wanted.drop, first_row)
            return store.write(partial(revise, revised, upload_limits(settings), folder))

        if added and not (wanted.set or wanted.drop):
            _check_parts(len(own.parts) + len(added.parts))
            if not can_follow(own.profile, added.profile):
                added = rewritten(added, first_row=parent.n_rows)
            content = store.joined(own, added)
        else:
            content = rewritten(*filter(None, [own, added]))
        content.profile.warnings[:0] = warnings
        dataset = NewDataset.of(store, content, wanted.name or parent.name, parent_id=parent.id)
        sources = [parent, appended] if appended else [parent]
        dataset.row["profile"] |= {
            first_values.KEY: first_values.after_revision(database, sources, wanted),
            first_values.N_DROPPED: first_values.n_dropped_after(sources, wanted),
        }
        try:
            return publish(database, dataset)
        except sa.exc.IntegrityError:
            raise NotFound("The dataset, or the one to append, has just been deleted.") from None


def _appended(connection: sa.Connection, wanted: Revision) -> sa.Row[Any] | None:
    if not wanted.append:
        return None
    try:
        return find_dataset(connection, wanted.append)
    except NotFound as error:
        raise Invalid(f"'append': {error}") from None


def _check_parts(n_parts: int) -> None:
    if n_parts > MAX_PARTS:
        raise TooLarge(
            f"A dataset may consist of at most {MAX_PARTS:,} uploads. Append more rows at a time, "
            "or first make a revision that changes nothing, which writes them again as one."
        )
