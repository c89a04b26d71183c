"""The SQL tables. A change here needs a migration.

Foreign keys settle the races: a dataset in use cannot be deleted, and a swept blob cannot be
published. Both raise `IntegrityError`.
"""

from typing import Any

import sqlalchemy as sa
from sqlalchemy import Column, ForeignKey, Table

from app.storage.columns import Moment, Text, now

metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)

Json = sa.JSON(none_as_null=True)


def _required(name: str, kind: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


def _reference(name: str, target: str, *, nullable: bool = False) -> Column[str]:
    return Column(name, Text, ForeignKey(target), nullable=nullable, index=True)


def _created_at() -> Column[Any]:
    return _required("created_at", Moment, default=now)


blobs = Table(
    "blobs",
    metadata,
    Column("id", Text, primary_key=True),
    _required("n_chunks", sa.Integer),
    _required("touched", sa.Double),
)

# No foreign key: a blob goes at once, and its chunks follow in short transactions.
chunks = Table(
    "chunks",
    metadata,
    Column("blob_id", Text, primary_key=True),
    Column("position", sa.Integer, primary_key=True),
    _required("checksum", sa.BigInteger),
    _required("data", sa.LargeBinary),
)

datasets = Table(
    "datasets",
    metadata,
    Column("id", Text, primary_key=True),
    _required("name", Text),
    _required("n_rows", sa.BigInteger),
    _required("size_bytes", sa.BigInteger),
    _reference("blob_id", "blobs.id"),
    _created_at(),
    _required("profile", Json),
    # No foreign key: a revision names all its parts, and so outlives its parent.
    Column("parent_id", Text),
    Column("summary", Json),
)

# A dataset's Parquet parts after the first, which is its `blob_id`. Datasets may share any part.
later_parts = Table(
    "later_parts",
    metadata,
    Column("dataset_id", Text, ForeignKey("datasets.id", ondelete="CASCADE"), primary_key=True),
    Column("position", sa.Integer, primary_key=True),
    _reference("blob_id", "blobs.id"),
    _required("size_bytes", sa.BigInteger),
)

# What lets a large dataset be appended to without reading it: see `app.ingest.sketch`.
sketches = Table(
    "sketches",
    metadata,
    Column("dataset_id", Text, ForeignKey("datasets.id", ondelete="CASCADE"), primary_key=True),
    _reference("blob_id", "blobs.id"),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", Text, primary_key=True),
    _required("kind", Text),
    _required("state", Text),
    _required("progress", sa.Double),
    _required("attempts", sa.Integer),
    _required("memory", sa.BigInteger),
    Column("dataset_id", Text),
    Column("model_id", Text, index=True),
    Column("error", Text),
    Column("request_id", Text),
    Column("idempotency_key", Text, unique=True),
    Column("work_key", Text, unique=True),
    Column("worker", Text),
    Column("lease", Text),
    Column("lease_ends", sa.Double),
    _created_at(),
    Column("started_at", Moment),
    Column("finished_at", Moment),
    _required("request", Json),
    Column("curves", Json),
    Column("result_dataset_id", Text),
    Column("name", Text, index=True),
    Column("division", Json),
    Column("shares", Json),
    Column("shards", sa.Integer),
    Column("has_begun", sa.Boolean),
    sa.Index(None, "state", "kind"),
)

# The datasets that unfinished jobs read.
holds = Table(
    "holds",
    metadata,
    Column("job_id", Text, ForeignKey("jobs.id"), primary_key=True),
    Column("dataset_id", Text, ForeignKey("datasets.id"), primary_key=True),
)

# A name outlives its models, so that a version number is never used twice.
model_names = Table(
    "model_names",
    metadata,
    Column("name", Text, primary_key=True),
    _required("last_version", sa.Integer),
)

models = Table(
    "models",
    metadata,
    Column("id", Text, primary_key=True),
    _required("name", Text),
    _required("version", sa.Integer),
    _required("job_id", Text, unique=True),
    _reference("dataset_id", "datasets.id"),
    _reference("test_dataset_id", "datasets.id", nullable=True),
    _required("method", Text),
    _required("task", Text),
    _required("size_bytes", sa.BigInteger),
    Column("memory_bytes", sa.BigInteger),  # Once loaded. Trees are stored in fewer.
    _reference("blob_id", "blobs.id"),
    _created_at(),
    _required("description", Json),
    _required("encoding", Json),
    Column("curves", Json),
    Column("standing", Json),
    sa.UniqueConstraint("name", "version"),
)

aliases = Table(
    "aliases",
    metadata,
    Column("name", Text, primary_key=True),
    Column("alias", Text, primary_key=True),
    _reference("model_id", "models.id"),
)

# Also the parts of a model that only reports need, which `app.services.loading` names.
reports = Table(
    "reports",
    metadata,
    Column("model_id", Text, ForeignKey("models.id", ondelete="CASCADE"), primary_key=True),
    Column("key", Text, primary_key=True),
    Column("dataset_id", Text, ForeignKey("datasets.id", ondelete="CASCADE"), index=True),
    _reference("blob_id", "blobs.id"),
    _created_at(),
)

# A row is kept until the session's cookie would have run out anyway.
ended_sessions = Table(
    "ended_sessions",
    metadata,
    Column("id", Text, primary_key=True),
    _required("expires", sa.Double),
)
