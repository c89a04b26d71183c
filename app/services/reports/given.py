"""A stored table that a query names, read as new rows would be, and never held whole."""

import re
from collections import ChainMap
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise, starmap
from typing import TypeVar

import pyarrow as pa

from app.encoding import Encoder, Inputs, Schema
from app.errors import Invalid
from app.ingest import StoredTable
from core.data.randomness import scattered
from core.data.table import Table
from core.runtime.context import Context

T = TypeVar("T")
Task = Callable[[Table, Context], T]


@dataclass(frozen=True)
class GivenTable:
    stored: StoredTable
    schema: Schema

    def sample(self, most: int, context: Context) -> Inputs:
        """At most so many rows, from all over it."""
        rows = scattered(len(self.stored), most)
        which = f"In a sample of {most:,} rows: " * (len(rows) < len(self.stored))
        return self._encoded(self.stored.take(rows, threads=context.threads), which)

    def map(self, task: Task[T], context: Context) -> tuple[list[T], list[str]]:
        """A task's result for each row group, which a cluster may share, and the first warning of
        each kind."""
        groups = list(starmap(range, pairwise(self.stored.edges.tolist())))
        found = context.unsharded().gather(_on_group, (self, groups, task), len(groups))
        by_kind = dict(ChainMap(*(warnings for _, warnings in found)))
        return [result for result, _ in found], list(by_kind.values())

    def _encoded(self, cells: pa.Table, which: str) -> Inputs:
        """`which` says what rows these are, since a message counts among them."""
        try:
            read = Encoder(self.schema, len(cells)).from_table(cells)
        except Invalid as error:
            raise Invalid(f"{which}{error}") from None
        return replace(read, warnings=[which + warning for warning in read.warnings])


def _on_group(
    shared: tuple[GivenTable, list[range], Task[T]], index: int, context: Context
) -> tuple[T, dict[str, str]]:
    given, groups, task = shared
    rows = groups[index]
    which = f"Among rows {rows.start:,} to {rows.stop - 1:,}: " * (len(groups) > 1)
    read = given._encoded(given.stored.read(rows), which)
    kinds = (re.split(r" in \d", warning.removeprefix(which))[0] for warning in read.warnings)
    return task(read.table, context), dict(zip(kinds, read.warnings, strict=True))
