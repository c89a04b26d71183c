"""What each release stored opens whole, on both databases. `pin.py` made the folders here."""

import json
import lzma
from contextlib import closing
from datetime import UTC, datetime
from functools import partial

import numpy as np
import pytest
import sqlalchemy as sa
from scipy.special import softmax

from app.settings import Settings
from app.storage.database import Database
from app.storage.migrate import upgrade
from tests.harness import Server, calls
from tests.harness.forked import ForkedProcess
from tests.releases.pin import ANSWERS, DATABASE, PINS, QUEUED, QUEUED_REPORT, ask

KINDS = {
    "datasets": lambda path: "/datasets/" in path,
    "jobs": lambda path: "/jobs/" in path,
    "predictions": lambda path: path.endswith("/predict"),
    "intervals": lambda path: "coverage=" in path,
    "neighbours": lambda path: "neighbors" in path,
    "held-out rows": lambda path: path.endswith("/diversity"),
    "reports": lambda path: path.count("/") == 5,
    "models": lambda path: True,
}
INVERSE_LINKS = {"log_odds": partial(softmax, axis=1), "log": np.exp}


@pytest.fixture(scope="module", params=sorted(path.parent.name for path in PINS.glob("*/*.db.xz")))
def pin(request):
    return PINS / request.param


@pytest.fixture(scope="module")
def recorded(pin):
    return json.loads(lzma.decompress((pin / ANSWERS).read_bytes()))


@pytest.fixture(scope="module")
def upgraded(pin, module_database_url, request, tmp_path_factory):
    # The module's own database would still hold the last release's rows.
    url = module_database_url and request.getfixturevalue("postgres").new_database()
    server = Server(tmp_path_factory.mktemp("upgraded"), start_as=ForkedProcess, database_url=url)
    server.data_dir.mkdir()
    file = server.data_dir / "ensembled.db"
    file.write_bytes(lzma.decompress((pin / DATABASE).read_bytes()))
    if url:
        copy_to_postgres(file, url)
        file.unlink()
    with closing(server):
        yield server.start()


def copy_to_postgres(file, url):
    """The same rows, in the schema that the release's migrations give there."""
    source, tables = sa.create_engine(f"sqlite:///{file}", poolclass=sa.NullPool), sa.MetaData()
    with source.connect() as old, closing(Database(Settings(database_url=url))) as database:
        tables.reflect(old)
        revision = tables.tables["alembic_version"]
        upgrade(database, old.scalar(sa.select(revision)))
        tables.remove(revision)
        with database.write() as new:
            for table in tables.sorted_tables:
                for row in old.execute(sa.select(table)).mappings():
                    values = {
                        name: value.replace(tzinfo=UTC) if isinstance(value, datetime) else value
                        for name, value in row.items()
                        if value is not None
                    }
                    new.execute(sa.insert(table), values)


def differences(now, then, place=""):
    """Where a reply has changed. It may have gained fields, or a value in place of a null."""
    if isinstance(then, dict) and isinstance(now, dict):
        for key in then:
            if key in now:
                yield from differences(now[key], then[key], f"{place}.{key}")
            else:
                yield f"{place}.{key} is gone"
    elif isinstance(then, list) and isinstance(now, list) and len(now) == len(then):
        for index, pair in enumerate(zip(now, then, strict=True)):
            yield from differences(*pair, f"{place}[{index}]")
    elif then is not None and not is_same(now, then):
        yield f"{place} was {then!r:.150} and is {now!r:.150}"


def is_same(now, then):
    """The last digits of a linear model's output depend on the processor."""
    return now == (pytest.approx(then, rel=1e-9, abs=1e-12) if isinstance(then, float) else then)


def lasting_part(reply, path):
    """A prediction's warnings are advice, and a set has since come to hold the predicted label.

    Novelty that was not stored comes from a new fit, whose axes depend on the processor.
    """
    if path == QUEUED_REPORT:
        return reply | {"items": [item | {"novelty": None} for item in reply["items"]]}
    if "/predict" not in path:
        return reply
    lasting = {key: value for key, value in reply.items() if key not in ("warnings", "novelty")}
    if reply.get("sets"):
        pairs = zip(reply["sets"], reply["predictions"], strict=True)
        lasting["sets"] = [sorted({*labels, predicted}) for labels, predicted in pairs]
    return lasting


def kind_of(path):
    return next(kind for kind, matches in KINDS.items() if matches(path))


def test_queued_jobs_run(upgraded, recorded):
    for job_id in recorded["queued"]:
        calls.model_of(upgraded, job_id)
    for name, request in QUEUED.items():
        model = calls.ok(upgraded.client.get(f"/api/v1/models/{name}"))
        assert calls.job(upgraded, name)["model_id"] == model["id"]
        assert not list(differences(model["learner"], request["learner"]))
        assert (model["target"], model["group"]) == (request["target"], request.get("group"))
        assert model["metrics"]["test"]["n_rows"] > 30


@pytest.mark.parametrize("kind", KINDS)
def test_the_answers_are_the_same(upgraded, recorded, kind):
    answers = [answer for answer in recorded["answers"] if kind_of(answer["path"]) == kind]
    assert answers
    changes = []
    for answer in answers:
        path, reply = answer["path"], ask(upgraded, answer["path"], answer["body"])
        if reply.status_code == 200:
            now, then = lasting_part(reply.json(), path), lasting_part(answer["reply"], path)
            changes += list(differences(now, then, f"{path} "))[:2]
        else:
            changes.append(f"{path} is a {reply.status_code}: {reply.text}")
    assert not changes, "\n".join(changes)


def test_every_model_explains_the_predictions_that_it_gave(upgraded, recorded):
    for answer in (each for each in recorded["answers"] if kind_of(each["path"]) == "predictions"):
        found = calls.ok(ask(upgraded, answer["path"] + "?explain=true", answer["body"]))
        explanation, then = found["explanation"], answer["reply"]
        total = explanation["base"] + np.sum(explanation["contributions"], axis=1)
        outputs = INVERSE_LINKS.get(explanation["scale"], np.asarray)(total)
        wanted = then["probabilities"] or np.transpose([then["predictions"]])
        np.testing.assert_allclose(outputs, wanted, atol=1e-8, err_msg=answer["path"])


def test_the_console_shows_all_that_the_release_stored(upgraded):
    for things in ("datasets", "models", "jobs"):
        for item in calls.listed(upgraded, things):
            page = upgraded.client.get(f"/{things}/{item['id']}")
            assert page.status_code in (200, 303), page.url
