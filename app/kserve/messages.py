"""An Open Inference Protocol request as a question, and the answer as its reply."""

from collections.abc import Iterable

import msgspec
from fastapi import Response

from app.budget import claim
from app.encoding import Inputs, Schema
from app.encoding.json_pieces import BAD_JSON
from app.encoding.json_request import bad_json
from app.errors import Invalid
from app.ingest.messages import shortened
from app.ingest.reading import check_prediction_rows
from app.kserve.tensors import OutputTensor, read_tensors
from app.schemas.inference import Datatype, InferenceRequest, TensorMetadata
from app.services.context import Service
from app.services.predictions import Answer
from app.services.served import Served
from app.web.bodies import Payload, parse_json
from app.web.spool import Spool, replying
from app.writers.json import Document, spans_of

JSON_LENGTH_HEADER = "Inference-Header-Content-Length"
BYTES_PER_KEY = 300

_NULL = msgspec.Raw(b"null")


def input_metadata(schema: Schema) -> list[TensorMetadata]:
    return [
        TensorMetadata(
            name=feature.name, datatype="FP64" if feature.type == "numeric" else "BYTES", shape=[-1]
        )
        for feature in schema.features
    ]


def output_metadata(schema: Schema) -> list[TensorMetadata]:
    if schema.classes is None:
        return [TensorMetadata(name="predictions", datatype="FP64", shape=[-1])]
    kinds = set(map(type, schema.classes))
    datatype: Datatype = "BYTES" if str in kinds else "FP64" if float in kinds else "INT64"
    return [
        TensorMetadata(name="predictions", datatype=datatype, shape=[-1]),
        TensorMetadata(name="probabilities", datatype="FP64", shape=[-1, len(schema.classes)]),
    ]


class _Envelope(msgspec.Struct):
    inputs: list[dict[str, msgspec.Raw]]
    id: msgspec.Raw = _NULL
    parameters: msgspec.Raw = _NULL
    outputs: msgspec.Raw = _NULL


def _take_apart(body: bytes, length: int) -> tuple[InferenceRequest, list[msgspec.Raw | None]]:
    """The request, and each input's `data` still as JSON. Validating those would take long."""
    claim(BYTES_PER_KEY * (body.count(b"{", 0, length) + body.count(b'":', 0, length)))
    try:
        envelope = msgspec.json.decode(memoryview(body)[:length], type=_Envelope)
    except msgspec.ValidationError as error:
        raise Invalid(f"The body is not an inference request: {shortened(str(error))}.") from None
    except BAD_JSON as error:
        raise bad_json("The body", error) from None
    written = [tensor.pop("data", None) for tensor in envelope.inputs]
    claim(min(length, len(body)) - sum(len(data or b"") for data in written))
    return parse_json(msgspec.json.encode(envelope), InferenceRequest), written


class Exchange:
    """One request: `read` it, then `write` its reply."""

    _request: InferenceRequest

    def __init__(self, payload: Payload, json_length: int | None) -> None:
        self._payload, self._json_length = payload, json_length

    def read(self, served: Served) -> Inputs:
        body = self._payload.load()
        json_length = len(body) if self._json_length is None else self._json_length
        self._request, written = _take_apart(body, json_length)
        tensors, binary = self._request.inputs, memoryview(body)[json_length:]
        check_prediction_rows(max(tensor.shape[0] for tensor in tensors), served.encoder.max_rows)
        arrays = read_tensors(tensors, written, binary)
        (name, first), *others = arrays.items()
        features = [feature.name for feature in served.model.schema.features]
        if not others and first.ndim == 2 and (first.shape[1] != 1 or name not in features):
            return served.encoder.from_matrix(first)
        for name, array in arrays.items():
            if array.size != len(array):
                raise Invalid(
                    f"Input {name!r} has the shape {list(array.shape)}. Send each column as [N] or "
                    "[N, 1], or all of them as a single [N, features] input."
                )
        return served.encoder.from_columns({name: array.ravel() for name, array in arrays.items()})

    def write(self, service: Service, answers: Iterable[Answer]) -> Response:
        with replying(service) as spool:
            outputs: list[OutputTensor] = []
            for answer in answers:
                outputs = outputs or self._outputs(answer.model.schema, spool)
                for output in outputs:
                    output.extend(getattr(answer, output.name))
            model = answer.model
            reply: Document = {"model_name": model.name, "model_version": str(model.version)}
            if self._request.id is not None:
                reply["id"] = self._request.id
            if answer.warnings:
                reply["parameters"] = {"warnings": " ".join(answer.warnings)}
            header = spans_of(reply | {"outputs": [o.described() for o in outputs]}, spool)
            if not (binary := [span for output in outputs for span in output.binary]):
                return spool.reply("application/json", header)
            headers = {JSON_LENGTH_HEADER: str(sum(map(len, header)))}
            return spool.reply("application/octet-stream", header + binary, headers)

    def _outputs(self, schema: Schema, spool: Spool) -> list[OutputTensor]:
        offered = {output.name: output for output in output_metadata(schema)}
        wanted = self._wanted(list(offered))
        return [OutputTensor(offered[name], is_binary, spool) for name, is_binary in wanted.items()]

    def _wanted(self, offered: list[str]) -> dict[str, bool]:
        """The outputs to send, each with whether it goes as bytes."""
        request = self._request
        default = bool(request.parameters and request.parameters.binary_data_output)
        wanted: dict[str, bool] = {}
        for output in request.outputs or ():
            if output.name not in offered:
                raise Invalid(f"A regression has no {output.name!r}. Ask for 'predictions'.")
            choice = output.parameters.binary_data if output.parameters else None
            wanted[output.name] = default if choice is None else choice
        return wanted or dict.fromkeys(offered, default)
