from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse

from app import metrics
from app.errors import Unavailable
from app.schemas.inference import Live, Ready
from app.web.parameters import ServiceParam
from app.web.problems import documented

router = APIRouter(tags=["operation"])


@router.get("/healthz")
async def check_health() -> Live:
    """The process is alive."""
    return Live()


@router.get("/readyz", responses=documented(503))
def check_readiness(service: ServiceParam) -> Ready:
    """The database answers and has room, and a job submitted now would run."""
    if reason := service.jobs.why_not_ready():
        raise Unavailable(reason)
    return Ready()


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(service: ServiceParam) -> Response:
    """Request latency, predictions, queue depth and job outcomes, for Prometheus."""
    return Response(metrics.render(service.database), media_type=metrics.CONTENT_TYPE)
