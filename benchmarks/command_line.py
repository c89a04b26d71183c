"""What the command line adds to the same work over HTTP."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.race import best_seconds, print_heading, print_row
from benchmarks.service import running_service
from benchmarks.tables import Generated
from tests.harness import Server, calls
from tests.harness.processes import ENSEMBLED, run


def compare(server: Server, source: Generated, file: Path) -> None:
    source.frame()[0].round(5).to_csv(file, index=False)
    content, path = file.read_bytes(), "/api/v1/models/timed"

    def train() -> None:
        dataset_id = calls.upload_file(server, content)
        calls.train(server, dataset_id, {"method": "random_forest"}, name="timed")

    def predict() -> None:
        accept = {"Accept": "text/csv"}
        server.client.post(f"{path}/predict", content=content, headers=accept).raise_for_status()

    def command(*arguments: str) -> None:
        run([*ENSEMBLED, *arguments], {"url": server.url}).check_returncode()

    for name, over_http, arguments in (
        ("train", train, [str(file), "--target", "y", "--name", "timed"]),
        ("predict", predict, ["timed", str(file)]),
        ("outliers", lambda: calls.ok(server.client.get(f"{path}/outliers?limit=20")), ["timed"]),
    ):
        works = over_http, lambda words=(name, *arguments): command(*words)
        print_row(f"`{name}`", source, *(f"{best_seconds(work):.2f}" for work in works))


def main() -> None:
    print_heading("The command line", ["Command", "Table", "Over HTTP, s", "As a command, s"])
    with running_service() as server, TemporaryDirectory() as folder:
        for source in (Generated(1_000, 12), Generated(100_000, 12)):
            compare(server, source, Path(folder, "table.csv"))
