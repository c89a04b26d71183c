"""A model's index of its dataset's labelled rows."""

from dataclasses import dataclass

from app.encoding import Encoded
from app.services.loading import LoadedModel
from core.arrays import Floats, Ints
from core.data.sample import Shape
from core.evaluation.memory import floats_memory, reads_floats
from core.features.fitting import derived_shape
from core.inspection import proximity
from core.inspection.known_rows import KnownRows
from core.inspection.proximity import Proximities
from core.inspection.pruning import index_leaves
from core.model.learner import Learner
from core.runtime.context import Context
from core.trees.forest import Forest


@dataclass(frozen=True, eq=False)
class Indexed:
    """Every labelled row of the dataset, held-out ones too, in the dataset's order."""

    forest: Forest
    proximities: Proximities
    rows: Ints
    """Each one's position in the dataset."""
    target: Floats

    @property
    def nbytes(self) -> int:
        parts = self.forest.nodes, self.proximities, self.rows, self.target
        return sum(part.nbytes for part in parts)


def known_rows(model: LoadedModel, encoded: Encoded) -> KnownRows:
    """The rows of a test dataset are not among them."""
    parts = [(encoded.training, encoded.training_rows)]
    if encoded.test and model.test_dataset_id is None:
        parts.append((encoded.test, encoded.test_rows))
    return KnownRows.of(*parts)


def index_memory(learner: Learner, shape: Shape, n_trees: int) -> int:
    """Beside the samples: the index, and the rows' bins. Only texts need all rows as floats."""
    floats = 2 * floats_memory(learner, shape) if reads_floats(learner, shape) else 0
    bins = shape.n_rows * derived_shape(shape).n_features
    return proximity.memory(shape.n_rows, n_trees) + bins + floats


def index_rows(model: LoadedModel, encoded: Encoded, context: Context) -> Indexed:
    known = known_rows(model, encoded)
    forest, proximities = index_leaves(model.fitted.model, known.sample, context)
    return Indexed(forest, proximities, known.rows, known.sample.target)
