"""Pin a release: have it fill a small database from generated tables, and record what it answers.

    python -m tests.releases.pin CHECKOUT_OF_THE_RELEASE

This writes a folder, named after the release's version, that `test_upgrade.py` finds by itself.
A pin is never made again or edited, since it stands for what users have.
"""

import json
import lzma
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from tests.harness import Process, Server
from tests.harness.calls import model_of, ok, outcome
from tests.harness.processes import run

PINS = Path(__file__).parent
DATABASE, ANSWERS = "ensembled.db.xz", "answers.json.xz"

# With -P, the release is imported from PYTHONPATH and not from the working folder.
RELEASE = (sys.executable, "-P", "-m", "app.cli")
FEATURES = ["size", "age", "colour", "shop", "opened", "member", "share"]
WORDS = ["worn", "plain", "sound", "fresh", "très bon", "fine", "rare", "perfect"]
FEW = {"n_estimators": 6}
FOREST = {"method": "random_forest", "min_samples_leaf": 3, **FEW}
BOOSTING = {"method": "gradient_boosting", **FEW}
TREE = {"method": "tree", "max_depth": 4}
TREND = {"method": "trend", "estimator": BOOSTING}
SEARCH = {"method": "search", "estimator": TREE, "n_trials": 3}
COSTS = {"false_positive": 1, "false_negative": 4}
LEARNERS = {
    "tree": TREE,
    "svm": {"method": "svm"},
    "forest": FOREST,
    "extra": {"method": "extra_trees", "min_samples_leaf": 3, **FEW},
    "bagged-trees": {"method": "bagging", "estimator": TREE, "max_features": 0.7, **FEW},
    "bagged-svm": {"method": "bagging", "estimator": {"method": "svm"}, "n_estimators": 2},
    "adaboost": {"method": "adaboost", "estimator": TREE, **FEW},
    "boosting": BOOSTING,
    "stack": {"method": "stacking", "estimators": [FOREST, BOOSTING]},
    "tree-on-stack": {"method": "stacking", "estimators": [FOREST, TREE], "final_estimator": TREE},
}
# `auto` has hundreds of trees whatever it is asked, so it gets the fewest rows.
AUTO = {"learner": {"method": "auto"}, "dataset_id": "tiny"}
SPLITS = {
    "grouped": {"group": "customer", "weight": "weight"},
    "weighted": {"weight": "weight", "test_fraction": 0.3, "seed": 7},
    "tested": {"test_dataset_id": "test"},
    "whole": {"test_fraction": 0},
    "whole-grouped": {"test_fraction": 0, "group": "customer"},
}
MODELS = {
    **{
        f"{target}-{name}": {"target": target, "learner": learner}
        for target in ("kind", "price")
        for name, learner in LEARNERS.items()
    },
    **{
        f"{target}-{name}": {"target": target, "learner": FOREST, **split}
        for target in ("kind", "price")
        for name, split in SPLITS.items()
    },
    "kind-auto": {"target": "kind", **AUTO},
    "price-auto": {"target": "price", **AUTO},
    "kind-logistic": {"target": "kind", "learner": {"method": "logistic"}, "weight": "weight"},
    "price-linear": {"target": "price", "learner": {"method": "linear"}, "weight": "weight"},
    "kind-hard": {"target": "kind", "learner": {"method": "bagging", "voting": "hard", **FEW}},
    "price-quantile": {"target": "price", "learner": {**BOOSTING, "loss": "quantile"}},
    "price-absolute": {"target": "price", "learner": {**BOOSTING, "loss": "absolute_error"}},
    "sold-balanced": {"target": "sold", "learner": {**FOREST, "balance": True}},
    "sold-boosting": {"target": "sold", "learner": {**BOOSTING, "early_stopping": True}},
    "sold-adaboost": {"target": "sold", "learner": {"method": "adaboost", **FEW}},
    "price-european": {"target": "price", "learner": FOREST, "dataset_id": "european"},
    "price-typed": {"target": "price", "learner": FOREST, "dataset_id": "typed"},
    "price-appended": {"target": "price", "learner": BOOSTING, "dataset_id": "appended"},
    "price-dated": {"target": "price", "learner": BOOSTING, "time": "opened"},
    "price-trend": {"target": "price", "learner": TREND, "time": "opened"},
    "price-monotone": {"target": "price", "learner": {**FOREST, "monotonic_cst": {"age": 1}}},
    "price-search": {"target": "price", "learner": SEARCH},
    "price-text": {"target": "price", "learner": BOOSTING, "features": [*FEATURES, "note"]},
    "kind-text": {"target": "kind", "learner": {"method": "logistic"}, "features": ["note"]},
    "kind-crossed": {"target": "kind", "learner": BOOSTING, "cv": 3, "metric": "log_loss"},
    "sold-costs": {"target": "sold", "learner": FOREST, "costs": COSTS, "refit": True},
    "claims": {"target": "claims", "learner": BOOSTING, "exposure": "years"},
    "unusual": {"task": "anomaly", "learner": {"method": "isolation_forest", **FEW}},
}
QUEUED = {
    "queued-forest": MODELS["kind-grouped"],
    "queued-boosting": {"target": "price", "learner": BOOSTING, "test_dataset_id": "test"},
}
QUEUED_REPORT = "/api/v1/models/kind-extra/outliers?limit=5"
STORED_REPORTS = [
    *(
        f"/api/v1/models/{model}/{report}"
        for model in ("kind-forest", "price-forest")
        for report in (
            *("outliers", "map", "importance", "diversity", "bias-variance?rounds=3"),
            *("evaluation", "contributions", "dependence?feature=age", "drift?dataset_id=test"),
        )
    ),
    "/api/v1/models/sold-costs/thresholds",
    "/api/v1/models/sold-costs/calibration",
    "/api/v1/models/price-dated/outliers",
    "/api/v1/models/unusual/outliers",
]


