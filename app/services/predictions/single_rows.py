"""The commonest request, one JSON row with no options: those that come together are read together.

Reading a row and checking it cost more than predicting it. If a batch has anything to be said of
it, such as a warning or a fault, its requests go the usual way, each by itself.
"""

from collections import defaultdict
from functools import partial
from typing import TypeAlias
from weakref import WeakKeyDictionary

from msgspec import Raw

from app import metrics
from app.encoding import Encoder
from app.encoding.features import FEW_CELLS
from app.encoding.json_request import parse_request
from app.errors import Refusal
from app.services.batching import ONE_THREAD, MicroBatcher
from app.services.context import Service
from app.services.predictions.option import Answer
from app.services.predictions.options import NO_OPTIONS
from app.services.predictions.predictor import Predictor
from app.services.served import Served

_Names: TypeAlias = tuple[str, ...] | None
_Row: TypeAlias = tuple[Raw, _Names]

_BATCHERS: WeakKeyDictionary[Served, MicroBatcher[_Row, Answer | None]] = WeakKeyDictionary()


async def answer_single_row(service: Service, ref: str, body: bytes) -> Answer | None:
    """None if the request needs `predict`. The answer's `inputs` are those of its whole batch."""
    served = await service.models.get(ref)
    rows, names = parse_request(body, served.encoder.max_rows)
    if len(rows) > 1 or not served.inline_rows:
        return None
    if (batcher := _BATCHERS.get(served)) is None:
        predictor = await Predictor.prepare(served, NO_OPTIONS, service.models)
        batcher = _BATCHERS[served] = MicroBatcher(partial(_answer_all, served.encoder, predictor))
    return await batcher.submit((rows[0], names))


def _answer_all(encoder: Encoder, predictor: Predictor, rows: list[_Row]) -> list[Answer | None]:
    alike: dict[_Names, list[int]] = defaultdict(list)
    for place, (_, names) in enumerate(rows):
        alike[names].append(place)
    answers: dict[int, Answer] = {}
    for names, places in alike.items():
        for start in range(0, len(places), FEW_CELLS):
            some = places[start : start + FEW_CELLS]
            found = _answer_alike(encoder, predictor, [rows[place][0] for place in some], names)
            answers.update(zip(some, found, strict=False))
    return list(map(answers.get, range(len(rows))))


def _answer_alike(
    encoder: Encoder, predictor: Predictor, rows: list[Raw], names: _Names
) -> list[Answer]:
    """An answer for each row, or for none."""
    try:
        inputs = encoder.from_rows(rows, names)
    except Refusal:
        return []
    predictor.add_warnings(inputs)
    if len(rows) > 1 and (inputs.warnings or not inputs.is_cell_by_cell):
        return []
    outputs = predictor.model.fitted.model.predict(inputs.table, ONE_THREAD)
    whole = predictor.answer(inputs, outputs, ONE_THREAD)
    metrics.count_predictions(whole.model.name, len(rows))
    return [whole.of_row(row) for row in range(len(rows))]
