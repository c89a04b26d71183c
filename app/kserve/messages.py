"""An Open Inference Protocol request as a question, and the answer as its reply."""

from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np
from fastapi import Response

from app.encoding import Inputs, Schema
from app.encoding.json_pieces import BAD_JSON
from app.encoding.json_request import bad_json
from app.errors import Invalid
from app.ingest.messages import shortened
from app.ingest.reading import check_prediction_rows
from app.kserve.tensors import read_tensors, to_bytes
from app.schemas.inference import Datatype, InferenceRequest, TensorMetadata
from app.services.predictions import Answer
from app.services.served import Served
from app.web.bodies import parse_json
from app.writers.json import dumps

JSON_LENGTH_HEADER = "Inference-Header-Content-Length"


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
    id: Any = None
    parameters: Any = None
    outputs: Any = None


def _take_apart(body: bytes) -> tuple[InferenceRequest, list[msgspec.Raw | None]]:
    """The request, and each input's `data` still as JSON. Validating those would take long."""
    try:
        envelope = msgspec.json.decode(body, type=_Envelope)
    except msgspec.ValidationError as error:
        raise Invalid(f"The body is not an inference request: {shortened(str(error))}.") from None
    except BAD_JSON as error:
        raise bad_json("The body", error) from None
    written = [tensor.pop("data", None) for tensor in envelope.inputs]
    return parse_json(msgspec.json.encode(envelope), InferenceRequest), written


class Exchange:
    """One request: `read` it, then `write` its reply."""

    _request: InferenceRequest

    def __init__(self, body: bytes, json_length: int | None) -> None:
        self._body = body
        self._json_length = len(body) if json_length is None else json_length

    def read(self, served: Served) -> Inputs:
        self._request, written = _take_apart(self._body[: self._json_length])
        tensors, binary = self._request.inputs, memoryview(self._body)[self._json_length :]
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

    def write(self, slices: Iterable[Answer]) -> Response:
        answers = list(slices)
        model, warnings = answers[0].model, answers[0].warnings
        offered = {output.name: output.datatype for output in output_metadata(model.schema)}
        outputs, pieces = [], []
        for name, is_binary in self._wanted(list(offered)).items():
            datatype = offered[name]
            dtype = object if datatype == "BYTES" else None
            values = np.concatenate([np.asarray(getattr(part, name), dtype) for part in answers])
            output: dict[str, Any] = {"name": name, "datatype": datatype, "shape": values.shape}
            if is_binary:
                pieces.append(to_bytes(values, datatype))
                output["parameters"] = {"binary_data_size": len(pieces[-1])}
            elif datatype == "BYTES":
                output |= {"parameters": {"content_type": "str"}, "data": values.tolist()}
            else:
                output["data"] = values.ravel()
            outputs.append(output)
        reply: dict[str, Any] = {"model_name": model.name, "model_version": str(model.version)}
        if self._request.id is not None:
            reply["id"] = self._request.id
        if warnings:
            reply["parameters"] = {"warnings": " ".join(warnings)}
        header = dumps(reply | {"outputs": outputs})
        if not pieces:
            return Response(header, media_type="application/json")
        headers = {JSON_LENGTH_HEADER: str(len(header))}
        return Response(b"".join([header, *pieces]), 200, headers, "application/octet-stream")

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
