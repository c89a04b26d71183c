from anyio import to_thread
from fastapi import APIRouter, Response

from app.services.export import export
from app.services.models import get_model
from app.web.parameters import ModelRef, ServiceParam
from app.web.problems import documented
from app.web.spool import replying

router = APIRouter(tags=["models"])


class OnnxFile(Response):
    media_type = "application/octet-stream"


_FILE = {"content": {OnnxFile.media_type: {"schema": {"type": "string", "format": "binary"}}}}


@router.get(
    "/models/{ref}/onnx", response_class=OnnxFile, responses={200: _FILE} | documented(404, 413)
)
async def export_onnx(service: ServiceParam, ref: ModelRef) -> Response:
    """A tree model as ONNX, with one `[N, 1]` input for each feature, by name.

    Numbers and dates (epoch milliseconds) are doubles, and NaN is missing. Categories are strings,
    and empty text is missing. The outputs are `predictions` and, for classes, `probabilities`.
    """
    model = await to_thread.run_sync(get_model, service.database, ref)
    disposition = f'attachment; filename="{model.name}-{model.version}.onnx"'

    def write(file: bytes) -> Response:
        with replying(service) as spool:
            spool.write(file)
            return spool.reply(OnnxFile.media_type, headers={"Content-Disposition": disposition})

    return await export(service, model, write)
