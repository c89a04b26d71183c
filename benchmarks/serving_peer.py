"""The usual fast way to serve a forest in Python: FastAPI in front of ONNX Runtime.

The routes are async, which spares the peer a thread hop, and reply through pydantic's serialiser,
which is FastAPI's quickest way. It checks no column names, keys or limits, and keeps no metrics.
"""

import io
import os
import socket
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
import pandas as pd
import uvicorn
from fastapi import FastAPI, Request
from pydantic import BaseModel


class Rows(BaseModel):
    columns: list[str]
    data: list[list[float]]


class Reply(BaseModel):
    predictions: list[int]
    probabilities: list[list[float]]


def open_session(model_path: str, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(model_path, options)


def main(model_path: str, threads: str) -> None:
    # One row is quickest on one thread, and a batch on all of them.
    for_one_row, for_batches = open_session(model_path, 1), open_session(model_path, int(threads))
    app = FastAPI()

    def answer(values: np.ndarray) -> Reply:
        session = for_one_row if len(values) == 1 else for_batches
        labels, probabilities = session.run(None, {"X": values})
        return Reply(predictions=labels.tolist(), probabilities=probabilities.tolist())

    @app.post("/json")
    async def predict_json(rows: Rows) -> Reply:
        return answer(np.array(rows.data, np.float32))

    @app.post("/csv")
    async def predict_csv(request: Request) -> Reply:
        return answer(pd.read_csv(io.BytesIO(await request.body())).to_numpy(np.float32))

    listener = socket.create_server(("127.0.0.1", 0))
    print(f"Serving at http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False)).run([listener])


if __name__ == "__main__":
    main(*sys.argv[1:])
