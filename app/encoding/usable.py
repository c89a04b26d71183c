"""Which columns a job learns from, as far as a dataset's profile can tell."""

import re
from collections.abc import Sized

from pydantic import BaseModel, Field

from app.encoding.selection import Selection
from app.errors import Invalid
from app.ingest import Column, Profile
from app.ingest.messages import quoted
from core.evaluation.leaks import FEWEST_ENTITIES

COUNTS_ROWS = "It counts the rows."

_FEWEST_IDS = 20
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|key|no|nr|number|index))\.?$|[a-z](Id|ID)$|^(?i:id)[\W_]")


class Ignored(BaseModel):
    name: str = Field(description="The column's name.", examples=["id"])
    reason: str = Field(description="Why it is not a feature.", examples=["It counts the rows."])


class Candidates(BaseModel):
    """Columns that only their values can tell more about."""

    times: list[str]
    ids: list[str]
    entities: list[str]


def choose_features(profile: Profile, selection: Selection) -> tuple[list[Column], list[Ignored]]:
    if selection.features is not None:
        columns = {column.name: column for column in profile.columns}
        names = [name for name in dict.fromkeys(selection.features) if name != selection.exposure]
        check_features_left(names, [])
        return [columns[name] for name in names], []
    left_out = {
        selection.target,
        selection.weight,
        selection.group,
        selection.exposure,
        *selection.exclude,
    }
    features, ignored = [], []
    for column in profile.columns:
        if column.name in left_out:
            continue
        if column.name != selection.time and (reason := _reason_to_ignore(column, profile.n_rows)):
            ignored.append(Ignored(name=column.name, reason=reason))
        else:
            features.append(column)
    check_features_left(features, ignored)
    return features, ignored


def check_features_left(features: Sized, ignored: list[Ignored]) -> None:
    if not len(features):
        reasons = "".join(f" {quoted(one.name)}: {one.reason}" for one in ignored[:5])
        raise Invalid(
            f"No column is left to learn from.{reasons} Name the columns to use in `features`."
        )


def find_candidates(profile: Profile, selection: Selection, features: list[Column]) -> Candidates:
    n_rows = profile.n_rows
    roles = selection.target, selection.weight, selection.time, selection.exposure
    others = [column for column in profile.columns if column.name not in roles]
    times = [
        column.name
        for column in others
        if column.type == "datetime" and column.n_distinct > 2 and column.n_missing < n_rows / 10
    ]
    entities = [
        column.name
        for column in others
        if column.type != "datetime"
        and (column.whole or column.type != "numeric")
        and FEWEST_ENTITIES <= column.n_distinct <= (n_rows - column.n_missing) / 1.2
    ]
    ids = [c.name for c in features if c.name not in roles and _may_be_id(c, n_rows)]
    return Candidates(
        times=times if selection.time is None and selection.target is not None else [],
        ids=ids if selection.features is None else [],
        entities=entities if selection.group is None else [],
    )


def _may_be_id(column: Column, n_rows: int) -> bool:
    if column.type != "numeric" or not column.whole or "year" in column.name.lower():
        return False
    return column.n_distinct >= max(0.9 * n_rows, _FEWEST_IDS)


def _reason_to_ignore(column: Column, n_rows: int) -> str | None:
    if column.row_labels:
        return "It is an unnamed index column."
    if column.n_distinct == 0:
        return "It has no values."
    all_different = column.whole and column.n_distinct == n_rows
    consecutive = all_different and column.max == (column.min or 0) + n_rows - 1
    if consecutive and (column.min in (0, 1) or _may_be_id(column, n_rows)):
        return COUNTS_ROWS
    if _may_be_id(column, n_rows) and _ID_NAME.search(column.name):
        return "It is named as an id, and nearly every row has its own."
    is_code = column.type == "categorical" and not column.stray_words
    if is_code and column.n_distinct > 0.9 * (n_rows - column.n_missing):
        return "It holds codes or names that are over 90% distinct."
    return None
