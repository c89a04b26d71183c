"""Small generated samples of dates and text."""

import numpy as np

from core.data.columns import Column, Texts
from core.data.sample import Sample
from core.data.table import Table
from core.features.fitting import fit_features
from core.objectives.task import supervised
from core.runtime.context import Context
from tests.core.samples import learner

LATIN = "abcdefghijklmnop"


def words(n_words, seed=0, letters=LATIN, length=6):
    random = np.random.default_rng(seed)
    return ["".join(random.choice(list(letters), length)) for _ in range(n_words)]


def phrases(n_rows, seed=0, n_words=3, gap=" ", **spelling):
    vocabulary, random = words(200, **spelling), np.random.default_rng(seed)
    return [gap.join(random.choice(vocabulary, n_words)) for _ in range(n_rows)]


def text_table(strings):
    cells = [np.nan if string is None else row for row, string in enumerate(strings)]
    texts = {0: Texts.new([string or "" for string in strings])}
    return Table(np.array([cells], float).T, np.zeros(1, int), (Column("note", "text"),), texts)


def date_table(moments):
    cells = np.array(moments, "datetime64[ms]").astype(np.float64)
    return Table(cells[:, None], np.zeros(1, int), (Column("at", "date"),))


def labelled(table, target, n_classes=0, **more):
    target = np.array(target, float)
    return Sample(table, target, supervised(n_classes), np.ones(len(target)), **more)


def derived(sample, table=None, method="tree"):
    """The features of a table, by default the sample's own."""
    features = fit_features(learner(method), sample, Context())
    return features.apply(table or sample.table, Context()).values
