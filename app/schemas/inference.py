"""The Open Inference Protocol's messages. Its clients may send fields that we do not know."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from app import __version__
from app.schemas import examples

Datatype = Literal[
    "BOOL",
    "UINT8",
    "UINT16",
    "UINT32",
    "UINT64",
    "INT8",
    "INT16",
    "INT32",
    "INT64",
    "FP16",
    "FP32",
    "FP64",
    "BYTES",
]
OutputName = Literal["predictions", "probabilities"]
Count = Annotated[int, Field(ge=0, lt=2**31)]


class TensorParameters(BaseModel):
    binary_data_size: Count | None = Field(
        None, description="The tensor's bytes after the JSON, in place of `data`.", examples=[8]
    )
    content_type: str | None = Field(None, description="MLServer's codec.", examples=["str"])


class Tensor(BaseModel):
    name: str = Field(description="A column, or an output.", examples=["height_cm"])
    shape: list[Count] = Field(
        min_length=1,
        max_length=2,
        description="`[N]` or `[N, 1]` for a column; `[N, features]` for a whole table.",
        examples=[[1]],
    )
    datatype: Datatype = Field(description="BYTES is UTF-8 text.", examples=["FP64"])
    parameters: TensorParameters | None = Field(None, description="How the values are sent.")
    data: list[Any] | None = Field(
        None, description="The values, row by row, flat or nested.", examples=[[41.5]]
    )


class OutputParameters(BaseModel):
    binary_data: bool | None = Field(None, description="Send it as bytes.", examples=[False])


class RequestedOutput(BaseModel):
    name: OutputName = Field(description="The output.", examples=["predictions"])
    parameters: OutputParameters | None = Field(None, description="How to send it.")


class RequestParameters(BaseModel):
    binary_data_output: bool = Field(False, description="Send outputs as bytes.", examples=[False])


class InferenceRequest(BaseModel):
    id: str | None = Field(None, description="Repeated in the reply.", examples=["42"])
    parameters: RequestParameters | None = Field(None, description="Options for all outputs.")
    inputs: list[Tensor] = Field(
        min_length=1,
        description="A tensor for each column, or one that has the model's features in order.",
    )
    outputs: list[RequestedOutput] | None = Field(
        None, max_length=2, description="By default, all of them."
    )


class InferenceResponse(BaseModel):
    model_name: str = Field(description="The model that answered.", examples=[examples.MODEL])
    model_version: str = Field(description="Its version.", examples=["1"])
    id: str | None = Field(None, description="The request's id.", examples=["42"])
    parameters: dict[str, str] | None = Field(
        None, description="`warnings`, if there are any.", examples=[{}]
    )
    outputs: list[Tensor] = Field(description="`predictions`, and `probabilities` of classes.")


class TensorMetadata(BaseModel):
    name: str = Field(description="A column, or an output.", examples=["height_cm"])
    datatype: Datatype = Field(description="BYTES is UTF-8 text.", examples=["FP64"])
    shape: list[int] = Field(description="-1 is the number of rows.", examples=[[-1]])


class ModelMetadata(BaseModel):
    name: str = Field(description="The model's name.", examples=[examples.MODEL])
    versions: list[str] = Field(description="All versions of that name.", examples=[["1"]])
    platform: str = Field(description="What runs it.", examples=["ensembled"])
    inputs: list[TensorMetadata] = Field(description="Its features, in order.")
    outputs: list[TensorMetadata] = Field(description="What it gives.")


class ServerMetadata(BaseModel):
    name: str = Field(description="The server's name.", examples=["ensembled"])
    version: str = Field(description="Its release.", examples=[__version__])
    extensions: list[str] = Field(description="Its extensions.", examples=[["binary_tensor_data"]])


class Live(BaseModel):
    live: bool = Field(True, description="The process answers.", examples=[True])


class Ready(BaseModel):
    ready: bool = Field(True, description="It can do its work now.", examples=[True])


class ModelReady(Ready):
    name: str = Field(description="The model's name.", examples=[examples.MODEL])
