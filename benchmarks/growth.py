"""How the time and memory of each method and report grow with ten times the rows."""

from collections.abc import Callable
from functools import cache, lru_cache, partial

import numpy as np

from benchmarks.contenders import CONTENDERS, THREADS
from benchmarks.fitting import fit_turn
from benchmarks.race import Result, print_heading, print_row, race, retire, timed
from benchmarks.tables import Generated, load, split
from core.data.table import Sample
from core.ensembles.forests import RandomForest
from core.evaluation.training import train
from core.inspection import mds
from core.inspection.bias_variance import decompose
from core.inspection.diversity import measure_diversity
from core.inspection.importance import measure_importance
from core.inspection.known_rows import KnownRows
from core.inspection.leaf_mates import count_mates
from core.inspection.neighbors import nearest
from core.inspection.new_row_scores import NewRowScorer
from core.inspection.outlier_scores import outlier_scores
from core.inspection.outliers import find_outliers
from core.inspection.proximity import Proximities, leaves_of
from core.learners.tree import Tree
from core.runtime.context import Context
from core.warmup import warm_up

SIZES = 20_000, 200_000
METHODS = [
    *("tree", "linear", "logistic", "random_forest", "extra_trees", "bagging"),
    *("gradient_boosting", "adaboost", "stacking", "auto"),
]
REPORTS = [
    *("curves", "outliers", "map", "neighbors", "neighbors=5"),
    *("importance", "diversity", "bias-variance"),
]
CONTEXT = Context(THREADS)


def report_turn(_name: str, report: str, source: Generated) -> Result:
    _, seconds, megabytes = timed(_reports(source)[report]())
    return Result(seconds, megabytes, 0, True)


@lru_cache(1)
def _reports(source: Generated) -> dict[str, Callable[[], Callable[[], object]]]:
    """For each report on a forest, what prepares its work. Only the work is timed."""
    warm_up()
    training, test = split(load(source))
    model = CONTENDERS["ensembled"]("random_forest", 2).fit(training.table, training)

    def index(sample: Sample) -> Proximities:
        return Proximities.of(model.members, sample, CONTEXT)

    def draw_map(sample: Sample) -> object:
        indexed = index(sample)
        scores = outlier_scores(indexed, count_mates(indexed, CONTEXT), CONTEXT)
        chosen = mds.choose_rows(sample.labels, scores, 0)
        return mds.coordinates(indexed.leaves[indexed.by_row(sample.rows)[chosen]], CONTEXT)

    @cache
    def scorer() -> NewRowScorer:
        return NewRowScorer.of(index(training), CONTEXT)

    def query(known: NewRowScorer) -> object:
        new = test.take(np.arange(1000))
        leaves = leaves_of(model.members, new.table, CONTEXT)
        return nearest(known.index, leaves, 5, CONTEXT), known.scores(leaves, new.labels, CONTEXT)

    tree = Tree().resolve(training.shape)
    on_a_sample = {
        "curves": lambda sample: train(RandomForest(), sample, test.take(test.rows), 0, CONTEXT),
        "outliers": lambda sample: find_outliers(
            RandomForest(), model, KnownRows.of((sample, sample.rows)), 0, CONTEXT
        ),
        "map": draw_map,
        "neighbors": index,
        "importance": lambda sample: measure_importance(model, sample, test, 0, CONTEXT),
        "diversity": lambda sample: measure_diversity(model, sample, test, CONTEXT),
        "bias-variance": lambda sample: decompose(tree, sample, test, 30, 0, CONTEXT),
    }
    # A new copy each time, so that no bins are left from the last turn.
    return {
        name: lambda work=work: partial(work, training.take(training.rows))
        for name, work in on_a_sample.items()
    } | {"neighbors=5": lambda: partial(query, scorer())}


def _print_growth(name: str, small: Result, large: Result) -> None:
    times = f"{small.seconds:.3f} → {large.seconds:.3f}"
    memory = f"{small.megabytes:.0f} → {large.megabytes:.0f}"
    print_row(f"`{name}`", times, f"{large.seconds / small.seconds:.1f}×", memory)


def main() -> None:
    title, columns = "from 16,000 to 160,000 training rows", ["Seconds", "Growth", "Peak MB"]
    print_heading(f"Each method, {title}", ["Method", *columns])
    for method in METHODS:
        sources = (Generated(size, n_classes=0 if method == "linear" else 2) for size in SIZES)
        _print_growth(method, *(_afresh(fit_turn, method, source) for source in sources))
    print_heading(f"Each report on a forest, {title}", ["Report", *columns])
    for report in REPORTS:
        _print_growth(report, *(_afresh(report_turn, report, Generated(size)) for size in SIZES))


def _afresh(turn: Callable[..., Result], work: str, source: Generated) -> Result:
    retire("ensembled")
    return race(turn, ["ensembled"], work, source)["ensembled"]
