"""What dated, revised and scored tables need: of datasets, of jobs and of models."""

import hashlib
import json

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("datasets", sa.Column("parent_id", sa.Text()))
    op.add_column("datasets", sa.Column("summary", sa.JSON()))
    _summarise_datasets()
    position = sa.Column("position", sa.Integer(), nullable=False)
    size = sa.Column("size_bytes", sa.BigInteger(), nullable=False)
    _create_blobs_of_datasets("later_parts", [position], [size])
    _create_blobs_of_datasets("sketches", [], [])
    op.add_column("jobs", sa.Column("result_dataset_id", sa.Text()))
    op.add_column("jobs", sa.Column("name", sa.Text()))
    op.add_column("jobs", sa.Column("division", sa.JSON()))
    op.add_column("jobs", sa.Column("shares", sa.JSON()))
    op.add_column("jobs", sa.Column("shards", sa.Integer()))
    op.add_column("jobs", sa.Column("has_begun", sa.Boolean()))
    _name_training_jobs()
    op.create_index("ix_jobs_name", "jobs", ["name"])
    op.create_table(
        "ended_sessions",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("expires", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_ended_sessions"),
    )
    op.add_column("models", sa.Column("standing", sa.JSON()))
    op.add_column("models", sa.Column("memory_bytes", sa.BigInteger()))
    op.execute("UPDATE models SET memory_bytes = size_bytes")
    _describe_models()
    op.drop_column("models", "error")
    with op.batch_alter_table("reports") as reports:
        reports.add_column(sa.Column("dataset_id", sa.Text()))
        reports.create_foreign_key(
            "fk_reports_dataset_id", "datasets", ["dataset_id"], ["id"], ondelete="CASCADE"
        )
        reports.create_index("ix_reports_dataset_id", ["dataset_id"])


def _create_blobs_of_datasets(name: str, keys: list[sa.Column], others: list[sa.Column]) -> None:
    op.create_table(
        name,
        sa.Column("dataset_id", sa.Text(), nullable=False),
        *keys,
        sa.Column("blob_id", sa.Text(), nullable=False),
        *others,
        sa.PrimaryKeyConstraint("dataset_id", *(key.name for key in keys), name=f"pk_{name}"),
        sa.ForeignKeyConstraint(
            ["dataset_id"], ["datasets.id"], name=f"fk_{name}_dataset_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["blob_id"], ["blobs.id"], name=f"fk_{name}_blob_id"),
    )
    op.create_index(f"ix_{name}_blob_id", name, ["blob_id"])


def _summarise_datasets() -> None:
    documents = (sa.column(name, sa.JSON) for name in ("profile", "summary"))
    datasets = sa.table("datasets", sa.column("id"), *documents)
    connection = op.get_bind()
    for dataset_id in connection.scalars(sa.select(datasets.c.id)).all():
        this_one = datasets.c.id == dataset_id
        profile = connection.execute(sa.select(datasets.c.profile).where(this_one)).scalar_one()
        summary = profile | {"n_columns": len(profile["columns"])}
        if summary["n_columns"] > 50:
            summary |= {"columns": None, "warnings": profile["warnings"][:10]}
        connection.execute(datasets.update().where(this_one).values(summary=summary))


def _name_training_jobs() -> None:
    """Read here, not in SQL: PostgreSQL's JSON operators fail on a document that holds a NUL."""
    jobs = sa.table("jobs", *map(sa.column, ("id", "kind", "name")), sa.column("request", sa.JSON))
    connection = op.get_bind()
    for job_id in connection.scalars(sa.select(jobs.c.id).where(jobs.c.kind == "train")).all():
        this_job = jobs.c.id == job_id
        request = connection.execute(sa.select(jobs.c.request).where(this_job)).scalar_one()
        connection.execute(jobs.update().where(this_job).values(name=request["name"]))


def _describe_models() -> None:
    """Give each its split, metric and positive class, and the figures that it is ranked by."""
    documents = (sa.column(name, sa.JSON) for name in ("description", "encoding", "standing"))
    models = sa.table(
        "models", *map(sa.column, ("id", "dataset_id", "test_dataset_id")), *documents
    )
    connection = op.get_bind()
    for model_id in connection.scalars(sa.select(models.c.id)).all():
        this_model = models.c.id == model_id
        row = connection.execute(sa.select(models).where(this_model)).one()
        metrics, classes = row.description["metrics"], row.description["classes"]
        split, metric = _split(row, metrics["test"] is not None), "brier" if classes else "rmse"
        positive = None
        if len(classes or []) == 2:
            first, second = (each["n_rows"] for each in metrics["train"]["per_class"])
            positive = classes[second <= first]
        unseen = metrics["test"] or metrics["oob"] or {"n_rows": 0}
        standing = {
            "fingerprint": split["fingerprint"],
            "tested": metrics["test"] is not None,
            "metric": metric,
            "n_rows": unseen["n_rows"],
            "figures": {name: value for name, value in unseen.items() if isinstance(value, float)},
        }
        description = row.description | {"split": split, "metric": metric, "positive": positive}
        changes = {"description": description, "standing": standing}
        connection.execute(models.update().where(this_model).values(changes))


def _split(row: sa.Row, tested: bool) -> dict:
    plan, recipe = row.encoding["plan"], None
    if row.test_dataset_id:
        kind, reason = "dataset", "It was tested on another dataset."
    elif tested:
        kind, reason = "random", f"A random {plan['test_fraction']:.0%} of the rows were held out."
        recipe = [float(plan["test_fraction"]), plan["seed"], plan["group"]]
    else:
        kind, reason = "none", "No row was held out."
    tested_on = row.test_dataset_id or row.dataset_id
    key = [kind, tested_on, plan["target"], plan["task"], plan["weight"], recipe]
    fingerprint = hashlib.sha256(json.dumps(key).encode()).hexdigest()[:16]
    return {"kind": kind, "column": None, "reason": reason, "fingerprint": fingerprint}
