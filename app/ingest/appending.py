"""The profile of one table followed by another, from their profiles and sketches alone."""

import numpy as np
import pyarrow as pa

from app.ingest import dates, numbers
from app.ingest.describe import MOST_LABELS, N_COMMONEST, number_examples
from app.ingest.messages import quoted, shortened
from app.ingest.profile import Column, Profile
from app.ingest.sketch import Kept, Sketch
from app.ingest.stored_table import HIDDEN
from app.ingest.type_inference import FEW_WORDS


def can_follow(own: Profile, added: Profile) -> bool:
    """Whether the added table's cells serve as they are stored, and need not be converted."""
    kinds = {column.name: column.holds_strings or column.type for column in added.columns}
    return all(kinds.get(c.name) == (c.holds_strings or c.type) for c in own.columns)


def join_sketches(whole: Sketch, parts: list[Sketch], columns: list[Column]) -> None:
    """If one part keeps the text of a column's numbers, the other's are counted as written."""
    for column in columns:
        hidden = HIDDEN + column.name
        has_labels = column.type == "numeric" and any(hidden in part for part in parts)
        for part in parts:
            whole[column.name].absorb(kept := part[column.name].kept())
            if has_labels and hidden in part:
                whole[hidden].absorb(part[hidden].kept())
            elif has_labels:
                whole[hidden].add(numbers.written(kept.entries["value"]))


def appended_profile(own: Profile, added: Profile, sketch: Sketch) -> Profile:
    """`sketch` is that of both tables. Types and spellings are those of the first."""
    theirs = {column.name: column for column in added.columns}
    columns = [
        _merged(column, theirs[column.name], own.n_rows, added.n_rows, sketch)
        for column in own.columns
    ]
    unmended = tuple(f"Column {quoted(c.name)} holds" for c in columns if c.stray_words)
    return Profile(
        n_rows=own.n_rows + added.n_rows,
        columns=columns,
        warnings=[warning for warning in own.warnings if warning.startswith(unmended)],
        read_as=own.read_as,
    )


def _merged(own: Column, added: Column, n_own: int, n_added: int, sketch: Sketch) -> Column:
    counts = n_own - own.n_missing, n_added - added.n_missing
    # Those that have values, the larger first.
    sides = [(own, added)[i] for i in np.argsort(np.negative(counts), kind="stable") if counts[i]]
    column, kept = own.model_copy(deep=True), sketch[own.name].kept()
    column.n_missing += added.n_missing
    if not sides:
        return column
    most = own.n_distinct + added.n_distinct
    column.n_distinct = min(max(kept.n_distinct, own.n_distinct, added.n_distinct), most)
    if own.holds_strings:
        if own.max_length is not None:  # Release 0.1 did not measure texts.
            column.max_length = max(own.max_length, added.max_length or 0)
            lengths = np.dot(counts, [own.mean_length or 0, added.mean_length or 0])
            column.mean_length = round(float(lengths) / sum(counts), 1)
        column.examples = _commonest(kept, sides[0])
        if own.stray_words:
            column.stray_words = list(dict.fromkeys(own.stray_words + added.stray_words))[
                :FEW_WORDS
            ]
        return column
    column.whole = all(side.whole for side in sides)
    marks = list(map(_landmarks, sides))
    if min(marks)[-1] < max(marks)[0]:
        column.n_distinct = most  # They share no value, as the parts of a row counter do not.
    least, greatest = min(each[0] for each in marks), max(each[-1] for each in marks)
    offsets = [side.spelling.utc_offset for side in sides]
    is_zoned = any(offset is not None for offset in offsets)
    # Examples are instants, and the sketch has times on their own clocks.
    landmarks = sorted({least, *(marks[0][1:-1] if is_zoned else _middle(kept)), greatest})
    if own.type == "numeric":
        column.min, column.max = float(least), float(greatest)
        column.examples = number_examples(landmarks)
        if column.whole:
            column.n_distinct = min(column.n_distinct, int(greatest - least) + 1)
        column.n_labels = _n_labels(column, sketch)
    else:
        stamps = pa.array(landmarks, dates.TIMESTAMP)
        column.examples = dates.written(stamps, column.whole).to_pylist()
        if is_zoned:  # As in `usual_offset`, it is 0 as soon as some time has no offset.
            column.spelling.utc_offset = offsets[0] if all(offsets) else 0
    return column


def _landmarks(column: Column) -> list[float]:
    """Its examples, which unlike `min` and `max` have every digit of a long integer."""
    if column.type == "datetime":
        return list(np.array(column.examples, "datetime64[ms]").astype(np.int64).tolist())
    return [int(text) if text.lstrip("-").isdecimal() else float(text) for text in column.examples]


def _middle(kept: Kept) -> list[float]:
    """The median as a list of one, or of none if nothing was kept."""
    values, counts = (kept.entries[name].to_numpy() for name in ("value", "count"))
    order = np.argsort(values)
    return list(values[order[np.cumsum(counts[order]) > counts.sum() // 2][:1]].tolist())


def _commonest(kept: Kept, larger: Column) -> list[str]:
    """A sample of the values would miss the frequent ones, which the larger table's profile has."""
    if kept.n_distinct > len(kept.entries):
        return larger.examples
    order = np.argsort(-kept.entries["count"].to_numpy(), kind="stable")[:N_COMMONEST]
    return list(map(shortened, kept.entries["value"].take(order).to_pylist()))


def _n_labels(column: Column, sketch: Sketch) -> int | None:
    if HIDDEN + column.name not in sketch or column.n_distinct > MOST_LABELS:
        return None
    count = sketch[HIDDEN + column.name].kept().n_distinct
    return count if count > column.n_distinct else None
