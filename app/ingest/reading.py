"""One reading of one file: what it was told, what it has found, and its scratch space."""

import mmap
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO

import pyarrow as pa

from app.budget import claim
from app.errors import Invalid, TooLarge
from app.ingest.options import ReadAs, ReadLimits, ReadOptions

IN_MEMORY = 192 << 20
"""The bytes of a table that are held in memory. A larger one is mapped from a scratch file."""
_MOST_THREADS = 4
_BYTES_PER_ARRAY = 300
"""What describes one column of one batch, which stays in memory even if its cells are mapped."""


@dataclass(frozen=True)
class Expected:
    """What a model knows of a file that it is to predict."""

    columns: frozenset[str]
    as_text: frozenset[str]
    """The columns whose text is needed, though they may look like numbers."""
    max_rows: int
    percent: frozenset[str]
    trained: ReadAs | None
    """How the training file was read. Models from release 0.1 do not know."""
    keeps_bare_na: bool
    keeps_single_quotes: bool
    """These two are for a model that learnt such cells as they were written."""


@dataclass
class Reading:
    options: ReadOptions
    limits: ReadLimits
    scratch_folder: Path | None = None
    expected: Expected | None = None
    read_as: ReadAs = field(init=False)
    warnings: list[str] = field(default_factory=list)
    unnamed_column: str | None = None
    """The name given to a first column that had none."""
    index_columns: set[str] = field(default_factory=set)
    byte_columns: set[str] = field(default_factory=set)
    percent_columns: set[str] = field(default_factory=set)
    quotes_text: bool = False
    _claimed: int = 0
    _table_bytes: int = 0
    _files: ExitStack = field(default_factory=ExitStack)
    _mapped: list[mmap.mmap] = field(default_factory=list)

    def __post_init__(self) -> None:
        given = {name: getattr(self.options, name) for name in ("ragged", "missing", "type")}
        self.read_as = ReadAs.model_construct(**given)

    @property
    def threads(self) -> int:
        """Each holds a stretch of the file or a whole column, so a few bound the memory."""
        return min(self.limits.threads, _MOST_THREADS)

    def close(self) -> None:
        self._files.close()

    def warn(self, warning: str) -> None:
        """Once, though a file may be read twice."""
        if warning not in self.warnings:
            self.warnings.append(warning)

    def check_size(self, n_bytes: int) -> None:
        if n_bytes > self.limits.max_bytes:
            setting = (
                "ENSEMBLED_MAX_PREDICT_BYTES" if self.expected else "ENSEMBLED_MAX_UPLOAD_BYTES"
            )
            raise TooLarge(
                f"The file's content is larger than the limit of {self.limits.max_bytes:,} bytes. "
                f"Send fewer rows or columns, or raise {setting}."
            )

    def check_width(self, n_columns: int, spare: int = 0) -> None:
        if n_columns > self.limits.max_columns + spare:
            raise Invalid(
                f"The file has {n_columns:,} columns; the limit is {self.limits.max_columns:,}. "
                "Send fewer, or raise ENSEMBLED_MAX_COLUMNS."
            )

    def check_height(self, n_rows: int) -> None:
        if self.expected:
            check_prediction_rows(n_rows, self.expected.max_rows)

    def claim_briefly(self, n_bytes: int) -> None:
        """For memory that one step frees before the next needs its own, so the most counts."""
        claim(max(n_bytes - self._claimed, 0))
        self._claimed = max(n_bytes, self._claimed)

    def claim_beside_table(self, n_bytes: int) -> None:
        self.claim_briefly(self._table_bytes + n_bytes)

    def scratch_file(self) -> IO[bytes]:
        return self._files.enter_context(NamedTemporaryFile(dir=self.scratch_folder))

    def gather(self, batches: Iterable[pa.RecordBatch]) -> pa.Table:
        """Batches as one table, which takes little memory however large it is."""
        remaining = self._counted(batches)
        held: deque[pa.RecordBatch] = deque()
        n_bytes = 0
        for batch in remaining:
            held.append(batch)
            n_bytes += batch.get_total_buffer_size()
            self.claim_briefly(n_bytes)
            if n_bytes > IN_MEMORY:
                let_go = (held.popleft() for _ in range(len(held)))
                return self._spilled(batch.schema, chain(let_go, remaining))
        if not any(len(batch) for batch in held):
            raise Invalid("The file has no rows of data. Send a table with at least one row.")
        self._table_bytes = n_bytes
        return pa.Table.from_batches(held)

    def release_pages(self) -> None:
        """Hand back the memory of the mapped parts that have been read. They stay readable."""
        if hasattr(mmap, "MADV_DONTNEED"):
            for mapping in self._mapped:
                mapping.madvise(mmap.MADV_DONTNEED)

    def _counted(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        n_rows = 0
        for batch in batches:
            n_rows += len(batch)
            self.check_height(n_rows)
            claim(_BYTES_PER_ARRAY * batch.num_columns)
            yield batch

    def _spilled(self, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> pa.Table:
        file = self.scratch_file()
        with pa.ipc.new_stream(file.name, schema) as writer:
            for batch in batches:
                writer.write_batch(batch)
        self._mapped.append(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        held = []
        for batch in pa.ipc.open_stream(pa.py_buffer(self._mapped[-1])):
            held.append(batch)
            self.release_pages()
        return pa.Table.from_batches(held)


def check_prediction_rows(n_rows: int, max_rows: int) -> None:
    if n_rows > max_rows:
        raise TooLarge(
            f"A prediction takes at most {max_rows:,} rows. Send them in several requests, or "
            "raise ENSEMBLED_MAX_PREDICT_ROWS."
        )
