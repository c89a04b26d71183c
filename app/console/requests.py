"""Job requests that follow from earlier models."""

from typing import Any

from app.schemas.datasets import Dataset
from app.schemas.models import Model


def repeated(model: Model) -> dict[str, Any]:
    """What trains the next version of a model in the same way."""
    fields = {"target", "task", "features", "weight", "group", "seed", "learner"}
    request = model.request or model.model_dump(mode="json", include=fields)
    ids = {"dataset_id": model.dataset_id, "test_dataset_id": model.test_dataset_id}
    return request | ids | {"name": model.name, "task": model.task, "target": model.target}


def comparable(model: Model, dataset: Dataset) -> dict[str, Any]:
    """A model's choice of columns and test rows, which the next must share to be ranked with it."""
    request = repeated(model)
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
