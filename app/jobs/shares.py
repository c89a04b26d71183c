"""Which workers hold a job's rows. The job's row records it, and only a dispatcher chooses them."""

from dataclasses import dataclass

import sqlalchemy as sa

from app.jobs.leases import Lease
from app.storage.database import Database
from app.storage.tables import jobs


@dataclass(frozen=True)
class RecordedShares:
    """An implementation of `app.cluster.sharding.Allotment`."""

    database: Database
    lease: Lease

    def shares(self) -> dict[str, float]:
        query = sa.select(jobs.c.shares).where(self.lease.is_held, jobs.c.shards > 0)
        with self.database.read() as connection:
            return connection.scalar(query) or {}

    def give_up(self) -> None:
        """The old shares stay reserved meanwhile, since their workers keep their bins."""
        with self.database.write() as connection:
            connection.execute(sa.update(jobs).where(self.lease.is_held).values(shards=0))
