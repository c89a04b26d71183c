"""The stored size and peak memory of regression forests, which are the largest models."""

from pathlib import Path

from benchmarks.contenders import CONTENDERS
from benchmarks.race import Result, in_process, print_heading, print_row, retire, timed
from benchmarks.tables import Generated, Source, load, named, score, split
from core.model.stored import to_pieces
from core.warmup import warm_up


def forest_turn(name: str, source: Source) -> tuple[Result, float, float]:
    """A bare fit, then the peak megabytes of fitting and serialising, and the stored megabytes."""
    warm_up()
    (training, test), entry = split(load(source)), CONTENDERS[name]("random_forest", 0)
    given = entry.prepare(training)

    def fit_and_serialise() -> tuple[object, float, float, int]:
        model, seconds, megabytes = timed(lambda: entry.fit(given, training))
        return model, seconds, megabytes, sum(map(len, to_pieces(model)))

    # Both peaks count from the start of the fit.
    (model, seconds, fitting, size), _, peak = timed(fit_and_serialise)
    error = score(test, entry.predict(model, entry.prepare(test)))
    return Result(seconds, fitting, error, False), peak, size / 2**20


def main(folder: Path | None) -> None:
    columns = ["Table", "Fit: s, peak MB, RMSE", "Peak MB with storing", "Stored MB"]
    print_heading("A regression forest of 100 full trees", columns)
    for source in (named(folder, "flights"), Generated(200_000, 6, 0)):
        retire("ensembled")
        fit, peak, stored = in_process(forest_turn, "ensembled", source)()
        print_row(source, fit, f"{peak:,.0f}", f"{stored:,.0f}")
