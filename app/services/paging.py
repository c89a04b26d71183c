from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from app.schemas.common import Paging


def read_page(
    connection: sa.Connection, query: sa.Select[Any], paging: Paging
) -> tuple[Sequence[sa.Row[Any]], int]:
    """One page of a query's rows, and the number on all pages."""
    rows = connection.execute(query.limit(paging.limit).offset(paging.offset)).all()
    counting = query.with_only_columns(sa.func.count(), maintain_column_froms=True).order_by(None)
    return rows, connection.execute(counting).scalar_one()
