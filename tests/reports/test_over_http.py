"""The reports as a user gets them from a running service."""

import csv
import io
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from xml.etree import ElementTree

import numpy as np
import pytest

from tests.api.calls import V1, Api, refused
from tests.harness import Server, wait_until
from tests.harness.calls import ok

N_ROWS, FLIPPED, UNLABELLED = 300, [10, 41, 200], [0, 150]
REPORTS = ["curves", "outliers", "neighbors", "map", "importance", "diversity", "bias-variance"]
NEEDED = {"neighbors": {"row": 7}, "bias-variance": {"rounds": 3}}
FOREST = {"method": "random_forest", "n_estimators": 40}
ENDLESS = {"rounds": 1000, "wait": 0}


def plants(kinds=("aster", "clover", "poppy"), first="height", seed=0):
    """Three kinds that height tells apart, with a few labels wrong and a few missing."""
    rng, text = np.random.default_rng(seed), io.StringIO()
    writer = csv.writer(text)
    writer.writerow([first, "noise", "mass", "kind"])
    for row in range(N_ROWS):
        height = 10 * (row % 3) + rng.normal()
        kind = "" if row in UNLABELLED else kinds[(row + (row in FLIPPED)) % 3]
        writer.writerow([height, rng.normal(), 2 * height + rng.normal(), kind])
    return text.getvalue()


def upload(server, table):
    return ok(server.client.post(f"{V1}/datasets", content=table), 201)["id"]


def train(server, table=None, learner=FOREST, target="kind", **more):
    """Gives the model's path."""
    dataset_id = upload(server, table or plants())
    model = Api(server).train(dataset_id, learner=learner, target=target, **more)
    return f"{V1}/models/{model['id']}"


def ask(server, model, report, **query):
    needed = NEEDED.get(report.removesuffix(".svg"), {})
    return server.client.get(f"{model}/{report}", params={"wait": 60, **needed, **query})


def get(server, model, report, **query):
    return ok(ask(server, model, report, **query))


def texts(reply):
    assert (reply.status_code, reply.headers["content-type"]) == (200, "image/svg+xml"), reply.text
    return list(ElementTree.fromstring(reply.content).itertext())


def report_jobs(server, model):
    jobs = server.client.get(f"{V1}/jobs", params={"kind": "report", "limit": 9999}).json()
    return [job for job in jobs["items"] if model.endswith(job["model_id"])]


@pytest.fixture(scope="module")
def forest(sqlite_server):
    return train(sqlite_server)


@pytest.fixture(scope="module")
def regression(sqlite_server):
    return train(sqlite_server, target="mass")


def test_label_doubt_lists_the_mislabelled_rows_first(sqlite_server, forest):
    report = get(sqlite_server, forest, "outliers", sort="label_doubt", limit=3)
    assert sorted(item["row"] for item in report["items"]) == FLIPPED
    assert report["total"] == N_ROWS - len(UNLABELLED)
    for item in report["items"]:
        assert item["suggested"] == ["aster", "clover", "poppy"][item["row"] % 3]
        assert item["values"]["kind"] == item["label"] != item["suggested"]
    assert [each["label"] for each in report["classes"]] == ["aster", "clover", "poppy"]
    assert all(each["label_doubt"] < 0.1 for each in report["classes"])


def test_outliers_are_sorted_filtered_and_paged(sqlite_server, forest):
    whole = get(sqlite_server, forest, "outliers", limit=1000)["items"]
    assert [item["score"] for item in whole] == sorted((i["score"] for i in whole), reverse=True)
    assert {item["row"] for item in whole} == set(range(N_ROWS)) - set(UNLABELLED)
    clovers = [item for item in whole if item["label"] == "clover"]
    page = get(sqlite_server, forest, "outliers", label="clover", offset=5, limit=4)
    assert (page["items"], page["total"]) == (clovers[5:9], len(clovers))
    assert get(sqlite_server, forest, "outliers", offset=1000)["items"] == []


def test_a_class_of_two_rows_has_null_scores_listed_last(sqlite_server):
    table = "x,y\n" + "".join(f"{n * 1.5},{7 if n < 2 else n // 20}\n" for n in range(40))
    model = train(sqlite_server, table, target="y", task="classification")
    items = get(sqlite_server, model, "outliers")["items"]
    assert [item["row"] for item in items if item["score"] is None] == [0, 1]
    assert items[-2:] == get(sqlite_server, model, "outliers", label=7)["items"]


