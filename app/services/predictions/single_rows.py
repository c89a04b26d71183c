"""The commonest request, one JSON row with no options: those that come together are read together.

Reading a row and checking it cost more than predicting it. If a batch has anything to be said of
it, such as a warning or a fault, its requests go the usual way, each by itself.
"""

from functools import partial
from weakref import WeakKeyDictionary

from app import metrics
from app.encoding import Encoder
from app.encoding.features import FEW_CELLS
from app.encoding.single_row import Cells, SingleRowDecoder
from app.errors import Refusal
from app.services.batching import ONE_THREAD, MicroBatcher
from app.services.context import Service
from app.services.predictions.option import Answer
from app.services.predictions.options import NO_OPTIONS
from app.services.predictions.predictor import Predictor
from app.services.served import Served

MAX_FEATURES = 2000
"""A wider row hardly fits a small body, and its decoder would take long to make."""

_BY_MODEL = WeakKeyDictionary[Served, tuple[SingleRowDecoder, MicroBatcher[Cells, Answer | None]]]()


async def answer_single_row(service: Service, ref: str, body: bytes) -> Answer | None:
    """None if the request needs `predict`. The answer's `inputs` are those of its whole batch."""
    served = await service.models.get(ref)
    if (known := _BY_MODEL.get(served)) is None:
        features = served.model.schema.features
        if not served.inline_rows or len(features) > MAX_FEATURES:
            return None
        predictor = await Predictor.prepare(served, NO_OPTIONS, service.models)
        work = partial(_answer_all, served.encoder, predictor)
        known = _BY_MODEL[served] = SingleRowDecoder(features), MicroBatcher(work, FEW_CELLS)
    decoder, batcher = known
    cells = decoder.decode(body)
    return await batcher.submit(cells) if cells else None


def _answer_all(encoder: Encoder, predictor: Predictor, rows: list[Cells]) -> list[Answer | None]:
    try:
        inputs = encoder.from_cells(rows)
    except Refusal:
        return [None] * len(rows)
    predictor.add_warnings(inputs)
    if len(rows) > 1 and (inputs.warnings or not inputs.is_cell_by_cell):
        return [None] * len(rows)
    outputs = predictor.model.fitted.model.predict(inputs.table, ONE_THREAD)
    metrics.count_predictions(predictor.model.name, len(rows))
    whole = predictor.answer(inputs, outputs, ONE_THREAD)
    return list(map(whole.of_row, range(len(rows)))) if len(rows) > 1 else [whole]
