"""Which rows a job trains on and which it tests on, and why."""

import hashlib
import json
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np
from pydantic import BaseModel, Field

from app.encoding.planning import Plan
from app.encoding.screening import as_times, find_time, without_ids
from app.encoding.source import Source
from app.errors import Invalid
from app.ingest.messages import counted, quoted
from core.arrays import Ints, Mask
from core.data.repeats import group_copies, row_hashes
from core.data.splitters import Fold, random_holdout, split
from core.model.stored import Stored

SplitKind: TypeAlias = Literal["random", "time", "dataset", "none"]

_TOLERATED_COPIES = 0.01
"""So few cannot move a metric by more than that share, and grouping them would slow the job."""


class Split(BaseModel):
    kind: SplitKind = Field(
        description="The test rows: some at `random`, the latest in `time`, another `dataset`, "
        "or `none`.",
        examples=["random"],
    )
    column: str | None = Field(
        description="The `time` column, which folds and early stopping follow too.", examples=[None]
    )
    reason: str = Field(
        description="What was done, and why.",
        examples=["No `time` is in use, so a random 20% of the rows were held out."],
    )
    fingerprint: str = Field(
        description="Equal for models that were tested on the same rows and target.",
        examples=["3f9a1c07b2d45e68"],
    )


@dataclass(frozen=True, eq=False)
class Partition(Stored, tag="partition"):
    """Each array has an entry for each row of a `Source`."""

    training: Mask
    test: Mask
    copies: Ints | None = None
    """Each row's group of identical rows, if these were kept together."""


@dataclass(frozen=True)
class Choice:
    plan: Plan
    """With its ids set aside, and its `time` and `refit` settled."""
    partition: Partition
    kind: SplitKind
    reason: str

    def described(self, tested_dataset_id: str) -> Split:
        plan = self.plan
        key = [self.kind, tested_dataset_id, plan.target, plan.task, plan.weight, self._test_rows()]
        fingerprint = hashlib.sha256(json.dumps(key).encode()).hexdigest()[:16]
        return Split(kind=self.kind, column=plan.time, reason=self.reason, fingerprint=fingerprint)

    def _test_rows(self) -> object:
        """Named as a model of format 1 names them where it can, so that both rank together."""
        plan, test = self.plan, self.partition.test
        if self.kind == "random" and self.partition.copies is None:
            return [plan.test_fraction, plan.seed, plan.group]
        if self.kind in ("dataset", "none") and (test := test[~self.partition.training]).all():
            return None
        return hashlib.sha256(test.tobytes()).hexdigest()


def choose(source: Source, plan: Plan) -> Choice:
    why = f"`time` is {quoted(plan.time)}" if plan.time else "No `time` is in use"
    copies = None
    if candidates := plan.candidates:
        plan = without_ids(source, plan, candidates)
        if found := find_time(source, plan, candidates):
            plan, why = plan.model_copy(update={"time": found[0]}), found[1]
        copies = _copies(source, plan)
    arrange(source, plan, copies)
    kind, (training, test), reason = _parts(source, plan, why)
    if copies is not None:
        n_copies = source.n_own - 1 - copies[: source.n_own].max()
        reason += f" Copies of a row stay with it: there are {n_copies:,}."
    if plan.group:
        reason += f" The rows of each {quoted(plan.group)} stay together."
    wanted = plan.time is not None if plan.refit is None else plan.refit
    plan = plan.model_copy(update={"refit": wanted and kind in ("random", "time")})
    return Choice(plan, Partition(training, test, copies), kind, reason)


def arrange(source: Source, plan: Plan, copies: Ints | None) -> None:
    """Give the source's rows their times, and their groups of copies."""
    times = as_times(source.table.column(source.place(plan.time))) if plan.time else None
    groups = source.labelled.groups if copies is None else copies
    source.labelled = replace(source.labelled, groups=groups, times=times)


def _parts(source: Source, plan: Plan, why: str) -> tuple[SplitKind, Fold, str]:
    own, labels = source.is_own, source.labelled.sample()
    if source.has_test_dataset:
        test = ~own & ~_seen_in_training(source, plan) if plan.candidates else ~own
        return "dataset", Fold(own, test), "It was tested on another dataset."
    if plan.target is None:
        return "none", Fold(own, ~own), "There is no target to test against, so every row was used."
    if not plan.test_fraction:
        return "none", Fold(own, ~own), "`test_fraction` is 0, so no row was held out."
    if plan.candidates:
        fold = split(labels, plan.test_fraction, plan.seed)
    else:
        held_out = random_holdout(labels, plan.test_fraction, plan.seed)
        fold = Fold(~held_out, held_out)
    if not (fold.test.any() and fold.training.any()):
        reason = "There are too few rows or groups to hold any out, so none is tested."
        source.warnings.append(reason)
        return "none", Fold(own, ~own), reason
    share = f"{fold.test.mean():.0%}"
    if not plan.time:
        return "random", fold, f"{why}, so a random {share} of the rows were held out."
    reason = f"{why}, so it was tested on {share} of the rows, all later than those trained on."
    if n_unused := np.count_nonzero(~fold.training & ~fold.test):
        reason += f" So that no group is on both sides, {counted(int(n_unused), 'row')} sat out."
    return "time", fold, reason


def _copies(source: Source, plan: Plan) -> Ints | None:
    if plan.group or plan.target is None:
        return None
    names = [feature.name for feature in plan.features] + ([plan.time] if plan.time else [])
    columns = source.places(dict.fromkeys(names))
    copies = group_copies(source.own(), columns, source.context, _TOLERATED_COPIES)
    if copies is None:
        return None
    return np.append(copies, source.n_own + np.arange(len(source.labelled) - source.n_own))


def _seen_in_training(source: Source, plan: Plan) -> Mask:
    """The test dataset's rows that the dataset has too, beyond those that chance would give."""
    own, sample = source.is_own, source.labelled.sample(source.table)
    columns = source.places(feature.name for feature in plan.features)
    copies = group_copies(sample, columns, source.context)
    seen = np.zeros(len(own), np.bool_) if copies is None else np.isin(copies, copies[own]) & ~own
    n_seen, n_test = int(seen.sum()), int((~own).sum())
    same = np.array_equal(sample.target[own], sample.target[~own])
    if same:
        hashes = row_hashes(sample.table, source.context, columns)
        same = np.array_equal(hashes[own], hashes[~own])
    if same or n_seen > n_test / 2:
        raise Invalid(
            f"{n_test if same else n_seen:,} of the test dataset's {n_test:,} rows are in the "
            "dataset too, so it cannot show the error on new rows. Choose another, or leave "
            "`test_dataset_id` out."
        )
    if n_seen:
        source.warnings.append(f"Left out {counted(n_seen, 'test row')} that the dataset has too.")
    return seen
