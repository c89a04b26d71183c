"""The one interface: a learner fits a weighted sample and gives an immutable model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self, TypeAlias, TypeVar

from pydantic import BaseModel, ConfigDict

from core.arrays import Floats, Ints
from core.data.randomness import derive
from core.data.sample import Sample, Shape
from core.data.splitters import Fold
from core.data.table import Table
from core.model.stored import Stored
from core.model.trials import Trial
from core.objectives.metric import RowLoss
from core.runtime.context import Context

if TYPE_CHECKING:
    from core.model.members import Members, WeightedSum

T = TypeVar("T")

Capability: TypeAlias = Literal["members", "curves", "trees", "proximities"]
"""What a learner's models offer besides predictions.

members      Members that each predict the target on their own.
curves       An error after each member.
trees        Nothing but trees, in one flat forest.
proximities  Trees grown independently, so that sharing a leaf means that two rows are alike.
"""

Reads: TypeAlias = Literal["ordered", "smooth", "kernel", "columns"]
"""The form in which a learner wants dates and text. See `core.features`.

ordered  Numbers to cut anywhere, as trees do.
smooth   Categories and waves, for linear models.
kernel   The same, but only those that matter, since every one counts in a distance.
columns  As they are: it derives features itself, inside each of its folds.
"""


def filled(option: T | None) -> T:
    """An option of a resolved learner."""
    if option is None:
        raise ValueError("the learner was not resolved")
    return option


class Model(Stored, ABC):
    """A fitted model: a frozen dataclass that knows nothing of training."""

    @abstractmethod
    def predict(self, table: Table, context: Context) -> Floats:
        """(rows, classes) probabilities, or (rows, 1) values. No row affects another's result."""

    def decide(self, outputs: Floats) -> Ints:
        """Each row's class, given its probabilities."""
        labels: Ints = outputs.argmax(axis=1)
        return labels

    def classify(self, table: Table, context: Context) -> Ints:
        """Each row's class."""
        return self.decide(self.predict(table, context))

    @property
    def n_members(self) -> int:
        return 1

    def as_members(self) -> "Members | None":
        """The trees or models whose votes it combines."""
        return None

    def as_sum(self) -> "WeightedSum | None":
        """How its members add up, if they do."""
        return None

    def member_shares(self) -> Floats | None:
        """Each member's share of the vote, where members are weighed."""
        return None

    def member_places(self) -> tuple[int, ...] | None:
        """Each member's place among its learner's `nested` ones, where some were left out."""
        return None

    @property
    def inner(self) -> "Model":
        """The model under any features that this one derives from the user's columns."""
        return self

    def unwrap(self, table: Table, context: Context) -> tuple["Model", Table]:
        """`inner`, and the table that it reads, whose `sources` lead back to these columns."""
        return self, table


Part: TypeAlias = tuple[Sample, Fold]
"""A fold, with the sample that it divides. Folds may each have derived features of their own."""


class Rehearsal(NamedTuple):
    models: list[Model]
    """For each fold, a quick fit to its training rows that is nearly as good as a real one."""
    learner: "Learner"
    """For the fit to all rows, with any option that the folds have settled."""


class ShardCost(NamedTuple):
    """What decides whether a fit would be faster with its rows divided among workers."""

    seconds: float
    """Of one thread, for the work that shards divide."""
    n_sums: int
    """That they exchange."""
    bytes_per_sum: int


class Learner(BaseModel, ABC):
    """A method and its options. An option that is `None` takes its default from the table."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)
    needs_target: ClassVar[bool] = True

    def resolve(self, shape: Shape) -> Self:
        """This learner with every default filled in. Raises `Unsuitable` if it cannot apply."""
        return self

    def tune(self, sample: Sample, seed: int, context: Context) -> tuple[Self, list[Trial]]:
        """A resolved learner with any options that depend on the rows too, and what it tried."""
        return self, []

    @property
    def method_name(self) -> str:
        return str(dict(self)["method"])

    @property
    def chosen(self) -> "Learner":
        """The learner whose model this one gives, once it is tuned."""
        return self

    def prepare(self, sample: Sample, context: Context) -> None:
        """Do once, on all threads, the work that many fits to this table will share."""

    @abstractmethod
    def fit(self, sample: Sample, seed: int, context: Context) -> Model:
        """Fit a resolved learner. The model depends on the sample and the seed alone."""

    def rehearse(self, parts: Sequence[Part], seed: int, context: Context) -> Rehearsal:
        """Show cheaply how well this learner does on some folds. By default, by real fits."""

        def fit(number: int) -> Model:
            (sample, fold), inner = parts[number], context.for_one_of(len(parts))
            return self.fit(sample.only(fold.training), derive(seed, number), inner)

        return Rehearsal(context.map(fit, range(len(parts))), self)

    @abstractmethod
    def memory(self, shape: Shape) -> tuple[int, int]:
        """Rough bytes for a resolved learner: of its model, and of one thread's working space."""

    def working_memory(self, shape: Shape, threads: int) -> int:
        """The working space of all threads. By default, each fits one of the nested learners."""
        n_fits = sum(times for _, times in self.nested())
        return max(min(threads, n_fits), 1) * self.memory(shape)[1]

    def shard_cost(self, shape: Shape) -> ShardCost | None:
        """For a resolved learner. None if it needs all its rows on one machine."""
        return None

    def nested(self) -> list[tuple["Learner", int]]:
        """The learners inside this one, each with the number of times that it is fitted."""
        return []

    @property
    def n_fits(self) -> int:
        """The members, or rounds of boosting, that a resolved learner fits at all its levels."""
        return sum(times * inner.n_fits for inner, times in self.nested()) or 1

    @property
    def capabilities(self) -> set[Capability]:
        return set()

    @property
    def reads(self) -> Reads:
        """By default what its member wants, derived once for all of that member's fits."""
        wanted = [member.reads for member, _ in self.nested() if member.reads != "columns"]
        return wanted[0] if wanted else "ordered"

    @property
    def is_one_tree(self) -> bool:
        """Members that are single trees are joined into one flat forest."""
        return self.capabilities == {"trees"}

    def loss_function(self) -> RowLoss | None:
        """The loss of a resolved learner: one of its options, or that of all those inside it."""
        losses = {inner.loss_function() for inner, _ in self.nested()}
        return losses.pop() if len(losses) == 1 else None

    def with_defaults(self, **defaults: Any) -> Self:
        unset = {name: value for name, value in defaults.items() if getattr(self, name) is None}
        return self.model_copy(update=unset)
