import pytest

from tests.encoding.encoding import encoded, planned, refused, table

N = 60
X = [i % 13 / 4 for i in range(N)]
Y = ["a", "b", "c"] * (N // 3)


def cycle(*values):
    return [values[i % len(values)] for i in range(N)]


@pytest.mark.parametrize(
    ("target", "task"),
    [
        (Y, "classification"),
        (cycle(0.5, 7), "classification"),
        (cycle(0.5, 1, 2), "regression"),
        (cycle(*range(21)), "regression"),
    ],
)
def test_the_task_follows_from_the_target(target, task):
    assert planned(table(x=X, y=target)).task == task


@pytest.mark.parametrize("n_values", [3, 20])
def test_a_few_whole_numbers_need_the_task_named(n_values):
    text = table(x=X, y=cycle(*range(n_values)))
    assert "`task`" in refused(text)
    assert planned(text, task="classification").shape.n_classes == n_values
    assert planned(text, task="regression").shape.n_classes == 0


def test_identifiers_and_empty_columns_are_left_out_unless_named():
    text = table(
        **{"": [i * 3 for i in range(N)]},
        number=range(1, N + 1),
        shuffled=[i * 7 % N for i in range(N)],
        name=[f"n{i}" for i in range(N)],
        empty=[""] * N,
        year=range(1900, 1900 + N),
        y=Y,
    )
    made = planned(text)
    assert [feature.name for feature in made.features] == ["year"]
    reasons = {one.name: one.reason for one in made.ignored}
    assert list(reasons) == ["column_1", "number", "shuffled", "name", "empty"]
    assert "index" in reasons["column_1"]
    assert "90%" in reasons["name"]
    assert [f.name for f in planned(text, features=["name", "number"]).features] == [
        "name",
        "number",
    ]


def test_weights_groups_and_exclusions_are_not_features():
    made = planned(table(x=X, w=X, g=Y, z=X, y=Y), weight="w", group="g", exclude=["z"])
    assert [feature.name for feature in made.features] == ["x"]


def test_numbers_with_words_cannot_be_trained_on_but_can_be_left_out():
    text = table(x=X, end=[*range(100, 99 + N), "PRESENT"], y=Y)
    for fields in ({}, {"features": ["end"]}, {"target": "end"}):
        assert "'PRESENT'" in refused(text, **fields)
    assert planned(text, exclude=["end"]).expected_shape().n_features == 1


@pytest.mark.parametrize(
    ("columns", "fields", "cause"),
    [
        ({"species": Y}, {"target": "specie"}, "Did you mean 'species'"),
        ({}, {"exclude": ["nothing"]}, "'nothing'"),
        ({}, {"features": ["x", "y"]}, "both `target` and `features`"),
        ({}, {"features": ["x"], "weight": "x"}, "both `weight` and `features`"),
        ({}, {"exclude": ["x"]}, "No column is left"),
        ({}, {"task": "regression"}, "needs numbers"),
        ({"y": cycle("a")}, {}, "fewer than two"),
        ({"y": cycle("2024-01-01", "2024-01-02")}, {}, "dates"),
        ({"y": [f"c{i % 31}" for i in range(N)]}, {}, "31 classes; the limit is 30"),
        ({"y": cycle(1e300, 0.5, 2)}, {}, "Scale it down"),
        ({"w": cycle(1, -2)}, {"weight": "w"}, "holds -2"),
        ({"w": cycle(1, "")}, {"weight": "w"}, "missing in 30"),
        ({"w": cycle(0)}, {"weight": "w"}, "0 in every row"),
        ({"w": Y}, {"weight": "w"}, "holds 'a'"),
        ({"g": cycle("one")}, {"group": "g"}, "two groups"),
    ],
)
def test_what_cannot_be_trained_is_refused_with_its_cause(columns, fields, cause):
    assert cause in refused(table(**{"x": X, "y": Y} | columns), **fields)


def test_a_test_dataset_must_have_the_same_columns():
    text = table(x=X, y=Y)
    assert "lacks 'x'" in refused(text, table(z=X, y=Y))
    assert "type=x:numeric" in refused(text, table(x=Y, y=Y))


def test_the_planned_shape_is_the_samples():
    text = table(x=X, c=cycle("p", "q"), y=[*Y[:-5], *[""] * 5])
    assert planned(text).expected_shape() == encoded(text).training.shape