def test_neighbors_account_for_a_rows_label_doubt(sqlite_server, forest):
    report = get(sqlite_server, forest, "neighbors", row=41, limit=1000)
    shares = np.array([item["proximity"] for item in report["items"]])
    others = np.array([item["label"] != report["label"] for item in report["items"]])
    outliers = get(sqlite_server, forest, "outliers", limit=1000)["items"]
    [doubt] = [item["label_doubt"] for item in outliers if item["row"] == 41]
    assert shares[others].sum() / shares.sum() == pytest.approx(doubt)
    assert (len(shares), shares.tolist()) == (report["total"], sorted(shares, reverse=True))
    page = get(sqlite_server, forest, "neighbors", row=41, offset=2, limit=3)
    assert page["items"] == report["items"][2:5]


def test_a_prediction_names_similar_rows_and_scores_a_strange_one_higher(sqlite_server, forest):
    [known] = get(sqlite_server, forest, "outliers", label="clover", offset=50, limit=1)["items"]
    rows = [known["values"], {"height": 10, "noise": 0, "mass": 500}]
    reply = sqlite_server.client.post(f"{forest}/predict?neighbors=100", json={"rows": rows}).json()
    listed = get(sqlite_server, forest, "neighbors", row=known["row"], limit=99)["items"]
    assert [one for one in reply["neighbors"][0] if one["row"] != known["row"]] == [
        {name: item[name] for name in ("row", "proximity", "label")} for item in listed
    ]
    usual, strange = reply["outlier_scores"]
    assert (abs(usual) < 1, strange > 3) == (True, True)


def test_the_map_keeps_the_classes_apart(sqlite_server, forest):
    items = get(sqlite_server, forest, "map", limit=1000)["items"]
    points = np.array([[item["x"], item["y"]] for item in items])
    kinds = np.array([item["row"] % 3 for item in items])
    centres = np.array([points[kinds == kind].mean(axis=0) for kind in range(3)])
    closest = np.linalg.norm(points[:, None] - centres, axis=2).argmin(axis=1)
    assert (closest == kinds).mean() > 0.95


def test_importance_diversity_and_curves_agree_with_the_models_metrics(sqlite_server, forest):
    metrics = sqlite_server.client.get(forest).json()["metrics"]
    importance, diversity, curves = (
        get(sqlite_server, forest, name) for name in ("importance", "diversity", "curves")
    )
    assert importance["items"][-1]["feature"] == "noise"
    assert importance["error"] == curves["oob"][-1] == pytest.approx(metrics["oob"]["error"])
    assert diversity["ensemble_error"] == pytest.approx(metrics["test"]["error"])
    errors = [member["error"] for member in diversity["members"]]
    assert (len(errors), np.mean(errors)) == (40, pytest.approx(diversity["mean_member_error"]))


def test_a_stacks_members_have_their_methods_and_weights(sqlite_server):
    learner = {"method": "stacking", "estimators": [FOREST, {"method": "logistic"}]}
    members = get(sqlite_server, train(sqlite_server, learner=learner), "diversity")["members"]
    assert [member["method"] for member in members] == ["random_forest", "logistic"]
    assert sum(member["weight"] for member in members) == pytest.approx(1)


def test_autos_members_are_those_that_earned_a_weight(sqlite_server):
    useless = {"method": "logistic", "C": 1e-9}
    model = train(sqlite_server, learner={"method": "auto", "estimators": [useless, FOREST]})
    [member] = get(sqlite_server, model, "diversity")["members"]
    assert (member["method"], member["weight"]) == ("random_forest", 1)


def test_rows_of_a_test_dataset_are_not_listed_as_outliers(sqlite_server):
    model = train(sqlite_server, test_dataset_id=upload(sqlite_server, plants(seed=1)))
    assert get(sqlite_server, model, "outliers")["total"] == N_ROWS - len(UNLABELLED)


@pytest.mark.parametrize(
    ("learner", "target", "lacks"),
    [
        ({"method": "tree"}, "kind", "curves neighbors map diversity"),
        ({"method": "svm"}, "mass", "curves neighbors map diversity"),
        ({"method": "extra_trees", "n_estimators": 1}, "mass", ""),
        ({"method": "bagging", "n_estimators": 5, "voting": "hard", "balance": True}, "kind", ""),
        (
            {"method": "bagging", "estimator": {"method": "linear"}},
            "mass",
            "neighbors map",
        ),
        ({"method": "adaboost", "n_estimators": 9}, "kind", "neighbors map"),
        ({"method": "adaboost", "n_estimators": 9}, "mass", "neighbors map"),
        ({"method": "gradient_boosting"}, "kind", "neighbors map diversity"),
        ({"method": "auto", "cv": 2}, "mass", "curves neighbors map"),
    ],
    ids=lambda value: value["method"] if isinstance(value, dict) else value[:4],
)
def test_each_method_draws_its_reports_and_says_who_has_the_others(
    sqlite_server, learner, target, lacks
):
    model = train(sqlite_server, learner=learner, target=target)
    for report in REPORTS:
        reply = ask(sqlite_server, model, f"{report}.svg")
        if report in lacks.split():
            assert "random_forest" in refused(reply)
        else:
            assert any(f"predicting {target}" in text for text in texts(reply))
            assert "NaN" not in reply.text


