"""A stored table's target, weights and groups, for the rows that can be learnt from."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.encoding.checks import check_class_count
from app.encoding.levels import Levels, distinct_values
from app.encoding.planning import Plan
from app.encoding.schema import Label
from app.errors import Invalid
from app.ingest import StoredTable
from app.ingest.dates import TIMESTAMP
from app.ingest.messages import counted, listed, quoted
from app.ingest.text import Values
from core.arrays import Array, Floats, Ints, Mask
from core.data.sample import Sample
from core.data.splitters import renumbered
from core.data.table import UNSEEN, Table
from core.objectives.task import Anomaly, supervised


@dataclass(frozen=True)
class Labelled:
    rows: Ints
    """Positions in the dataset."""
    target: Floats
    classes: list[Label] | None
    weights: Floats
    groups: Ints | None
    times: Floats | None = None
    has_target: bool = True

    def __len__(self) -> int:
        return len(self.rows)

    def followed_by(self, other: "Labelled") -> "Labelled":
        """With another dataset's rows after these. Their groups are new ones."""
        groups = self.groups
        if groups is not None:
            theirs = np.arange(len(other)) if other.groups is None else other.groups
            groups = np.append(groups, theirs + groups.max() + 1)
        rows, target = np.append(self.rows, other.rows), np.append(self.target, other.target)
        return Labelled(rows, target, self.classes, np.append(self.weights, other.weights), groups)

    def where(self, mask: Mask) -> "Labelled":
        groups = None if self.groups is None else renumbered(self.groups[mask])
        times = None if self.times is None else self.times[mask]
        rows, target, weights = self.rows[mask], self.target[mask], self.weights[mask]
        return replace(self, rows=rows, target=target, weights=weights, groups=groups, times=times)

    def sample(self, table: Table | None = None) -> Sample:
        """Without a table, it serves to split the rows."""
        if table is None:
            table = Table(np.empty((len(self), 0)), np.empty(0, np.int64))
        task = supervised(len(self.classes or [])) if self.has_target else Anomaly()
        return Sample(table, self.target, task, self.weights, self.groups, times=self.times)


def read_labels(
    columns: StoredTable, plan: Plan, warnings: list[str], noun: str = "row"
) -> Labelled:
    if plan.target is None:
        n_rows = len(columns)
        everyone = np.arange(n_rows)
        return Labelled(everyone, np.zeros(n_rows), None, np.ones(n_rows), None, has_target=False)
    label = columns.label_column(plan.target) if plan.task != "regression" else plan.target
    names = [
        plan.target,
        label,
        *(name for name in (plan.weight, plan.group) if name in columns.names),
    ]
    cells = columns.read(columns=list(dict.fromkeys(filter(None, names))))
    target, groups = cells[plan.target], None
    weights = as_floats(cells[plan.weight]) if plan.weight in names else np.ones(len(target))
    labelled = np.asarray(target.is_valid())
    if n_unlabelled := target.null_count:
        warnings.append(f"Left out {counted(n_unlabelled, noun)} with no {quoted(plan.target)}.")
    if n_weightless := int(np.count_nonzero(labelled & (weights == 0))):
        warnings.append(f"Left out {counted(n_weightless, noun)} with a weight of 0.")
    rows = np.flatnonzero(labelled & (weights > 0))
    if not len(rows):
        raise Invalid(f"No {noun} has both a target and a weight above 0. Mend the weights.")
    if plan.group in names:
        groups = _groups(cells[plan.group], rows)
    weights = weights[rows]
    if plan.task == "regression":
        return Labelled(rows, as_floats(target)[rows], None, weights, groups)
    classes, numbers = _ranked(cells[label], rows, np.float64)
    return Labelled(rows, numbers, classes.to_pylist(), weights, groups)


def share_classes(
    training: Labelled, test: Labelled, plan: Plan, warnings: list[str]
) -> tuple[Labelled, Labelled]:
    """Number two datasets' classes alike.

    A class that only the test dataset has joins the model's classes. Its rows then count as errors,
    where leaving them out would flatter the model.
    """
    if training.classes is None or test.classes is None:
        return training, test
    known, theirs = training.classes, test.classes
    if isinstance(known[0], str):
        levels = Levels(list(map(str, known)))
        codes = map(levels.code, theirs)
        theirs = [
            str(label) if code == UNSEEN else known[int(code)]
            for label, code in zip(theirs, codes, strict=True)
        ]
    elif isinstance(theirs[0], str):
        theirs = list(map(float, theirs))
    new = sorted(set(theirs) - set(known))
    if len(new) == len(theirs):
        raise Invalid(
            f"The test dataset's classes ({listed(new)}) are none of the dataset's "
            f"({listed(known)}). Spell them alike."
        )
    classes = sorted([*known, *new])
    check_class_count(str(plan.target), len(classes), plan.max_classes)
    if new:
        warnings.append(
            f"Only the test dataset has {listed(new)}. The model cannot learn them, and "
            "their rows count as errors."
        )
    return _renumbered(training, known, classes), _renumbered(test, theirs, classes)


def as_floats(values: Values) -> Floats:
    """Numbers, or dates as epoch milliseconds, with NaN for null."""
    if pa.types.is_temporal(values.type):
        values = values.cast(TIMESTAMP).cast(pa.int64())
    elif not pa.types.is_primitive(values.type):
        values = values.cast(pa.float64(), safe=False)
    return np.asarray(values).astype(np.float64, copy=False)


def _renumbered(labelled: Labelled, labels: list[Label], classes: list[Label]) -> Labelled:
    number = {label: float(position) for position, label in enumerate(classes)}
    numbers = np.array([number[label] for label in labels])
    return replace(labelled, target=numbers[labelled.target.astype(np.int64)], classes=classes)


def _ranked(values: Values, rows: Ints, dtype: type = np.int64) -> tuple[Values, Array]:
    """The different values of some rows, sorted, and each row's rank; -1 if it has no value."""
    if pa.types.is_floating(values.type):
        values = pc.add(values, 0.0)  # Makes -0.0 the same as 0.0.
    distinct, places = distinct_values(values)
    places = places[rows]
    order = pc.sort_indices(distinct).to_numpy().astype(np.int64)
    order = order[np.bincount(places, minlength=len(distinct))[order] > 0]
    rank: Array = np.full(len(distinct) + 1, -1, dtype)
    rank[order] = np.arange(len(order))
    return distinct.take(order), rank[places]


def _groups(values: Values, rows: Ints) -> Ints:
    """A row without a group is a group of its own."""
    distinct, groups = _ranked(values, rows)
    alone = groups < 0
    groups[alone] = len(distinct) + np.arange(np.count_nonzero(alone))
    return groups
