import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.api import tables
from tests.api.calls import ENDLESS, V1, fresh_name, refused
from tests.harness.calls import ok

JOBS = f"{V1}/jobs"


def events(reply):
    assert reply.headers["content-type"].startswith("text/event-stream")
    return (json.loads(line[5:]) for line in reply.iter_lines() if line.startswith("data:"))


def test_submit_a_job_and_wait_for_its_model(api):
    dataset_id = api.upload(tables.mixed(), name="Größe 2024.csv.gz")
    reply = api.client.post(JOBS, json={"dataset_id": dataset_id, "target": "y"})
    assert ok(reply, 202)["kind"] == "train"
    job = api.ended(ok(api.client.get(reply.headers["location"])))
    assert (job["state"], job["progress"], job["attempts"]) == ("succeeded", 1, 1)
    assert job["created_at"] <= job["started_at"] <= job["finished_at"]
    model = api.get(f"/models/{job['model_id']}")
    assert (model["name"], model["learner"]["method"]) == ("Groe-2024-y", "random_forest")
    assert api.get("/jobs", dataset_id=dataset_id) == {"items": [job], "total": 1}
    assert api.get("/jobs", dataset_id=dataset_id, state="failed")["total"] == 0


def nested(depth):
    return {"method": "bagging", "estimator": nested(depth - 1)} if depth else {"method": "tree"}


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"dataset_id": "gone"}, "dataset_id"),
        ({"test_dataset_id": "gone"}, "test_dataset_id"),
        ({"target": "kind"}, "kind"),
        ({"features": ["size", "girth"]}, "girth"),
        ({"exclude": ["girth"]}, "girth"),
        ({"task": "regression"}, "y"),
        ({"weight": "colour"}, "colour"),
        ({"test_fraction": 1}, "test_fraction"),
        ({"name": "a/b@c"}, "name"),
        ({"trees": 5}, "trees"),
        ({"learner": {"method": "magic"}}, "random_forest"),
        ({"learner": {"method": "tree", "depth": 3}}, "depth"),
        ({"learner": {"method": "random_forest", "n_estimators": 0}}, "n_estimators"),
        ({"learner": {"method": "linear"}}, "logistic"),
        ({"learner": {"method": "tree", "criterion": "squared_error"}}, "criterion"),
        ({"learner": nested(12)}, "nest"),
        ({"learner": nested(400)}, "JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_can_be_known_to_be_wrong_is_refused_at_once(api, plain, fields, named):
    before = api.get("/jobs")["total"]
    assert named in refused(api.submit(plain, **fields))
    assert api.get("/jobs")["total"] == before


def test_a_few_whole_numbers_as_target_need_a_task(api):
    dataset_id = api.upload(tables.mixed(60) | {"y": np.arange(60) % 5})
    assert "task" in refused(api.submit(dataset_id))
    assert api.train(dataset_id, task="classification")["classes"] == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("word", ["NaN", "Infinity", "-Infinity", "1e999"])
def test_a_number_that_json_lacks_is_refused(api, plain, word):
    body = f'{{"dataset_id": "{plain}", "target": "y", "test_fraction": {word}}}'
    refused(api.client.post(JOBS, content=body, headers={"content-type": "application/json"}))


def test_curl_needs_no_content_type(api, plain):
    body = json.dumps({"dataset_id": plain, "target": "y", "learner": {"method": "tree"}})
    headers = {"content-type": "application/x-www-form-urlencoded"}
    ok(api.client.post(JOBS, content=body, headers=headers), 202)


def test_retries_with_one_key_make_one_job(api, plain):
    name = fresh_name()
    request = {"dataset_id": plain, "target": "y", "name": name}

    def submit(_):
        return ok(api.client.post(JOBS, json=request, headers={"Idempotency-Key": name}), 202)

    with ThreadPoolExecutor(6) as pool:
        jobs = list(pool.map(submit, range(6)))
    api.ended(jobs[0])
    assert {job["id"] for job in jobs} == {submit(0)["id"]}
    assert api.get("/models", name=name)["total"] == 1


def test_watch_the_curve_grow_and_cancel(api, large):
    name = fresh_name()
    job = ok(api.submit(large, learner=ENDLESS, name=name), 202)
    seen, lengths = [], set()
    with api.client.stream("GET", f"{JOBS}/{job['id']}/events") as stream:
        for event in events(stream):
            seen.append(event)
            lengths |= {len(event["curves"]["train"])} if event["curves"] else set()
            if len(lengths) >= 2:
                assert ok(api.client.post(f"{JOBS}/{job['id']}/cancel"))["state"] == "cancelled"
    progress = [event["progress"] for event in seen]
    assert progress == sorted(progress) and 0 < progress[-1] < 1
    assert (seen[-1]["state"], seen[-1]["model_id"]) == ("cancelled", None)
    assert api.get("/models", name=name)["total"] == 0


def test_a_wait_that_runs_out_gives_the_job_as_it_is(api, large):
    job = ok(api.submit(large, learner=ENDLESS), 202)
    state = api.get(f"/jobs/{job['id']}", wait=0.2)["state"]
    ok(api.client.post(f"{JOBS}/{job['id']}/cancel"))
    assert state in ("queued", "running")
    assert "60" in refused(api.client.get(f"{JOBS}/{job['id']}", params={"wait": 61}))


def test_a_job_that_has_ended_stays_as_it_is(api, classifier):
    path = f"{JOBS}/{classifier['job_id']}"
    assert ok(api.client.post(f"{path}/cancel"))["state"] == "succeeded"
    with api.client.stream("GET", f"{path}/events") as stream:
        assert [event["model_id"] for event in events(stream)] == [classifier["id"]]


def test_a_job_can_be_found_by_its_model_name(api, classifier):
    assert api.get(f"/jobs/{classifier['name']}")["id"] == classifier["job_id"]


@pytest.mark.parametrize("path", ["nothing", "nothing/events", "%00"])
def test_an_unknown_job_is_not_found(api, path):
    assert "no job" in refused(api.client.get(f"{JOBS}/{path}"), 404)
