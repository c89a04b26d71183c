"""Predicting a large batch in the core, against the fastest runtimes on the same size of model."""

import os
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from benchmarks.contenders import CONTENDERS, THREADS
from benchmarks.fitting import compare
from benchmarks.race import Result, timed
from benchmarks.tables import Generated, Source, load, named, score, split
from core.arrays import Floats
from core.data.sample import Sample

N_ROWS = 100_000
PEERS = {
    "random_forest": ["oneDAL", "ONNX Runtime"],
    "gradient_boosting": ["oneDAL", "XGBoost"],
}


def predict_turn(name: str, work: str, source: Source) -> Result:
    predict, batch = _ready(name, work, source)
    outputs, seconds, megabytes = timed(predict)
    return Result(seconds, megabytes, score(batch, outputs), batch.n_classes > 0)


@lru_cache(1)
def _ready(name: str, work: str, source: Source) -> tuple[Callable[[], Floats], Sample]:
    """A call that predicts the batch. Runtimes that do not train get another peer's model."""
    training, test = split(load(source))
    batch = test.take(np.arange(N_ROWS) % len(test))
    converted = (name, work) == ("oneDAL", "gradient_boosting")
    trainer = "LightGBM" if converted else "scikit-learn" if name == "ONNX Runtime" else name
    entry = CONTENDERS[trainer](work, training.n_classes)
    model, rows = entry.fit(entry.prepare(training), training), entry.prepare(batch)
    if name == "ONNX Runtime":
        predict = _by_onnx_runtime(model, rows, training.n_classes)
    elif converted:
        from daal4py.mb import convert_model

        predict = (
            partial(entry.predict, convert_model(model), rows)
            if training.n_classes
            else partial(convert_model(model).predict, rows)
        )
    else:
        predict = partial(entry.predict, model, rows)
    predict()
    return predict, batch


def _by_onnx_runtime(model: object, rows: np.ndarray, n_classes: int) -> Callable[[], Floats]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime
    from skl2onnx import to_onnx

    graph = to_onnx(model, rows[:1], options={"zipmap": False} if n_classes else None)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(graph.SerializeToString(), settings)
    return lambda: session.run(None, {"X": rows})[-1]


def main(folder: Path | None) -> None:
    tables = [named(folder, name) for name in ("mammography", "shuttle", "abalone", "vowel")]
    for work, peers in PEERS.items():
        title = f"Predict {N_ROWS:,} rows with `{work}`"
        compare(title, predict_turn, peers, work, [*tables, Generated(20_000)])
