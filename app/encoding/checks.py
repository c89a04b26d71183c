"""What can be known to be wrong with a job from its datasets' profiles alone."""

from collections.abc import Sequence
from difflib import get_close_matches

from app.encoding.levels import Levels
from app.encoding.schema import Label, Task
from app.encoding.selection import Selection
from app.errors import Invalid
from app.ingest import Column, Profile
from app.ingest.messages import listed, quoted, shortened
from app.ingest.options import LONGEST_TEXT
from core.data.sample import LARGEST_TARGET

_BINARY = "classification", 2
_WITHOUT_TARGET = {"dataset_id", "name", "learner", "task", "features", "exclude", "seed"}
"""The fields that a job without a target may have."""
_MAY_ALSO_BE = {
    "exclude": ("weight", "group"),
    "time": ("features", "exclude", "group"),
    "exposure": ("features", "exclude", "weight"),
}


def check_names(selection: Selection, columns: dict[str, Column]) -> None:
    roles = {
        "target": [] if selection.target is None else [selection.target],
        "weight": [] if selection.weight is None else [selection.weight],
        "group": [] if selection.group is None else [selection.group],
        "features": selection.features or [],
        "exclude": selection.exclude,
        "time": [selection.time] if selection.time else [],
        "exposure": [] if selection.exposure is None else [selection.exposure],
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
            if earlier != role and earlier not in _MAY_ALSO_BE.get(role, ()):
                raise Invalid(
                    f"Column {quoted(name)} is named in both `{earlier}` and `{role}`. Keep one."
                )


def check_without_target(selection: Selection) -> None:
    if selection.task != "anomaly":
        raise Invalid(
            "`target` is missing. Name the column to predict, or to find unusual rows without "
            "one, set `task` to `anomaly`."
        )
    given = selection.model_dump(exclude_unset=True, exclude=_WITHOUT_TARGET)
    if fields := [f"`{name}`" for name, value in given.items() if value]:
        raise Invalid(
            f"`task: anomaly` learns from every row alike and has no target to be tested against. "
            f"Leave out {', '.join(fields)}."
        )


def check_class_count(target: str, n_classes: int, max_classes: int) -> None:
    if n_classes > max_classes:
        raise Invalid(
            f"The target {quoted(target)} has {n_classes:,} classes; the limit is {max_classes:,}. "
            "Merge rare classes, use regression for amounts, or raise ENSEMBLED_MAX_CLASSES."
        )


def check_no_stray_words(columns: list[Column]) -> None:
    if mixed := [column for column in columns if column.stray_words]:
        name = mixed[0].name
        others = f" The same goes for {listed(c.name for c in mixed[1:])}." if mixed[1:] else ""
        raise Invalid(
            f"Column {quoted(name)} holds numbers and also {listed(mixed[0].stray_words)}. Upload "
            f"the file with `type={name}:numeric` to read those as missing or with "
            f"`type={name}:categorical`, or leave it out with `exclude`.{others}"
        )


def check_text_lengths(profile: Profile, names: set[str]) -> None:
    for column in profile.columns:
        if column.name in names and (column.max_length or 0) > LONGEST_TEXT:
            raise Invalid(
                f"Column {quoted(column.name)} has a text of {column.max_length:,} characters; the "
                f"limit is {LONGEST_TEXT:,}. Shorten it, or leave the column out with `exclude`."
            )


def check_magnitude(column: Column) -> None:
    if max(abs(column.min or 0), abs(column.max or 0)) > LARGEST_TARGET:
        raise Invalid(
            f"Column {quoted(column.name)} holds numbers beyond {LARGEST_TARGET:g}, whose "
            "squared errors cannot be added up. Scale it down."
        )


def check_weights(column: Column, where: str) -> None:
    if fault := _fault_as_factor(column, may_be_zero=True):
        raise Invalid(
            f"The `weight` column {quoted(column.name)} of {where} {fault}. Give every row a "
            "weight of 0 or more, and some rows more than 0."
        )
    check_magnitude(column)


def check_exposure_column(column: Column, where: str) -> None:
    if fault := _fault_as_factor(column, may_be_zero=False):
        raise Invalid(
            f"The `exposure` column {quoted(column.name)} of {where} {fault}. It must be above 0 "
            "in every row: drop the others."
        )
    check_magnitude(column)


def _fault_as_factor(column: Column, may_be_zero: bool) -> str | None:
    if column.type != "numeric":
        return f"holds {listed(column.stray_words or column.examples, 3) or 'nothing'}"
    if column.n_missing:
        return f"is missing in {column.n_missing:,} of its rows"
    if (column.min or 0) < 0 or not (column.min or may_be_zero):
        return f"holds {column.min:g}"
    return None if column.max else "is 0 in every row"


def check_time(column: Column) -> None:
    if column.type not in ("datetime", "numeric"):
        fault = f"holds {listed(column.examples, 3) or 'nothing'}"
    elif column.n_distinct < 2:
        fault = "has fewer than two different values"
    else:
        return
    raise Invalid(
        f"The `time` column {quoted(column.name)} {fault}. Choose a column of dates or numbers "
        "that vary, or leave `time` out."
    )


def check_two_classes(selection: Selection, target: Column, task: Task) -> None:
    for field in ("positive", "costs"):
        if getattr(selection, field) is not None and (task, target.n_distinct) != _BINARY:
            raise Invalid(
                f"`{field}` is for two classes, and the target {quoted(target.name)} has "
                f"{target.n_distinct:,} values. Leave it out."
            )
    # The examples are both classes, unless a long one was cut short.
    if selection.positive is not None and shortened(str(selection.positive)) == str(
        selection.positive
    ):
        class_number(selection.positive, target.examples)


def class_number(positive: bool | Label, classes: Sequence[Label]) -> int:
    code = Levels(list(map(str, classes))).code(positive)
    if not code >= 0:
        raise Invalid(f"`positive` is {quoted(positive)}, but the classes are {listed(classes)}.")
    return int(code)


def check_test_dataset(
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
        as_strings = column.holds_strings and other.type != "datetime"
        if other.type != column.type and other.n_distinct and not as_strings:
            raise Invalid(
                f"Column {quoted(column.name)} is {column.type} in the dataset but {other.type} in "
                f"the test dataset. Upload that with `type={column.name}:{column.type}`."
            )
    if task == "regression":
        check_magnitude(columns[target.name])
    if weight in columns:
        check_weights(columns[weight], "the test dataset")
