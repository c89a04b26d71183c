"""The Open Inference Protocol (KServe v2), over REST."""

from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Header, Path, Request, Response
from starlette.concurrency import run_in_threadpool

from app.api import operation
from app.kserve.messages import (
    JSON_LENGTH_HEADER,
    Exchange,
    input_metadata,
    output_metadata,
)
from app.schemas import examples
from app.schemas.inference import (
    InferenceRequest,
    InferenceResponse,
    Live,
    ModelMetadata,
    ModelReady,
    Ready,
    ServerMetadata,
)
from app.services.models import list_versions
from app.services.predictions import NO_OPTIONS, Question, predict
from app.web.bodies import prediction_body
from app.web.openapi import json_body, takes
from app.web.parameters import ServiceParam, example
from app.web.problems import documented

router = APIRouter(prefix="/v2", tags=["inference protocol"])

Name = Annotated[
    str,
    Path(
        description="A model's name. Alone, it means its `production` alias or newest version.",
        openapi_examples=example(examples.MODEL),
    ),
]
Version = Annotated[
    str, Path(description="A number, an alias or `latest`.", openapi_examples=example("latest"))
]
JsonLength = Annotated[
    int | None,
    Header(
        alias=JSON_LENGTH_HEADER,
        ge=0,
        lt=2**31,
        description="The bytes of JSON at the start of a body that also has binary tensors.",
        examples=[256],
    ),
]

_BINARY = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
_INFERS: dict[str, Any] = {
    "response_model": InferenceResponse,
    "responses": {200: {"content": _BINARY}} | documented(404, 413, 429),
    "openapi_extra": takes(json_body(examples.INFERENCE, InferenceRequest) | _BINARY),
}


@router.get("")
async def get_server_metadata(request: Request) -> ServerMetadata:
    """The server's name, release and extensions."""
    app = request.app
    return ServerMetadata(name=app.title, version=app.version, extensions=["binary_tensor_data"])


@router.get("/health/live")
async def check_server_live() -> Live:
    """The same as `/healthz`."""
    return await operation.check_health()


@router.get("/health/ready", responses=documented(503))
def check_server_ready(service: ServiceParam) -> Ready:
    """The same as `/readyz`."""
    return operation.check_readiness(service)


@router.get("/models/{name}", responses=documented(404))
async def get_model_metadata(service: ServiceParam, name: Name) -> ModelMetadata:
    """A model's inputs and outputs."""
    model = (await service.models.get(name)).model
    versions = await run_in_threadpool(list_versions, service.database, model.name)
    return ModelMetadata(
        name=model.name,
        versions=[str(version) for version in versions],
        platform="ensembled",
        inputs=input_metadata(model.schema),
        outputs=output_metadata(model.schema),
    )


@router.get("/models/{name}/ready", responses=documented(404))
async def check_model_ready(service: ServiceParam, name: Name) -> ModelReady:
    """Answers once the model is in memory."""
    return ModelReady(name=(await service.models.get(name)).model.name)


@router.post("/models/{name}/infer", **_INFERS)
async def infer(
    service: ServiceParam, name: Name, request: Request, json_length: JsonLength = None
) -> Response:
    """Predict from one tensor per column, or from one `[N, features]` tensor."""
    async with prediction_body(request, service.settings).received() as payload:
        exchange = Exchange(payload, json_length)
        question = Question(exchange.read, payload.size, NO_OPTIONS, payload.is_small)
        return await predict(service, name, question, partial(exchange.write, service))


@router.get("/models/{name}/versions/{version}", responses=documented(404))
async def get_version_metadata(
    service: ServiceParam, name: Name, version: Version
) -> ModelMetadata:
    """One version's inputs and outputs."""
    return await get_model_metadata(service, f"{name}@{version}")


@router.get("/models/{name}/versions/{version}/ready", responses=documented(404))
async def check_version_ready(service: ServiceParam, name: Name, version: Version) -> ModelReady:
    """Answers once that version is in memory."""
    return await check_model_ready(service, f"{name}@{version}")


@router.post("/models/{name}/versions/{version}/infer", **_INFERS)
async def infer_by_version(
    service: ServiceParam,
    name: Name,
    version: Version,
    request: Request,
    json_length: JsonLength = None,
) -> Response:
    """Predict with one version."""
    return await infer(service, f"{name}@{version}", request, json_length)