@pytest.mark.parametrize("report", ["outliers", "neighbors", "map", "importance"])
def test_users_text_stays_text_in_a_chart(sqlite_server, report):
    kinds, column = ["<script>1</script>", "a\x01&b", "__proto__"], "<script>'].\"x"
    reply = ask(sqlite_server, train(sqlite_server, plants(kinds, column)), f"{report}.svg")
    wanted = {"importance": column, "neighbors": "a�&b"}.get(report, kinds[0])
    assert any(wanted in text for text in texts(reply))
    assert "<script" not in reply.text


@pytest.mark.parametrize(
    ("report", "query", "says"),
    [
        ("outliers", {"label": "rose"}, "'aster', 'clover', 'poppy'"),
        ("neighbors", {"row": 150}, "with a target"),
        ("neighbors", {"row": 300}, "to row 299"),
        ("bias-variance", {"rounds": 1}, "rounds"),
        ("map", {"colour": "red"}, "colour"),
    ],
)
def test_a_bad_query_is_refused_with_its_cause(sqlite_server, forest, report, query, says):
    assert says in refused(ask(sqlite_server, forest, report, **query))


def test_reports_that_need_classes_or_unseen_rows_say_so(sqlite_server, regression):
    assert "no classes" in refused(ask(sqlite_server, regression, "outliers", label="clover"))
    model = train(sqlite_server, learner={"method": "tree"}, test_fraction=0)
    assert "test_fraction" in refused(ask(sqlite_server, model, "importance"))
    reply = sqlite_server.client.post(f"{model}/predict?neighbors=1", content=plants())
    assert "random_forest" in refused(reply)


def test_a_report_asked_for_many_times_at_once_is_computed_once(server):
    model = train(server)
    with ThreadPoolExecutor(8) as pool:
        reports = list(pool.map(lambda _: get(server, model, "bias-variance"), range(8)))
    assert reports == [get(server, model, "bias-variance")] * 8
    assert reports[0]["loss"] == reports[0]["bias"] + reports[0]["variance"]
    assert [job["state"] for job in report_jobs(server, model)] == ["succeeded"]


def test_a_slow_report_is_a_job_that_can_be_cancelled_and_goes_with_its_model(server):
    model = train(server, learner=FOREST | {"n_estimators": 5000})
    first = ask(server, model, "bias-variance", **ENDLESS)
    assert (first.status_code, first.json()["kind"]) == (202, "report")
    assert int(first.headers["Retry-After"]) > 0
    assert ask(server, model, "bias-variance.svg", **ENDLESS).json()["id"] == first.json()["id"]
    wait_until(lambda: server.client.get(first.headers["Location"]).json()["progress"] > 0)
    server.client.post(f"{first.headers['Location']}/cancel")

    second = ask(server, model, "bias-variance", **ENDLESS)
    assert second.json()["id"] != first.json()["id"]
    assert server.client.delete(model).status_code == 204
    assert [job["state"] for job in report_jobs(server, model)] == ["cancelled"] * 2
    assert ask(server, model, "bias-variance").status_code == 404


def test_a_report_outlasts_a_crash_and_an_index_must_fit_the_cache(tmp_path):
    with closing(Server(tmp_path, model_cache_bytes=100_000)) as server:
        model = train(server.start())
        before = get(server, model, "outliers")
        assert get(server.restart(), model, "outliers", wait=0) == before
        assert len(report_jobs(server, model)) == 1
        assert "ENSEMBLED_MODEL_CACHE_BYTES" in refused(ask(server, model, "neighbors"))


def test_deleting_a_model_while_its_reports_are_awaited_fails_no_job(server):
    for delay in (0, 0.01, 0.03):
        model = train(server)
        with ThreadPoolExecutor(12) as pool:
            asked = [
                pool.submit(ask, server, model, "bias-variance", rounds=1000 - n) for n in range(12)
            ]
            time.sleep(delay)
            assert server.client.delete(model).status_code == 204
        assert {reply.result().status_code for reply in asked} <= {404, 409}
        assert {job["state"] for job in report_jobs(server, model)} <= {"cancelled"}


def test_the_list_of_reports_says_which_a_model_has_and_what_they_take(sqlite_server):
    model = train(sqlite_server, learner={"method": "tree"})
    listed = {
        item["name"]: item for item in ok(sqlite_server.client.get(f"{model}/reports"))["items"]
    }
    assert listed["neighbors"]["required"] == ["row"]
    assert (listed["importance"]["why_not"], listed["bias-variance"]["is_slow"]) == (None, True)
    assert listed["curves"]["why_not"] == refused(ask(sqlite_server, model, "curves"))
