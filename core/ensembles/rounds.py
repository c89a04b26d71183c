"""Running a booster until it should stop, and telling a listener of its rounds on the way."""

import math

import numpy as np

from core.ensembles.base import Boosted, Listener, NewMembers
from core.runtime.context import Context
from core.trees.gbdt.booster import Booster


class Stopping:
    """Decides whether to go on, and remembers the best round.

    With `patience`, that is the one with the least loss on the booster's watched rows. Without, it
    is the latest.
    """

    def __init__(self, limit: int, reason: str | None = None, patience: int | None = None) -> None:
        self.limit, self._patience, self._least_loss = limit, patience, math.inf
        self.best_round = 0
        self.reason = reason or f"reached n_estimators ({limit})"

    def n_wanted(self, booster: Booster) -> int:
        """How many rounds may be added before it is asked again."""
        n_rounds = booster.n_rounds
        loss = booster.watched_loss() if self._patience else -n_rounds
        if loss < self._least_loss or n_rounds == 1:
            self._least_loss, self.best_round = loss, n_rounds
        if self._patience and n_rounds - self.best_round >= self._patience:
            self.reason = f"early stopping: round {self.best_round} of {n_rounds} was the best"
            return 0
        return min(self.limit - n_rounds, 1 if self._patience else self.limit)


def run_rounds(
    booster: Booster, stopping: Stopping, context: Context, listener: Listener | None
) -> Boosted:
    def ask() -> int:
        context.advance(booster.n_rounds / stopping.limit)
        return stopping.n_wanted(booster)

    baseline, per_round, link = booster.baseline, booster.n_scores, booster.loss.link
    n_told, n_wanted = 0, 1
    while n_wanted:
        n_wanted = booster.boost(n_wanted, ask)
        # Rounds after the best one so far may yet be dropped, so they are not told.
        if listener and stopping.best_round > n_told:
            rounds = range(n_told, stopping.best_round)
            forest, trace = booster.forest(rounds), {"train": booster.errors(rounds)}
            weights = np.ones(len(forest))
            listener(NewMembers(forest, weights, baseline, per_round, trace=trace, link=link))
            n_told = stopping.best_round
    return model_after(booster, stopping.best_round, stopping.reason)


def model_after(booster: Booster, n_rounds: int, stop_reason: str) -> Boosted:
    forest, link = booster.forest(range(n_rounds)), booster.loss.link
    weights = np.ones(len(forest))
    return Boosted(forest, weights, booster.baseline, booster.n_scores, 1.0, stop_reason, link)
