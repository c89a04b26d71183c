"""What the cells that revisions have set held at first, which is what a model is judged against.

People mend the labels that a model doubts. Each accepted suggestion turns one of that model's
mistakes into a success, true or not, so an error against the mended labels would flatter the next.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import sqlalchemy as sa

from app.encoding import Encoded, Label
from app.encoding.levels import Levels
from app.ingest.messages import counted, quoted
from app.schemas.datasets import Revision
from app.services.datasets import dataset_rows, find_dataset
from app.storage.database import Database
from core.arrays import Floats, Ints
from core.data.sample import Sample

FirstValues: TypeAlias = dict[str, list[tuple[int, Label | None]]]
"""By column, each row that was set and its first value."""

KEY = "first_values"
"""In a dataset's stored profile."""

N_DROPPED = "n_dropped"
"""There too: how many rows revisions have left out."""

_CELLS_AT_ONCE = 1 << 20


def after_revision(
    database: Database, parts: Sequence[sa.Row[Any]], wanted: Revision
) -> FirstValues:
    """`parts` are the dataset that is revised, and any that is appended to it."""
    found: dict[tuple[str, int], Label | None] = {}
    start = 0
    for part in parts:
        cells = [cell for cell in wanted.set if 0 <= cell.row - start < part.n_rows]
        cells.sort(key=lambda cell: cell.row)
        step = _CELLS_AT_ONCE // len(part.profile["columns"])
        for some in (cells[first : first + step] for first in range(0, len(cells), step)):
            rows = dataset_rows(database, part.id, [cell.row - start for cell in some])
            found |= {(c.column, c.row): r.get(c.column) for c, r in zip(some, rows, strict=True)}
        for column, earlier in part.profile.get(KEY, {}).items():
            found |= {(column, start + row): value for row, value in earlier}
        start += part.n_rows
    dropped = set(wanted.drop)
    in_order, values = np.sort(list(dropped)), FirstValues()
    for (column, row), value in found.items():
        if row not in dropped:
            values.setdefault(column, []).append((row - int(in_order.searchsorted(row)), value))
    return values


def n_dropped_after(parts: Sequence[sa.Row[Any]], wanted: Revision) -> int:
    return len(set(wanted.drop)) + sum(int(part.profile.get(N_DROPPED, 0)) for part in parts)


def as_judged(
    database: Database, dataset_id: str, test_dataset_id: str | None, encoded: Encoded
) -> Encoded:
    """A test dataset stays as it is, since no model suggests labels for its rows."""
    with database.read() as connection:
        profile = find_dataset(connection, dataset_id).profile
    schema, training, test = encoded.schema, encoded.training, encoded.test
    if (n_dropped := profile.get(N_DROPPED)) and schema.target and not test_dataset_id:
        warning = (
            f"Revisions dropped {counted(n_dropped, 'row')}, which the model is not tested on. If "
            "new rows can be like those, its errors are too low: give a `test_dataset_id`."
        )
        encoded = replace(encoded, warnings=[*encoded.warnings, warning])
    if not (cells := profile.get(KEY, {}).get(schema.target)):
        return encoded
    rows, values = zip(*cells, strict=True)
    targets = _as_targets(values, schema.classes, training)

    def first_target(sample: Sample, positions: Ints) -> Floats:
        _, own, given = np.intersect1d(positions, rows, True, True)
        target = sample.target.astype(np.float64)
        target[own] = np.where(np.isnan(targets[given]), target[own], targets[given])
        return target

    training = replace(training, true_target=first_target(training, encoded.training_rows))
    n_changed = int(np.count_nonzero(training.true_target != training.target))
    if test and not test_dataset_id:
        of_test = first_target(test, encoded.test_rows)
        n_changed += int(np.count_nonzero(of_test != test.target))
        test = replace(test, target=of_test)
    warning = (
        f"Revisions changed {quoted(str(schema.target))} in {counted(n_changed, 'row')}. The model "
        "learns from the new values, but is judged against the first ones: values that follow a "
        "model's suggestions would flatter it."
    )
    warnings = encoded.warnings + [warning] * (n_changed > 0)
    return replace(encoded, training=training, test=test, warnings=warnings)


def _as_targets(values: Sequence[Any], classes: list[Label] | None, training: Sample) -> Floats:
    """NaN for what no model could have predicted: a gap, a word, or a class that is gone."""
    if classes:
        codes = np.array(list(map(Levels(list(map(str, classes))).code, values)))
        return np.where(codes >= 0, codes, np.nan)
    numbers = np.array(list(map(_number, values)))
    # Or a sign that the target never has, for which a deviance is undefined.
    return np.where(np.sign(numbers) < np.sign(training.target.min()), np.nan, numbers)


def _number(value: Any) -> float:
    """A column with stray words held its numbers as text."""
    try:
        return number if math.isfinite(number := float(value)) else math.nan
    except (TypeError, ValueError):
        return math.nan
