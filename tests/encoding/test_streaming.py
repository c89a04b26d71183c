"""A job's samples and its model are the same whether its table is held or left in the store."""

import pickle

import numpy as np
import pytest

from app.encoding import Selection, plan
from app.encoding.samples import encode_source
from app.encoding.screening import find_suspicions
from app.encoding.source import Source
from app.encoding.splitting import choose
from app.ingest import writing
from core.catalogue import METHODS
from core.data import table as core_table
from core.evaluation.training import train
from core.model.stored import to_bytes
from core.runtime.context import Context
from tests.encoding.encoding import table
from tests.ingest.reading import upload

N = 3500


def rows(seed, n_rows=N, times=1):
    random = np.random.default_rng(seed)
    x, shop = random.normal(size=n_rows).round(3), random.zipf(1.3, n_rows) % 400
    columns = {
        "day": np.datetime64("2020-01-01") + np.arange(n_rows) // 5,
        "x": np.where(random.random(n_rows) < 0.001, "", x.astype(str)),
        "shop": np.where(shop == 3, "", np.char.add("s", shop.astype(str))),
        "y": np.where(random.random(n_rows) < 0.01, "", (x + shop % 2 > 0.5) * 1),
    }
    return table(**{name: np.tile(cells, times).tolist() for name, cells in columns.items()})


@pytest.fixture(autouse=True)
def small_row_groups_and_excerpts(monkeypatch):
    monkeypatch.setattr(writing, "GROUP_CELLS", 1)
    monkeypatch.setattr(core_table, "_EXCERPT_ROWS", (1000, 1000))


def prepared(held_cells, text, test=None, **fields):
    dataset, other = upload(text), test and upload(test)
    assert len(dataset.table.edges) > 3
    planned = plan(dataset.profile, Selection(target="y", **fields), 9, other and other.profile)
    source = Source(dataset.table, planned, other and other.table, Context(2), held_cells)
    choice = choose(source, planned)
    suspects = [each.columns for each in find_suspicions(source, choice.plan)]
    return encode_source(source, choice.plan, choice.partition, None), (choice.reason, suspects)


@pytest.mark.parametrize(
    "case",
    [
        {"text": rows(0)},
        {"text": rows(0), "exclude": ["day"], "group": "shop"},
        {"text": rows(0, N // 2, times=2), "time": ""},
        {"text": rows(0), "test": rows(1, 2200)},
    ],
    ids=["by time", "grouped", "with copies", "with a test dataset"],
)
def test_streaming_changes_nothing(case):
    (held, said), (streamed, also_said) = prepared(10**9, **case), prepared(0, **case)
    assert (said, held.schema.features) == (also_said, streamed.schema.features)
    assert held.warnings == streamed.warnings
    learner = METHODS["gradient_boosting"](n_estimators=3)
    first, second = (
        train(learner, made.training, made.test, 0, Context(2)) for made in (held, streamed)
    )
    assert to_bytes(first.fitted) == to_bytes(second.fitted)
    assert (first.metrics, first.curves) == (second.metrics, second.curves)
    for ours, theirs in ((held.training, streamed.training), (held.test, streamed.test)):
        assert ours.table.stored is None and theirs.table.stored is not None
        sent = pickle.loads(pickle.dumps(theirs.table))
        np.testing.assert_array_equal(ours.table.values, sent.values)
