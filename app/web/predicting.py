"""A request for predictions, as the prediction service takes it."""

import re

from app.encoding import Inputs
from app.errors import Invalid
from app.ingest import ReadLimits, ReadOptions
from app.services.predictions import NO_OPTIONS, PredictOptions, Question
from app.services.served import Served
from app.settings import Settings
from app.storage.folder import scratch
from app.web.bodies import Payload

PATH = "/models/{ref}/predict"

_REQUEST_START = re.compile(rb'\s*\{\s*"(rows|columns|data)"\s*:\s*\[')
# A list of records, pandas' object of objects, or what a Windows editor or gzip puts first.
_FILE_START = re.compile(
    rb'\s*\[|\s*\{\s*"(?!rows")(?:[^"\\]|\\.)*"\s*:\s*\{|\xef\xbb\xbf|\xff\xfe|\xfe\xff|\x1f\x8b'
)


def is_json_request(body: bytes, content_type: str) -> bool:
    """Or else it is a file. `curl -d` calls both a form, and JSON records are a file."""
    if _REQUEST_START.match(body):
        return True
    return content_type.partition(";")[0] == "application/json" and not _FILE_START.match(body)


def question_in(
    payload: Payload, content_type: str, options: PredictOptions, settings: Settings
) -> Question:
    def read(served: Served) -> Inputs:
        body = payload.load()
        if is_json_request(body, content_type):
            if options is not NO_OPTIONS:
                _refuse_read_options(options)
            return served.encoder.from_json(body, options.keep)
        limits = ReadLimits(settings.max_predict_bytes, settings.max_columns, settings.threads)
        with scratch(settings) as folder:
            return served.encoder.from_file(body, options, limits, folder, options.keep)

    is_quick = payload.is_small and is_json_request(payload.load(), content_type)
    return Question(read, payload.size, options, is_quick)


def _refuse_read_options(options: PredictOptions) -> None:
    for name in ReadOptions.model_fields:
        if getattr(options, name) != getattr(NO_OPTIONS, name):
            raise Invalid(
                f"'{name}' is for reading a file, and this body is a JSON request. Remove it, or "
                "send the rows as a file, such as a JSON list of records."
            )
