"""Ranking models. Only those that were tested on the same rows can be compared."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Self

from pydantic import BaseModel

from app.schemas.models import ModelDetails
from core.evaluation.metrics import figures_of
from core.objectives.metric import HIGHER_IS_BETTER


class Standing(BaseModel):
    """All that ranking needs of a model, kept apart so that a long list is quick to sort."""

    fingerprint: str
    tested: bool
    metric: str | None
    n_rows: int
    figures: dict[str, float | None]

    @classmethod
    def of(cls, model: ModelDetails) -> Self:
        metrics, split = model.metrics, model.split
        unseen = metrics.test or metrics.cv or (None if split.column else metrics.oob)
        return cls(
            fingerprint=split.fingerprint,
            tested=metrics.test is not None,
            metric=model.metric,
            n_rows=unseen.n_rows if unseen else 0,
            figures=figures_of(unseen) if unseen else {},
        )

    def badness(self, metric: str | None) -> float:
        value = self.figures.get("error" if metric == "rmse" else metric or "")
        if value is None:
            return math.inf
        return -value if metric in HIGHER_IS_BETTER else value


def rank(newest_first: Iterable[tuple[str, Standing]], sort: str) -> dict[str, int | None]:
    """Each model's id and its place among those tested on the same rows, in the order to list.

    The group with the most test rows comes first. `metric` means that of a group's newest model.
    """
    groups: dict[str, dict[str, Standing]] = defaultdict(dict)
    for model_id, standing in newest_first:
        groups[standing.fingerprint][model_id] = standing
    places: dict[str, int | None] = {}
    for group in sorted(groups.values(), key=_evidence, reverse=True):
        metric = next(iter(group.values())).metric if sort == "metric" else sort
        scores = {model_id: standing.badness(metric) for model_id, standing in group.items()}
        first_with: dict[float, int] = {}
        for place, model_id in enumerate(sorted(scores, key=scores.__getitem__), 1):
            score = scores[model_id]
            places[model_id] = first_with.setdefault(score, place) if score < math.inf else None
    return dict(sorted(places.items(), key=lambda item: item[1] is None))


def _evidence(group: dict[str, Standing]) -> tuple[bool, int]:
    return max((standing.tested, standing.n_rows) for standing in group.values())
