"""The scoring job, as a worker runs it."""

import asyncio
import re
import sys
from collections.abc import Iterator
from functools import partial, reduce
from itertools import chain
from typing import Any

import pyarrow as pa
import sqlalchemy as sa
from pydantic import BaseModel

from app.budget import Budget
from app.errors import Invalid
from app.ingest import ColumnType, ReadLimits, ReadOptions, ingest
from app.jobs.handler import Made, Publish, Work
from app.services.cache import ModelCache
from app.services.contents import Content, storing
from app.services.datasets import NewDataset, get_dataset
from app.services.predictions import PredictOptions
from app.services.predictions.predictor import Predictor
from app.services.scoring.scorer import Scored, Scorer
from app.storage.folder import scratch
from app.writers.parquet import Slices, SpillFile
from core.runtime.context import Context

ROUND_BYTES = 64 << 20
"""The answers that may wait to be written. The blocks are shared out in rounds of this size."""
PART_BYTES = 64 << 20
"""The result is profiled and stored in parts of this size, each as an upload is."""
MAX_WARNINGS = 20


class Scoring(BaseModel):
    """A request that has passed every check, as the jobs table keeps it."""

    name: str
    model_id: str
    dataset_id: str
    keep: list[str]
    options: dict[str, Any]


async def prepare(scoring: Scoring, models: ModelCache) -> Predictor:
    served = await models.get(scoring.model_id)
    return await Predictor.prepare(served, PredictOptions.model_validate(scoring.options), models)


def memory_needed(scorer: Scorer, threads: int) -> int:
    n_blocks = sum(1 for _ in scorer.blocks())
    held = 4 * min(len(scorer.table) * scorer.row_bytes, max(ROUND_BYTES, PART_BYTES))
    return 2 * scorer.predictor.model.size_bytes + min(threads, n_blocks) * scorer.memory() + held


def run_scoring(work: Work) -> Publish:
    scoring, database, settings = Scoring.model_validate(work.request), work.database, work.settings

    async def prepared() -> Predictor:
        return await prepare(
            scoring, ModelCache(database, settings, Budget(settings.max_job_bytes))
        )

    scorer = Scorer.of(database, scoring.dataset_id, asyncio.run(prepared()), scoring.keep)
    warnings: dict[str, str] = {}
    with (
        scratch(settings) as folder,
        (folder / "slices").open("w+b") as file,
        storing(database) as store,
    ):
        slices = Slices(_slices(scorer, warnings, work.context.part(0.02, 0.8)), SpillFile(file))
        types = [f"{name}:{kind}" for name, kind in _types(work, scoring, slices.schema).items()]
        limits = ReadLimits(sys.maxsize, settings.max_columns, settings.threads)
        path, runs = folder / "part", list(slices.runs(PART_BYTES))

        def stored(number: int) -> Content:
            work.context.advance(0.8 + 0.2 * number / len(runs))
            slices.write(path, runs[number])
            options = ReadOptions(type=types)
            return store.write(lambda part: ingest(path, part, options, limits, folder))

        content = reduce(store.joined, map(stored, range(len(runs))))
        content.profile.warnings = list(warnings.values())[:MAX_WARNINGS]
        return partial(_insert, NewDataset.of(store, content, scoring.name))


def _slices(scorer: Scorer, warnings: dict[str, str], context: Context) -> Iterator[pa.Table]:
    """The result, in order. `warnings` gets the first of each kind: its text up to any figure."""
    blocks = list(scorer.blocks())
    block_bytes = max(len(block) for block in blocks) * scorer.row_bytes
    length = max(ROUND_BYTES // block_bytes, 1)
    for start in range(0, len(blocks), length):
        some = blocks[start : start + length]
        part = context.part(start / len(blocks), (start + len(some)) / len(blocks))
        results = chain.from_iterable(part.share_out(_score, (scorer, some), len(some)))
        for block, scored in zip(some, results, strict=True):
            for warning in scored.warnings:
                where = _where(block) if len(blocks) > 1 else ""
                warnings.setdefault(re.split(r" \d", warning)[0], where + warning)
            yield from scored.slices


def _score(shared: tuple[Scorer, list[range]], index: int, context: Context) -> Scored:
    scorer, blocks = shared
    try:
        return scorer.score(blocks[index], context)
    except Invalid as error:
        raise Invalid(f"{_where(blocks[index])}{error}") from None


def _where(block: range) -> str:
    return f"Among rows {block.start:,} to {block.stop - 1:,}: "


def _types(work: Work, scoring: Scoring, schema: pa.Schema) -> dict[str, ColumnType]:
    """Kept columns come first and keep their types. Labels stay text, whatever they look like."""
    known = {c.name: c.type for c in get_dataset(work.database, scoring.dataset_id).columns}
    types: dict[str, ColumnType] = {f.name: "categorical" for f in schema if f.type == pa.string()}
    return types | {new: known[old] for new, old in zip(schema.names, scoring.keep, strict=False)}


def _insert(dataset: NewDataset, connection: sa.Connection) -> Made:
    return Made(result_dataset_id=dataset.insert(connection).id)
