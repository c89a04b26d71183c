"""From a dataset's profile and a job's fields to what will be learnt, without reading a row."""

from difflib import get_close_matches

from pydantic import BaseModel, Field

from app.encoding.schema import Feature, Task
from app.encoding.selection import Selection
from app.errors import Invalid
from app.ingest import Column, Profile
from app.ingest.messages import listed, quoted
from core.table import Shape

_MOST_AMBIGUOUS_VALUES = 20
_LARGEST_SQUARABLE = 1e100


class Ignored(BaseModel):
    name: str = Field(description="The column's name.", examples=["id"])
    reason: str = Field(description="Why it is not a feature.", examples=["It counts the rows."])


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
    shape: Shape
    """A close estimate of the training sample's."""


def plan(
    profile: Profile, selection: Selection, max_classes: int, test_profile: Profile | None = None
) -> Plan:
    columns = {column.name: column for column in profile.columns}
    _check_names(selection, columns)
    target = columns[selection.target]
    task = _task(target, selection.task, max_classes)
    features, ignored = _features(profile, selection)
    _check_no_stray_words([target, *features])
    if selection.weight is not None:
        _check_weights(columns[selection.weight], "the dataset")
    if selection.group is not None and columns[selection.group].n_distinct < 2:
        raise Invalid(
            f"The `group` column {quoted(selection.group)} has fewer than two groups. "
            "Leave `group` out."
        )
    if test_profile:
        _check_test_dataset(test_profile, target, task, features, selection.weight)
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
        shape=Shape(n_rows, n_levels, target.n_distinct if task == "classification" else 0),
    )


def _check_names(selection: Selection, columns: dict[str, Column]) -> None:
    roles = {
        "target": [selection.target],
        "weight": [] if selection.weight is None else [selection.weight],
        "group": [] if selection.group is None else [selection.group],
        "features": selection.features or [],
        "exclude": selection.exclude,
    }
    taken: dict[str, str] = {}
    for role, names in roles.items():
        for name in names:
            if name not in columns:
                near = get_close_matches(name[:200], columns, 1)
                hint = (
                    f"Did you mean {quoted(near[0])}?" if near else f"It has {listed(columns, 20)}."
                )
                raise Invalid(
                    f"`{role}` names {quoted(name)}, but the dataset has no such column. {hint}"
                )
            earlier = taken.setdefault(name, role)
            if earlier != role and (role != "exclude" or earlier in ("target", "features")):
                raise Invalid(
                    f"Column {quoted(name)} is named in both `{earlier}` and `{role}`. Keep one."
                )


def _task(target: Column, asked: Task | None, max_classes: int) -> Task:
    name, n_values = quoted(target.name), target.n_distinct
    _check_no_stray_words([target])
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
        check_class_count(target.name, n_values, max_classes)
    elif target.type == "categorical":
        raise Invalid(
            f"Regression needs numbers, but the target {name} holds {listed(target.examples, 3)}. "
            f"Set `task` to `classification`, or upload the file with `type={target.name}:numeric`."
        )
    else:
        _check_magnitude(target)
    return task


def check_class_count(target: str, n_classes: int, max_classes: int) -> None:
    if n_classes > max_classes:
        raise Invalid(
            f"The target {quoted(target)} has {n_classes:,} classes; the limit is {max_classes:,}. "
            "Merge rare classes, use regression for amounts, or raise ENSEMBLED_MAX_CLASSES."
        )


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


def _check_no_stray_words(columns: list[Column]) -> None:
    if mixed := [column for column in columns if column.stray_words]:
        name = mixed[0].name
        others = f" The same goes for {listed(c.name for c in mixed[1:])}." if mixed[1:] else ""
        raise Invalid(
            f"Column {quoted(name)} holds numbers and also {listed(mixed[0].stray_words)}. Upload "
            f"the file with `type={name}:numeric` to read those as missing or with "
            f"`type={name}:categorical`, or leave it out with `exclude`.{others}"
        )


def _check_magnitude(column: Column) -> None:
    if max(abs(column.min or 0), abs(column.max or 0)) > _LARGEST_SQUARABLE:
        raise Invalid(
            f"Column {quoted(column.name)} holds numbers beyond {_LARGEST_SQUARABLE:g}, whose "
            "squared errors cannot be added up. Scale it down."
        )


def _check_weights(column: Column, where: str) -> None:
    if column.type != "numeric":
        fault = f"holds {listed(column.stray_words or column.examples, 3) or 'nothing'}"
    elif column.n_missing:
        fault = f"is missing in {column.n_missing:,} of its rows"
    elif (column.min or 0) < 0:
        fault = f"holds {column.min:g}"
    elif not column.max:
        fault = "is 0 in every row"
    else:
        return _check_magnitude(column)
    raise Invalid(
        f"The `weight` column {quoted(column.name)} of {where} {fault}. Give every row a weight of "
        "0 or more, and some rows more than 0."
    )


def _check_test_dataset(
    profile: Profile, target: Column, task: Task, features: list[Column], weight: str | None
) -> None:
    columns = {column.name: column for column in profile.columns}
    if absent := [column.name for column in [target, *features] if column.name not in columns]:
        raise Invalid(
            f"The test dataset lacks {listed(absent, 20)}. It needs the target and every feature."
        )
    if not columns[target.name].n_distinct:
        raise Invalid(
            f"The test dataset has no value of {quoted(target.name)}. Choose one with labels."
        )
    for column in [target, *features]:
        other = columns[column.name]
        numbers_as_levels = (column.type, other.type) == ("categorical", "numeric")
        if other.type != column.type and other.n_distinct and not numbers_as_levels:
            raise Invalid(
                f"Column {quoted(column.name)} is {column.type} in the dataset but {other.type} in "
                f"the test dataset. Upload that with `type={column.name}:{column.type}`."
            )
    if task == "regression":
        _check_magnitude(columns[target.name])
    if weight in columns:
        _check_weights(columns[weight], "the test dataset")
