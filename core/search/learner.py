"""The `search` method: try a learner's options on folds of the training rows, and fit the best."""

from functools import partial
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, PrivateAttr

from core.data.randomness import derive
from core.data.sample import Sample, Shape
from core.data.splitters import cross_validation
from core.ensembles.gradient_boosting import GradientBoosting
from core.errors import Unsuitable
from core.features.fitting import fit_model
from core.model.learner import Learner, Model, Reads, ShardCost, filled
from core.model.trials import Trial
from core.objectives.metric import RowLoss
from core.runtime.context import Context
from core.search.defaults import default_space
from core.search.judge import Judge
from core.search.space import Options, Space, extremes, read_options, with_options

if TYPE_CHECKING:
    from core.catalogue import AnyLearner

_ROWS_FOR_FIVE_FOLDS = 2000


class Search(Learner):
    """Any learner, with the options that do best by the job's metric, out of fold."""

    method: Literal["search"] = Field("search", description="The method.", examples=["search"])
    estimator: "AnyLearner" = Field(
        GradientBoosting(),
        description="What to tune. Default: gradient boosting. In a model, the best trial's.",
        examples=[{"method": "random_forest"}],
    )
    n_trials: int = Field(
        30, ge=1, le=1000, description="How many sets of options to try.", examples=[30]
    )
    space: Space | None = Field(
        None,
        min_length=1,
        max_length=100,
        description="For each option, a list of values or a range. A member's option is named as "
        "`estimator.C` or `estimators.0.C`. Default: the method's main options, but for those "
        "that `estimator` sets.",
        examples=[{"max_depth": [4, 8, None], "max_features": {"low": 0.2, "high": 0.9}}],
    )
    cv: int | None = Field(
        None,
        ge=2,
        le=100,
        description="The folds that judge the best trials. On a large table the others see only "
        "the first. Default: 3, or 5 up to 2,000 rows.",
        examples=[3],
    )

    _largest: Learner | None = PrivateAttr(None)
    """The resolved trial that needs the most memory, of those at the ends of the space."""

    @property
    def reads(self) -> Reads:
        return "columns"

    @property
    def chosen(self) -> Learner:
        return self.estimator

    def resolve(self, shape: Shape) -> Self:
        """The estimator stays as written, since some defaults depend on the options beside them."""
        if not shape.task.has_target:
            raise Unsuitable("search needs a target, to tell which trial is best.")
        if _has_search(plain := self.estimator.resolve(shape)):
            raise Unsuitable("A search cannot hold another: give one `space` for all options.")
        trials: list[Learner] = [plain]
        for name, values in self._space(shape).items():
            for value in extremes(values):
                try:
                    trials.append(self._trial({name: value}, shape))
                except Unsuitable as error:
                    if self.space:
                        raise Unsuitable(f"space has {name} = {value!r}. {error}") from None
        resolved = self.with_defaults(cv=5 if shape.n_rows <= _ROWS_FOR_FIVE_FOLDS else 3)
        resolved._largest = max(trials, key=lambda trial: sum(trial.memory(shape)))
        return resolved

    def nested(self) -> list[tuple[Learner, int]]:
        """One trial's fits, and the last. `n_trials` has a limit of its own."""
        return [(self._largest or self.estimator, filled(self.cv) + 1)]

    def memory(self, shape: Shape) -> tuple[int, int]:
        model, working = (self._largest or self.estimator).memory(shape)
        return model, model + working + 32 * shape.n_rows * shape.n_outputs

    def shard_cost(self, shape: Shape) -> ShardCost | None:
        """Never faster: trials are better spread as whole fits, which exchange nothing."""
        cost = (self._largest or self.estimator).shard_cost(shape)
        return cost and cost._replace(seconds=0.0)

    def loss_function(self) -> RowLoss | None:
        return (self._largest or self.estimator).loss_function()

    def fit(self, sample: Sample, seed: int, context: Context) -> Model:
        tuned, _ = self.tune(sample, seed, context.part(0, 0.95))
        return fit_model(tuned.chosen, sample, seed, context.part(0.95, 1))

    def tune(self, sample: Sample, seed: int, context: Context) -> tuple[Self, list[Trial]]:
        # Optuna takes much memory, which a process that only predicts should not spend.
        from core.search.sampling import minimise

        shape, space = sample.shape, self._space(sample.shape)
        if not (folds := cross_validation(sample, filled(self.cv), derive(seed, -5))):
            raise Unsuitable("search needs at least two groups, or two times, to judge its trials.")
        judge = Judge(partial(self._trial, shape=shape), sample, folds, seed)
        share = judge.screening_share(self.n_trials)

        def losses(batch: list[Options]) -> list[float]:
            done, each = len(judge.tried), share / self.n_trials
            return judge.screen(batch, context.part(done * each, (done + len(batch)) * each))

        # The defaults go first, so that nothing worse than them can win.
        minimise(losses, space, self.n_trials, derive(seed, -6), with_defaults=self.space is None)
        best = judge.choose(context.part(share, 1))
        learner = self._trial(judge.tried[best][0], shape)
        defaults = read_options(self._trial({}, shape), list(space))
        trials = [
            Trial(
                number=number,
                params=options or defaults,
                value=score.value,
                n_folds=score.n_folds,
                best=number == best,
            )
            for number, (options, score) in enumerate(judge.tried)
        ]
        tuned = self.model_copy(update={"estimator": learner, "space": space})
        tuned._largest = None
        return tuned, trials

    def _space(self, shape: Shape) -> Space:
        written, resolved = self.estimator.model_dump(), self.estimator.resolve(shape)
        if space := self.space or default_space(written, resolved, shape):
            return space
        raise Unsuitable("The estimator sets all that is searched by default: give a `space`.")

    def _trial(self, options: Options, shape: Shape) -> Learner:
        # Members that were left to their defaults are written out, so that they can be named.
        resolved = dict(self.estimator.resolve(shape))
        members = {name: resolved[name] for name in ("estimator", "estimators") if name in resolved}
        return with_options(self.estimator.with_defaults(**members), options).resolve(shape)


def _has_search(learner: Learner) -> bool:
    return learner.chosen is not learner or any(_has_search(each) for each, _ in learner.nested())
