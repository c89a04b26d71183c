"""The calls that the tests of the API make, in a line each, on any table."""

import secrets
from dataclasses import dataclass
from typing import Any

import httpx

from tests.api.tables import Table, as_csv, as_rows
from tests.harness import Server
from tests.harness.calls import ok, outcome

V1 = "/api/v1"
Json = dict[str, Any]

ENDLESS = {"method": "random_forest", "n_estimators": 20_000, "max_depth": 4, "max_features": "all"}
"""On `tables.large()`, this runs for minutes in little memory."""


def refused(reply: httpx.Response, status: int = 422) -> str:
    """The `detail` of a problem document."""
    assert reply.status_code == status, reply.text
    assert reply.headers["content-type"] == error_type(reply.url.path)
    problem = reply.json()
    assert problem["status"] == status and problem["title"]
    return problem["detail"]


def error_type(path: str) -> str:
    return "application/json" if path.startswith("/v2") else "application/problem+json"


def fresh_name() -> str:
    return f"m-{secrets.token_hex(4)}"


@dataclass
class Api:
    server: Server

    @property
    def client(self) -> httpx.Client:
        return self.server.client

    def get(self, path: str, **query: Any) -> Any:
        return ok(self.client.get(V1 + path, params=query))

    def delete(self, path: str) -> httpx.Response:
        return self.client.delete(V1 + path)

    def upload(self, table: Table, **options: Any) -> str:
        reply = self.client.post(f"{V1}/datasets", content=as_csv(table), params=options)
        return ok(reply, 201)["id"]

    def submit(self, dataset: str | Table, **fields: Any) -> httpx.Response:
        dataset_id = dataset if isinstance(dataset, str) else self.upload(dataset)
        request = {"dataset_id": dataset_id, "target": "y", "name": fresh_name(), **fields}
        return self.client.post(f"{V1}/jobs", json=request)

    def ended(self, job: Json) -> Json:
        return outcome(self.server, job["id"])

    def train(self, dataset: str | Table, **fields: Any) -> Json:
        job = self.ended(ok(self.submit(dataset, **fields), 202))
        assert job["state"] == "succeeded", job
        return self.get(f"/models/{job['model_id']}")

    def ask(self, model: str | Json, rows: Table | list[Json], **query: Any) -> httpx.Response:
        ref = model if isinstance(model, str) else model["id"]
        body = {"rows": rows if isinstance(rows, list) else as_rows(rows)}
        return self.client.post(f"{V1}/models/{ref}/predict", json=body, params=query)

    def predict(self, model: str | Json, rows: Table | list[Json], **query: Any) -> Json:
        return ok(self.ask(model, rows, **query))

    def alias(self, ref: str, alias: str) -> httpx.Response:
        return self.client.put(f"{V1}/models/{ref}/aliases/{alias}")
