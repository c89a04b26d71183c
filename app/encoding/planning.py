"""From a dataset's profile and a job's fields to what will be learnt, without reading a row."""

from pydantic import BaseModel, Field

from app.encoding import checks
from app.encoding.schema import Feature, Task
from app.encoding.selection import Selection
from app.errors import Invalid
from app.ingest import Column, Profile
from app.ingest.messages import listed, quoted
from core.data.table import Shape
from core.objectives.task import supervised

_MOST_AMBIGUOUS_VALUES = 20


class Ignored(BaseModel):
    name: str = Field(description="The column's name.", examples=["id"])
    reason: str = Field(description="Why it is not a feature.", examples=["It counts the rows."])


class Size(BaseModel):
    n_rows: int
    n_levels: tuple[int, ...]
    n_classes: int


class Plan(BaseModel):
    target: str
    task: Task
    features: list[Feature]
    """As yet without their levels, which depend on the rows held out."""
    ignored: list[Ignored]
    weight: str | None
    group: str | None
    test_fraction: float
    seed: int
    max_classes: int
    shape: Size
    """A close estimate of the training sample's."""

    def expected_shape(self) -> Shape:
        size, columns = self.shape, tuple(feature.column for feature in self.features)
        return Shape(size.n_rows, size.n_levels, supervised(size.n_classes), columns)


def plan(
    profile: Profile, selection: Selection, max_classes: int, test_profile: Profile | None = None
) -> Plan:
    columns = {column.name: column for column in profile.columns}
    checks.check_names(selection, columns)
    target = columns[selection.target]
    task = _task(target, selection.task, max_classes)
    features, ignored = _features(profile, selection)
    checks.check_no_stray_words(features)
    if selection.weight is not None:
        checks.check_weights(columns[selection.weight], "the dataset")
    if selection.group is not None and columns[selection.group].n_distinct < 2:
        raise Invalid(
            f"The `group` column {quoted(selection.group)} has fewer than two groups. "
            "Leave `group` out."
        )
    if test_profile:
        checks.check_test_dataset(test_profile, target, task, features, selection.weight)
    test_fraction = 0 if test_profile else selection.test_fraction
    n_rows = max(1, round((profile.n_rows - target.n_missing) * (1 - test_fraction)))
    n_levels = tuple(
        max(min(c.n_distinct, n_rows), 1) if c.type == "categorical" else 0 for c in features
    )
    return Plan(
        target=target.name,
        task=task,
        features=[Feature(name=c.name, type=c.type, spelling=c.spelling) for c in features],
        ignored=ignored,
        weight=selection.weight,
        group=selection.group,
        test_fraction=test_fraction,
        seed=selection.seed,
        max_classes=max_classes,
        shape=Size(
            n_rows=n_rows,
            n_levels=n_levels,
            n_classes=target.n_distinct if task == "classification" else 0,
        ),
    )


def _task(target: Column, asked: Task | None, max_classes: int) -> Task:
    name, n_values = quoted(target.name), target.n_distinct
    checks.check_no_stray_words([target])
    if target.type == "datetime":
        raise Invalid(f"The target {name} holds dates. Choose a column of numbers or categories.")
    if n_values < 2:
        raise Invalid(
            f"The target {name} has fewer than two different values, so there is nothing "
            "to learn. Choose another."
        )
    if asked is None and target.whole and 2 < n_values <= _MOST_AMBIGUOUS_VALUES:
        raise Invalid(
            f"The target {name} holds {n_values} different whole numbers, which may be classes or "
            "amounts. Set `task` to `classification` or `regression`."
        )
    task = asked or (
        "classification" if target.type == "categorical" or n_values == 2 else "regression"
    )
    if task == "classification":
        checks.check_class_count(target.name, n_values, max_classes)
    elif target.type == "categorical":
        raise Invalid(
            f"Regression needs numbers, but the target {name} holds {listed(target.examples, 3)}. "
            f"Set `task` to `classification`, or upload the file with `type={target.name}:numeric`."
        )
    else:
        checks.check_magnitude(target)
    return task


def _features(profile: Profile, selection: Selection) -> tuple[list[Column], list[Ignored]]:
    if selection.features is not None:
        columns = {column.name: column for column in profile.columns}
        return [columns[name] for name in dict.fromkeys(selection.features)], []
    left_out = {selection.target, selection.weight, selection.group, *selection.exclude}
    features, ignored = [], []
    for column in profile.columns:
        if column.name in left_out:
            continue
        if reason := _reason_to_ignore(column, profile.n_rows):
            ignored.append(Ignored(name=column.name, reason=reason))
        else:
            features.append(column)
    if not features:
        reasons = "".join(f" {quoted(one.name)}: {one.reason}" for one in ignored[:5])
        raise Invalid(
            f"No column is left to learn from.{reasons} Name the columns to use in `features`."
        )
    return features, ignored


def _reason_to_ignore(column: Column, n_rows: int) -> str | None:
    if column.row_labels:
        return "It is an unnamed index column."
    if column.n_distinct == 0:
        return "It has no values."
    all_different = column.whole and column.n_distinct == n_rows
    if all_different and column.min in (0, 1) and column.max == (column.min or 0) + n_rows - 1:
        return "It counts the rows."
    is_text = column.type == "categorical" and not column.stray_words
    if is_text and column.n_distinct > 0.9 * (n_rows - column.n_missing):
        return "It is text that is over 90% distinct."
    return None
