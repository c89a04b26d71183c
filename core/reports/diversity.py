"""How good an ensemble's members are alone, and how much they differ.

In regression the disagreement is Krogh and Vedelsby's ambiguity (1995): for a plain average, the
members' mean squared error less the ensemble's.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from core.arrays import Array, Floats
from core.ensembles.base import Boosted
from core.ensembles.blending import Blended
from core.ensembles.median import MedianBoosted
from core.ensembles.stacking import Stacked
from core.learner import Model, filled
from core.metrics import error
from core.reports.evidence import Evidence, Kind
from core.reports.members import voters_of
from core.run import Run
from core.stored import Stored
from core.table import Sample, Table
from core.trees.forest import Forest
from core.voters import ROWS_PER_BLOCK, Panel


@dataclass(frozen=True, eq=False)
class Diversity(Stored):
    """NaN stands where there were no rows, or no two members, to measure."""

    errors: Floats
    weights: Floats | None
    ensemble_error: float
    disagreement: float
    measured_on: Kind
    n_rows: int


def measure_diversity(model: Model, training: Sample, test: Sample | None, run: Run) -> Diversity:
    """On the test rows, or else out of bag, or else on the training rows."""
    evidence = filled(
        (Evidence.of(model, "test", test, len(test), run) if test else None)
        or Evidence.of(model, "oob", training, len(training), run)
        or Evidence.of(model, "train", training, len(training), run)
    )
    sample, finished = evidence.sample, count(1)
    outputs, labels = evidence.predict(run)

    def measure(rows: tuple[int, int]) -> Floats:
        totals = _measure_block(evidence, slice(*rows), outputs[slice(*rows), 0], run.inner(1))
        run.advance(min(1, next(finished) * ROWS_PER_BLOCK / len(sample)))
        return totals

    losses, weights = np.sum(run.map_blocks(measure, len(sample), ROWS_PER_BLOCK), axis=0).T
    with np.errstate(invalid="ignore"):
        means = losses / weights
    return Diversity(
        errors=means[:-1] if sample.n_classes else np.sqrt(means[:-1]),
        weights=_shares_of_the_say(model),
        ensemble_error=error(sample, outputs, labels),
        disagreement=float(means[-1]),
        measured_on=evidence.kind,
        n_rows=len(sample),
    )


def _measure_block(evidence: Evidence, rows: slice, ensemble: Floats, run: Run) -> Floats:
    """(members + 1, 2): each one's weighted loss and its weight; then those of disagreement."""
    sample = evidence.sample
    truth, weights = sample.target[rows], sample.weights[rows]
    everyone, totals = np.ones(len(truth), np.bool_), []
    # By row: the votes for each class, or the sum of squared distances from the ensemble.
    tally, n_voices = np.zeros((len(truth), sample.n_outputs)), np.zeros(len(truth))
    for member, said in enumerate(_opinions(evidence, sample.table.take(rows), run)):
        speaks = everyone if evidence.unseen is None else evidence.unseen[member, rows]
        n_voices += speaks
        if sample.n_classes:
            losses = said != truth
            tally[np.arange(len(truth)), said] += speaks
        else:
            losses = (said - truth) ** 2
            tally[:, 0] += speaks * (said - ensemble) ** 2
        totals.append(((weights * speaks * losses).sum(), (weights * speaks).sum()))
    if not sample.n_classes:
        return np.array([*totals, ((weights * tally[:, 0] / n_voices).sum(), weights.sum())])
    n_pairs = n_voices * (n_voices - 1)
    differing = (n_voices**2 - np.square(tally).sum(axis=1)) / np.maximum(n_pairs, 1)
    return np.array([*totals, ((weights * differing).sum(), weights[n_pairs > 0].sum())])


def _opinions(evidence: Evidence, table: Table, run: Run) -> Iterator[Array]:
    """Each member's labels or values."""
    model, has_classes = evidence.model, evidence.sample.n_classes > 0
    voters = Panel(model.members, False) if isinstance(model, Stacked) else voters_of(model)
    if isinstance(voters, Forest):
        for outputs in voters.each(table, (0, len(table)), run):
            yield outputs.argmax(axis=1) if has_classes else outputs[:, 0]
    elif isinstance(voters, Panel):
        for member in voters.models:
            run.check()
            outputs = member.predict(table, run)
            yield member.decide(outputs) if has_classes else outputs[:, 0]


def _shares_of_the_say(model: Model) -> Floats | None:
    weighing = model.final if isinstance(model, Stacked) else model
    kinds = Blended if isinstance(model, Stacked) else Boosted | MedianBoosted
    if not isinstance(weighing, kinds):
        return None
    shares: Floats = weighing.weights / weighing.weights.sum()
    return shares
