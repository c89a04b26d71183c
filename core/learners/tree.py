"""A decision tree: greedy binary splits on binned features (Breiman and others, 1984)."""

import math
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from pydantic import Field

from core.arrays import Floats, Indices, Ints
from core.data.sample import Sample, Shape
from core.data.table import Table
from core.errors import Unsuitable
from core.model.learner import Capability, Learner, Model, filled
from core.model.members import WeightedSum, output_scale
from core.model.options import (
    FeatureCount,
    MaxBins,
    MaxDepth,
    MaxLeafNodes,
    MinSamplesLeaf,
    MinSamplesSplit,
    MonotonicCst,
    check_monotonic,
    count_features,
    directions,
    rows_to_split,
)
from core.runtime.context import Context
from core.trees.cart.grower import grow_tree, shared_rows
from core.trees.cart.state import TreeParams
from core.trees.forest import Forest
from core.trees.joining import LooseTree

_NO_VOTES = np.empty(0, np.uint32)
_UNLIMITED = 1 << 31
_EXACT_UP_TO_ROWS = 2048


@dataclass(frozen=True, eq=False)
class TreeModel(Model, tag="tree_model"):
    forest: Forest
    """Of one tree."""

    def predict(self, table: Table, context: Context) -> Floats:
        return self.forest.total(table, np.ones(1), np.zeros(self.forest.values.shape[1]), context)

    def as_members(self) -> Forest:
        return self.forest

    def as_sum(self) -> WeightedSum:
        n_outputs = self.forest.values.shape[1]
        return WeightedSum(self.forest, np.ones(1), np.zeros(n_outputs), output_scale(n_outputs))

    def classify(self, table: Table, context: Context) -> Ints:
        """Decides once for each leaf and not for each row, since AdaBoost asks in every round."""
        [choices] = self.forest.leaves(table, context.inner(1), as_values=True)
        labels: Ints = self.decide(self.forest.values).take(choices)
        return labels


class TreeOptions(Learner):
    """The options that a forest shares with a single tree."""

    criterion: Literal["gini", "entropy", "log_loss", "squared_error"] | None = Field(
        None,
        description="What a split reduces; `log_loss` is another name for `entropy`. "
        "Default: `gini`, or `squared_error` for regression.",
        examples=["gini"],
    )
    max_depth: MaxDepth = None
    min_samples_leaf: MinSamplesLeaf = None
    min_samples_split: MinSamplesSplit = None
    max_leaf_nodes: MaxLeafNodes = None
    max_features: FeatureCount = Field(
        None,
        description="Features drawn for each split: a count, a fraction below 1, `sqrt`, `log2` "
        "or `all`. Default: all in a tree; in a forest, `sqrt`, or half for regression.",
        examples=["sqrt"],
    )
    max_bins: MaxBins = None
    monotonic_cst: MonotonicCst = None


class Tree(TreeOptions):
    """One decision tree."""

    method: Literal["tree"] = Field("tree", description="The method.", examples=["tree"])
    splitter: Literal["best", "random"] = Field(
        "best",
        description="Take each feature's best threshold, or draw one at random.",
        examples=["best"],
    )

    @property
    def capabilities(self) -> set[Capability]:
        return {"trees"}

    def resolve(self, shape: Shape) -> Self:
        if self.criterion and (self.criterion == "squared_error") == bool(shape.n_classes):
            task = "classification" if shape.n_classes else "regression"
            raise Unsuitable(
                f"criterion '{self.criterion}' does not apply to {task}: leave it out."
            )
        count_features(self.max_features, shape.n_features)
        check_monotonic(self.monotonic_cst, shape)
        return self.with_defaults(
            criterion="gini" if shape.n_classes else "squared_error",
            min_samples_leaf=1,
            max_features="all",
            max_bins=_EXACT_UP_TO_ROWS if shape.n_rows <= _EXACT_UP_TO_ROWS else 255,
        )

    def prepare(self, sample: Sample, context: Context) -> None:
        shared_rows(sample.table, filled(self.max_bins), context)

    def fit(self, sample: Sample, seed: int, context: Context) -> TreeModel:
        tree = self.grow(sample, seed, context, shares=False, votes=_NO_VOTES)
        values = np.concatenate([np.eye(sample.n_classes, sample.n_outputs), tree.own_values])
        roots, outputs = np.array([0, len(tree.nodes)]), np.zeros(1, np.int64)
        return TreeModel(Forest(tree.binner, tree.nodes, roots, values, outputs, tree.gains))

    def grow(
        self, sample: Sample, seed: int, context: Context, shares: bool, votes: Indices
    ) -> LooseTree:
        """With `shares`, the pure leaves of a regression point to the sample's target.

        Unless it is empty, `votes` gets the leaf's row of values for each row in the sample.
        """
        min_rows = filled(self.min_samples_leaf)
        params = TreeParams(
            n_shared=sample.n_classes or len(sample) * shares,
            max_depth=self.max_depth or _UNLIMITED,
            max_leaves=self.max_leaf_nodes or 0,
            min_rows=min_rows,
            min_rows_to_split=max(2 * min_rows, rows_to_split(self.min_samples_split, sample)),
            max_features=count_features(self.max_features, len(sample.features)),
            entropy=self.criterion in ("entropy", "log_loss"),
            random_cuts=self.splitter == "random",
            monotone=any((self.monotonic_cst or {}).values()),
        )
        signs = directions(self.monotonic_cst, sample.table)
        return grow_tree(sample, filled(self.max_bins), params, signs, seed, votes, context)

    def memory(self, shape: Shape) -> tuple[int, int]:
        n_rows, n_classes = shape.n_rows, shape.n_classes
        # A fit to noisy tables: the more classes there are, the fewer rows share a pure leaf.
        # Best splits need fewer leaves than random ones, and mostly get a bootstrap's rows.
        share = (1 - n_classes**-0.35 if n_classes else 1) * (
            1 if self.splitter == "random" else 0.7
        )
        n_leaves = min(
            share * n_rows,
            n_rows / (1.3 * filled(self.min_samples_leaf) - 0.3),
            self.max_leaf_nodes or math.inf,
            2 ** min(self.max_depth or 40, 40),
        )
        # Pure leaves share their values. Any other leaf has a row of its own.
        if self.max_leaf_nodes or self.min_samples_leaf != 1:
            n_own = n_leaves
        else:
            n_own = min(n_leaves, n_rows / 30) if self.max_depth else 0
        # Most splits are of a few rows, whose levels fit a short list.
        leaf_bytes = 16 + 8 * sum(min(-(-n // 64), 3) for n in shape.n_levels) // shape.n_features
        model = leaf_bytes * n_leaves + 8 * shape.n_outputs * n_own + 8 * shape.n_features
        most_bins = max(4 * filled(self.max_bins), *shape.n_levels)
        by_class = 8 * shape.n_outputs * (most_bins + n_classes)
        return int(model), 80 * n_rows + by_class
