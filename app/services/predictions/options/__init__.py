"""The options of a prediction, and the requests and reply that follow from them."""

from app.ingest import ReadOptions
from app.schemas.predictions import PlainPredictions
from app.services.predictions.option import Option
from app.services.predictions.options.coverage import Coverage
from app.services.predictions.options.explain import Explain
from app.services.predictions.options.keep import Keep
from app.services.predictions.options.neighbors import Neighbors
from app.services.predictions.options.novelty import Novelty
from app.services.predictions.options.ranges import RangeWarnings
from app.services.predictions.options.threshold import Threshold

# They run in this order, so one that changes the predicted class comes before those that use it.
OPTIONS: tuple[type[Option], ...] = (
    Threshold,
    Coverage,
    Neighbors,
    Explain,
    Novelty,
    RangeWarnings,
    Keep,
)

# Pydantic lists the fields of the last base first.
QUERIES = [option.Query for option in reversed(OPTIONS) if option.Query is not Option.Query]
_REPLIES = [option.Reply for option in reversed(OPTIONS) if option.Reply is not Option.Reply]


class PredictOptions(*QUERIES, ReadOptions):  # type: ignore[misc]
    pass


class Predictions(*_REPLIES, PlainPredictions):  # type: ignore[misc]
    """Each list has an entry for each row, but for `classes` and `warnings`."""


NO_OPTIONS = PredictOptions()
