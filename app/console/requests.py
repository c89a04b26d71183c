"""Job requests that follow from earlier models."""

from typing import Any

from app.schemas.datasets import Dataset
from app.schemas.jobs import JobRequest
from app.schemas.models import Model
from app.services.references import find_model
from app.storage.database import Database


def repeated(database: Database, model: Model) -> dict[str, Any]:
    """What trains the next version of a model in the same way."""
    request = model.request or _request_of_format_1(database, model)
    ids = {"dataset_id": model.dataset_id, "test_dataset_id": model.test_dataset_id}
    return request | ids | {"name": model.name, "task": model.task, "target": model.target}


def comparable(database: Database, model: Model, dataset: Dataset) -> dict[str, Any]:
    """A model's choice of columns and test rows, which the next must share to be ranked with it."""
    request = repeated(database, model)
    if features := request.pop("features", None):
        used = {*features, *(value for value in request.values() if isinstance(value, str))}
        request["exclude"] = [column.name for column in dataset.columns if column.name not in used]
    del request["name"]
    if model.target is not None:
        request.pop("learner", None)
    return {
        name: value
        for name, value in request.items()
        if name == "target" or (value is not None and (name, value) != ("seed", 0))
    }


def _request_of_format_1(database: Database, model: Model) -> dict[str, Any]:
    """It was not stored, but the model and its plan tell all that it could hold."""
    fields = {"target", "task", "features", "weight", "group", "seed", "learner"}
    request = model.model_dump(mode="json", include=fields)
    with database.read() as connection:
        fraction = find_model(connection, model.id).encoding["plan"]["test_fraction"]
    is_unsaid = (
        model.test_dataset_id or fraction == JobRequest.model_fields["test_fraction"].default
    )
    return request if is_unsaid else request | {"test_fraction": fraction}
