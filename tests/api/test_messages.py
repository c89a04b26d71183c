"""A request of the wrong form gets one plain sentence for each field that is wrong."""

import random
import re

import pytest

from core.catalogue import METHODS
from tests.api.calls import V1, refused

JOB = {"dataset_id": "any", "target": "y"}
JARGON = re.compile(r"Input should|constrained|literal\[|function-|discriminator|pattern|[Tt]ag\b")


def stack(second):
    return {"learner": {"method": "stacking", "estimators": [{"method": "tree"}, second]}}


def faults(reply):
    detail, errors = refused(reply), reply.json()["errors"]
    assert detail == " ".join(error["detail"] for error in errors)
    return {error["pointer"]: error["detail"] for error in errors}


@pytest.mark.parametrize(
    ("fields", "path", "complaint"),
    [
        (
            {"learner": {"method": "random_forest", "max_features": "half"}},
            "learner.max_features",
            "must be a whole number, a number, 'sqrt', 'log2' or 'all', not 'half'",
        ),
        (
            {"name": "my model"},
            "name",
            "cannot be 'my model': use only letters, digits, dots, hyphens and underscores, and "
            "start with a letter or digit",
        ),
        (
            stack({"method": "tree", "max_depth": 0}),
            "learner.estimators.1.max_depth",
            "must be at least 1, not 0",
        ),
        (stack({"max_depth": 3}), "learner.estimators.1.method", "is required"),
        (stack("tree"), "learner.estimators.1", "must be an object, not 'tree'"),
        ({"features": ["a", 2]}, "features.1", "must be text, not 2"),
        ({"seed": 1.5}, "seed", "must be a whole number, not 1.5"),
        ({"name": "n" * 101}, "name", "must have at most 100 characters"),
        (
            {"learner": {"method": "tree", "tree": 1}},
            "learner.tree",
            "is not a known field: remove it, or see /docs for its spelling",
        ),
    ],
)
def test_a_field_of_a_job(lite, fields, path, complaint):
    found = faults(lite.client.post(f"{V1}/jobs", json=JOB | fields))
    assert found == {f"#/{path.replace('.', '/')}": f"'{path}' {complaint}."}


def test_an_unknown_method_gets_the_known_ones(lite):
    found = faults(lite.client.post(f"{V1}/jobs", json=JOB | stack({"method": "magic"})))
    assert all(repr(name) in found["#/learner/estimators/1/method"] for name in METHODS)


def test_query_and_path_options(lite):
    found = faults(lite.client.get(f"{V1}/jobs", params={"limit": "ten", "offset": -1}))
    assert found == {
        "#/limit": "'limit' must be a whole number, not 'ten'.",
        "#/offset": "'offset' must be at least 0, not '-1'.",
    }
    assert "start with a letter" in faults(lite.client.put(f"{V1}/models/m/aliases/1"))["#/alias"]
    assert "COLUMN:TYPE" in faults(lite.client.post(f"{V1}/datasets?type=a"))["#/type"]


def test_no_option_of_any_method_gets_jargon_or_another_fields_blame(lite):
    odd, chance, n_refused = ["half", -1, 1e300, [], [[]], {"a": []}, True], random.Random(0), 0
    for method, learner in METHODS.items():
        for option in sorted(learner.model_fields.keys() - {"method"}):
            body = JOB | {"learner": {"method": method, option: chance.choice(odd)}}
            reply = lite.client.post(f"{V1}/jobs", json=body)
            for error in reply.json().get("errors", []):
                if not error["detail"].endswith("is required."):
                    assert error["pointer"].startswith(f"#/learner/{option}"), error
                    assert not JARGON.search(error["detail"]), error
                    n_refused += 1
    assert n_refused > 50


def test_kserve_clients_find_the_reason(lite):
    reply = lite.client.post("/v2/models/nothing/infer", json={"inputs": []})
    assert reply.headers["content-type"] == "application/json"
    assert "no model" in reply.json()["error"]
