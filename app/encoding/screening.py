"""What only a table's values can tell: its ids, its time, and columns that may flatter a model."""

import re
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from app.encoding.planning import Plan
from app.encoding.source import Source
from app.encoding.usable import COUNTS_ROWS, Candidates, Ignored, check_features_left
from app.ingest.dates import DAY
from app.ingest.messages import quoted
from core.arrays import Floats, Ints
from core.data.order import counts_rows, orderliness
from core.data.randomness import permutation
from core.data.splitters import holdout
from core.data.table import Sample, Table
from core.evaluation.leaks import deciding_columns, entity_rows
from core.evaluation.shift import latest_are_harder
from core.runtime.context import Context

_PROBE_ROWS, _PROBE_COLUMNS = 2000, 50
_BIRTH = re.compile(r"birth|born|(^|[\W_])dob($|[\W_])", re.IGNORECASE)
_LIFETIME = 15 * 365 * DAY
"""Shuffled dates that spread wider than this describe their rows, as a birthday does."""


@dataclass(frozen=True)
class Suspicion:
    kind: Literal["decides_target", "identifies_rows"]
    columns: list[str]
    entities: Ints | None = None
    """For `identifies_rows`, each row's entity."""


def without_ids(source: Source, plan: Plan, candidates: Candidates) -> Plan:
    ids = [name for name in candidates.ids if counts_rows(_known(source.own(name)))]
    features = [feature for feature in plan.features if feature.name not in ids]
    ignored = plan.ignored + [Ignored(name=name, reason=COUNTS_ROWS) for name in ids]
    check_features_left([f for f in features if not f.is_exposure], ignored)
    return plan.model_copy(update={"features": features, "ignored": ignored})


def find_time(source: Source, plan: Plan, candidates: Candidates) -> tuple[str, str] | None:
    """The date column that new rows will follow, and the reason to think so."""
    labels = source.labelled.where(source.is_own).sample()
    names = [name for name in candidates.times if _parts_rows(labels, source.own(name))]
    order = {name: orderliness(source.own(name), labels.groups) for name in names}
    if any(order.values()):
        name = max(names, key=order.__getitem__)
        return name, f"The rows are in the order of {quoted(name)}"
    for name in names:
        values, rows = source.own(name), permutation(len(labels), 0)[:_PROBE_ROWS]
        if _is_attribute(name, values):
            continue
        if _are_harder(source, plan, labels, rows, as_times(values[rows]), None):
            return name, f"The latest rows by {quoted(name)} are harder to predict than the rest"
    return None


def as_times(values: Floats) -> Floats:
    """A row without a time counts as the earliest, so that it is never tested on."""
    return np.where(np.isnan(values), -np.inf, values)


def find_suspicions(source: Source, plan: Plan) -> list[Suspicion]:
    if (candidates := plan.candidates) is None or plan.target is None:
        return []
    labels, found = source.labelled.where(source.is_own).sample(), []
    # Only a holdout is known to share its entities with the training rows.
    for name in [] if source.has_test_dataset else candidates.entities:
        values = source.own(name)
        if (rows := entity_rows(values, labels, source[name].distinct is not None)) is None:
            continue
        # With a random time for each entity, the latest rows are those of new entities.
        distinct, entity = np.unique(values[rows], return_inverse=True)
        times = permutation(len(distinct), 0)[entity].astype(np.float64)
        if _are_harder(source, plan, labels, rows, times, entity):
            entities = np.unique(values, return_inverse=True, equal_nan=False)[1]
            found.append(Suspicion("identifies_rows", [name], entities))
    # Each costs a fit. The column with the most values identifies rows most closely.
    found = sorted(found, key=lambda one: len(np.unique(source.own(one.columns[0]))))[-1:]
    explained = {plan.time, *(name for one in found for name in one.columns)}
    # A text is known by its place in the file, which says nothing unless the text repeats.
    explained |= {f.name for f in plan.features if f.type == "text" and _is_varied(source, f.name)}
    names = [f.name for f in plan.features if f.name not in explained and not f.is_exposure]
    if names and len(plan.features) > 1:
        deciding = deciding_columns([source.own(name) for name in names], labels)
        if deciding:
            found.append(Suspicion("decides_target", [names[place] for place in deciding]))
    return found


def _is_varied(source: Source, name: str) -> bool:
    known = _known(source.own(name))
    return 2 * len(np.unique(known)) > len(known)


def _known(values: Floats) -> Floats:
    return values[~np.isnan(values)]


def _parts_rows(labels: Sample, values: Floats) -> bool:
    """Whether a fair share of the rows comes after the rest."""
    dated = replace(labels, groups=None, times=as_times(values))
    return bool(0.05 <= holdout(dated, 0.2, 0).mean() <= 0.5)


def _is_attribute(name: str, values: Floats) -> bool:
    early, late = np.quantile(_known(values), [0.05, 0.95])
    return bool(late - early > _LIFETIME or _BIRTH.search(name))


def _are_harder(
    source: Source, plan: Plan, labels: Sample, rows: Ints, times: Floats, entity: Ints | None
) -> bool:
    """Whether the latest of these rows are harder than the others, by a quick fit.

    It is told each row's entity, if any, since it is too small to memorise what a model could.
    """
    cells = [source[feature.name] for feature in plan.features[:_PROBE_COLUMNS]]
    values = [each.values[rows] for each in cells]
    n_levels = [0 if each.distinct is None else max(len(each.distinct), 1) for each in cells]
    if entity is not None:
        values.append(entity.astype(np.float64))
        n_levels.append(int(entity.max()) + 1)
    table = Table(np.array(values).T, np.array(n_levels))
    return latest_are_harder(replace(labels.take(rows), table=table, times=times), Context())
