"""How the time and memory of each method grow with ten times the rows."""

from benchmarks.fitting import fit_turn
from benchmarks.race import Result, print_heading, print_row, race, retire
from benchmarks.tables import Generated

SIZES = 20_000, 200_000
METHODS = [
    *("tree", "linear", "logistic", "random_forest", "extra_trees", "bagging"),
    *("gradient_boosting", "adaboost", "stacking", "auto"),
]


def _print_growth(name: str, small: Result, large: Result) -> None:
    times = f"{small.seconds:.3f} → {large.seconds:.3f}"
    memory = f"{small.megabytes:.0f} → {large.megabytes:.0f}"
    print_row(f"`{name}`", times, f"{large.seconds / small.seconds:.1f}×", memory)


def main() -> None:
    title = "Each method, from 16,000 to 160,000 training rows"
    print_heading(title, ["Method", "Seconds", "Growth", "Peak MB"])
    for method in METHODS:
        sources = (Generated(size, n_classes=0 if method == "linear" else 2) for size in SIZES)
        _print_growth(method, *(_afresh(method, source) for source in sources))


def _afresh(work: str, source: Generated) -> Result:
    retire("ensembled")
    return race(fit_turn, ["ensembled"], work, source)["ensembled"]