def table(n_rows: int, seed: int) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    size, age, noise = random.normal(size=(3, n_rows))
    colour, shop, day, member = (random.integers(n, size=n_rows) for n in (3, 80, 700, 2))
    share = random.integers(1, 100, n_rows)
    signal = size + colour + shop % 2 + day / 350 + member + share / 50 + age / 2 + noise / 2

    def with_gaps(values: object) -> pd.Series:
        return pd.Series(values).mask(random.random(n_rows) < 0.06)

    columns = {
        "size": with_gaps(size.round(3)),
        "age": (40 + 10 * age).round(),
        "colour": with_gaps(np.array(["red", "green", "bleu clair"])[colour]),
        "shop": [f"shop {number}" for number in shop],
        "opened": with_gaps(pd.Timestamp("2022-01-01") + pd.to_timedelta(day, "D")),
        "member": member > 0,
        "share": [f"{number}%" for number in share],
        "customer": [f"c{number}" for number in random.integers(50, size=n_rows)],
        "weight": random.choice([0, 0.5, 1, 3], n_rows, p=[0.04, 0.32, 0.32, 0.32]),
        "kind": with_gaps(np.array(["low", "middle", "high"])[np.digitize(signal, [3.3, 4.8])]),
        "price": with_gaps((10 * signal).round(2)),
        "sold": (signal > 5.3).astype(int),
        "years": (years := random.uniform(0.5, 3, n_rows).round(2)),
        "claims": random.poisson(years * np.exp(signal / 5)),
        "note": [f"{' '.join(random.choice(WORDS, 4))} {WORDS[int(s) % 8]}" for s in signal],
    }
    return pd.DataFrame(columns)


def as_csv(rows: pd.DataFrame, dataset: str) -> str:
    if dataset == "european":
        return rows.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y")
    return rows.to_csv(index=False)


def submit(server: Server, name: str, request: dict) -> str:
    request = {"name": name, "dataset_id": "main", "features": FEATURES, **request}
    reply = server.client.post("/api/v1/jobs", json=request, headers={"Idempotency-Key": name})
    return ok(reply, 202)["id"]


