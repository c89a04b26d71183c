"""A dataset may revise another, a job may yield a dataset, and a job is found by its name."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("datasets", sa.Column("parent_id", sa.Text()))
    op.add_column("jobs", sa.Column("result_dataset_id", sa.Text()))
    op.add_column("jobs", sa.Column("name", sa.Text()))
    _name_training_jobs()
    op.create_index("ix_jobs_name", "jobs", ["name"])
    with op.batch_alter_table("reports") as reports:
        reports.add_column(sa.Column("dataset_id", sa.Text()))
        reports.create_foreign_key(
            "fk_reports_dataset_id", "datasets", ["dataset_id"], ["id"], ondelete="CASCADE"
        )
        reports.create_index("ix_reports_dataset_id", ["dataset_id"])


def _name_training_jobs() -> None:
    """Read here, not in SQL: PostgreSQL's JSON operators fail on a document that holds a NUL."""
    jobs = sa.table("jobs", *map(sa.column, ("id", "kind", "name")), sa.column("request", sa.JSON))
    connection = op.get_bind()
    for job_id in connection.scalars(sa.select(jobs.c.id).where(jobs.c.kind == "train")).all():
        this_job = jobs.c.id == job_id
        request = connection.execute(sa.select(jobs.c.request).where(this_job)).scalar_one()
        connection.execute(jobs.update().where(this_job).values(name=request["name"]))
