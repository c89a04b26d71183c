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
from core.data.sample import Sample
from core.data.splitters import holdout
from core.data.table import Table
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
    ids = [name for name in candidates.ids if counts_rows(_known(source.own_column(name)))]
    features = [feature for feature in plan.features if feature.name not in ids]
    ignored = plan.ignored + [Ignored(name=name, reason=COUNTS_ROWS) for name in ids]
    check_features_left([f for f in features if not f.is_exposure], ignored)
    return plan.model_copy(update={"features": features, "ignored": ignored})


def find_time(source: Source, plan: Plan, candidates: Candidates) -> tuple[str, str] | None:
    """The date column that new rows will follow, and the reason to think so."""
    if not candidates.times:
        return None
    own = source.own()
    order = {
        name: orderliness(values, own.groups)
        for name in candidates.times
        if _parts_rows(own, values := source.own_column(name))
    }
    if any(order.values()):
        name = max(order, key=order.__getitem__)
        return name, f"The rows are in the order of {quoted(name)}"
    for name in order:
        sample = own.excerpt(source.context)
        values = sample.table.column(source.place(name))
        if _is_attribute(name, values):
            continue
        rows = permutation(len(sample), 0)[:_PROBE_ROWS]
        if _are_harder(source, plan, sample.take(rows), as_times(values[rows]), None):
            return name, f"The latest rows by {quoted(name)} are harder to predict than the rest"
    return None


def as_times(values: Floats) -> Floats:
    """A row without a time counts as the earliest, so that it is never tested on."""
    return np.where(np.isnan(values), -np.inf, values)


def find_suspicions(source: Source, plan: Plan) -> list[Suspicion]:
    if plan.candidates is None or plan.target is None:
        return []
    sample = source.own().excerpt(source.context)
    # Only a holdout is known to share its entities with the training rows.
    entities = [] if source.has_test_dataset else plan.candidates.entities
    found = _identifying(source, plan, sample, entities)
    explained = {plan.time, *(name for one in found for name in one.columns)}
    cells = {f.name: sample.table.column(source.place(f.name)) for f in plan.features}
    # A text is known by its place in the file, which says nothing unless the text repeats.
    explained |= {f.name for f in plan.features if f.type == "text" and _is_varied(cells[f.name])}
    names = [f.name for f in plan.features if f.name not in explained and not f.is_exposure]
    if names and len(plan.features) > 1:
        deciding = deciding_columns([cells[name] for name in names], sample)
        if deciding:
            found.append(Suspicion("decides_target", [names[place] for place in deciding]))
    return found


def _identifying(source: Source, plan: Plan, sample: Sample, names: list[str]) -> list[Suspicion]:
    """At most one, since each costs a fit. That with the most values identifies rows best."""
    n_values = {}
    for name in names:
        values = sample.table.column(source.place(name))
        if (rows := entity_rows(values, sample, name in source.distinct)) is None:
            continue
        # With a random time for each entity, the latest rows are those of new entities.
        distinct, entity = np.unique(values[rows], return_inverse=True)
        times = permutation(len(distinct), 0)[entity].astype(np.float64)
        if _are_harder(source, plan, sample.take(rows), times, entity):
            n_values[name] = len(np.unique(values))
    if not n_values:
        return []
    name = sorted(n_values, key=n_values.__getitem__)[-1]
    entities = np.unique(source.own_column(name), return_inverse=True, equal_nan=False)[1]
    return [Suspicion("identifies_rows", [name], entities)]


def _is_varied(values: Floats) -> bool:
    known = _known(values)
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
    source: Source, plan: Plan, sample: Sample, times: Floats, entity: Ints | None
) -> bool:
    """Whether the latest of these rows are harder than the others, by a quick fit.

    It is told each row's entity, if any, since it is too small to memorise what a model could.
    """
    columns = source.places(feature.name for feature in plan.features[:_PROBE_COLUMNS])
    values, n_levels = sample.table.read(columns), sample.table.n_levels[columns]
    if entity is not None:
        values, n_levels = np.column_stack([values, entity]), np.append(n_levels, entity.max() + 1)
    probe = replace(sample, table=Table(values, n_levels), times=times)
    return latest_are_harder(probe, Context())
