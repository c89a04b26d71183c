import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.errors import Invalid
from core.data.table import UNSEEN
from tests.encoding.encoding import encoded, table
from tests.ingest.reading import upload

N = 40
X = [i / 4 for i in range(N)]
Y = ["b", "a"] * (N // 2)

rows = st.tuples(
    st.sampled_from([None, -1.5, 0.25, 7]),
    st.sampled_from([None, "p", "q", "r", "NA", "01"]),
    st.sampled_from([None, "yes", "no", "maybe"]),
)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(rows, max_size=30), st.integers(0, 9))
def test_samples_decode_to_the_rows_that_they_name(rows, seed):
    rows = [(0.5, "p", "yes"), (0.5, "q", "no"), *rows]
    x, c, y = zip(*rows, strict=True)
    made = encoded(table(key=range(len(x)), x=x, c=c, y=y), features=["x", "c"], seed=seed)
    levels, classes = made.schema.features[1].levels, made.schema.classes
    seen = [c[row] for row in made.training_rows if c[row]]
    assert levels == sorted(set(seen), key=lambda level: (-seen.count(level), level))
    assert sorted([*made.training_rows, *made.test_rows]) == [
        i for i, label in enumerate(y) if label
    ]
    codes = {None: np.nan} | {level: code for code, level in enumerate(levels)}
    for sample, positions in ((made.training, made.training_rows), (made.test, made.test_rows)):
        if len(positions):
            expected = [[x[row], codes.get(c[row], UNSEEN)] for row in positions]
            np.testing.assert_array_equal(sample.table.values, np.array(expected, float))
            assert [classes[label] for label in sample.labels] == [y[row] for row in positions]


def test_the_seed_alone_decides_the_holdout():
    first, again, other = (encoded(table(x=X, y=Y), seed=seed) for seed in (1, 1, 2))
    assert first.test_rows.tolist() == again.test_rows.tolist() != other.test_rows.tolist()
    assert np.bincount(first.test.labels).tolist() == [4, 4]
    assert encoded(table(x=X, y=Y), test_fraction=0).test is None


def test_tables_are_laid_out_for_the_kernels():
    made = encoded(table(x=X, z=X, y=Y))
    for sample in (made.training, made.test):
        assert sample.table.values.flags.f_contiguous
        assert all(a.flags.writeable for a in (sample.table.values, sample.target, sample.weights))


@pytest.mark.parametrize(
    ("target", "classes"),
    [([1, 0], [0, 1]), ([10, 9.5], [9.5, 10]), (["yes", "No"], ["No", "yes"])],
)
def test_classes_are_sorted_and_keep_their_json_type(target, classes):
    assert encoded(table(x=X, y=target * (N // 2))).schema.classes == classes


def test_rows_without_a_target_or_weight_are_left_out_and_counted():
    made = encoded(
        table(x=X, w=[0, 0, 0, *[2] * (N - 3)], y=[*Y[:-2], "", ""]), weight="w", test_fraction=0
    )
    assert made.training_rows.tolist() == list(range(3, N - 2))
    assert set(made.training.weights) == {2}
    assert made.warnings == ["Left out 2 rows with no 'y'.", "Left out 3 rows with a weight of 0."]


@pytest.mark.parametrize("first_id", [2**60, 10**25])
def test_long_ids_stay_different_groups(first_id):
    made = encoded(table(x=X, g=[first_id + i // 4 for i in range(N)], y=Y), group="g")
    assert np.bincount(made.training.groups).tolist() == [4] * (len(made.training) // 4)
    assert not set(made.training_rows // 4) & set(made.test_rows // 4)


def test_a_row_without_a_group_is_a_group_of_its_own():
    made = encoded(table(x=X, g=["p", "q", "", ""] * 10, y=Y), group="g", test_fraction=0)
    assert sorted(np.bincount(made.training.groups)) == [1] * 20 + [10, 10]


def test_a_date_is_its_epoch_milliseconds():
    made = encoded(table(day=["1970-01-02", "1969-12-31"], y="ab"), test_fraction=0)
    assert made.training.table.values.ravel().tolist() == [86_400_000, -86_400_000]


def test_a_test_dataset_is_read_by_the_training_schema():
    made = encoded(
        table(x=X, zip=["01067", "10115"] * 20, y=Y), table(y="ab", zip=[10115, 1067], x=[1, 2])
    )
    assert len(made.training) == N
    assert made.test.table.values.tolist() == [[1, 1], [2, UNSEEN]]
    assert "'zip'" in made.warnings[0]


def test_a_class_that_only_the_test_dataset_has_still_counts():
    made = encoded(table(x=X, y=Y), table(x=[1.5, 2], y=["b", "ab"]))
    assert made.schema.classes == ["a", "ab", "b"]
    assert made.test.labels.tolist() == [2, 1]
    assert made.training.labels[:2].tolist() == [2, 0]
    assert "count as errors" in made.warnings[0]


def test_a_test_dataset_with_none_of_the_classes_is_refused():
    with pytest.raises(Invalid, match="Spell them alike"):
        encoded(table(x=X, y=Y), table(x=[1.5, 2], y=["a.", "b."]))


def test_text_may_be_a_target_or_a_group():
    titles = [f"{a} {b}" for a in ("senior", "junior", "chief") for b in "abcdefgh"] * 5
    text = table(x=[i / 2 for i in range(120)], y=titles, g=titles[::-1])
    assert upload(text).types == {"x": "numeric", "y": "text", "g": "text"}
    made = encoded(text, group="g")
    assert made.schema.classes == sorted(set(titles))
    assert not {row % 24 for row in made.training_rows} & {row % 24 for row in made.test_rows}