def fill(server: Server) -> None:
    sizes = {"main": 300, "test": 60, "tiny": 40, "european": 120}
    for seed, (name, n_rows) in enumerate(sizes.items()):
        content = as_csv(table(n_rows, seed), name)
        ok(server.client.post(f"/api/v1/datasets?name={name}", content=content), 201)
    content = table(120, seed=4).to_parquet(index=False)
    ok(server.client.post("/api/v1/datasets?name=typed", content=content), 201)
    revision = {"append": "test", "name": "appended"}
    ok(server.client.post("/api/v1/datasets/main/revisions", json=revision), 201)
    for name, request in MODELS.items():
        model_of(server, submit(server, name, request))
    scoring = {"dataset_id": "test", "name": "scored", "reasons": 2}
    outcome(
        server,
        ok(server.client.post("/api/v1/models/kind-forest/scorings", json=scoring), 202)["id"],
    )
    ok(server.client.put("/api/v1/models/kind-tree@1/aliases/production"))
    model_of(server, submit(server, "second", MODELS["kind-forest"] | {"name": "kind-tree"}))
    for path in STORED_REPORTS:
        ok(server.client.get(path))


def questions() -> list[tuple[str, str | None]]:
    """Paths to get, or to post a body to. Some are refused, as a report that does not apply is."""
    new_rows = table(8, seed=9)[[*FEATURES, "note", "years"]]
    new_rows.loc[0, "colour"], new_rows.loc[1, "age"] = "never seen", np.nan
    records = json.loads(new_rows.astype({"opened": "string"}).to_json(orient="records"))
    paths = [*STORED_REPORTS, QUEUED_REPORT, "/api/v1/models/kind-tree@latest"]
    for name in ("main", "test", "european", "typed", "appended", "scored"):
        paths += [f"/api/v1/datasets/{name}", f"/api/v1/datasets/{name}/rows?limit=40"]
    paths.append("/api/v1/datasets/appended/rows?offset=290&limit=20")
    posts = [("/api/v1/models/kind-forest/predict", json.dumps({"rows": records}))]
    for name, request in MODELS.items():
        model, body = f"/api/v1/models/{name}", as_csv(new_rows, request.get("dataset_id", ""))
        paths += [model, f"/api/v1/jobs/{name}", f"{model}/curves"]
        # These are not in the database, so they show which rows the model takes to be unseen.
        paths += [f"{model}/diversity", f"{model}/neighbors?row=3&limit=4"]
        posts += [(f"{model}/predict{q}", body) for q in ("", "?coverage=0.8", "?neighbors=3")]
    return [*((path, None) for path in dict.fromkeys(paths)), *posts]


def ask(server: Server, path: str, body: str | None):
    return server.client.request("GET" if body is None else "POST", path, content=body)


def queue_with_no_worker(folder: Path, settings: dict) -> list[str]:
    settings = settings | {"tls_dir": folder / "tls"}
    run([*RELEASE, "certificates"], settings).check_returncode()
    scheduler = Process([*RELEASE, "scheduler", "--port", "0"], settings, folder / "scheduler.log")
    try:
        address = scheduler.said(r"Scheduler at (tls://[\d.:]+)")[1]
        with closing(Server(folder, program=RELEASE, scheduler=address, **settings)) as server:
            server.spawn().wait_until_listening()
            trainings = [submit(server, name, request) for name, request in QUEUED.items()]
            return [*trainings, ok(server.client.get(f"{QUEUED_REPORT}&wait=0"), 202)["id"]]
    finally:
        scheduler.kill()


def main(checkout: Path, folder: Path) -> None:
    settings = {"PYTHONPATH": checkout.resolve(), "data_dir": folder / "data"}
    with closing(Server(folder, program=RELEASE, **settings)) as server:
        fill(server.start())
        pin = PINS / ok(server.client.get("/openapi.json"))["info"]["version"]
        server.stop()
        queued = queue_with_no_worker(folder, settings)
        with closing(sqlite3.connect(server.data_dir / "ensembled.db")) as database:
            database.execute(f"VACUUM INTO '{folder}/copy.db'")
        server.start()
        answers = [
            {"path": path, "body": body, "reply": reply.json()}
            for path, body in questions()
            if (reply := ask(server, path, body)).status_code == 200
        ]
    pin.mkdir()
    (pin / DATABASE).write_bytes(lzma.compress((folder / "copy.db").read_bytes()))
    record = json.dumps({"queued": queued, "answers": answers})
    (pin / ANSWERS).write_bytes(lzma.compress(record.encode()))


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]), Path(temporary))
