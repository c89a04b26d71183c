"""The OpenAPI document: what FastAPI derives, and the bodies that routes read for themselves."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from app.schemas.common import Problem
from app.schemas.datasets import Revision
from app.schemas.inference import InferenceRequest
from app.schemas.jobs import JobRequest
from app.schemas.predictions import RowsByName, RowsByPosition
from app.services.scoring import ScoringRequest
from app.web.access import needs_no_key
from app.web.multipart import FILE_FIELD
from app.web.problems import documented, documented_content
from core.catalogue import METHODS

Json = dict[str, Any]

DESCRIPTION = """
Upload a table, train an ensemble on it, and get predictions and reports.

The examples run as they stand, in this order: **upload a dataset**, **submit a job**, **get the
job** (it waits until the model is ready), then **predict** or any report. If the service has a key,
press **Authorize** first. The [console](./) does the same with forms and charts.
"""

TAGS = [
    {"name": "datasets", "description": "Tables, typed and profiled."},
    {"name": "jobs", "description": "Training, scorings, and reports that take a while."},
    {"name": "models", "description": "Trained models, their versions and aliases."},
    {"name": "predictions", "description": "Answers for new rows."},
    {"name": "reports", "description": "Why a model works, and which rows to distrust."},
    {"name": "inference protocol", "description": "The Open Inference Protocol (KServe v2)."},
    {"name": "operation", "description": "Health checks and metrics."},
]

_REFERENCE = "#/components/schemas/{model}"
_UNSEEN_BY_FASTAPI = (
    Problem,
    JobRequest,
    ScoringRequest,
    Revision,
    RowsByName,
    RowsByPosition,
    InferenceRequest,
)
_NEEDED_BY_EXAMPLES = {
    ("upload_dataset", "name"),
    ("get_job", "wait"),
    ("get_thresholds", "positive"),
    ("draw_thresholds", "positive"),
}
_FILE = {"type": "string", "format": "binary"}
_KEY = {
    "type": "http",
    "scheme": "bearer",
    "description": "The value of ENSEMBLED_API_KEY, or of ENSEMBLED_PREDICT_KEY to predict.",
}


def json_body(example: Any, *kinds: type[BaseModel]) -> Json:
    schemas = [{"$ref": _REFERENCE.format(model=kind.__name__)} for kind in kinds]
    schema = schemas[0] if len(schemas) == 1 else {"oneOf": schemas}
    return {"application/json": {"schema": schema, "example": example}}


def file_body(example: str) -> Json:
    field = _FILE | {"description": "The table."}
    form = {"type": "object", "properties": {FILE_FIELD: field}, "required": [FILE_FIELD]}
    return {
        "text/csv": {"schema": {"type": "string"}, "example": example},
        "multipart/form-data": {"schema": form},
        "application/octet-stream": {"schema": _FILE},
    }


def takes(content: Json) -> Json:
    """A route's `openapi_extra`."""
    return {"requestBody": {"required": True, "content": content}}


def describe(app: FastAPI) -> Json:
    document = get_openapi(
        title=app.title,
        version=app.version,
        description=DESCRIPTION,
        tags=TAGS,
        routes=app.routes,
        separate_input_output_schemas=False,
    )
    _, unseen = models_json_schema(
        [(kind, "validation") for kind in _UNSEEN_BY_FASTAPI], ref_template=_REFERENCE
    )
    schemas = unseen["$defs"] | document["components"]["schemas"]
    del schemas["HTTPValidationError"], schemas["ValidationError"]
    _name_the_union_of_learners(schemas)
    document["components"] = {"schemas": schemas, "securitySchemes": {"key": _KEY}}
    for path, operations in document["paths"].items():
        for operation in operations.values():
            _fill_in_examples(operation)
            if not needs_no_key(path):
                operation["security"] = [{"key": []}, {}]
                common = documented(401, 403, 422, 503)
                operation["responses"] |= {str(status): reply for status, reply in common.items()}
            for status, reply in operation["responses"].items():
                if status >= "400":
                    reply["content"] = documented_content(path, int(status))
    return document


def _name_the_union_of_learners(schemas: Json) -> None:
    """Pydantic repeats the union wherever a learner goes.

    A client generator would make a type of each copy, and a tool that follows every path through
    them, as Schemathesis does, would never finish.
    """
    union: Json = {"title": "Learner", "description": "A method and its options. Learners nest."}

    def replace(node: Any) -> None:
        if isinstance(node, dict) and node.get("discriminator", {}).get("propertyName") == "method":
            union.update(oneOf=node.pop("oneOf"), discriminator=node.pop("discriminator"))
            node["$ref"] = _REFERENCE.format(model="Learner")
        elif isinstance(node, dict | list):
            for part in node.values() if isinstance(node, dict) else node:
                replace(part)

    replace(schemas)
    schemas["Learner"] = union
    for method in METHODS.values():
        schemas[method.__name__]["required"] = ["method"]


def _fill_in_examples(operation: Json) -> None:
    """Have the docs page fill in the query options that a call needs. A query's model cannot."""
    for parameter in operation.get("parameters", ()):
        is_needed = (operation["operationId"], parameter["name"]) in _NEEDED_BY_EXAMPLES
        if parameter["in"] == "query" and (is_needed or parameter["required"]):
            parameter["example"] = parameter["schema"]["examples"][0]
