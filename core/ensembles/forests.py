"""Random forests (Breiman, 2001) and extra trees (Geurts and others, 2006): bagging of trees."""

from collections.abc import Sequence
from typing import ClassVar, Literal, Self

from pydantic import Field

from core.data.sample import Sample, Shape
from core.ensembles.bagging import Bagged, BaggingOptions
from core.ensembles.base import Listener
from core.errors import Unsuitable
from core.learners.tree import Tree, TreeOptions
from core.model.learner import Learner, Part, Rehearsal, filled
from core.runtime.context import Context

_SMALL_TABLE_ROWS = 500
_REHEARSED_SHARE = 4
"""A quarter of the trees have nearly the error of all."""


class ForestOptions(BaggingOptions, TreeOptions):
    splitter: ClassVar[Literal["best", "random"]]

    bootstrap: bool | None = Field(
        None,
        description="Draw each tree's rows with replacement, which gives an out-of-bag error. "
        "Default: true, except for extra trees without `balance` or `max_samples`.",
        examples=[True],
    )

    def resolve(self, shape: Shape) -> Self:
        self.check_task(shape)
        draws_rows = self.balance or self.max_samples < 1
        if draws_rows and self.bootstrap is False:
            raise Unsuitable(
                "balance and max_samples draw rows, so they need bootstrap to be true."
            )
        forest = self.with_defaults(
            n_estimators=300 if shape.n_rows <= _SMALL_TABLE_ROWS else 100,
            bootstrap=draws_rows or self.splitter == "best",
            max_features="sqrt" if shape.n_classes else 0.5,
        )
        tree = forest.tree().resolve(shape)
        return forest.with_defaults(**tree.model_dump(include=set(TreeOptions.model_fields)))

    def tree(self) -> Tree:
        options = {name: getattr(self, name) for name in TreeOptions.model_fields}
        return Tree(**options, splitter=self.splitter)

    def nested(self) -> list[tuple[Learner, int]]:
        return [(self.tree(), filled(self.n_estimators))]

    def rehearse(self, parts: Sequence[Part], seed: int, context: Context) -> Rehearsal:
        n_trees = -(-filled(self.n_estimators) // _REHEARSED_SHARE)
        few = self.model_copy(update={"n_estimators": n_trees})
        return Rehearsal(Learner.rehearse(few, parts, seed, context).models, self)

    def grow(
        self, sample: Sample, seed: int, context: Context, listener: Listener | None
    ) -> Bagged:
        bootstrap, n_features = filled(self.bootstrap), len(sample.features)
        return self.bag(self.tree(), bootstrap, n_features, sample, seed, context, listener)


class RandomForest(ForestOptions):
    """Full trees on bootstrap samples, each split chosen among a few random features."""

    splitter = "best"
    method: Literal["random_forest"] = Field(
        "random_forest", description="The method.", examples=["random_forest"]
    )


class ExtraTrees(ForestOptions):
    """Full trees whose candidate thresholds are random too."""

    splitter = "random"
    method: Literal["extra_trees"] = Field(
        "extra_trees", description="The method.", examples=["extra_trees"]
    )
