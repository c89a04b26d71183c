"""A tree model's whole ONNX graph: from named columns, through the trees, to its predictions."""

import json

import numpy as np
import pyarrow as pa
from onnx import helper

from app.encoding import Feature, Label, Schema
from app.encoding.levels import Levels
from app.export.builder import ML, Builder
from app.export.dates import calendar_columns
from app.export.trees import tree_ensemble
from app.ingest import convert, numbers
from app.ingest.profile import ParseFormat
from core.arrays import Array, Floats
from core.ensembles.bagging import Bagged
from core.ensembles.base import Boosted
from core.evaluation.fitted import Fitted
from core.features.calendar import Calendar
from core.features.derived import Featured
from core.learners.tree import TreeModel
from core.model.learner import Model
from core.trees.binning import MISSING
from core.trees.forest import Forest

_INPUTS = {
    "numeric": (np.float64, "A number. NaN is missing."),
    "datetime": (np.float64, "Milliseconds since 1970-01-01. NaN is missing."),
    "categorical": (object, "A category, as written in training. Empty text is missing."),
}


def to_onnx(fitted: Fitted, schema: Schema, title: str, max_bytes: int) -> bytes:
    model = fitted.model.inner
    forest, weights = _trees_of(model)
    graph = Builder(title, [feature.name for feature in schema.features])
    columns = [
        _column(graph, feature, n_levels)
        for feature, n_levels in zip(schema.features, forest.binner.n_levels.tolist(), strict=False)
    ]
    for calendar in _calendars_of(fitted.model):
        columns += calendar_columns(graph, columns[calendar.column], calendar)
    sums = graph.node(
        "TreeEnsemble",
        graph.node("Concat", *columns, axis=1),
        domain=ML,
        n_targets=len(schema.classes) if schema.classes else 1,
        **tree_ensemble(forest, weights, max_bytes),
    )
    outputs, votes = _finished(graph, model, sums)
    if schema.classes:
        labels = _as_array(schema.classes)
        chosen = graph.node("Gather", labels, _decided(graph, fitted, outputs, votes))
        graph.output("predictions", chosen, labels.dtype.type, ["N"])
        graph.output("probabilities", outputs, np.float64, ["N", len(labels)])
    else:
        for column, described in zip(columns, schema.columns, strict=False):
            if described.kind == "exposure":
                outputs = graph.node("Mul", outputs, column)
        values = graph.node("Squeeze", outputs, np.array([1]))
        graph.output("predictions", values, np.float64, ["N"])
    about = {
        "target": schema.target or "",
        "task": schema.task,
        "classes": json.dumps(schema.classes),
    }
    helper.set_model_props(graph.model, about)
    return bytes(graph.model.SerializeToString())


def _trees_of(model: Model) -> tuple[Forest, Floats]:
    match model:
        case TreeModel():
            return model.forest, np.ones(1)
        case Bagged(members=Forest() as forest) | Boosted(members=Forest() as forest):
            return forest, model.weights
    raise TypeError(f"a {type(model).__name__} is not a sum of trees")


def _calendars_of(model: Model) -> list[Calendar]:
    expansions = model.features.expansions if isinstance(model, Featured) else ()
    calendars = [each for each in expansions if isinstance(each, Calendar)]
    if len(calendars) < len(expansions):
        raise TypeError("only the features of dates have an ONNX form")
    return calendars


def _column(graph: Builder, feature: Feature, n_levels: int) -> str:
    """Adds the feature's input, and gives it as the trees take it."""
    graph.input(feature.name, *_INPUTS[feature.type])
    if feature.type == "categorical":
        return _bins(graph, feature, n_levels)
    column = feature.name
    for code in _missing_codes(feature.spelling) if feature.type == "numeric" else []:
        is_missing = graph.node("Equal", column, np.array(code))
        column = graph.node("Where", is_missing, np.array(np.nan), column)
    return column


def _bins(graph: Builder, feature: Feature, n_levels: int) -> str:
    levels = Levels(feature.levels, feature.spelling.missing)
    texts = list(dict.fromkeys(["", *feature.spelling.missing, *feature.levels[:n_levels]]))
    codes, unseen = np.array(list(map(levels.code, texts))), n_levels + 1.0
    return graph.node(
        "LabelEncoder",
        feature.name,
        domain=ML,
        keys_tensor=np.array(texts, object),
        values_tensor=np.select([np.isnan(codes), codes < 0], [MISSING, unseen], codes + 1),
        default_tensor=np.array([unseen]),
    )


def _missing_codes(spelling: ParseFormat) -> list[float]:
    """The numbers, such as -999, that the service reads as missing."""
    written = numbers.parse(pa.array(spelling.missing, pa.string()), spelling.decimal or ".")
    candidates = pa.array([*written.drop_null().to_pylist(), np.inf, -np.inf], pa.float64())
    return list(candidates.filter(convert.to_numbers(candidates, spelling).is_null()).to_pylist())


def _finished(graph: Builder, model: Model, sums: str) -> tuple[str, str]:
    """The model's `finish`, and the figures of which its `decide` takes the greatest."""
    match model:
        case Boosted():
            outputs = graph.node("Add", sums, model.baseline)
            if len(model.baseline) > 1:
                scores = graph.node("Mul", outputs, np.array(model.sharpness))
                outputs = graph.node("Softmax", scores, axis=1)
            elif model.link == "log":
                outputs = graph.node("Exp", outputs)
        case Bagged(correction=None):
            outputs = graph.node("Div", sums, np.array(float(model.n_members)))
        case Bagged(correction=np.ndarray() as correction):
            corrected = graph.node("Mul", sums, correction)
            total = graph.node("ReduceSum", corrected, np.array([1]))
            votes = graph.node("Round", graph.node("Mul", sums, np.array(1e12 / model.n_members)))
            return graph.node("Div", corrected, total), votes
        case _:
            outputs = sums
    return outputs, outputs


def _decided(graph: Builder, fitted: Fitted, outputs: str, votes: str) -> str:
    """Each row's class, as `Fitted.decide` gives it."""
    if fitted.threshold is None:
        return graph.node("ArgMax", votes, axis=1, keepdims=0)
    positive = np.array(fitted.positive)
    probabilities = graph.node("Gather", outputs, positive, axis=1)
    reached = graph.node("GreaterOrEqual", probabilities, np.array(fitted.threshold))
    return graph.node("Where", reached, positive, np.array(1 - fitted.positive))


def _as_array(classes: list[Label]) -> Array:
    """As text, 64-bit integers or doubles."""
    if isinstance(classes[0], str):
        return np.array(classes, object)
    labels = np.array(classes)
    return labels if labels.dtype == np.int64 else labels.astype(np.float64)
